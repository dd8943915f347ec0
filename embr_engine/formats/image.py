"""The one image loader: whatever a file or an array holds becomes upright 8-bit RGB."""

from pathlib import Path

import numpy as np
from PIL import Image

from embr_engine.errors import EmbrError
from embr_engine.formats.image_file import MOST_PIXELS, check_size, open_image

__all__ = [
    "IMAGE_SUFFIXES",
    "MOST_PIXELS",
    "as_bytes",
    "as_rgb",
    "image_size",
    "is_image_name",
    "load_image",
    "load_thumbnail",
]

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp")

# Resampling and sharpening push a 0–1 float image a little past its ends.
_FLOAT_OVERSHOOT = 0.5


def is_image_name(name: str) -> bool:
    """Whether a file of this name is a photo, and not hidden like macOS's ``._photo.jpg``."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def image_size(path: Path | str) -> tuple[int, int]:
    """(width, height) after EXIF rotation, from the header alone."""
    with open_image(path) as image:
        return image.size


def load_image(path: Path | str) -> np.ndarray:
    """The picture as H×W×3 uint8, rotated as its EXIF says and with transparency shown as white."""
    return _load(path, None)


def load_thumbnail(path: Path | str, longest_side: int) -> np.ndarray:
    """``load_image``, shrunk to fit a square of that side."""
    picture = Image.fromarray(_load(path, longest_side))
    picture.thumbnail((longest_side, longest_side))
    return np.array(picture)


def as_rgb(array: np.ndarray, name: str = "The image") -> np.ndarray:
    """H×W×3 uint8 from grey, grey and alpha, RGB or RGBA, of any depth (see ``as_bytes``)."""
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
    colour = as_bytes(array[..., : 1 if channels < 3 else 3], name)
    if channels in (2, 4) and (alpha := as_bytes(array[..., -1], name)).min() < 255:
        sheet = Image.new("RGB", (width, height), "white")
        sheet.paste(
            Image.fromarray(colour[..., 0] if channels == 2 else colour), Image.fromarray(alpha)
        )
        return np.array(sheet)
    if channels < 3:
        return np.repeat(colour, 3, axis=2)
    return np.require(colour, requirements=["C_CONTIGUOUS", "WRITEABLE"])


def as_bytes(samples: np.ndarray, name: str = "The image") -> np.ndarray:
    """Scale samples to uint8. Files seldom state their true range, so the values tell it.

    Floats span 0–1, or else count as integers. Integers span 8, 12 or 16 bits, the fewest that hold
    them. Anything else, such as signed data, is stretched from its least value to its greatest.
    """
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype == bool:
        return samples * np.uint8(255)
    is_float = samples.dtype.kind == "f"
    if is_float:
        finite = np.isfinite(samples)
        if not finite.any():
            raise EmbrError(f"{name} holds no numbers, only NaN or infinity.")
        samples = np.where(finite, samples, samples.min(where=finite, initial=np.inf))
    least, greatest = float(samples.min()), float(samples.max())
    if is_float and greatest <= 255 * (1 + _FLOAT_OVERSHOOT):
        white = 1 if greatest <= 1 + _FLOAT_OVERSHOOT else 255
        if least >= -white * _FLOAT_OVERSHOOT:
            return _stretch(samples, 0, white)
    if least < 0 or greatest > 65535:
        return _stretch(samples, least, greatest)
    samples = samples.astype(np.uint16, copy=False)
    if greatest <= 255:
        return samples.astype(np.uint8)
    # Multiples of 257 are a dark 8-bit picture widened to 16 bits.
    is_12_bit = greatest < 4096 and (samples % 257).any()
    return (samples >> (4 if is_12_bit else 8)).astype(np.uint8)


def _stretch(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = np.subtract(samples, black, dtype=np.result_type(samples, np.float32))
    scaled *= 255 / (white - black or 1)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _load(path: Path | str, at_least: int | None) -> np.ndarray:
    with open_image(path) as image:
        samples, palette = image.decode(at_least)
        if palette is not None:
            return as_rgb(palette[None])[0][samples]
        return as_rgb(samples, str(path))
