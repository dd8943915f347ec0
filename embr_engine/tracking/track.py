"""A sequence's candidates, and the poses that they give at a smoothness.

The grid of cells and a short list leave the chosen poses shaky, so their joints are steadied.
Each joint is tied to its place in the chosen pose, and to where the picture's motion takes it from
the frame before. A tie that is stretched far goes slack (Cauchy weights, by reweighted least
squares). So a wrong joint is overruled, and motion that the flow missed is not smeared.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.tasks.poses.presence import DOUBTFUL
from embr_engine.tracking.chain import ABSENT, States, choose_path
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import Link, Motion, strays

# The stretches at which a tie has half its strength, as shares of the person's size.
_SLACK_TO_POSE, _SLACK_TO_NEIGHBOUR = 0.1, 0.05
_ROUNDS = 3
_HELD = 1e9

# A few doubtful frames between two that show the person are blur, not absence.
MAX_BRIDGED_FRAMES = 5
_DOUBT_COST = 1e4  # so that no smoothness decides whether the person is there
_SWITCH_COST = _DOUBT_COST * (MAX_BRIDGED_FRAMES + 0.5) / 2


def steadied(
    poses: np.ndarray, shifts: np.ndarray, sizes: np.ndarray, held: np.ndarray, strength: float
) -> np.ndarray:
    """N×J×2 ``poses``, of which the ``held`` stay as they are.

    ``shifts`` has the picture's motion under the first N − 1 of them, NaN where it is unknown, and
    ``sizes`` the person's size at each of those steps.
    """
    if strength == 0 or len(poses) < 2:
        return poses
    misses = np.diff(poses, axis=0) - shifts
    is_tied = ~np.isnan(misses[..., 0])
    misses, sizes = np.nan_to_num(misses), np.append(sizes, sizes[-1])[:, None]
    to_pose, to_neighbour = np.ones(poses.shape[:2]), strength * is_tied
    for _ in range(_ROUNDS):
        moves = _best_moves(misses, np.where(held[:, None], _HELD, to_pose), to_neighbour)
        stretches = misses + np.diff(moves, axis=0)
        to_pose = _firmness(moves, _SLACK_TO_POSE * sizes)
        to_neighbour = strength * is_tied * _firmness(stretches, _SLACK_TO_NEIGHBOUR * sizes[:-1])
    return np.where(held[:, None, None], poses, poses + moves)


def _firmness(stretches: np.ndarray, slack: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.square(stretches).sum(axis=2) / slack**2)


def _best_moves(misses: np.ndarray, to_pose: np.ndarray, to_neighbour: np.ndarray) -> np.ndarray:
    """Minimise Σ to_pose·move² + Σ to_neighbour·(miss + next move − move)², each joint's chain
    laid after the other's in one tridiagonal system."""
    from scipy.linalg import solveh_banded  # late, so that the window opens sooner

    frames, joints = to_pose.shape
    onward = np.pad(to_neighbour, ((0, 1), (0, 0))).T.ravel()
    pulls = onward[:, None] * np.pad(misses, ((0, 1), (0, 0), (0, 0))).swapaxes(0, 1).reshape(-1, 2)
    bands = np.array([to_pose.T.ravel() + onward + np.roll(onward, 1), -onward])
    moves = solveh_banded(bands, pulls - np.roll(pulls, 1, axis=0), lower=True)
    return moves.reshape(joints, frames, 2).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Solution:
    choices: list[int]  # an index into each frame's poses; 0 where it was mended
    chosen: np.ndarray  # N×J×2, as Viterbi chose them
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

    @property
    def skeleton(self) -> Skeleton:
        """The model's, in which all its poses are."""
        return self.frames[0].skeleton

    def check_fits(self, frame: FrameCandidates) -> None:
        if self.frames and frame.skeleton.joints != self.skeleton.joints:
            raise EmbrError(
                "This track was followed by a pose model with other joints. "
                "Choose that model again, or remove the track and follow it anew."
            )

    def append(self, name: str, frame: FrameCandidates, motion: Motion | None) -> None:
        self.check_fits(frame)
        if self.frames:
            self.links.append(Link.between(self.frames[-1], frame, motion) if motion else None)
        self.names.append(name)
        self.frames.append(frame)

    def prepend(self, name: str, frame: FrameCandidates, motion: Motion | None) -> None:
        self.check_fits(frame)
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

        ``keyframes`` has a J×2 pose for any frame that is to have no other. At a smoothness of 0
        every other frame has its own pick. The chain is cut where the person is not there.
        """
        keyframes = keyframes or {}
        frames, links = self._with_keyframes(keyframes)
        path = _path(frames, links, smoothness)
        present = np.array(path) != ABSENT
        links = [link if present[at : at + 2].all() else None for at, link in enumerate(links)]
        choices = [
            int(frame.costs.argmin()) if choice == ABSENT else choice
            for frame, choice in zip(frames, path, strict=True)
        ]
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


def _path(frames: list[FrameCandidates], links: list[Link | None], smoothness: float) -> list[int]:
    """The person is not there before the first frame, nor after the last."""
    nobody = States(np.zeros(0), 0)
    states = [nobody]
    for frame in frames:
        seen = States(frame.costs, np.inf if frame.presence >= 0 else -_DOUBT_COST)
        states.append(seen if frame.presence >= DOUBTFUL else nobody)
    states.append(nobody)
    all_strays: list[np.ndarray | None] = []
    for link, (before, after) in zip([None, *links, None], pairwise(states), strict=True):
        if before is nobody or after is nobody:
            all_strays.append(np.zeros((len(before.costs), len(after.costs))))
        else:
            all_strays.append(link.strays if link else None)
    return choose_path(states, all_strays, smoothness, _SWITCH_COST)[1:-1]


def _only_pose(frame: FrameCandidates, pose: np.ndarray) -> FrameCandidates:
    """The joints that the mend leaves open come from the candidate that is most like it."""
    nearest = frame.poses[(strays(pose[None], frame.poses, 1)[0] + frame.costs).argmin()]
    whole = np.where(np.isnan(pose), nearest, pose)
    return replace(frame, poses=whole[None], costs=np.zeros(1), risks=np.zeros(1), presence=0.0)


def spliced(names: Sequence[str], pieces: Sequence[tuple[Track, Collection[str]]]) -> Track:
    """For splitting, joining and swapping: on each of ``names``, in order, the frame of the first
    track that has it among its own names. The chain is cut where it passes to another track."""
    places = [
        {name: at for at, name in enumerate(track.names) if name in own} for track, own in pieces
    ]
    result, last = Track(), None
    for name in names:
        for (track, _), own in zip(pieces, places, strict=True):
            if (at := own.get(name)) is not None:
                result.check_fits(track.frames[at])
                if result:
                    result.links.append(track.links[at - 1] if last == (track, at - 1) else None)
                result.names.append(name)
                result.frames.append(track.frames[at])
                last = track, at
                break
    return result
