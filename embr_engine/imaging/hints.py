"""What the user has said about one object, as arrays at the photo's full size."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

UNMARKED, OBJECT, BACKGROUND = 0, 1, 2
# Exact marks settle their own pixels and leave the rest of the mask alone.
EXACT_IN, EXACT_OUT = 3, 4

BOX_SLACK = 0.04  # as a share of the box's side


@dataclass(frozen=True, eq=False)
class Hints:
    marks: np.ndarray  # H×W uint8, of the values above
    box: tuple[int, int, int, int] | None = None  # left, top, right, bottom: the object is inside
    start: np.ndarray | None = None  # H×W bool: a mask that the strokes correct
    # The marks without the exact ones, where those may hide strokes that the solver still needs.
    strokes: np.ndarray | None = None
    # H×W bool: the answer that was on show when the latest strokes were drawn across it.
    shown: np.ndarray | None = None
    is_chosen: bool = False  # the user chose that answer, so it counts though no stroke crosses it

    def with_box_around_strokes(self) -> Self:
        """An object stroke outside the box says that the box was too small."""
        if self.box is None:
            return self
        height, width = self.marks.shape
        first, last = np.array(self.box[:2]), np.array(self.box[2:])
        rows, columns = np.divmod(np.flatnonzero(self.marks == OBJECT), width)
        if len(rows):
            margin = round(0.05 * max(height, width))
            low, high = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()])
            first = np.where(low < first, low - margin, first)
            last = np.where(high >= last, high + 1 + margin, last)
        left, top = first.clip(0, (width - 1, height - 1)).tolist()
        right, bottom = last.clip((left + 1, top + 1), (width, height)).tolist()
        return replace(self, box=(left, top, right, bottom))

    def with_slack_in_box(self) -> Self:
        """People's boxes often clip the object, so what lies just outside is no sure background."""
        if self.box is None:
            return self
        left, top, right, bottom = self.box
        across, down = round(BOX_SLACK * (right - left)), round(BOX_SLACK * (bottom - top))
        return replace(self, box=(left - across, top - down, right + across, bottom + down))


def impose_marks(mask: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Give every marked pixel of ``mask`` the side that its mark names, in place."""
    marked = np.flatnonzero(marks != UNMARKED)
    values = marks.ravel()[marked]
    mask.flat[marked] = (values == OBJECT) | (values == EXACT_IN)
    return mask
