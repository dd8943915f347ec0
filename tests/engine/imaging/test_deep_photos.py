"""Deep photos keep their contrast, whatever their format, channels or brightest object."""

from itertools import product

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.image import as_rgb, image_size, load_image, portable_suffix

RAMP = np.linspace(0, 1, 96 * 128).reshape(96, 128)
COLOUR = np.stack([RAMP, RAMP[::-1], RAMP], axis=2)


def span(levels):
    return np.ptp(np.percentile(levels, (2, 98)))


HOT, COLD, UNEVEN = (40_000, 41_000), (9_000, 10_000), (31_000, 64_000)


@pytest.mark.parametrize(
    ("side", "heat"), [*product((12, 30, 60), (HOT, COLD, UNEVEN)), (90, HOT), (90, COLD)]
)
def test_a_scene_and_a_far_hotter_or_colder_object_both_keep_their_detail(side, heat):
    rng = np.random.default_rng(0)
    frame = 29_000 + 300 * RAMP + rng.normal(0, 3, RAMP.shape)
    is_object = np.zeros(RAMP.shape, bool)
    is_object[:side, :side] = True
    frame[is_object] = rng.uniform(*heat, side * side)
    grey = as_rgb(frame.astype(np.uint16))[..., 0].astype(int)
    scene, hot = grey[~is_object], grey[is_object]
    assert span(scene) > 80
    assert abs(np.median(hot) - np.median(scene)) > 80
    assert side < 30 or span(hot) > 40
    assert (np.diff(grey.ravel()[frame.argsort(axis=None)]) >= 0).all()


@pytest.mark.parametrize("shading", [0, 200])
def test_bright_cells_stand_out_from_their_field_and_from_each_other(shading):
    frame = 500 + shading * RAMP + np.random.default_rng(0).normal(0, 8, RAMP.shape)
    for place, brightness in enumerate((3000, 6000, 9000)):
        frame[40:60, 10 + 40 * place : 30 + 40 * place] += brightness
    grey = as_rgb(frame.astype(np.uint16))[..., 0]
    field = np.concatenate([grey[:40], grey[60:]])
    cells = [np.median(grey[40:60, 10 + 40 * place : 30 + 40 * place]) for place in range(3)]
    assert np.diff([np.percentile(field, 98), *cells]).min() > 30
    assert shading or span(field) < 5


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fourth_channel_is_not_taken_for_opacity(tmp_path, dtype, order, is_dense):
    channels = np.repeat(3000 * RAMP[..., None], 4, axis=2).astype(dtype)
    channels[..., 3] *= is_dense
    channels[40:50, 40:50, 3], channels[44:46, 44:46, 3] = 2000, 4095
    tifffile.imwrite(tmp_path / "a.tif", channels.transpose(order))
    tifffile.imwrite(
        tmp_path / "named.tif", channels.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}
    )
    assert np.array_equal(load_image(tmp_path / "a.tif"), load_image(tmp_path / "named.tif"))


def test_a_deep_cutout_keeps_its_transparency(tmp_path):
    cutout = np.zeros((96, 128, 4), np.uint16)
    cutout[..., :3], cutout[40:50, 40:50, 3] = 60_000 * COLOUR, 65_535
    tifffile.imwrite(tmp_path / "a.tif", cutout, photometric="rgb")
    assert np.array_equal((load_image(tmp_path / "a.tif") < 255).any(axis=2), cutout[..., 3] > 0)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((96, 128, 12), (128, 96)), ((96, 200, 40), (200, 96)), ((200, 96, 64), (64, 96))],
)
def test_an_unnamed_short_last_axis_is_channels_and_a_long_one_is_width(tmp_path, shape, size):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).integers(0, 999, shape, "uint16"))
    assert image_size(tmp_path / "a.tif") == size == load_image(tmp_path / "a.tif").shape[1::-1]


def write_heic(path, samples):
    picture = pillow_heif.from_bytes("RGB;16", (128, 96), (samples << 4).tobytes())
    picture.save(path, quality=-1, chroma=444)


def twelve_bit_jpeg(samples):
    return imagecodecs.jpeg8_encode(samples, 100, bitspersample=12, subsampling="444")


WRITERS = {
    "binary.ppm": lambda samples: b"P6 128 96 65535\n" + samples.astype(">u2").tobytes(),
    "tight.ppm": lambda samples: b"P6 128 96 4095\n" + samples.astype(">u2").tobytes(),
    "plain.ppm": lambda samples: b"P3 128 96 4095\n" + " ".join(map(str, samples.flat)).encode(),
    "a.avif": lambda samples: imagecodecs.avif_encode(samples, 100, bitspersample=12, speed=10),
    "a.jpg": twelve_bit_jpeg,
}


@pytest.mark.parametrize("name", [*WRITERS, "a.heic"])
@pytest.mark.parametrize(("low", "high"), [(0, 4095), (2000, 2300)])
def test_deep_colour_looks_the_same_in_every_format(tmp_path, name, low, high):
    samples = (low + (high - low) * COLOUR).astype(np.uint16)
    if name in WRITERS:
        (tmp_path / name).write_bytes(WRITERS[name](samples))
    else:
        write_heic(tmp_path / name, samples)
    assert np.abs(load_image(tmp_path / name) - as_rgb(samples).astype(int)).mean() < 3
    assert portable_suffix(tmp_path / name) == ".png"


@pytest.mark.parametrize("name", WRITERS)
def test_a_deep_photo_that_is_cut_short_is_refused(tmp_path, name):
    content = WRITERS[name]((4095 * COLOUR).astype(np.uint16))
    (tmp_path / name).write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(EmbrError, match="damaged"):
        load_image(tmp_path / name)


def test_a_twelve_bit_jpeg_is_turned_as_its_exif_says(tmp_path):
    content, exif = twelve_bit_jpeg((4095 * COLOUR).astype(np.uint16)), Image.Exif()
    exif[0x0112] = 6
    segment = b"\xff\xe1" + (len(exif.tobytes()) + 2).to_bytes(2) + exif.tobytes()
    (tmp_path / "a.jpg").write_bytes(content[:2] + segment + content[2:])
    assert np.abs(load_image(tmp_path / "a.jpg") - np.rot90(255 * COLOUR, -1)).mean() < 2
