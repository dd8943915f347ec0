"""A skeleton while it is drawn. Each change gives a new draft, so any can be taken back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
from PySide6.QtCore import QRectF

from embr_engine.imaging.skeleton import (
    MAX_JOINTS,
    JointPair,
    Point,
    Side,
    Skeleton,
    guess_pairs,
    plain_name,
)

_LAYOUT_STEPS = 60


@dataclass(frozen=True)
class Joint:
    name: str
    place: Point
    origin: str | None = None  # its name in the class's skeleton as it is stored
    is_on_photo: bool = False  # the user put it there


@dataclass(frozen=True)
class Draft:
    joints: tuple[Joint, ...] = ()
    limbs: tuple[JointPair, ...] = ()
    given_pairs: tuple[JointPair, ...] = ()
    settled: frozenset[int] = frozenset()  # the joints whose pair is not to be read from the names

    @classmethod
    def of(cls, skeleton: Skeleton, places: Sequence[Point], stored: Skeleton | None) -> Self:
        """Its joints stand for those of the same names in the ``stored`` skeleton."""
        found = stored.places_of(skeleton.joints) if stored else [None] * len(places)
        origins = [None if at is None or not stored else stored.joints[at] for at in found]
        joints = tuple(map(Joint, skeleton.joints, places, origins))
        settled = () if skeleton.pairs is None else range(len(joints))
        return cls(joints, skeleton.limbs, skeleton.pairs or (), frozenset(settled))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    @property
    def pairs(self) -> list[JointPair]:
        guesses = (pair for pair in guess_pairs(self.names) if self.settled.isdisjoint(pair))
        return [*self.given_pairs, *guesses]

    def counterpart(self, joint: int) -> tuple[Side, int | None]:
        """Its own side, and the other joint."""
        for left, right in self.pairs:
            if joint in (left, right):
                return ("left", right) if joint == left else ("right", left)
        return "middle", None

    @property
    def problem(self) -> str:
        """Why it is no skeleton yet."""
        if len(self.joints) > MAX_JOINTS:
            return f"A skeleton may have {MAX_JOINTS:,} joints at most."
        seen = set[str]()
        for name in self.names:
            if not (plain := plain_name(name)):
                return "Each joint needs a name with a letter or a digit."
            if plain in seen:
                return f"Two joints are called “{name}”."
            seen.add(plain)
        return "" if seen else "A skeleton needs a joint."

    def skeleton(self) -> Skeleton:
        return Skeleton(joints=self.names, limbs=self.limbs).with_pairs(self.pairs)

    def changes(self, stored: Skeleton) -> dict[str, str | None]:
        """The new name of each stored joint. One that was removed and added again is the same."""
        kept = {joint.origin: joint.name for joint in self.joints}
        added = {plain_name(joint.name): joint.name for joint in self.joints if not joint.origin}
        return {name: kept.get(name) or added.get(plain_name(name)) for name in stored.joints}

    def with_joint(self, place: Point, is_on_photo: bool) -> Self:
        taken = set(map(plain_name, self.names))
        number = next(n for n in count(len(self.joints) + 1) if f"joint{n}" not in taken)
        joint = Joint(f"joint_{number}", place, None, is_on_photo)
        return replace(self, joints=(*self.joints, joint))

    def changed(self, joint: int, **fields: object) -> Self:
        joints = list(self.joints)
        joints[joint] = replace(joints[joint], **fields)  # type: ignore[arg-type]
        return replace(self, joints=tuple(joints))

    def are_joined(self, one: int, other: int) -> bool:
        return (one, other) in self.limbs or (other, one) in self.limbs

    def with_limb_toggled(self, one: int, other: int) -> Self:
        rest = tuple(limb for limb in self.limbs if {*limb} != {one, other})
        return replace(self, limbs=rest if self.are_joined(one, other) else (*rest, (one, other)))

    def with_pair(self, left: int, right: int | None) -> Self:
        """With None, ``left`` gets no counterpart."""
        both = {left} if right is None else {left, right}
        rest = tuple(pair for pair in self.given_pairs if both.isdisjoint(pair))
        pairs = rest if right is None else (*rest, (left, right))
        return replace(self, given_pairs=pairs, settled=self.settled | both)

    def arranged(self, order: Sequence[int]) -> Self:
        """Only these joints, in this order."""
        places = {joint: place for place, joint in enumerate(order)}

        def kept(pairs: tuple[JointPair, ...]) -> tuple[JointPair, ...]:
            return tuple((places[a], places[b]) for a, b in pairs if a in places and b in places)

        joints = tuple(self.joints[joint] for joint in order)
        settled = frozenset(places[joint] for joint in self.settled if joint in places)
        return type(self)(joints, kept(self.limbs), kept(self.given_pairs), settled)


def lay_out(skeleton: Skeleton, area: QRectF) -> list[Point]:
    """Places at which all limbs are about as long, by stress majorisation from a ring."""
    from scipy.sparse.csgraph import shortest_path

    size = len(skeleton.joints)
    links = np.zeros((size, size))
    for start, end in skeleton.limbs:
        links[start, end] = 1
    steps = shortest_path(links, directed=False)
    steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() + 1
    points = -1j * np.exp(2j * np.pi * np.arange(size) / size)
    if skeleton.limbs:
        # Classical scaling finds the whole, and the ring parts joints that it puts on one spot.
        squares = steps**2 - (steps**2).mean(axis=0)
        values, axes = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
        points = 0.3 * points + (axes * np.sqrt(values.clip(0) / 2))[:, [-1, -2 % size]] @ (1j, 1)
        weights = np.divide(1, steps**2, out=np.zeros_like(steps), where=steps > 0)
        for _ in range(_LAYOUT_STEPS):
            wanted = points + steps * np.exp(1j * np.angle(points[:, None] - points))
            points = (points + (weights * wanted).sum(axis=1) / weights.sum(axis=1).clip(1e-9)) / 2
    pairs = np.column_stack([points.real, points.imag])
    pairs -= (pairs.min(axis=0) + pairs.max(axis=0)) / 2
    top = next((at for at in skeleton.places_of(("head_top", "nose")) if at is not None), 0)
    pairs[:, 1] *= -1 if pairs[top, 1] > 0 else 1
    scale = min((area.width(), area.height()) / np.ptp(pairs, axis=0).clip(1e-9))
    return [(x, y) for x, y in (pairs * scale + (area.center().x(), area.center().y())).tolist()]
