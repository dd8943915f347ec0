"""Decoding an image file into its samples, the right way up and at their own depth."""

import io
import re
import struct
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin
from PIL.ImageFile import ImageFile as PillowFile
from pillow_heif import open_heif, register_heif_opener

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.imaging.image_names import FORMAT_NAMES, is_unsupported_name, unsupported_message

if TYPE_CHECKING:
    from embr_engine.imaging.tiff import TiffPlane

MAX_PIXELS = 150_000_000
MAX_SAMPLES = 4 * MAX_PIXELS

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "HEIF", "JPEG2000")
_PLAIN_MODES = ("L", "I;16", "LA", "RGB", "RGBA")
_PORTABLE_FORMATS = ("JPEG", "MPO", "PNG", "BMP", "WEBP")

END_MARKER = b"\xff\xd9"

_FRAMES = (0xC1, 0xC2, 0xC3, 0xC9, 0xCA)  # those whose samples may have more than 8 bits
_PROGRESSIVE_FRAME = b"\xff\xc2"
_SCAN = re.compile(b"\xff\xda")
# Any bytes that hold no marker. One alone may end the last block just as the marker does.
_FILLERS = [bytes(range(first, first + 64)) for first in (0x35, 0x70, 0x9B, 0xBE)]


# Pillow checks its own, lower limit again when it decodes or crops.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
register_heif_opener()
# These speak of damaged metadata, in a decoder's terms and without naming the file.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")


class ImageFile(ABC):
    """An open file, of which only the header has been read."""

    size: tuple[int, int]  # width and height, after rotation
    format: str  # as Pillow names it
    is_portable: bool  # 8 bits in a format that every trainer reads
    has_channels = False  # that are not grey, colour or alpha
    has_doubtful_alpha = False  # the last sample may be a channel instead
    nodata: float | None = None
    planes = 1  # of a stack, ``decode`` gives the first

    @abstractmethod
    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The samples (H×W, or H×W×C with any alpha last) and, for indices, the RGBA palette.

        With ``at_least``, a JPEG may come smaller, down to a longest side of that many pixels.
        """

    def decode_channels(self) -> np.ndarray:
        """H×W×C. Of a file that ``has_channels``, ``decode`` gives only the first."""
        return np.atleast_3d(self.decode()[0])


@contextmanager
def open_image(
    source: Path | str | bytes, name: str | None = None, *, may_be_stack: bool = False
) -> Iterator[ImageFile]:
    """Open a file, or a file's content. Any failure in the block becomes an error that names it.

    A stack is refused, unless the caller will make do with its first plane.
    """
    name = name or ("The image" if isinstance(source, bytes) else str(source))
    with naming_failures("read", name):
        file = io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
    with file:
        # Most RAW files are TIFFs, whose first page is only a small preview.
        file_name = "" if isinstance(source, bytes) else Path(source).name.lower()
        if is_unsupported_name(file_name) and not file_name.endswith(".gif"):
            raise EmbrError(unsupported_message(str(source)))
        with naming_damage(name):
            image = _read_header(file, name)
            check_size(*image.size, name)
            if image.planes > 1 and not may_be_stack:
                raise EmbrError(
                    f"{name} is a stack of {image.planes:,} planes, where one picture is needed. "
                    "Save each plane as a file of its own."
                )
            yield image


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except EmbrError:
        raise
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise EmbrError(f"{name} is past the limit of {limit} megapixels.") from error
    except MemoryError as error:
        raise EmbrError(f"There is not enough memory to read {name}.") from error
    except Exception as error:  # decoders raise all kinds on a damaged file
        raise EmbrError(
            f"{name} is damaged or cut short, or is encoded in a way that EMBR cannot read. "
            "Copy it again from its source, or save it anew as PNG, TIFF or JPEG."
        ) from error


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise EmbrError(
            f"{name} is {width}×{height}, {width * height / 1e6:,.0f} megapixels, "
            f"which is past the limit of {MAX_PIXELS // 10**6} megapixels."
        )
    if width < 1 or height < 1:
        raise EmbrError(f"{name} has no pixels: it is {width}×{height}.")


def _read_header(file: BinaryIO, name: str) -> ImageFile:
    """Asks Pillow's readers itself: ``Image.open`` refuses a huge image without giving its size."""
    start = file.read(16)
    if start.startswith(tuple(TiffImagePlugin.PREFIXES)):
        from embr_engine.imaging.tiff import TiffPlane, first_plane, open_tiff

        file.seek(0)
        address, planes = first_plane(tiff := open_tiff(file))
        return TiffImage(file, TiffPlane(tiff, address), name, planes)
    Image.preinit()
    for kind in _FORMATS:
        if kind not in Image.OPEN:
            Image.init()
        reader, accepts = Image.OPEN[kind]
        if accepts and accepts(start):
            file.seek(0)
            with suppress(SyntaxError):  # AVIF and HEIC may begin alike
                return _Picture(reader(file, ""), file)
            file.seek(0)
            if kind == "JPEG" and (shallow := with_8_bit_header(file.read())):
                return _Picture(reader(io.BytesIO(shallow), ""), file, is_deep=True)
    found = "is damaged, or is not" if start else "is empty, so it is not"
    raise EmbrError(f"{name} {found} a {FORMAT_NAMES} image.")


