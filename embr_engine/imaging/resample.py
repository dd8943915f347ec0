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


def cell_bounds(count: int, cells: int) -> np.ndarray:
    """The first of the pieces that ``cells_at_centres`` gives each cell, and last ``count``."""
    return np.searchsorted(cells_at_centres(count, cells), np.arange(cells + 1))


def shrink_marks(marks: np.ndarray, shape: Shape) -> np.ndarray:
    """A smaller map of marks that misses none, however thin; on a clash the lower value stays."""
    if marks.shape == shape:
        return marks
    from embr_engine.imaging.mark_maps import least_marks  # the window opens without numba

    return least_marks(marks, *map(cell_bounds, marks.shape, shape))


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
