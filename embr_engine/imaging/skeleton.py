"""Skeletons as data. Left and right are always the body's own."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from embr_engine.base.errors import EmbrError
from embr_engine.base.record import Record

MAX_JOINTS = 1000  # a whole body with face and hands has 133
HUMAN_JOINTS = 10  # of BODY's: a four-legged skeleton may share nine


Point = tuple[float, float]
"""(x, y) in photo pixels, 0-based: (0, 0) is the centre of the top left pixel."""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the same coordinates."""


Side = Literal["left", "right", "middle"]
JointPair = tuple[NonNegativeInt, NonNegativeInt]  # 0-based


class Skeleton(Record):
    """Named joints and the limbs between them."""

    joints: tuple[str, ...] = Field(min_length=1, max_length=MAX_JOINTS)
    limbs: tuple[JointPair, ...] = ()
    # (left, right) counterparts. None: they are read from the names.
    pairs: tuple[JointPair, ...] | None = Field(default=None, exclude_if=lambda at: at is None)
    # Its joints have a person's names, but it is no person.
    not_human: bool = Field(default=False, exclude_if=lambda flag: not flag)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(map(plain_name, self.joints))) < len(self.joints):
            raise ValueError("two joints have the same name")
        if any(max(limb) >= len(self.joints) for limb in self.limbs):
            raise ValueError(f"a limb ends at a joint that is not among the {len(self.joints)}")
        paired = [joint for pair in self.pairs or () for joint in pair]
        if len(set(paired)) < len(paired) or max(paired, default=0) >= len(self.joints):
            raise ValueError("a pair should be two of the joints that are in no other pair")
        return self

    @property
    def is_human(self) -> bool:
        """Whether a model of people may solve it."""
        return not self.not_human and _has_human_names(self.joints)

    @property
    def side_pairs(self) -> Sequence[JointPair]:
        """(left, right). Without stored pairs, "left_ear", "LEar" and "legL4" are in one."""
        return guess_pairs(self.joints) if self.pairs is None else self.pairs

    def with_pairs(self, pairs: Iterable[JointPair]) -> "Skeleton":
        """They are stored only if the names do not tell them, so that equal skeletons are equal."""
        given = tuple(sorted(pairs))
        stored = None if given == guess_pairs(self.joints) else given
        return Skeleton(**{**dict(self), "pairs": stored})

    @property
    def mirror_order(self) -> list[int]:
        """For each joint its counterpart, or itself."""
        order = list(range(len(self.joints)))
        for left, right in self.side_pairs:
            order[left], order[right] = right, left
        return order

    @property
    def sides(self) -> list[Side]:
        sides: list[Side] = ["middle"] * len(self.joints)
        for left, right in self.side_pairs:
            sides[left], sides[right] = "left", "right"
        return sides

    def arrange(self, points: Mapping[str, Sequence[float]]) -> np.ndarray:
        """Named points as J×2 in this skeleton's order: NaN where missing, others left out."""
        named = {plain_name(name): point for name, point in points.items()}
        missing = (np.nan, np.nan)
        return np.array([named.get(plain_name(joint), missing) for joint in self.joints], float)

    def places_of(self, names: Iterable[str]) -> list[int | None]:
        """Where each of these joints is in this skeleton, however its name is spelt."""
        places = {plain_name(name): place for place, name in enumerate(self.joints)}
        return [places.get(plain_name(name)) for name in names]

    def merged(self, other: "Skeleton") -> "Skeleton":
        """These joints, then those that only the other has, with the limbs that end at them."""
        known = self.places_of(other.joints)
        added = [name for name, place in zip(other.joints, known, strict=True) if place is None]
        whole = Skeleton(joints=(*self.joints, *added))
        places = [place or 0 for place in whole.places_of(other.joints)]
        limbs = ((places[start], places[end]) for start, end in other.limbs)
        new_limbs = (limb for limb in limbs if max(limb) >= len(self.joints))
        pairs = list(self.side_pairs)
        for pair in (*((places[a], places[b]) for a, b in other.side_pairs), *whole.side_pairs):
            is_free = not any(joint in each for each in pairs for joint in pair)
            pairs += [pair] * (is_free and max(pair) >= len(self.joints))
        changes = {"joints": whole.joints, "limbs": (*self.limbs, *new_limbs)}
        return self.model_copy(update=changes).with_pairs(pairs)


def checked_box(corners: Iterable[float | str], complaint: str) -> Box:
    """From four numbers that a user gave."""
    try:
        left, top, right, bottom = map(float, corners)
    except (TypeError, ValueError):
        raise EmbrError(complaint) from None
    if not (left < right and top < bottom and math.isfinite(right - left + bottom - top)):
        raise EmbrError(complaint)
    return left, top, right, bottom


def plain_name(joint: str) -> str:
    """One spelling for "Left Knee", "left-knee", "leftKnee" and "left_knee"."""
    return "".join(filter(str.isalnum, joint.casefold()))


@lru_cache
def _has_human_names(joints: tuple[str, ...]) -> bool:
    """Most of a body, or else nothing but a part of one, such as the upper half."""
    names, body = set(map(plain_name, joints)), set(map(plain_name, BODY.joints))
    is_part = names <= body.union(map(plain_name, COCO_SKELETON.joints))
    has_limb = any(name.endswith(("wrist", "ankle")) for name in names)
    return len(names & body) >= HUMAN_JOINTS or (is_part and has_limb)


@lru_cache
def guess_pairs(joints: tuple[str, ...]) -> tuple[JointPair, ...]:
    """(left, right) counterparts, by their names."""
    places = {plain_name(name): place for place, name in enumerate(joints)}
    pairs, taken = [], set[int]()
    for name, place in places.items():
        guesses = [name.replace("left", "right")]
        guesses += [f"r{name[1:]}"] * name.startswith("l")
        guesses += [re.sub(r"l(?=\d*$)", "r", name)]
        other = next((places[each] for each in guesses if each != name and each in places), -1)
        if other >= 0 and taken.isdisjoint((place, other)):
            pairs.append((place, other))
            taken |= {place, other}
    return tuple(pairs)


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
)
"""The 14 joints of PARSE and LSP, in which the shipped pose models answer."""

LEGS, ARMS = slice(0, 6), slice(6, 12)
"""BODY's joints in two runs, each of which swaps its left and right when reversed."""

_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_SKELETON = Skeleton(
    joints=("nose", *(f"{side}_{joint}" for joint in _PAIRED for side in ("left", "right"))),
    limbs=(
        *((15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 11), (6, 12), (5, 6), (5, 7)),
        *((6, 8), (7, 9), (8, 10), (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)),
    ),
)

_FINGERS = ("thumb", "index", "middle", "ring", "little")
HAND = Skeleton(
    joints=("wrist", *(f"{finger}_{number}" for finger in _FINGERS for number in range(1, 5))),
    limbs=tuple((0 if joint % 4 == 1 else joint - 1, joint) for joint in range(1, 21)),
)
"""The wrist, and four joints from the base to the tip of each finger."""


def numbered_skeleton(count: int) -> Skeleton:
    if count > MAX_JOINTS:
        raise ValueError(f"{count:,} joints are past the limit of {MAX_JOINTS:,}")
    return Skeleton(joints=tuple(f"joint_{number + 1}" for number in range(count)))


def skeleton_of_size(count: int) -> Skeleton:
    """For a bare array of poses: 14 joints are LSP's, and 17 are COCO's."""
    known = {len(skeleton.joints): skeleton for skeleton in (BODY, COCO_SKELETON)}
    return known.get(count) or numbered_skeleton(count)