class _Picture(ImageFile):
    """Any format but TIFF."""

    def __init__(self, picture: PillowFile, file: BinaryIO, is_deep: bool = False) -> None:
        self._picture, self._file, self.format = picture, file, picture.format or ""
        self._is_deep = is_deep or _is_deep(picture, file)
        self.is_portable = self.format in _PORTABLE_FORMATS and not self._is_deep
        if self.format == "PNG" and (exif := _png_exif(file)):
            picture.info["exif"] = exif
        try:
            # The base method: PNG's own decodes the whole image in search of late metadata.
            self._orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        except (SyntaxError, struct.error):  # damaged metadata does not spoil the pixels
            self._orientation = 1
        self.size = _upright_size(picture.size, self._orientation)

    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        samples, palette = self._decode_as_stored(at_least)
        return _upright(samples, self._orientation), palette

    def _decode_as_stored(self, at_least: int | None) -> tuple[np.ndarray, np.ndarray | None]:
        picture = self._picture
        if self.format == "PNG":
            self._file.seek(0)
            # Decoding skips the checksums. Whether a short file has all its pixels, it does tell.
            with suppress(OSError):
                PngImagePlugin.PngImageFile(self._file).verify()
        if self._is_deep:
            return _deep_samples(picture, self._content()), None
        try:
            return _pillow_samples(picture, at_least)
        except OSError:
            if self.format != "JPEG":
                raise
            mended = Image.open(io.BytesIO(with_end_marker(self._content())), formats=["JPEG"])
            return _pillow_samples(mended, at_least)

    def _content(self) -> bytes:
        self._file.seek(0)
        return self._file.read()


class TiffImage(ImageFile):
    """tifffile decodes grey, RGB and channels of any depth; Pillow the other colour models."""

    format = "TIFF"

    def __init__(self, file: BinaryIO, plane: "TiffPlane", name: str, planes: int = 1) -> None:
        self._file, self._plane, self.planes = file, plane, planes
        if plane.is_raw:
            raise EmbrError(f"{name} is a camera RAW file. Save it as a plain TIFF, PNG or JPEG.")
        check_size(*plane.size, name)
        if plane.size[0] * plane.size[1] * plane.channel_count > MAX_SAMPLES:
            raise EmbrError(
                f"{name} has {plane.channel_count:,} channels, too many for its size: "
                f"the limit is {MAX_SAMPLES // 10**6} million samples. Save fewer of them."
            )
        self.size = _upright_size(plane.size, plane.orientation)
        self.nodata, self.has_channels = plane.nodata, plane.has_channels
        self.is_portable, self.has_doubtful_alpha = plane.is_portable, plane.has_doubtful_alpha

    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        if self._plane.needs_conversion:
            number = self._plane.page_number
            self._file.seek(0)
            (picture := TiffImagePlugin.TiffImageFile(self._file)).seek(number)
            return _pillow_samples(picture)  # comes upright
        samples = self.decode_channels()
        return samples[..., 0] if self.has_channels or samples.shape[2] == 1 else samples, None

    def decode_channels(self) -> np.ndarray:
        return _upright(self._plane.read(), self._plane.orientation)


