"""Going from frame to frame: where to search next, and how the picture moved on the way."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from embr_engine.imaging.pose_measures import pose_size
from embr_engine.imaging.skeleton import Box, Skeleton
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.presence import DOUBTFUL
from embr_engine.tasks.poses.task import MIN_BOX
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import Motion, find_motion, strays

_LEVELS = 4  # of red, of green and of blue
_ALONG = np.linspace(0.1, 0.9, 9)[:, None, None]
_TORSO_DIAGONALS = ("right_hip", "left_shoulder"), ("left_hip", "right_shoulder")
_MIN_SHARED = 0.6

NO_COLOURS = np.zeros((_LEVELS,) * 3)  # of someone who is yet to be seen

# Shares of the person's size: what a box adds around the joints, and what the flow watches too.
_BOX_MARGIN, _WATCHED_MARGIN = 0.1, 0.3
_NARROWEST = 0.5
# How far a box goes towards each new pose. Slowly, so that one wrong pose does not lose the person.
_MOVING, _RESIZING = 0.3, 0.15
_RECOLOURING = 0.1


def colours_of(
    image: np.ndarray, pose: np.ndarray, skeleton: Skeleton = PoseModel.skeleton
) -> np.ndarray:
    """A histogram of the pixels along the limbs, which sums to 1 unless none is in view."""
    diagonals = [ends for ends in map(skeleton.places_of, _TORSO_DIAGONALS) if None not in ends]
    starts, ends = pose[np.array([*skeleton.limbs, *diagonals], int).reshape(-1, 2).T]
    points = (starts + _ALONG * (ends - starts)).reshape(-1, 2).round()
    x, y = points[((points >= 0) & (points < image.shape[1::-1])).all(axis=1)].astype(int).T
    # Each pixel is shared among its nearest levels, so that a little more light changes little.
    levels = image[y, x] / 255 * (_LEVELS - 1)
    red, green, blue = (1 - np.abs(levels.T[..., None] - np.arange(_LEVELS))).clip(0)
    return np.einsum("nr,ng,nb->rgb", red, green, blue) / max(len(x), 1)


def look_alike(colours: np.ndarray, others: np.ndarray) -> bool:
    return bool(np.minimum(colours, others).sum() >= _MIN_SHARED)


Find = Callable[[np.ndarray, Box | None], FrameCandidates]  # searches in a box, or all over


class FollowStep(NamedTuple):
    frame: FrameCandidates
    motion: Motion | None  # forwards in time; None if the frames differ in size, or after a jump
    follower: "Follower"  # for the step after this


@dataclass(frozen=True, eq=False)
class Follower:
    """Stands at one frame. With a box it stays with one person; without, it searches all over."""

    image: np.ndarray
    pose: np.ndarray  # its best guess there, from the frames so far
    box: Box | None
    colours: np.ndarray  # the person's, over the last frames that showed them

    @classmethod
    def at(cls, image: np.ndarray, frame: FrameCandidates) -> Self:
        pose = frame.poses[frame.costs.argmin()]
        colours = colours_of(image, pose, frame.skeleton) if frame.presence >= 0 else NO_COLOURS
        return cls(image, pose, frame.box, colours)

    def step(self, image: np.ndarray, find: Find, backwards: bool = False) -> FollowStep:
        motion, expected, size = None, self.pose, float(pose_size(self.pose))
        if image.shape == self.image.shape:
            pair = (image, self.image) if backwards else (self.image, image)
            motion = find_motion(*pair, self._watched(size))
            expected = self.pose + (-1 if backwards else 1) * (motion.carry(self.pose) - self.pose)
        shift = np.nanmedian(expected - self.pose, axis=0)
        frame = find(image, self.box and self._next_box(self.box, shift, size, image.shape))
        costs = frame.costs + DEFAULT_SMOOTHNESS * strays(expected[None], frame.poses, size)[0]
        pose = frame.poses[costs.argmin()]
        seen, colours = colours_of(image, pose, frame.skeleton), self.colours
        if frame.presence >= 0:
            colours = colours + _RECOLOURING * (seen - colours) if colours.any() else seen
        elif frame.presence >= DOUBTFUL and look_alike(colours, seen):
            frame = frame.forced()
        else:
            waiting = Follower(image, expected, frame.box, colours)
            return self._found_elsewhere(image, find) or FollowStep(frame, motion, waiting)
        return FollowStep(frame, motion, Follower(image, pose, frame.box, colours))

    def _found_elsewhere(self, image: np.ndarray, find: Find) -> FollowStep | None:
        """The box is empty, but the person may have come back in another place."""
        if self.box is None or (whole := find(image, None)).presence < DOUBTFUL:
            return None
        other = Follower.at(image, whole.forced())
        if not look_alike(self.colours, other.colours):
            return None
        corners = _around(other.pose, _BOX_MARGIN * float(pose_size(other.pose)))
        frame = find(image, _as_box(corners.mean(axis=0), np.ptp(corners, axis=0), image.shape))
        return FollowStep(frame, None, Follower.at(image, frame)) if frame.presence >= 0 else None

    def _watched(self, size: float) -> np.ndarray:
        corners = _around(self.pose, _WATCHED_MARGIN * size)
        return _on_image(corners.mean(axis=0), np.ptp(corners, axis=0), self.image.shape)

    def _next_box(self, box: Box, shift: np.ndarray, size: float, shape: tuple[int, ...]) -> Box:
        corners, wanted = np.reshape(box, (2, 2)), _around(self.pose, _BOX_MARGIN * size)
        centre, sides = corners.mean(axis=0), np.ptp(corners, axis=0)
        centre = centre + shift + _MOVING * (wanted.mean(axis=0) - centre)
        sides = sides + _RESIZING * (np.ptp(wanted, axis=0).clip(_NARROWEST * size) - sides)
        return _as_box(centre, sides, shape)


def _as_box(centre: np.ndarray, sides: np.ndarray, shape: tuple[int, ...]) -> Box:
    left, top, right, bottom = _on_image(centre, sides, shape).round().ravel().tolist()
    return left, top, right, bottom


def _around(pose: np.ndarray, margin: float) -> np.ndarray:
    return np.array([np.nanmin(pose, axis=0) - margin, np.nanmax(pose, axis=0) + margin])


def _on_image(centre: np.ndarray, sides: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The corners of a box, pushed back in where it would leave the image."""
    limits = np.array(shape[1::-1])
    sides = np.minimum(sides.clip(2 * MIN_BOX), limits)
    start = (centre - sides / 2).clip(0, limits - sides)
    return np.array([start, np.minimum(start + sides, limits)])
