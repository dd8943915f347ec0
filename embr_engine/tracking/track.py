"""A sequence's candidates, and the poses that they give at a smoothness."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from embr_engine.decision.viterbi import cheapest_path
from embr_engine.tasks.poses.presence import DOUBTFUL
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.link import Link, strays
from embr_engine.tracking.motion import Motion
from embr_engine.tracking.steadying import steadied

MAX_BRIDGED_FRAMES = 5


@dataclass(frozen=True, eq=False)
class Solution:
    choices: list[int]  # an index into each frame's poses; 0 where it was mended
    chosen: np.ndarray  # N×14×2, as Viterbi chose them
    poses: np.ndarray  # those, steadied
    risks: np.ndarray  # N, of the chosen candidates; 0 where mended
    present: np.ndarray  # N flags; where the person is not there, the rest means nothing


class Track:
    """Grows at either end. No pixels are kept, so solving again takes next to no time."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.frames: list[FrameCandidates] = []
        self.links: list[Link | None] = []  # from each frame to the next; None at a cut
        self._mended: dict[tuple[FrameCandidates, bytes], FrameCandidates] = {}
        self._joined: dict[tuple[FrameCandidates, FrameCandidates], Link] = {}

    def __len__(self) -> int:
        return len(self.frames)

    def append(self, name: str, frame: FrameCandidates, motion: Motion | None) -> None:
        if self.frames:
            self.links.append(Link.between(self.frames[-1], frame, motion) if motion else None)
        self.names.append(name)
        self.frames.append(frame)

    def prepend(self, name: str, frame: FrameCandidates, motion: Motion | None) -> None:
        self.links.insert(0, Link.between(frame, self.frames[0], motion) if motion else None)
        self.names.insert(0, name)
        self.frames.insert(0, frame)

    def part(self, first: str, last: str) -> "Track":
        """A copy, from the frame of one name to that of the other."""
        start, end, part = self.names.index(first), self.names.index(last), Track()
        part.names, part.frames = self.names[start : end + 1], self.frames[start : end + 1]
        part.links = self.links[start:end]
        return part

    def solve(
        self, smoothness: float, keyframes: Mapping[int, np.ndarray] | None = None
    ) -> Solution:
        """Minimise the poses' costs plus ``smoothness`` times their strays, and then steady them.

        ``keyframes`` has a 14×2 pose for any frame that is to have no other. At a smoothness of 0
        every other frame has its own pick. The chain is cut where the person is not there.
        """
        keyframes = keyframes or {}
        frames, links = self._with_keyframes(keyframes)
        present = _present(np.array([frame.presence for frame in frames]))
        links = [link if present[at : at + 2].all() else None for at, link in enumerate(links)]
        choices = cheapest_path(frames[0].costs, _steps(frames, links, smoothness))
        states = list(zip(frames, choices, strict=True))
        chosen = np.array([frame.poses[choice] for frame, choice in states], float)
        shifts, sizes = np.full_like(chosen[1:], np.nan), np.ones(len(links))
        for index, link in enumerate(links):
            if link:
                shifts[index], sizes[index] = link.shifts[choices[index]], link.size
            elif index:
                sizes[index] = sizes[index - 1]  # the frame before a cut is steadied like any other
        held = np.isin(np.arange(len(frames)), list(keyframes))
        risks = np.array([frame.risks[choice] for frame, choice in states], float)
        poses = steadied(chosen, shifts, sizes, held, smoothness)
        return Solution(choices, chosen, poses, risks, present)

    def _with_keyframes(
        self, keyframes: Mapping[int, np.ndarray]
    ) -> tuple[list[FrameCandidates], list[Link | None]]:
        """Every accepted frame is a mend, so what the last solve made of each is used again."""
        frames, links = list(self.frames), list(self.links)
        made, self._mended = self._mended, {}
        for index, pose in keyframes.items():
            key = frames[index], pose.tobytes()
            frames[index] = self._mended[key] = made.get(key) or _only_pose(frames[index], pose)
        joined, self._joined = self._joined, {}
        for index, link in enumerate(self.links):
            if link and (index in keyframes or index + 1 in keyframes):
                ends = frames[index], frames[index + 1]
                links[index] = self._joined[ends] = joined.get(ends) or Link.between(
                    *ends, link.motion
                )
        return frames, links


def _present(presences: np.ndarray) -> np.ndarray:
    """A few doubtful frames between two that show the person are blur, not absence."""
    present = presences >= 0
    for before, after in pairwise(np.flatnonzero(present)):
        if 1 < after - before <= MAX_BRIDGED_FRAMES + 1:
            present[before:after] |= presences[before:after].min() >= DOUBTFUL
    return present


def _only_pose(frame: FrameCandidates, pose: np.ndarray) -> FrameCandidates:
    """The joints that the mend leaves open come from the candidate that is most like it."""
    nearest = frame.poses[(strays(pose[None], frame.poses, 1)[0] + frame.costs).argmin()]
    whole = np.where(np.isnan(pose), nearest, pose)
    return FrameCandidates(whole[None], np.zeros(1), np.zeros(1), frame.box, frame.is_deep)


def _steps(
    frames: list[FrameCandidates], links: list[Link | None], smoothness: float
) -> Iterator[np.ndarray]:
    for link, frame in zip(links, frames[1:], strict=True):
        yield frame.costs + smoothness * link.strays if link else frame.costs[None]
