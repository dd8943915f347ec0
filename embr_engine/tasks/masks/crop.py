"""Choosing the part of a photo that a zoomed pass sees."""

import math

import numpy as np

from embr_engine.imaging.hints import Hints
from embr_engine.imaging.resample import Shape

Window = tuple[slice, slice]  # rows, columns

MIN_SIDE = 96
# SAM sees every pixel of a photo up to this size, so there only a much closer look is worth a wait.
SHARP_SIDE = 1024
# Crops halve in size and move by a quarter of their side, so that most strokes keep the same one.
STEPS_A_SIDE = 4
MAX_FILL = 0.6  # of a crop's side, by the object. The rest is for the steps and a margin.


def zoom_window(extent: np.ndarray, shape: Shape) -> Window | None:
    """The crop around an object's [[top, left], [bottom, right]], if that is small enough."""
    longest = max(shape)
    needed = max(np.ptp(extent, axis=0).max() / MAX_FILL, MIN_SIDE)
    halvings = math.floor(math.log2(longest / needed))
    if halvings < (1 if longest > SHARP_SIDE else 2):
        return None
    side = longest >> halvings
    step = side // STEPS_A_SIDE
    starts = np.rint((extent.mean(axis=0) - side / 2) / step).astype(int) * step
    top, left = np.minimum(starts, np.subtract(shape, side)).clip(0).tolist()
    return slice(top, min(top + side, shape[0])), slice(left, min(left + side, shape[1]))


def crop_hints(hints: Hints, window: Window) -> Hints:
    box = hints.box
    if box is not None:
        top, left = window[0].start, window[1].start
        box = box[0] - left, box[1] - top, box[2] - left, box[3] - top
    sheets = hints.start, hints.strokes, hints.shown
    start, strokes, shown = (None if sheet is None else sheet[window].copy() for sheet in sheets)
    cropped = Hints(hints.marks[window].copy(), box, start, strokes, shown, hints.is_chosen)
    return cropped.with_box_around_strokes()
