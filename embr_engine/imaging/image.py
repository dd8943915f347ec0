"""The one image loader: whatever a file or an array holds becomes upright 8-bit RGB."""

import logging
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.imaging.clips import ClipFrame, frame_at
from embr_engine.imaging.contrast import composite, is_opacity, to_8_bits, to_opacity
from embr_engine.imaging.image_file import (
    END_MARKER,
    MAX_PIXELS,
    ImageFile,
    check_size,
    open_image,
    with_end_marker,
)
from embr_engine.imaging.image_names import IMAGE_SUFFIXES, is_image_name
from embr_engine.imaging.video import JPEG_QUALITY

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "as_rgb",
    "image_size",
    "is_image_name",
    "load_image",
    "load_thumbnail",
    "portable_suffix",
    "write_frame",
    "write_portable",
]

_PORTABLE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")


def image_size(path: Path | str) -> tuple[int, int]:
    """(width, height) after EXIF rotation, from the header alone."""
    with _opened(path) as image:
        return image.size


def load_image(path: Path | str) -> np.ndarray:
    """The picture as H×W×3 uint8, rotated as its EXIF says and with transparency shown as white."""
    return _load(path, None)


def load_thumbnail(path: Path | str, longest_side: int) -> np.ndarray:
    """``load_image``, shrunk to fit a square of that side."""
    picture = Image.fromarray(_load(path, longest_side))
    picture.thumbnail((longest_side, longest_side))
    return np.array(picture)


def portable_suffix(photo: Path) -> str:
    """The suffix of the file that ``write_portable`` makes."""
    with _opened(photo) as image:
        is_kept = isinstance(image, ClipFrame) or _can_be_copied(image, photo)
        return photo.suffix if is_kept else ".png"


def write_portable(photo: Path, file: BinaryIO) -> None:
    """A copy that a trainer reads as EMBR does: the same bytes if they will do, or else a PNG."""
    with _opened(photo) as image:
        can_be_copied, is_jpeg = _can_be_copied(image, photo), image.format == "JPEG"
    if isinstance(image, ClipFrame) and photo.suffix == ".jpg":
        Image.fromarray(load_image(photo)).save(file, "JPEG", quality=JPEG_QUALITY)
        return
    if not can_be_copied:
        Image.fromarray(load_image(photo)).save(file, "PNG", compress_level=1)
        return
    with naming_failures("read", photo):
        content = photo.read_bytes()
    if is_jpeg and not content.endswith(END_MARKER):
        load_thumbnail(photo, 1)  # refuses one that is cut short
        with suppress(OSError):  # other data may follow the marker, such as a motion photo's video
            content = with_end_marker(content)
    file.write(content)


def write_frame(photo: Path) -> None:
    """Give a clip's frame a real file at its path, for other programs to read."""
    if (frame := frame_at(photo)) is None:
        return
    with naming_failures("write", photo):
        if not photo.exists() or photo.stat().st_mtime < frame.clip.source.stat().st_ctime:
            photo.parent.mkdir(exist_ok=True)
            with open_atomically(photo) as file:
                write_portable(photo, file)


def as_rgb(array: np.ndarray, name: str = "The image", nodata: float | None = None) -> np.ndarray:
    """H×W×3 uint8 from grey, grey and alpha, RGB or RGBA, of any depth (see ``to_8_bits``)."""
    array = np.asarray(array)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4 or array.dtype.kind not in "buif":
        raise EmbrError(
            f"{name} must be an array of numbers, H×W (grey), H×W×3 (RGB) or H×W×4 (RGBA), "
            f"not {array.dtype} of shape {array.shape}."
        )
    height, width, channels = array.shape
    check_size(width, height, name)
    if array.dtype.kind == "f" and not np.isfinite(array).any():
        raise EmbrError(f"{name} holds no numbers, only NaN or infinity.")
    colour = to_8_bits(array[..., : 1 if channels < 3 else 3], nodata)
    if channels in (2, 4) and (alpha := to_opacity(array[..., -1])).min() < 255:
        sheet = Image.new("RGB", (width, height), "white")
        sheet.paste(
            Image.fromarray(colour[..., 0] if channels == 2 else colour), Image.fromarray(alpha)
        )
        return np.array(sheet)
    if channels < 3:
        return np.repeat(colour, 3, axis=2)
    return np.require(colour, requirements=["C_CONTIGUOUS", "WRITEABLE"])


def _can_be_copied(image: ImageFile, photo: Path) -> bool:
    return image.is_portable and photo.suffix.lower() in _PORTABLE_SUFFIXES


def _opened(path: Path | str) -> AbstractContextManager[ImageFile]:
    frame = frame_at(path)
    return nullcontext(frame) if frame else open_image(path, may_be_stack=True)


@lru_cache(maxsize=1024)  # once a file
def _log_stack(path: str, planes: int) -> None:
    logging.getLogger("embr").warning(
        "%s is a stack of %d planes, of which only the first is read here.", path, planes
    )


def _load(path: Path | str, at_least: int | None) -> np.ndarray:
    with _opened(path) as image:
        if image.planes > 1:
            _log_stack(str(path), image.planes)
        if image.has_channels:
            return np.ascontiguousarray(composite(image.decode_channels(), image.nodata))
        samples, palette = image.decode(at_least)
        if palette is not None:
            return as_rgb(palette[None])[0][samples]
        if image.has_doubtful_alpha and not is_opacity(samples[..., -1]):
            return np.ascontiguousarray(composite(samples, image.nodata))
        return as_rgb(samples, str(path), image.nodata)
