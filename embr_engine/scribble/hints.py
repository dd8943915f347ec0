"""What the user has said about one object, as arrays at the photo's full size."""

from dataclasses import dataclass

import numpy as np

UNMARKED, OBJECT, BACKGROUND = 0, 1, 2
# Exact marks settle their own pixels and leave the rest of the mask alone.
EXACT_IN, EXACT_OUT = 3, 4


@dataclass(frozen=True, eq=False)
class Hints:
    marks: np.ndarray  # H×W uint8, of the values above
    box: tuple[int, int, int, int] | None = None  # left, top, right, bottom: the object is inside
    start: np.ndarray | None = None  # H×W bool: a mask that the strokes correct


def impose_marks(mask: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Give every marked pixel of ``mask`` the side that its mark names, in place."""
    marked = np.flatnonzero(marks != UNMARKED)
    values = marks.ravel()[marked]
    mask.flat[marked] = (values == OBJECT) | (values == EXACT_IN)
    return mask
