"""Decoding an image file into its samples, the right way up and at their own depth."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures

MOST_PIXELS = 150_000_000

# Pillow checks its own, lower limit again when it decodes or crops.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH_OFFSET = 24
# Named outright, because Image.open would refuse a huge image before its size could be reported.
_READERS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    _PNG_SIGNATURE: PngImagePlugin.PngImageFile,
    b"RIFF": WebPImagePlugin.WebPImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"GIF8": GifImagePlugin.GifImageFile,
}


class ImageFile(Protocol):
    """An open file, of which only the header has been read."""

    size: tuple[int, int]  # width and height, after rotation

    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The samples (H×W, or H×W×C with any alpha last) and, for indices, the RGBA palette.

        With ``at_least``, a JPEG may come smaller, down to a longest side of that many pixels.
        """


@contextmanager
def open_image(source: Path | str | bytes, name: str | None = None) -> Iterator[ImageFile]:
    """Open a file, or a file's content. Any failure in the block becomes an error that names it."""
    name = name or ("The image" if isinstance(source, bytes) else str(source))
    with naming_failures("read", name):
        file = io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
    with file:
        try:
            image = _read_header(file, name)
            check_size(*image.size, name)
            yield image
        except EmbrError:
            raise
        except MemoryError as error:
            raise EmbrError(f"There is not enough memory to read {name}.") from error
        except Exception as error:  # decoders raise all kinds on a damaged file
            raise EmbrError(f"{name} is damaged or cut short ({error}).") from error


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MOST_PIXELS:
        raise EmbrError(
            f"{name} is {width}×{height}, {width * height / 1e6:,.0f} megapixels, "
            f"which is past the limit of {MOST_PIXELS // 10**6} megapixels."
        )
    if width < 1 or height < 1:
        raise EmbrError(f"{name} has no pixels: it is {width}×{height}.")


def _read_header(file: BinaryIO, name: str) -> ImageFile:
    start = file.read(32)
    file.seek(0)
    if start.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return _Tiff(file)
    if start[8:12] == b"WEBP":
        check_size(*_webp_size(start), name)
    for signature, reader in _READERS.items():
        if start.startswith(signature):
            is_deep = signature == _PNG_SIGNATURE and start[_PNG_DEPTH_OFFSET] == 16
            return _Picture(reader(file), file, is_deep)
    found = "is damaged, or is not" if start else "is empty, so it is not"
    raise EmbrError(f"{name} {found} a JPEG, PNG, TIFF, WebP or BMP image.")


class _Picture:
    """Any format but TIFF."""

    def __init__(self, picture: Image.Image, file: BinaryIO, is_deep_png: bool) -> None:
        self._picture, self._file, self._is_deep_png = picture, file, is_deep_png
        if picture.format == "PNG" and (exif := _png_exif(file)):
            picture.info["exif"] = exif
        try:
            # The base method: PNG's own decodes the whole image in search of late metadata.
            self._orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        except (SyntaxError, struct.error):  # damaged metadata does not spoil the pixels
            self._orientation = 1
        self.size = _upright_size(picture.size, self._orientation)

    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        if self._picture.format == "PNG":
            _check_png(self._file)
        if self._is_deep_png:  # Pillow would keep only the high byte of colour
            import imagecodecs

            self._file.seek(0)
            return _upright(imagecodecs.png_decode(self._file.read()), self._orientation), None
        if at_least:
            width, height = self._picture.size
            scale = at_least / max(width, height)
            self._picture.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
        samples, palette = _pillow_samples(self._picture)
        return _upright(samples, self._orientation), palette


class _Tiff:
    """Pillow decodes the 8-bit kinds; tifffile the deep and float ones, which Pillow lacks."""

    def __init__(self, file: BinaryIO) -> None:
        import tifffile

        self._file = file
        self._page = page = tifffile.TiffFile(file).pages.first
        self._orientation = page.tags.valueof(ExifTags.Base.Orientation, 1)
        self.size = _upright_size((page.imagewidth, page.imagelength), self._orientation)

    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        from tifffile import EXTRASAMPLE, PHOTOMETRIC

        page = self._page
        channels = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}
        if page.dtype is None or page.dtype.itemsize == 1 or page.photometric not in channels:
            self._file.seek(0)
            return _pillow_samples(TiffImagePlugin.TiffImageFile(self._file))  # comes upright
        samples = page.asarray(squeeze=False)  # planes, depth, rows, columns, samples
        samples = np.moveaxis(samples[:, 0], 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        has_alpha = bool(page.extrasamples) and page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
        samples = samples[..., : channels[PHOTOMETRIC(page.photometric)] + has_alpha]
        if page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
            samples[..., 0] = 2**page.bitspersample - 1 - samples[..., 0]
        if 8 < page.bitspersample < 16:  # packed, so for once the true range is stated
            samples = (samples >> page.bitspersample - 8).astype(np.uint8)
        return _upright(samples, self._orientation), None


def _pillow_samples(picture: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    picture.load()
    if picture.mode == "P":
        # Converting a strip of every index applies each kind of palette and transparency.
        strip = picture.crop((0, 0, 256, 1))
        strip.frombytes(bytes(range(256)))
        return np.asarray(picture), np.asarray(strip.convert("RGBA"))[0]
    if picture.has_transparency_data:
        return np.asarray(picture if picture.mode == "RGBA" else picture.convert("RGBA")), None
    if picture.mode == "1":
        picture = picture.convert("L")
    elif picture.mode not in ("L", "RGB", "I", "F"):
        picture = _to_srgb(picture)
    return np.asarray(picture), None


def _to_srgb(picture: Image.Image) -> Image.Image:
    """CMYK inks mean little without their profile, so it is used where there is one."""
    profile = picture.info.get("icc_profile") or b""
    if picture.mode == "CMYK" and profile[16:20] == b"CMYK":
        from PIL import ImageCms

        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), "CMYK", "RGB"
        )
        return transform.apply(picture)
    return picture.convert("RGB")


def _png_exif(file: BinaryIO) -> bytes | None:
    """The EXIF chunk, which some programs write after the pixels."""
    for kind, length in _png_chunks(file):
        if kind == b"eXIf":
            return file.read(min(length, 2**20))
    return None


def _check_png(file: BinaryIO) -> None:
    """Pillow skips the checksums of the pixels, and would give wrong ones without a word."""
    for kind, length in _png_chunks(file):
        if kind == b"IDAT":
            checksum = zlib.crc32(kind)
            while block := file.read(min(length, 2**20)):
                checksum, length = zlib.crc32(block, checksum), length - len(block)
            if file.read(4) != checksum.to_bytes(4):
                raise ValueError("the checksum of its pixels is wrong")


def _png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's kind and length, with the file at its content."""
    place = file.seek(len(_PNG_SIGNATURE))
    while len(header := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", header)
        if kind == b"IEND" or not kind.isalpha():
            return
        yield kind, length
        place = file.seek(place + length + 12)


def _webp_size(start: bytes) -> tuple[int, int]:
    """Pillow's WebP reader allocates the whole canvas before it tells the size."""
    if start[12:16] == b"VP8X":
        width, height = start[24:27], start[27:30]
        return int.from_bytes(width, "little") + 1, int.from_bytes(height, "little") + 1
    if start[12:16] == b"VP8L":
        bits = int.from_bytes(start[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    across, down = struct.unpack("<HH", start[26:30])
    return across & 0x3FFF, down & 0x3FFF


def _upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if orientation in (5, 6, 7, 8) else size


def _upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return samples
