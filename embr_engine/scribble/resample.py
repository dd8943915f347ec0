"""Moving photos, masks and marks between sizes. Shapes are (height, width)."""

import math

import numpy as np
from PIL import Image

from embr_engine.scribble.hints import Hints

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


def shrink_marks(marks: np.ndarray, shape: Shape) -> np.ndarray:
    """A smaller map of marks that misses none, however thin; on a clash the lower value stays."""
    if marks.shape == shape:
        return marks
    marked = np.flatnonzero(marks != 0)
    rows, columns = np.divmod(marked, marks.shape[1])
    rows = (2 * rows + 1) * shape[0] // (2 * marks.shape[0])
    columns = (2 * columns + 1) * shape[1] // (2 * marks.shape[1])
    small = np.full(shape[0] * shape[1], 255, np.uint8)
    np.minimum.at(small, rows * shape[1] + columns, marks.ravel()[marked])
    small[small == 255] = 0
    return small.reshape(shape)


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
