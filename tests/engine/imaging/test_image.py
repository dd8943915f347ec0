import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.image import as_rgb, image_size, is_image_name, load_image, load_thumbnail

RGB = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
GREY = RGB[..., 0]
DEPTHS = {
    "16-bit": lambda picture: picture.astype(np.uint16) * 257,
    "16-bit shifted": lambda picture: picture.astype(np.uint16) << 8,
    "12-in-16": lambda picture: picture.astype(np.uint16) << 4,
    "12-in-16 scaled": lambda picture: np.rint(picture * (4095 / 255)).astype(np.uint16),
    "8-in-16": lambda picture: picture.astype(np.uint16),
    "float 0-1": lambda picture: (picture / 255).astype(np.float32),
    "double 0-1": lambda picture: picture / 255,
    "float 0-255": lambda picture: picture.astype(np.float32),
    "int32": lambda picture: picture.astype(np.int32),
}


def expected(picture):
    return np.asarray(Image.fromarray(picture).convert("RGB"))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def exif_for(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("picture", [RGB, GREY], ids=["colour", "grey"])
def test_every_depth_gives_the_8_bit_picture(tmp_path, depth, picture):
    deep = DEPTHS[depth](picture)
    assert np.array_equal(as_rgb(deep), expected(picture))
    photometric = "rgb" if picture is RGB else "minisblack"
    for options in ({"byteorder": "<"}, {"byteorder": ">"}, {"compression": "lzw"}):
        tifffile.imwrite(tmp_path / "a.tif", deep, photometric=photometric, **options)
        assert np.array_equal(load_image(tmp_path / "a.tif"), expected(picture))
    if deep.dtype == np.uint16:
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
        assert np.array_equal(load_image(tmp_path / "a.png"), expected(picture))


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_packed_tiff_has_the_depth_that_it_states(tmp_path, bits):
    tifffile.imwrite(tmp_path / "a.tif", RGB.astype(np.uint16) << bits - 8, bitspersample=bits)
    assert np.array_equal(load_image(tmp_path / "a.tif"), RGB)


def test_a_planar_tiff_and_a_dark_16_bit_one(tmp_path):
    planes = np.moveaxis(DEPTHS["16-bit"](RGB // 20), 2, 0)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    assert np.array_equal(load_image(tmp_path / "a.tif"), RGB // 20)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[(mode, "png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[(mode, "tif") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")],
        *[("P", "bmp"), ("RGB", "BMP"), ("RGB", "webp"), ("RGBA", "webp")],
    ],
)
def test_every_mode_gives_the_rgb_picture(tmp_path, mode, suffix):
    picture = Image.fromarray(RGB).convert(mode)
    path = tmp_path / f"fotó 写真.{suffix}"
    picture.save(path, lossless=True)
    loaded = load_image(str(path))
    assert np.array_equal(loaded, np.asarray(picture.convert("RGB")))
    assert loaded.flags.c_contiguous and loaded.flags.writeable


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "kind", ["jpg", "png", "late.png", "webp", "avif", "tif", "grey.tif", "deep.tif"]
)
def test_all_orientations_in_every_container(tmp_path, orientation, kind):
    path = tmp_path / f"a.{kind}"
    stored = GREY if kind == "grey.tif" else RGB
    if kind == "deep.tif":
        tifffile.imwrite(path, DEPTHS["16-bit"](RGB), extratags=[(0x0112, "H", 1, orientation)])
    elif kind == "late.png":
        plain = imagecodecs.png_encode(DEPTHS["16-bit"](RGB))
        late = chunk(b"eXIf", exif_for(orientation).tobytes()[6:])
        path.write_bytes(plain[:-12] + late + plain[-12:])
    else:
        Image.fromarray(stored).save(path, exif=exif_for(orientation), lossless=True)
    if kind in ("jpg", "avif"):
        stored = np.asarray(Image.open(path))
    tagged = Image.fromarray(stored)
    tagged.info["exif"] = exif_for(orientation).tobytes()
    upright = ImageOps.exif_transpose(tagged).convert("RGB")
    before = path.read_bytes()

    assert np.array_equal(load_image(path), np.asarray(upright))
    assert image_size(path) == upright.size
    assert load_thumbnail(path, 10).shape == (upright.height // 4, upright.width // 4, 3)
    assert path.read_bytes() == before


def test_colours_under_transparency_stay_hidden(tmp_path):
    rgba = np.array([[[9, 8, 7, 0], [0, 0, 0, 128], [1, 2, 3, 255]]], np.uint8)
    shown = [[[255, 255, 255], [127, 127, 127], [1, 2, 3]]]
    Image.fromarray(rgba).save(tmp_path / "a.png")
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(DEPTHS["16-bit"](rgba)))
    tifffile.imwrite(tmp_path / "float.tif", rgba / 255, photometric="rgb")
    indexed = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    indexed.putpalette(rgba[..., :3].tobytes())
    indexed.save(tmp_path / "indexed.png", transparency=rgba[..., 3].tobytes())
    for path in tmp_path.iterdir():
        assert load_image(path).tolist() == shown, path.name


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [13_000, 16_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    if side < 2**14:  # the most that WebP holds
        webp = bytearray(imagecodecs.webp_encode(RGB, lossless=True))
        webp[21:25] = struct.pack("<I", (side - 1) << 14 | side - 1)
        (tmp_path / "a.webp").write_bytes(webp)
    for path in tmp_path.iterdir():
        for read in (load_image, image_size):
            with pytest.raises(EmbrError, match=f"{side}×{side}.*limit of 150 megapixels"):
                read(path)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "HEIF", "AVIF", "JPEG2000"])
@pytest.mark.parametrize("share", [0, 0.004, 0.6])
def test_a_damaged_file_is_named(tmp_path, kind, share):
    whole = io.BytesIO()
    Image.fromarray(RGB).save(whole, kind)
    (tmp_path / "cut.img").write_bytes(whole.getvalue()[: int(whole.tell() * share)])
    with pytest.raises(EmbrError, match=r"cut\.img is (empty|damaged)[^()]*$"):
        load_image(tmp_path / "cut.img")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(EmbrError, match=r"gone\.jpg: No such file"):
        load_image(tmp_path / "gone.jpg")


@pytest.mark.parametrize(
    "array",
    [np.zeros(5), np.zeros((3, 9, 9)), np.zeros((0, 4)), np.full((4, 4), np.nan), [["a"]]],
)
def test_an_array_that_is_no_picture_is_refused(array):
    with pytest.raises(EmbrError, match="The image"):
        as_rgb(array)


def test_arrays_of_odd_ranges():
    assert as_rgb(np.array([[True, False]]))[0, :, 0].tolist() == [255, 0]
    assert as_rgb(np.array([[np.nan, 0, 1.02]]))[0, :, 0].tolist() == [0, 0, 255]
    assert as_rgb(np.array([[-1000, 0, 3000]], np.int16))[0, :, 0].tolist() == [0, 64, 255]


def test_image_names():
    assert all(map(is_image_name, ["a.JPG", "b.Jpeg", "c.tiff", "d.e.webp"]))
    assert not any(map(is_image_name, ["._a.jpg", "Thumbs.db", ".DS_Store", "a.jpg.json"]))
