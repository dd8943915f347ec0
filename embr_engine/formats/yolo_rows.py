"""One row of a YOLO label file.

It is a class number and then an outline, a box's centre and size, or a box and x, y and perhaps a
flag for each joint. A model may add its confidence, and then a tracker its id.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from embr_engine.formats.exchange import DegenerateError
from embr_engine.formats.keypoints import MIN_CONFIDENCE, with_flags
from embr_engine.project.objects import Box

FORMAT = "yolo"
_MARGIN = 0.5  # how far outside the photo a point may lie
_ROWS_SAMPLED = 50
_FEWEST_PREDICTED_JOINTS = 3
_BOX_REACH = 0.75  # of its size: how far from its centre a predicted joint may lie
_MAX_RHYTHM = 0.7  # the change over three numbers, as a share of that over two


class Layout(NamedTuple):
    """What the rows of a data set have in common."""

    joints: int = 0
    joint_size: int = 3
    has_tracks: bool = False
    has_only_quads: bool = False


@dataclass(frozen=True, eq=False)
class Row:
    words: list[str]
    number: int
    shares: np.ndarray  # the numbers of its geometry
    score: float | None
    track: int | None
    layout: Layout

    def box(self, shape: tuple[int, int]) -> Box | None:
        """Of a pose."""
        centre, extent = self.shares[:4].reshape(2, 2) * shape[::-1]
        corners = np.append(centre - extent / 2, centre + extent / 2).round(2)
        return tuple(corners.tolist()) if (extent > 0).all() else None

    def joints(self, shape: tuple[int, int]) -> np.ndarray:
        """J×3 of x, y and COCO's flag."""
        rows = _joint_shares(self.shares, self.layout.joints, self.score is not None)
        return np.column_stack([(rows[:, :2] * shape[::-1]).round(2), rows[:, 2]])


def layout_of(rows: Iterable[list[str]], joints: tuple[int, int] | None) -> Layout:
    """``joints`` is the ``kpt_shape``. Without it, poses show by their flags, which reach 2.

    A model's have confidences for flags, and show by the rhythm of their numbers.
    """
    first_rows = list(islice(rows := iter(rows), _ROWS_SAMPLED))
    lengths, has_ids, has_flags, has_visible = set(), False, True, False
    count, size = joints or (0, 3)
    for words in chain(first_rows, rows):
        lengths.add(len(words))
        if len(words) > 5 + count * size and _is_id(words[-1]) and words[-1] != "1":
            has_ids = has_ids or _are_shares(words[1:5])
        if has_flags and not joints:
            flags = {word.rstrip("0").rstrip(".") if "." in word else word for word in words[7::3]}
            has_flags = len(words) % 3 == 2 and flags <= {"", "0", "1", "2"}
            has_visible |= "2" in flags
    if joints:
        return Layout(count, size, has_ids)
    if has_flags and has_visible and len(lengths) == 1:
        return Layout((lengths.pop() - 5) // 3)
    counts = {(length - 5) // 3 for length in lengths}
    if len(counts) == 1 and 2 * sum(map(_is_predicted_pose, first_rows)) > len(first_rows):
        return Layout(counts.pop(), 3, has_ids)
    return Layout(
        has_tracks=has_ids, has_only_quads=lengths <= ({9, 10, 11} if has_ids else {9, 10})
    )


def _is_predicted_pose(words: list[str]) -> bool:
    """Along an outline every second number is alike. In a pose, every third is."""
    try:
        x, y, width, height, *rest = map(float, words[1:])
    except ValueError:
        return False
    joints = np.reshape(rest[: len(rest) // 3 * 3], (-1, 3))
    if len(joints) < _FEWEST_PREDICTED_JOINTS or not (np.abs(joints - 0.5) <= 1).all():
        return False
    seen = joints[joints[:, 2] >= MIN_CONFIDENCE]
    if (
        len(seen) < 2
        or (np.abs(seen[:, :2] - (x, y)) > _BOX_REACH * np.array([width, height])).any()
    ):
        return False
    if len(placed := joints[joints[:, :2].any(axis=1)]) < 2:  # unsure ones may be at 0, 0
        return False
    by_two = np.abs(placed.ravel()[2:] - placed.ravel()[:-2]).mean()
    by_three = np.abs(np.diff(placed[:, :2], axis=0)).mean()
    return bool(by_three < _MAX_RHYTHM * by_two)


def parse_row(line: str, layout: Layout) -> Row:
    """Raises ValueError, which says what a row should be."""
    rule = "a row is a class number and then pairs of x and y from 0 to 1, with spaces between"
    if layout.joints:
        rule = f"a row is a class number, a box, and x and y from 0 to 1 for {layout.joints} joints"
    words = line.split()
    try:
        numbers = np.array(words, float)
    except ValueError as error:
        raise ValueError(f"{line[:40]!r} is not all numbers: {rule}") from error
    if not (numbers[0] >= 0 and numbers[0].is_integer()):
        raise ValueError(f"{numbers[0]:g} is not a class number")
    if len(words) <= 3 and not layout.joints:  # a model's empty mask still has its confidence
        raise DegenerateError("it has too few points for an outline")
    end = _geometry_end(words, layout)
    if end is None:
        raise ValueError(f"it has {len(words) - 1} numbers after the first: {rule}")
    rest, track = numbers[end:].tolist(), None
    if rest and layout.has_tracks and _is_id(words[-1]):
        track = int(rest.pop())
    shares = checked = numbers[1:end]
    if layout.joints:
        checked = np.append(shares[:4], _joint_shares(shares, layout.joints, bool(rest))[:, :2])
    if len(outside := checked[~((checked >= -_MARGIN) & (checked <= 1 + _MARGIN))]):
        raise ValueError(f"it has the coordinate {outside[0]:g}: {rule}")
    if len(rest) > 1 or not all(0 <= score <= 1 for score in rest):
        raise ValueError(f"it ends with {rest[-1]:g}, which is no confidence from 0 to 1: {rule}")
    return Row(words, int(numbers[0]), shares, rest[0] if rest else None, track, layout)


def _are_shares(words: list[str]) -> bool:
    try:
        return all(abs(float(word) - 0.5) <= 0.5 + _MARGIN for word in words)
    except ValueError:
        return False


def _is_id(word: str) -> bool:
    return word.isdecimal() and len(word) < 18 and int(word) > 0


def _geometry_end(words: list[str], layout: Layout) -> int | None:
    """How many of the words come before any confidence and track id."""
    count = len(words)
    if layout.joints:
        sizes = dict.fromkeys((layout.joint_size, 3, 2))
        ends = [5 + size * layout.joints for size in sizes]
        return next((end for end in ends if end <= count <= end + 2), None)
    if count > 5 and layout.has_tracks and _is_id(words[-1]):
        count -= 1
    return None if count < 5 else count - 1 + count % 2


def _joint_shares(shares: np.ndarray, count: int, is_prediction: bool) -> np.ndarray:
    rows = shares[4:].reshape(count, -1)
    if rows.shape[1] == 2:
        rows = np.column_stack([rows, 2 * (rows > 0).any(axis=1)])
    rows = with_flags(rows, is_prediction).copy()
    rows[~(rows[:, 2] > 0), :2] = 0  # an unlabelled joint's numbers mean nothing, and may be any
    return rows
