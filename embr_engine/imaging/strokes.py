"""The curves along which a brush was moved, recovered from the pixels that it marked."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.spatial import KDTree
from skimage.morphology import skeletonize

from embr_engine.imaging.mark_maps import window_of
from embr_engine.imaging.resample import scaled_shape, shrink_marks

# Strokes are measured in units: pixels, or larger ones where the strokes span more than this many.
MAX_SPAN = 480
MIN_LENGTH = 8  # of a curve, in units; it must also be longer than its brush is wide


@dataclass(frozen=True, eq=False)
class StrokeCurves:
    curves: list[np.ndarray]  # each P×2: (row, column) on the photo, in order
    unit: float  # in pixels
    radius: float  # of the brush, in pixels


def find_curves(stroked: np.ndarray, corner: tuple[int, int] = (0, 0)) -> StrokeCurves:
    """From flags, of which some are set, with their first at ``corner``. A dot has no curve."""
    window = window_of(stroked, True)
    assert window is not None
    crop, corner = stroked[window], (corner[0] + window[0].start, corner[1] + window[1].start)
    unit = max(max(crop.shape) / MAX_SPAN, 1.0)
    small = shrink_marks(crop.view(np.uint8), scaled_shape(crop.shape, 1 / unit)) > 0
    places = np.argwhere(skeletonize(np.pad(small, 1))) - 1
    radius = np.count_nonzero(small) / max(len(places), 1) / 2
    stretch = np.divide(crop.shape, small.shape)
    curves = [
        (places[path] + 0.5) * stretch - 0.5 + corner
        for path in _longest_paths(places, max(MIN_LENGTH, 2 * radius))
    ]
    return StrokeCurves(curves, unit, radius * unit)


def _longest_paths(places: np.ndarray, min_length: float) -> Iterator[np.ndarray]:
    """The longest way through each piece of a skeleton, then through each piece that is left."""
    pairs = KDTree(places).query_pairs(1.5, output_type="ndarray")
    ends = np.concatenate([pairs, pairs[:, ::-1]]).T.astype(np.int32)
    graph = csr_array((np.ones(ends.shape[1]), ends), (len(places), len(places)))
    left = np.arange(len(places))
    while len(left) >= min_length:
        rest = graph if len(left) == len(places) else graph[left][:, left]
        pieces = connected_components(rest)[1]
        is_left = np.bincount(pieces)[pieces] >= min_length
        starts = np.unique(pieces, return_index=True)[1]
        for start in starts[is_left[starts]]:
            end = breadth_first_order(rest, start, return_predecessors=False)[-1]
            order, previous = breadth_first_order(rest, end)
            path, previous = [int(order[-1])], previous.tolist()
            while path[-1] != end:
                path.append(previous[path[-1]])
            is_left[path] = False
            if len(path) >= min_length:
                yield left[path]
        left = left[is_left]


def smooth_curve(
    curve: np.ndarray, step: float, smoothing: float, overshoot: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Points ``step`` apart and their unit normals. Each end goes on for ``overshoot``."""
    points = _evenly(curve, step)
    # Mirrored through its ends, a curve keeps its length and direction there when smoothed.
    margin = int(3 * smoothing / step) + 1
    padded = np.pad(points, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    points = ndimage.gaussian_filter1d(padded, smoothing / step, axis=0)[margin:-margin]
    tangents = _directions(points)
    before, after = points[0] - overshoot * tangents[0], points[-1] + overshoot * tangents[-1]
    points = _evenly(np.vstack([before, points, after]), step)
    return points, _directions(points)[:, ::-1] * (1, -1)


def _evenly(curve: np.ndarray, step: float) -> np.ndarray:
    along = np.append(0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum())
    places = np.linspace(0, along[-1], max(round(along[-1] / step), 1) + 1)
    return np.column_stack([np.interp(places, along, values) for values in curve.T])


def _directions(points: np.ndarray) -> np.ndarray:
    steps = np.gradient(points, axis=0)
    return steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-9)
