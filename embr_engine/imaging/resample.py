"""Moving photos, masks and marks between sizes. Shapes are (height, width)."""

import math

import numpy as np
from PIL import Image

from embr_engine.imaging.hints import Hints

# Superpixels and cues see every photo at no more than this size, so one set of defaults suits all.
WORKING_PIXELS = 200_000


Shape = tuple[int, int]


def scaled_shape(shape: Shape, scale: float) -> Shape:
    """``shape`` made smaller by ``scale``; never larger, and never empty."""
    scale = min(scale, 1.0)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def shape_within_area(shape: Shape, pixels: int) -> Shape:
    return scaled_shape(shape, math.sqrt(pixels / math.prod(shape)))


def shrink_photo(image: np.ndarray, shape: Shape) -> np.ndarray:
    if image.shape[:2] == shape:
        return image
    return np.asarray(Image.fromarray(image).resize(shape[::-1], Image.Resampling.BOX))


def resize_mask(mask: np.ndarray, shape: Shape) -> np.ndarray:
    """A new boolean mask of another size, without stair steps."""
    if mask.shape == shape:
        return mask.copy()
    grey = Image.fromarray(mask.astype(np.uint8) * np.uint8(255))
    return np.asarray(grey.resize(shape[::-1], Image.Resampling.BILINEAR)) > 127


def stretched(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A map of numbers at another size, as float32."""
    picture = Image.fromarray(np.ascontiguousarray(plane, np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def cells_at_centres(count: int, cells: int) -> np.ndarray:
    """Of a line cut into ``count`` and also into ``cells``: the cell at each piece's centre."""
    return (2 * np.arange(count) + 1) * cells // (2 * count)


def shrink_marks(marks: np.ndarray, shape: Shape) -> np.ndarray:
    """A smaller map of marks that misses none, however thin; on a clash the lower value stays."""
    if marks.shape == shape:
        return marks
    rows = _least_of_rows(marks, shape[0])
    return np.ascontiguousarray(_least_of_rows(np.ascontiguousarray(rows.T), shape[1]).T)


def _least_of_rows(marks: np.ndarray, count: int) -> np.ndarray:
    """Merge the rows into ``count``, each taking the rows whose centres fall within it."""
    targets = cells_at_centres(len(marks), count)
    bounds = np.searchsorted(targets, np.arange(count + 1))
    # Less 1, unmarked wraps round to 255 and loses to every mark.
    least = np.full((count, marks.shape[1]), 255, np.uint8)
    for offset in range(np.diff(bounds).max()):
        rows = marks[np.minimum(bounds[:-1] + offset, bounds[1:] - 1)]
        np.minimum(least, np.subtract(rows, 1, out=rows), out=least)
    return least + 1


def shrink_hints(hints: Hints, shape: Shape) -> Hints:
    box, (height, width) = hints.box, hints.marks.shape
    if shape == (height, width):
        return hints
    if box is not None:
        across, down = shape[1] / width, shape[0] / height
        left, top = int(box[0] * across), int(box[1] * down)
        box = left, top, math.ceil(box[2] * across), math.ceil(box[3] * down)
    start = None if hints.start is None else resize_mask(hints.start, shape)
    strokes = None if hints.strokes is None else shrink_marks(hints.strokes, shape)
    return Hints(shrink_marks(hints.marks, shape), box, start, strokes)


def working_shape(shape: Shape) -> Shape:
    return shape_within_area(shape, WORKING_PIXELS)
