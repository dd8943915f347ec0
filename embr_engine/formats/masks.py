"""Scribbles, binary masks and cut-outs as PNG files. A ``shape`` is a photo's (height, width)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.imaging.hints import BACKGROUND, EXACT_IN, EXACT_OUT, OBJECT, UNMARKED
from embr_engine.imaging.image import image_size
from embr_engine.imaging.image_file import ImageFile, open_image

_SCRIBBLE_PALETTE = (0, 0, 0, 255, 0, 0, 0, 0, 255)  # as the public scribble sets have it
_SCRIBBLE_RULE = "Scribbles are an indexed or grey PNG: 0 unmarked, 1 object, 2 background."
_MASK_RULE = "A mask is 0 for background and 255 (or 1) for the object."
_UNCERTAIN = 128
_MIN_LOSSY_LEVEL = 24  # below it, an object cannot be told from the noise

LOSSY_FORMATS = ("JPEG", "MPO")


def load_scribbles(path: Path | str, shape: tuple[int, int] | None = None) -> np.ndarray:
    """H×W uint8: 0 unmarked, 1 object, 2 background."""
    samples, palette = read_samples(path, shape)
    if palette is not None:
        brightest = palette[values_in(samples), :3].max()
        # An optimiser stores a grey file as a palette, in an order of its own.
        if brightest in (OBJECT, BACKGROUND):
            samples = palette[samples]
    scribbles = grey_levels(samples, path, _SCRIBBLE_RULE)
    if scribbles.max() > BACKGROUND:
        raise EmbrError(f"{path} holds the values {_listed(scribbles)}. {_SCRIBBLE_RULE}")
    return np.array(scribbles, order="C")


def load_strokes(path: Path, photo: Path) -> np.ndarray:
    """Scribbles that must fit that photo, and hold some stroke."""
    width, height = image_size(photo)
    if not (strokes := load_scribbles(path, (height, width))).any():
        raise EmbrError(f"{path} holds no strokes: mark the object 1 and the background 2.")
    return strokes


def load_mask(path: Path | str, shape: tuple[int, int] | None = None) -> np.ndarray:
    """H×W bool, from black and one colour, 0 and 1, or a cut-out's alpha. 128 is left out."""
    with open_label_image(path, shape) as image:
        (samples, palette), is_lossy = image.decode(), image.format in (*LOSSY_FORMATS, "WEBP")
    samples = _as_levels(samples, path)
    if palette is not None:
        colours = palette[values_in(samples)]
        if _is_grey(colours) or colours[:, 3].min() < 255:
            samples = palette[samples]
    if _has_alpha(samples) and samples[..., -1].min() < _UNCERTAIN:
        return np.ascontiguousarray(samples[..., -1] >= _UNCERTAIN)
    if is_lossy:
        return _cut_halfway(np.atleast_3d(samples)[..., :3], path)
    if samples.ndim == 3 and samples.shape[2] > 2 and not _is_grey(samples):
        marked = samples[..., :3].max(axis=2) > 0
        if not np.ptp(samples[marked], axis=0).any():
            return np.ascontiguousarray(marked)
    levels = grey_levels(samples, path, _MASK_RULE)
    values = set(values_in(levels).tolist())
    if values == {0, 1, 255}:  # 255 is VOC's void
        return np.ascontiguousarray(levels == 1)
    if len(values - {0}) == 1 and (palette is not None or _UNCERTAIN not in values):
        return np.ascontiguousarray(levels > 0)
    if values - {0, _UNCERTAIN, 255} and not _is_soft_mask(levels):
        raise EmbrError(f"{path} holds the values {_listed(levels)}. {_MASK_RULE}")
    return np.ascontiguousarray(levels > _UNCERTAIN)


def _cut_halfway(samples: np.ndarray, path: Path | str) -> np.ndarray:
    """Between black and the object's colour, as compression leaves every shade near an edge."""
    from scipy.ndimage import binary_erosion

    brightness = samples.max(axis=2)
    if not (peak := int(brightness.max())):
        return np.zeros(brightness.shape, bool)
    colour = np.median(samples[brightness > 0.75 * peak], axis=0).astype(np.float32)
    if colour.min() > 192:
        colour[:] = 255
    inside = samples @ colour > colour @ colour / 2
    is_neither = np.abs(samples - inside[..., None] * colour).max(axis=2) > 0.3 * colour.max()
    is_map = is_neither.mean() > 0.25 or binary_erosion(is_neither, np.ones((7, 7))).any()
    if is_map or peak < _MIN_LOSSY_LEVEL:
        raise EmbrError(
            f"{path} was saved with loss, and is not plainly black and white. {_MASK_RULE} "
            "Save a map of classes as PNG, or name its colours in labelmap.txt."
        )
    return inside


