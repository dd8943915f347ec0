"""Strokes drawn across the mask on show. They say that it is wrong there, and right elsewhere."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from embr_engine.base.compiled import as_input, exact_kernel
from embr_engine.imaging.hints import BACKGROUND, OBJECT, UNMARKED, Hints
from embr_engine.imaging.regions import Regions
from embr_engine.imaging.resample import cell_bounds, cells_at_centres, resize_mask

# Lengths are in pixels of the working size.
RIM = 2  # how far a stroke that only grazes the outline can move it
GRAZING_DEPTH = 3.5  # such a stroke's mean distance from the outline, at most
GRAZING_REACH = 100  # how far from that stroke
MIN_BOX_FILL = 0.5  # the share of a box that the box around a chosen mask must fill


@dataclass(frozen=True, eq=False)
class Correction:
    """Maps at the working size."""

    shown: np.ndarray
    strokes: np.ndarray  # flags the stroked pixels that the shown mask has on the wrong side
    depth: np.ndarray  # from the outline, on either side; 1 beside it
    rim: np.ndarray  # flags the stretch of outline that a grazing stroke may trim or fill

    @property
    def pieces(self) -> np.ndarray:
        """Numbers from 0 to 5 for the areas that no variable may straddle."""
        return np.where(self.strokes, 4, 2 * self.rim.view(np.uint8)) + self.shown

    def without_strays(self, hints: Hints, superpixels: Regions, is_inside: np.ndarray) -> Hints:
        """Less the earlier marks that only clip a superpixel, and so say nothing of its look.

        ``is_inside`` flags the superpixels that lie mostly in the shown mask.
        """
        marked = np.flatnonzero((hints.marks != UNMARKED) & ~self.strokes)
        strays = is_inside[superpixels.labels.flat[marked]] != self.shown.flat[marked]
        marks = hints.marks.copy()
        marks.flat[marked[strays]] = UNMARKED
        return replace(hints, marks=marks) if (marks == OBJECT).any() else hints

    def around_changes(self, coarse: np.ndarray, band: int) -> np.ndarray:
        """Where the edge of ``coarse`` is new, and to be refined. That would undo a trimmed rim."""
        changed = coarse != self.shown
        nearby = ndimage.maximum_filter(changed & ~self.rim & ~self.strokes, 2 * band + 1)
        return nearby & ~(changed & self.rim)

    def with_rim(self, mask: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        """A mask of any size, with its rim trimmed or filled where that of ``coarse`` is."""
        moved = (coarse != self.shown) & self.rim
        if not moved.any():
            return mask
        nearby = resize_mask(ndimage.maximum_filter(moved, 3), mask.shape)
        return np.where(nearby, resize_mask(coarse, mask.shape), mask)


def find_correction(hints: Hints, working_marks: np.ndarray) -> Correction | None:
    """None unless the shown mask was chosen and suits the box, or a stroke contradicts it."""
    if hints.shown is None or hints.start is not None:
        return None
    shape, full_shape = working_marks.shape, hints.marks.shape
    strokes, (rows, columns) = np.zeros(shape, bool), map(cell_bounds, full_shape, shape)
    sheets = hints.marks, hints.shown.view(np.uint8), working_marks
    _flag_wrong(*map(as_input, sheets), rows, columns, strokes)
    if not strokes.any() and not (hints.is_chosen and _suits_box(hints.shown, hints.box)):
        return None
    down, across = map(cells_at_centres, shape, full_shape)
    shown = hints.shown.take(down, axis=0).take(across, axis=1)
    strokes &= working_marks == np.where(shown, BACKGROUND, OBJECT)
    if not shown.any():
        return None
    depth = _depth(shown)
    return Correction(shown, strokes, depth, _grazed_rim(shown, strokes, depth))


def compile_kernels() -> None:
    """Ahead of the first stroke."""
    marks = np.array([[UNMARKED, OBJECT]], np.uint8)
    find_correction(Hints(marks, shown=marks == UNMARKED), marks)


@exact_kernel
def _flag_wrong(
    marks: np.ndarray,
    shown: np.ndarray,
    working_marks: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
) -> None:
    """A mark is wrong if it is OBJECT outside the shown mask, or the next value inside it."""
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            if working_marks[row, column] != UNMARKED:
                for y in range(rows[row], rows[row + 1]):
                    for x in range(columns[column], columns[column + 1]):
                        cells[row, column] |= marks[y, x] == OBJECT + shown[y, x]


def _suits_box(mask: np.ndarray, box: tuple[int, int, int, int] | None) -> bool:
    """A box may trim a chosen mask. One that the mask is far from filling means something else."""
    if box is None:
        return True
    left, top, right, bottom = box
    held = mask[top:bottom, left:right]
    return bool(held.any(axis=0).mean() * held.any(axis=1).mean() > MIN_BOX_FILL)


def _depth(mask: np.ndarray) -> np.ndarray:
    is_deep = np.ones(mask.shape, bool)
    for view, flags in ((mask, is_deep), (mask.T, is_deep.T)):
        same = view[1:] == view[:-1]
        flags[1:] &= same
        flags[:-1] &= same
    if is_deep.all():
        return np.full(mask.shape, max(mask.shape))
    depth = is_deep * np.int32(sum(mask.shape)) + np.int32(1)
    _deepen(depth)
    return depth


@exact_kernel
def _deepen(depth: np.ndarray) -> None:
    """No pixel stays over 1 above a neighbour: the taxicab distance, in a fifth of SciPy's time."""
    height, width = depth.shape
    for way in (1, -1):
        for step in range(1, height):
            y = step if way > 0 else height - 1 - step
            row, before = depth[y], depth[y - way]
            for x in range(width):
                row[x] = min(row[x], before[x] + 1)
    for y in range(height):
        row, reached = depth[y], np.int64(depth[y, 0])
        for x in range(width):
            row[x] = reached = min(row[x], reached + 1)
        for x in range(width - 1, -1, -1):
            row[x] = reached = min(row[x], reached + 1)


def _grazed_rim(shown: np.ndarray, strokes: np.ndarray, depth: np.ndarray) -> np.ndarray:
    rim = np.zeros(shown.shape, bool)
    for side in (shown, ~shown):
        stroked = np.flatnonzero(strokes & side)
        if len(stroked) and depth.flat[stroked].mean() <= GRAZING_DEPTH:
            near = np.flatnonzero(side & (depth <= RIM))
            places, others = (
                np.column_stack(np.divmod(p, shown.shape[1])) for p in (near, stroked)
            )
            rim.flat[near] = np.isfinite(
                KDTree(others).query(places, distance_upper_bound=GRAZING_REACH)[0]
            )
    return rim & ~strokes