def _is_deep(picture: PillowFile, file: BinaryIO) -> bool:
    """Whether Pillow would keep only 8 of more bits, before the contrast can be stretched."""
    match picture.format:
        case "PNG":
            return ";16" in str(picture.tile[0].args)
        case "JPEG2000":  # Pillow does not tell its depth
            return picture.mode in _PLAIN_MODES
        case "PPM":
            args = picture.tile[0].args  # end in the greatest value, unless that is 255
            return picture.mode == "RGB" and isinstance(args, tuple) and args[-1] > 255
        case "HEIF":
            return bool(picture.info["bit_depth"] > 8)
        case "AVIF":
            file.seek(0)
            # The third byte of the AV1 configuration has the flag high_bitdepth.
            found = re.search(rb"av1C\x81.(.)", file.read(2**16), re.DOTALL)
            return bool(found and found[1][0] & 0x40) and not getattr(picture, "is_animated", False)
    return False


def _deep_samples(picture: PillowFile, content: bytes) -> np.ndarray:
    import imagecodecs

    match picture.format:
        case "PNG":
            return imagecodecs.png_decode(content)
        case "JPEG2000":
            return imagecodecs.jpeg2k_decode(content)
        case "AVIF":
            return imagecodecs.avif_decode(content)
        case "HEIF":
            return np.asarray(open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=False))
        case "PPM":
            tile, count = picture.tile[0], picture.height * picture.width * 3
            if tile.codec_name == "ppm_plain":
                numbers = re.sub(rb"#.*", b"", content[tile.offset :]).split()
                samples = np.array(numbers[:count], np.uint16)
            else:
                samples = np.frombuffer(content, ">u2", count, tile.offset).astype(np.uint16)
            return samples.reshape(picture.height, picture.width, 3)
    if content.rfind(END_MARKER) < content.rfind(b"\xff\xda"):  # libjpeg would paint the rest grey
        raise OSError("the last scan has no end")
    return imagecodecs.jpeg8_decode(content)


def _pillow_samples(
    picture: Image.Image, at_least: int | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    if at_least:
        scale = at_least / max(picture.size)
        width, height = (max(1, int(side * scale)) for side in picture.size)
        picture.draft(None, (width, height))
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
    elif picture.mode not in ("L", "RGB", "I", "I;16", "F"):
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
    """The EXIF chunk. Pillow finds one that follows the pixels only by decoding them."""
    file.seek(8)
    chunks = PngImagePlugin.ChunkStream(file)
    with suppress(SyntaxError, struct.error):
        while (chunk := chunks.read())[0] != b"IEND":
            kind, start, length = chunk
            if kind == b"eXIf":
                return file.read(min(length, 2**20))
            file.seek(start + length + 4)
    return None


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


def with_end_marker(content: bytes) -> bytes:
    """The file with the marker added. Raises OSError if it lacks more than that.

    libjpeg paints what is missing grey once it meets the marker, and Pillow hides its warning. So
    the file is decoded again with filler in that place, which a whole picture does not depend on.
    """
    content = content.removesuffix(END_MARKER[:1])
    with Image.open(io.BytesIO(content + END_MARKER), formats=["JPEG"]) as mended:
        is_progressive = bool(mended.info.get("progressive"))
        if is_progressive and not _has_all_scans(content, len(mended.getbands())):
            raise OSError("scans are missing")
        pixels = mended.tobytes()
    for filler in _FILLERS:
        filled = content + filler + END_MARKER * is_progressive
        with Image.open(io.BytesIO(filled), formats=["JPEG"]) as other:
            if other.tobytes() != pixels:
                raise OSError("pixels are missing")
    return content + END_MARKER


def with_8_bit_header(content: bytes) -> bytes | None:
    """A copy of a deeper JPEG from which Pillow reads the size and EXIF. None for any other."""
    at = 2
    while len(segment := content[at : at + 5]) == 5 and segment[0] == 0xFF:
        if segment[1] in _FRAMES:
            return content[: at + 4] + b"\x08" + content[at + 5 :] if 8 < segment[4] <= 16 else None
        at += 2 + int.from_bytes(segment[2:4])
    return None


def _has_all_scans(content: bytes, components: int) -> bool:
    """Whether every coefficient got its last bit. No decoder tells: each scan ends a picture."""
    finished: set[tuple[int, int]] = set()
    for scan in _SCAN.finditer(content, content.rfind(_PROGRESSIVE_FRAME)):
        length = int.from_bytes(content[scan.end() : scan.end() + 2])
        header = content[scan.end() + 3 : scan.end() + length]
        if len(header) >= 5 and header[-1] & 0x0F == 0:
            coefficients = range(header[-3], header[-2] + 1)
            finished.update((part, at) for part in header[:-3:2] for at in coefficients)
    return len(finished) == 64 * components
