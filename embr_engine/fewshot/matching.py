"""How one set of objects lies on another."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.imaging.pixel_mask import PixelMask

MATCH_IOU = 0.5
_TOLERANCE = 2  # pixels


def shared_areas(first: Sequence[PixelMask], second: Sequence[PixelMask]) -> np.ndarray:
    """For each pair. Only those whose boxes meet are drawn."""
    shared = np.zeros((len(first), len(second)), np.float32)
    one, two = _boxes(first)[:, None], _boxes(second)[None]
    meet = ((one[..., :2] < two[..., 2:]) & (two[..., :2] < one[..., 2:])).all(axis=2)
    for row, column in np.argwhere(meet):
        shared[row, column] = first[row].shared_area(second[column])
    return shared


def areas(masks: Sequence[PixelMask]) -> np.ndarray:
    return np.array([mask.area for mask in masks], np.float32)


def ious(first: Sequence[PixelMask], second: Sequence[PixelMask]) -> np.ndarray:
    shared = shared_areas(first, second)
    return shared / (areas(first)[:, None] + areas(second) - shared).clip(1)


def matched_ious(truth: Sequence[PixelMask], found: Sequence[PixelMask]) -> np.ndarray:
    """Of the pairs that match, each object in one at most."""
    table = ious(truth, found)
    pairs = np.argwhere(table >= MATCH_IOU)
    rows, columns, matched = set(), set(), []
    for row, column in sorted(pairs.tolist(), key=lambda pair: -table[*pair]):
        if row not in rows and column not in columns:
            rows.add(row)
            columns.add(column)
            matched.append(table[row, column])
    return np.array(matched)


def instance_f1(truth: Sequence[PixelMask], found: Sequence[PixelMask]) -> float:
    total = len(truth) + len(found)
    return 2 * len(matched_ious(truth, found)) / total if total else 1.0


def pixel_f1(
    truth: Sequence[PixelMask], found: Sequence[PixelMask], shape: tuple[int, int]
) -> float:
    """A pixel is right within two of the other set, as is usual for cracks."""
    one, two = union(truth, shape), union(found, shape)
    if not (one.any() and two.any()):
        return float(one.any() == two.any())
    disc = np.hypot(*np.ogrid[-_TOLERANCE : _TOLERANCE + 1, -_TOLERANCE : _TOLERANCE + 1])
    recall = ndimage.binary_dilation(two, disc <= _TOLERANCE)[one].mean()
    precision = ndimage.binary_dilation(one, disc <= _TOLERANCE)[two].mean()
    return float(2 * recall * precision / max(recall + precision, 1e-9))


def union(masks: Sequence[PixelMask], shape: tuple[int, int]) -> np.ndarray:
    whole = np.zeros(shape, bool)
    for mask in masks:
        whole[mask.window] |= mask.crop()
    return whole


def filled_box(mask: PixelMask) -> PixelMask:
    return PixelMask.from_array(np.ones((mask.height, mask.width), bool), mask.left, mask.top)


def _boxes(masks: Sequence[PixelMask]) -> np.ndarray:
    corners = [(m.left, m.top, m.left + m.width, m.top + m.height) for m in masks]
    return np.array(corners, np.int32).reshape(-1, 4)
