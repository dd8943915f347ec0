"""Photos as instruments and phones save them."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from embr_engine.base.errors import EmbrError
from embr_engine.formats.masks import load_mask, load_scribbles
from embr_engine.imaging.image import (
    as_rgb,
    image_size,
    load_image,
    load_thumbnail,
    portable_suffix,
    write_portable,
)

pytestmark = pytest.mark.filterwarnings("error")

ROWS, COLUMNS = np.mgrid[:64, :96]
SCENE = (ROWS + COLUMNS) / 158 * 0.6
SCENE[20:50, 55:85] = 1 - SCENE[20:50, 55:85] / 9
SCENE /= SCENE.max()
COLOUR = np.rint(255 * np.dstack([SCENE, SCENE[::-1], 1 - SCENE])).astype(np.uint8)


def assert_shows(picture, scene=SCENE, where=...):
    assert picture.shape == (*scene.shape[:2], 3) and picture.dtype == np.uint8
    got = picture.mean(axis=2) if scene.ndim == 2 else picture
    assert np.corrcoef(got[where].ravel(), scene[where].ravel())[0, 1] > 0.99
    assert np.ptp(np.percentile(picture[where], [1, 99])) > 190


def band(low, high, dtype, scene=SCENE):
    return (low + scene * (high - low)).astype(dtype)


def tiff(tmp_path, samples, name="a.tif", **options):
    tifffile.imwrite(tmp_path / name, samples, **options)
    picture = load_image(tmp_path / name)
    assert image_size(tmp_path / name) == picture.shape[1::-1]
    return picture


BANDS = [
    *[(0, 2**bits - 1, "u2") for bits in (10, 12, 14, 16)],
    *[(0, 1500, "u2"), (0, 9000, "u2"), (100, 140, "u2"), (7600, 8100, "u2"), (64000, 64300, "u2")],
    *[(-100, 100, "i1"), (-1000, 400, "i2"), (-9000, -8000, "i4"), (10**9, 10**9 + 500, "u4")],
    *[(20, 35, "f4"), (0.3, 0.32, "f4"), (290, 300, "f8"), (1e-9, 3e-9, "f4"), (-1, 1, "f2")],
]


@pytest.mark.parametrize(("low", "high", "dtype"), BANDS)
def test_any_band_of_values_has_its_contrast(tmp_path, low, high, dtype):
    assert_shows(tiff(tmp_path, band(low, high, dtype)))


@pytest.mark.parametrize("name", ["a.png", "a.jp2", "a.j2k", "a.pgm", "packed.tif"])
def test_a_narrow_band_in_other_containers(tmp_path, name):
    samples, path = band(7600, 8100, "u2"), tmp_path / name
    if name == "packed.tif":
        tifffile.imwrite(path, samples, bitspersample=14)
    else:
        Image.fromarray(samples).save(path)
    assert_shows(load_image(path))


def test_deep_colour_in_jpeg_2000(tmp_path):
    samples = band(7600, 7900, "u2", COLOUR / 255)
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(samples, reversible=True))
    assert_shows(load_image(tmp_path / "a.jp2"), COLOUR)


@pytest.mark.parametrize("picture", [COLOUR, COLOUR // 9 + 90, COLOUR[..., 0] // 20])
def test_a_copy_of_an_8_bit_photo_is_that_photo_however_dull(picture):
    for copy in (picture * np.uint16(257), picture * np.uint16(256), picture / np.float32(255)):
        assert np.array_equal(as_rgb(copy), as_rgb(picture))


def test_hot_and_dead_pixels_do_not_count(tmp_path):
    samples = band(7600, 8100, "u2")
    samples[::17, ::19] = np.arange(24).reshape(4, 6) * 2700
    samples[5:8, 5:8] = 16000
    assert_shows(tiff(tmp_path, samples), where=samples == band(7600, 8100, "u2"))


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_a_saturated_object_is_no_missing_data(bits):
    scene = np.where(COLUMNS < 15, 1, SCENE * 0.6)
    assert np.allclose(as_rgb(band(0, 2**bits - 1, "u2", scene))[..., 0], scene * 255, atol=1)


def test_a_small_warm_object_and_a_black_background_stand_out():
    samples = band(7600, 8100, "u2", ROWS / 63)
    samples[55:60, 40:45], samples[:, :20] = 9500, 0
    picture = as_rgb(samples)[..., 0].astype(int)
    assert picture[57, 42] - picture[63, 42] > 30 and picture[0, 42] - picture[0, 0] > 15


def test_a_few_cells_on_an_empty_field_are_no_outliers():
    samples = np.random.default_rng(0).normal(500, 4, (200, 200)).astype(np.uint16)
    samples[20:28, 20:28], samples[90:98, 90:98], samples[150, 150] = 1500, 2500, 60000
    picture = as_rgb(samples)[..., 0]
    assert picture[100:140].max() < 10 and picture[93, 93] == 255 and 120 < picture[23, 23] < 135


@pytest.mark.parametrize("scene", [SCENE, SCENE.round()], ids=["smooth", "two levels"])
@pytest.mark.parametrize(
    ("marker", "dtype", "is_tagged"),
    [
        *[(marker, "f4", False) for marker in (np.nan, np.inf, -np.inf, -9999, -3.4e38, 9.97e36)],
        *[(-9999, "f4", True), (-3.4028234663852886e38, "f4", True), (900, "f8", True)],
        *[(-32768, "i2", False), (0, "u2", True), (65535, "u2", True)],
    ],
)
def test_missing_data_does_not_count(tmp_path, marker, dtype, is_tagged, scene):
    samples = band(1200, 1350, dtype, scene)
    samples[:, :30] = marker
    tags = [(42113, "s", 0, str(marker))] * is_tagged
    picture = tiff(tmp_path, samples, extratags=tags)
    assert_shows(picture, scene, COLUMNS >= 30)
    assert not is_tagged or not picture[:, :30].any()


@pytest.mark.parametrize("markers", [(0, 0), (65535, 65535), (0, 16383), (54321, 54321)])
def test_untagged_borders_of_a_thermal_photo(markers):
    samples = band(7600, 8100, "u2")
    samples[:, :10], samples[:, 10:20] = markers
    assert_shows(as_rgb(samples), where=COLUMNS >= 20)


LAYOUTS = {
    "interleaved": lambda c: (
        np.dstack(c),
        {"photometric": "minisblack", "planarconfig": "contig"},
    ),
    "planar": lambda c: (np.stack(c), {"photometric": "minisblack", "planarconfig": "separate"}),
    "plain array": lambda c: (np.dstack(c), {"photometric": "minisblack"}),
    "plain stack": lambda c: (np.stack(c), {"photometric": "minisblack"}),
    "imagej": lambda c: (
        np.stack([np.stack(c), np.stack(c)[:, ::-1]]),
        {"imagej": True, "metadata": {"axes": "ZCYX"}},
    ),
    "ome": lambda c: (
        np.stack([np.stack(c), np.stack(c)[:, ::-1]], axis=1),
        {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CZYX"}},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("count", [2, 3, 4, 5, 8])
def test_every_channel_shows(tmp_path, layout, dtype, count):
    scene = band(3, 90, dtype)
    for at in (0, count - 1):
        channels = [scene * (at == other) for other in range(count)]
        samples, options = LAYOUTS[layout](channels)
        assert_shows(tiff(tmp_path, samples, **options))
    samples, options = LAYOUTS[layout]([scene + at for at in range(count)])
    assert_shows(tiff(tmp_path, samples, **options))


def test_a_faint_channel_shows_beside_a_bright_one(tmp_path):
    samples = np.stack([band(0, 65535, "u2"), band(100, 400, "u2", SCENE[::-1])])
    picture = tiff(tmp_path, samples, imagej=True, metadata={"axes": "CYX"})
    assert np.allclose(picture, 255 * np.dstack([SCENE[::-1], SCENE, SCENE[::-1]]), atol=2)


def test_infrared_is_not_alpha_and_time_is_not_colour(tmp_path):
    samples = np.dstack([COLOUR, COLOUR[..., 0]])
    assert np.array_equal(tiff(tmp_path, samples, photometric="rgb", extrasamples=[0]), COLOUR)
    frames = np.stack([COLOUR[..., 0], COLOUR[..., 1]])
    picture = tiff(tmp_path, frames, imagej=True, metadata={"axes": "TYX"})
    assert np.array_equal(picture, as_rgb(frames[0]))


def test_deep_labels_are_not_stretched(tmp_path):
    marks = (COLUMNS // 40).astype(np.uint16)
    for samples in (marks, marks * 257, marks.astype(np.float32)):
        tifffile.imwrite(tmp_path / "a.tif", samples)
        assert np.array_equal(load_scribbles(tmp_path / "a.tif"), marks)
    tifffile.imwrite(tmp_path / "a.tif", (marks > 0) * np.uint16(65535))
    assert np.array_equal(load_mask(tmp_path / "a.tif"), marks > 0)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_a_phone_photo_is_turned_once(tmp_path, suffix, orientation):
    picture, path = Image.fromarray(COLOUR), tmp_path / f"a.{suffix}"
    picture.getexif()[0x0112] = orientation
    picture.save(path, exif=picture.getexif().tobytes(), quality=95, chroma=444)
    upright = ImageOps.exif_transpose(picture)
    assert_shows(load_image(path), np.asarray(upright))
    assert image_size(path) == upright.size
    assert load_thumbnail(path, 24).shape[:2] == (upright.height // 4, upright.width // 4)


@pytest.mark.parametrize("mode", ["RGB;16", "RGBA;16", "I;16"])
@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_ten_bits_and_alpha(tmp_path, suffix, mode):
    shown = COLOUR[..., 0] if mode == "I;16" else COLOUR.copy()
    stored = np.dstack([COLOUR, np.uint8(255) * (COLUMNS >= 16)]) if "A" in mode else shown
    stored, path = stored * np.uint16(257), tmp_path / f"a.{suffix}"
    if suffix == "heic":
        pillow_heif.from_bytes(mode, (96, 64), stored.tobytes()).save(path, quality=95, chroma=444)
    else:
        path.write_bytes(imagecodecs.avif_encode(stored >> 6, bitspersample=10))
    if "A" in mode:
        shown[:, :16] = 255
    assert_shows(load_image(path), shown)


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"subsampling": 0}]
)
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, options):
    path, noise = tmp_path / "a.jpg", np.random.default_rng(0).integers(0, 60, (32, 48, 3), "u1")
    Image.fromarray(COLOUR[::2, ::2] // 2 + noise).save(path, quality=90, **options)
    content, whole = path.read_bytes(), load_image(path)
    for missing in (1, 2):
        path.write_bytes(content[:-missing])
        assert np.array_equal(load_image(path), whole)
        assert load_thumbnail(path, 6).shape == (4, 6, 3)
        write_portable(path, copy := io.BytesIO())
        assert copy.getvalue() == content
    for length in range(len(content) - 3):
        path.write_bytes(content[:length])
        with pytest.raises(EmbrError, match=r"a\.jpg is (empty|damaged)"):
            load_image(path)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        *[("a.JPG", ".JPG"), ("a.png", ".png"), ("a.tif", ".tif"), ("a.jfif", ".png")],
        *[(name, ".png") for name in ("a.heic", "a.avif", "a.jp2", "deep.png", "deep.tif")],
    ],
)
def test_a_copy_for_a_trainer_looks_as_the_photo_does_here(tmp_path, name, suffix):
    path = tmp_path / name
    Image.fromarray(band(7600, 8100, "u2") if "deep" in name else COLOUR).save(path)
    write_portable(path, copy := io.BytesIO())
    assert portable_suffix(path) == suffix
    with Image.open(copy, formats=["JPEG", "PNG", "TIFF"]) as read:
        assert np.array_equal(read.convert("RGB"), load_image(path))
    assert (copy.getvalue() == path.read_bytes()) == (suffix == path.suffix and "deep" not in name)


def test_a_raw_file_is_not_mistaken_for_its_preview(tmp_path):
    tifffile.imwrite(tmp_path / "a.NEF", COLOUR)
    tifffile.imwrite(tmp_path / "dng.tif", COLOUR, extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    for path in tmp_path.iterdir():
        with pytest.raises(EmbrError, match="camera RAW"):
            load_image(path)
