"""Skeletons as data. Left and right are always the person's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

Point = tuple[float, float]
"""(x, y) in photo pixels, 0-based: (0, 0) is the centre of the top left pixel."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the same coordinates."""


@dataclass(frozen=True)
class Skeleton:
    joints: tuple[str, ...]
    limbs: tuple[tuple[int, int], ...]  # the joints that a line connects, 0-based
    pairs: tuple[tuple[int, int], ...]  # (left, right) counterparts

    @property
    def mirror_order(self) -> list[int]:
        """For each joint its counterpart, or itself: indexing by this swaps left and right."""
        order = list(range(len(self.joints)))
        for left, right in self.pairs:
            order[left], order[right] = right, left
        return order

    def arrange(self, points: Mapping[str, Sequence[float]]) -> np.ndarray:
        """Named points as J×2 in this skeleton's order: NaN where missing, others left out."""
        named = {plain_name(name): point for name, point in points.items()}
        missing = (np.nan, np.nan)
        return np.array([named.get(plain_name(joint), missing) for joint in self.joints], float)


def plain_name(joint: str) -> str:
    """One spelling for "Left Knee", "left-knee", "leftKnee" and "left_knee"."""
    return "".join(filter(str.isalnum, joint.casefold()))


BODY = Skeleton(
    joints=(
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("right_wrist", "right_elbow", "right_shoulder"),
        *("left_shoulder", "left_elbow", "left_wrist"),
        *("neck", "head_top"),
    ),
    limbs=(
        *((0, 1), (1, 2), (3, 4), (4, 5)),
        *((6, 7), (7, 8), (9, 10), (10, 11)),
        *((2, 8), (3, 9), (2, 3), (8, 12), (9, 12), (12, 13)),
    ),
    pairs=((5, 0), (4, 1), (3, 2), (11, 6), (10, 7), (9, 8)),
)
"""The 14 joints of PARSE and LSP, in which every model answers."""

LEGS, ARMS = slice(0, 6), slice(6, 12)
"""BODY's joints in two runs, each of which swaps its left and right when reversed."""