def save_scribbles(path: Path | str, scribbles: np.ndarray) -> None:
    """Exact marks are saved as plain marks of their side."""
    plain = np.full(256, UNMARKED, np.uint8)
    plain[[OBJECT, EXACT_IN]], plain[[BACKGROUND, EXACT_OUT]] = OBJECT, BACKGROUND
    save_indexed(path, plain[scribbles], _SCRIBBLE_PALETTE)


def save_indexed(path: Path | str, indices: np.ndarray, palette: Sequence[int]) -> None:
    picture = Image.fromarray(indices)
    picture.putpalette(palette)
    save_png(path, picture)


def save_mask(path: Path | str, mask: np.ndarray) -> None:
    save_png(path, Image.fromarray(np.asarray(mask, bool) * np.uint8(255)))


def save_cutout(path: Path | str, image: np.ndarray, mask: np.ndarray) -> None:
    """The object on transparency. The rest of the photo is erased, not merely hidden."""
    cutout = Image.new("RGBA", image.shape[1::-1])
    cutout.paste(Image.fromarray(image), Image.fromarray(np.asarray(mask, bool)))
    save_png(path, cutout, compress_level=1)


def save_png(path: Path | str, picture: Image.Image, compress_level: int = 4) -> None:
    with naming_failures("write", path), open_atomically(Path(path)) as file:
        picture.save(file, "PNG", compress_level=compress_level)


@contextmanager
def open_label_image(path: Path | str, shape: tuple[int, int] | None) -> Iterator[ImageFile]:
    """``open_image``, for a file that must be the size of its photo."""
    with open_image(path) as image:
        width, height = image.size
        if shape is not None and (height, width) != tuple(shape[:2]):
            hint = ""
            if (width, height) == tuple(shape[:2]):
                hint = " It may have been drawn on the photo without the photo's EXIF rotation."
            raise EmbrError(
                f"{path} is {width}×{height}, but its photo is {shape[1]}×{shape[0]}.{hint}"
            )
        yield image


def read_samples(
    path: Path | str, shape: tuple[int, int] | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """A label image's uint8 samples, and its palette if it has one."""
    with open_label_image(path, shape) as image:
        samples, palette = image.decode()
        return _as_levels(samples, path), palette


def _as_levels(samples: np.ndarray, path: Path | str) -> np.ndarray:
    """uint8. Unlike a photo's samples, labels up to 255 keep their values."""
    if samples.dtype == np.uint8:
        return samples
    if samples.dtype.kind == "f":
        if not (finite := np.isfinite(samples)).any():
            raise EmbrError(f"{path} holds no numbers, only NaN or infinity.")
        samples = np.where(finite, samples, 0)
        if samples.max() <= 1.5 and not np.array_equal(samples, samples.round()):
            samples = samples.clip(0, 1) * 255  # a soft mask
        samples = samples.round()
    least, greatest = float(samples.min()), float(samples.max())
    if least < 0 or greatest > 65535:
        return np.rint(np.interp(samples, (least, greatest), (0, 255))).astype(np.uint8)
    samples = samples.astype(np.uint16, copy=False)
    if greatest <= 255:
        return samples.astype(np.uint8)
    # Multiples of 257 are 8-bit labels widened to 16 bits.
    is_12_bit = greatest < 4096 and (samples % 257).any()
    return (samples >> (4 if is_12_bit else 8)).astype(np.uint8)


def values_in(levels: np.ndarray) -> np.ndarray:
    """The distinct values of an H×W uint8 array, many times quicker than ``np.unique``."""
    return np.flatnonzero(Image.fromarray(levels).histogram())


def _has_alpha(samples: np.ndarray) -> bool:
    return samples.ndim == 3 and samples.shape[2] in (2, 4)


def _is_grey(colours: np.ndarray) -> bool:
    red, green, blue = (colours[..., channel] for channel in range(3))
    return np.array_equal(red, green) and np.array_equal(red, blue)


def grey_levels(samples: np.ndarray, path: Path | str, rule: str) -> np.ndarray:
    if _has_alpha(samples):
        samples = samples[..., :-1] * (samples[..., -1:] > 0)
    if samples.ndim == 2:
        return samples
    if samples.shape[2] == 3 and not _is_grey(samples):
        coloured = (samples != samples[..., :1]).any(axis=2)
        example = samples[np.unravel_index(coloured.argmax(), coloured.shape)]
        raise EmbrError(f"{path} is in colour, such as RGB {tuple(example.tolist())}. {rule}")
    return samples[..., 0]


def _is_soft_mask(levels: np.ndarray) -> bool:
    """Black and white but for smoothed edges or JPEG noise, unlike a photo or a map of classes."""
    counts = np.array(Image.fromarray(levels).histogram())
    dark, light = counts[:16].sum(), counts[-16:].sum()
    return bool(light and counts[192:-1].any() and dark + light > 0.8 * levels.size)


def _listed(levels: np.ndarray) -> str:
    values = [str(value) for value in values_in(levels)]
    return ", ".join(values if len(values) <= 8 else [*values[:6], "…", values[-1]])
