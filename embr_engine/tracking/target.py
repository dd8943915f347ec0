"""All that the follower remembers of one object."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from embr_engine.base.cache import Arrays
from embr_engine.networks.sam_memory import Memory
from embr_engine.tracking.sighting import Chart, Look
from embr_engine.tracking.views import Corners

KEYFRAMES, RECENT_FRAMES, POINTERS = 2, 2, 15
SHRINKING = 0.85  # a frame, at the fastest: part of the object may only be hidden


class Impression(NamedTuple):
    """The object on one frame."""

    memory: Memory
    pointer: np.ndarray
    look: Look


@dataclass(frozen=True, eq=False)
class Target:
    keyframes: tuple[Impression, ...]  # the latest first, as in the next three
    charts: tuple[Chart, ...]  # of the keyframes
    recent: tuple[Impression, ...]  # of frames that left no doubt
    pointers: tuple[np.ndarray, ...]
    corners: Corners  # of its last mask
    sides: np.ndarray  # its recent width and height
    velocity: np.ndarray
    missing: int = 0  # frames since it was seen
    distance: int = 0  # frames since its keyframe

    @classmethod
    def at_keyframe(
        cls, seen: Impression, chart: Chart, corners: Corners, earlier: Self | None
    ) -> Self:
        keyframes = (seen, *(earlier.keyframes if earlier else ()))[:KEYFRAMES]
        charts = (chart, *(earlier.charts if earlier else ()))[:KEYFRAMES]
        return cls(keyframes, charts, (), (), corners, np.ptp(corners, axis=0), np.zeros(2))

    def remembering(self, seen: Impression) -> Self:
        recent, pointers = (seen, *self.recent), (seen.pointer, *self.pointers)
        return replace(self, recent=recent[:RECENT_FRAMES], pointers=pointers[:POINTERS])

    def moved_to(self, corners: Corners, is_step: bool) -> Self:
        """After a jump, its speed is unknown."""
        velocity = (corners - self.corners).mean(axis=0) * is_step
        sides = np.maximum(np.ptp(corners, axis=0), SHRINKING * self.sides)
        return replace(self, corners=corners, sides=sides, velocity=velocity, missing=0)

    @property
    def expected(self) -> Corners:
        """A box that holds it on the next frame, whether it stops or goes on."""
        box = self.corners.mean(axis=0) + [[-0.5], [0.5]] * self.sides
        return box + np.array([self.velocity.clip(max=0), self.velocity.clip(min=0)])

    def recall(self) -> tuple[list[tuple[int, Memory]], list[tuple[int, np.ndarray]]]:
        """Its memories and pointers, by age."""
        memories = [(0, each.memory) for each in self.keyframes]
        memories += [(age, each.memory) for age, each in enumerate(self.recent, 1)]
        pointers = [(len(self.pointers) + 1, each.pointer) for each in self.keyframes]
        return memories, pointers + list(enumerate(self.pointers, 1))

    def likeness(self, look: Look) -> np.ndarray:
        return np.max([look.likeness(each.look) for each in self.keyframes + self.recent], axis=0)

    def to_arrays(self) -> Arrays:
        arrays = {
            "counts": np.array(
                [len(self.keyframes), len(self.recent), self.missing, self.distance]
            ),
            "pointers": np.array(self.pointers),
            "place": np.vstack([self.corners, self.sides, self.velocity]),
        }
        for index, (memory, pointer, look) in enumerate(self.keyframes + self.recent):
            parts = memory.cells, memory.origin, pointer, *look
            arrays |= {f"{index}.{at}": part for at, part in enumerate(parts)}
        for index, chart in enumerate(self.charts):
            arrays |= {f"{index}.{name}": part for name, part in chart._asdict().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        keyframes, recent, missing, distance = arrays["counts"].tolist()
        seen = []
        for index in range(keyframes + recent):
            cells, origin, pointer, *look = (arrays[f"{index}.{at}"] for at in range(5))
            seen.append(Impression(Memory(cells, origin), pointer, Look(*look)))
        place, pointers = arrays["place"], tuple(arrays["pointers"])
        charts = (Chart(*(arrays[f"{at}.{n}"] for n in Chart._fields)) for at in range(keyframes))
        memories = tuple(seen[:keyframes]), tuple(charts), tuple(seen[keyframes:]), pointers
        return cls(*memories, place[:2], place[2], place[3], missing, distance)
