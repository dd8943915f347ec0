"""Going from frame to frame: where to search next, and how the picture moved on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import pose_size
from embr_engine.imaging.skeleton import Box, Skeleton
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.presence import DOUBTFUL
from embr_engine.tasks.poses.task import MIN_BOX
from embr_engine.tracking.appearance import histogram, is_cut, scene_of, shared
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import Motion, find_motion, strays
from embr_engine.tracking.views import corners_of, whole_frame

_LEVELS = 4  # of red, of green and of blue
_ALONG = np.linspace(0.1, 0.9, 9)[:, None, None]
_TORSO_DIAGONALS = ("right_hip", "left_shoulder"), ("left_hip", "right_shoulder")
# Of their colours. A third of strangers reach the first, and one in sixteen the second.
_MIN_SHARED, _MIN_SHARED_IN_ANOTHER_SHOT = 0.6, 0.75

NO_COLOURS = np.zeros((_LEVELS,) * 3)  # of someone who is yet to be seen

# Shares of the person's size: what a box adds around the joints, and what the flow watches too.
_BOX_MARGIN, _WATCHED_MARGIN = 0.1, 0.3
_NARROWEST = 0.5
# How far a box goes towards each new pose. Slowly, so that one wrong pose does not lose the person.
_MOVING, _RESIZING = 0.3, 0.15
_RECOLOURING, _ACCELERATING = 0.1, 0.5
_ACCELERATING_IN_A_CROWD = 0.1  # where a pose may be the other's
_NOBODY = -10.0  # a presence
_FOREIGN = 1.0  # what a candidate costs more that is someone else's
_NEAR_MASK = 0.04  # of the person's size: a joint this far outside their mask is still theirs
_MIN_OWN_JOINTS = 0.3  # the share of a pose that must lie on its person's mask
_MOSTLY_OWN = 0.5  # the share from which the whole frame's best pose needs no second search
_ELSEWHERE = 0.25  # of the size: a pose whose joints are this far off on average is another's
_COASTING = 0.95  # of its speed, that a hidden person's box keeps from frame to frame


def colours_of(
    image: np.ndarray, pose: np.ndarray, skeleton: Skeleton = PoseModel.skeleton
) -> np.ndarray:
    """A histogram of the pixels along the limbs, which sums to 1 unless none is in view."""
    diagonals = [ends for ends in map(skeleton.places_of, _TORSO_DIAGONALS) if None not in ends]
    limbs = skeleton.limbs or [(joint, joint) for joint in range(len(pose))]
    starts, ends = pose[np.array([*limbs, *diagonals], int).T]
    points = (starts + _ALONG * (ends - starts)).reshape(-1, 2).round()
    x, y = points[((points >= 0) & (points < image.shape[1::-1])).all(axis=1)].astype(int).T
    return histogram(image[y, x], _LEVELS)


Find = Callable[[np.ndarray, Box | None], FrameCandidates]  # searches in a box, or all over


class FollowStep(NamedTuple):
    frame: FrameCandidates
    motion: Motion | None  # forwards in time; None if the frames differ in size, or after a jump
    follower: "Follower"  # for the step after this


@dataclass(frozen=True, eq=False)
class Follower:
    """Stands at one frame, and keeps to the first person that it sees.

    Without a box it searches all over, until that finds someone else. From then on it has one.
    """

    image: np.ndarray
    pose: np.ndarray  # its best guess there, from the frames so far
    box: Box | None
    colours: np.ndarray  # the person's, over the last frames that showed them
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    is_waiting: bool = False  # the person was not seen on this frame
    last_seen: np.ndarray | None = None  # the frame on which they were, while it waits

    @classmethod
    def at(cls, image: np.ndarray, frame: FrameCandidates) -> Self:
        is_seen = frame.presence >= 0
        colours = colours_of(image, frame.pick, frame.skeleton) if is_seen else NO_COLOURS
        return cls(image, frame.pick, frame.box, colours)

    @property
    def place(self) -> Box | None:
        """Of its person. None until it has one."""
        return self.box or (
            _box_around(self.pose, self.image.shape) if self.colours.any() else None
        )

    def is_in(self, box: Box) -> bool:
        """Whether the middle of its pose is."""
        (start, end), middle = np.reshape(box, (2, 2)), np.nanmean(self.pose, axis=0)
        return bool(((start <= middle) & (middle <= end)).all())

    def step(
        self,
        image: np.ndarray,
        find: Find,
        backwards: bool = False,
        others: Sequence["Follower"] = (),
    ) -> FollowStep:
        """``others`` follow other people, and stand at the same frame."""
        motion, size = self._motion(image, backwards), float(pose_size(self.pose))
        expected, is_crowded = self.pose, any(map(self._meets, others))
        if is_crowded or self.is_waiting:  # the flow would be of whoever is in front
            expected = self.pose + self.velocity
        elif motion:
            expected = self.pose + (-1 if backwards else 1) * (motion.carry(self.pose) - self.pose)
        is_broken = self.is_waiting or motion is None
        if self.box:
            shift = _shift(self.pose, expected)
            frame = find(image, self._next_box(self.box, shift, size, image.shape))
        else:
            frame = self._find_all_over(image, find, expected, is_broken)
        if others:
            frame = self._without_others(image, frame, others)
        costs = frame.costs + DEFAULT_SMOOTHNESS * strays(expected[None], frame.poses, size)[0]
        pose = frame.poses[costs.argmin()]
        seen, colours = colours_of(image, pose, frame.skeleton), self.colours
        if is_broken and colours.any() and not self._knows(seen, image):
            frame = replace(frame, presence=min(frame.presence, _NOBODY))
        if frame.presence >= 0:
            rate = 0 if is_crowded else _RECOLOURING
            colours = colours + rate * (seen - colours) if colours.any() else seen
        elif frame.presence >= DOUBTFUL and self._knows(seen, image):
            frame = frame.forced()
        else:
            velocity = _COASTING * self.velocity
            waiting = replace(self._waiting(image), pose=expected, box=frame.box, velocity=velocity)
            return self._found_elsewhere(image, find, others) or FollowStep(frame, motion, waiting)
        moved, velocity = _shift(self.pose, pose), self.velocity
        if motion and not (is_crowded or self.is_waiting):
            velocity = velocity + _ACCELERATING * (moved - velocity) if velocity.any() else moved
        elif motion and not self.is_waiting:  # or the box would run on past one who has stopped
            velocity = velocity + _ACCELERATING_IN_A_CROWD * (moved - velocity)
        return FollowStep(frame, motion, Follower(image, pose, frame.box, colours, velocity))

    def step_within(
        self, image: np.ndarray, find: Find, mask: PixelMask, backwards: bool = False
    ) -> FollowStep:
        """The person's mask is known. It is empty if they are not there."""
        if mask.is_empty:
            frame = replace(find(image, self.box), presence=_NOBODY)
            return FollowStep(frame, None, self._waiting(image))
        whole = None if self.box else find(image, None)
        if whole and share_on(mask, whole.pick[None])[0] >= _MOSTLY_OWN:
            frame = whole.forced()
        else:
            frame = self._find_on(image, find, mask)
        motion = None if self.is_waiting else self._motion(image, backwards)
        seen = Follower.at(image, frame.forced())
        # After a cut or an absence, a rough mask may have settled on a stranger.
        if motion is None and self.colours.any() and not self._knows(seen.colours, image):
            return FollowStep(replace(frame, presence=_NOBODY), None, self._waiting(image))
        # Slowly, so that whoever passes in front does not lend their colours.
        rate = (_RECOLOURING if self.colours.any() else 1) * (frame.presence >= 0)
        colours = self.colours + rate * (seen.colours - self.colours)
        return FollowStep(frame, motion, replace(seen, colours=colours))

    def _waiting(self, image: np.ndarray) -> Self:
        return replace(self, image=image, is_waiting=True, last_seen=self._last_seen)

    @property
    def _last_seen(self) -> np.ndarray:
        return self.image if self.last_seen is None else self.last_seen

    def _knows(self, colours: np.ndarray, image: np.ndarray) -> bool:
        """Whether these colours, seen on that frame, are its person's."""
        is_other_shot = is_cut(scene_of(self._last_seen), scene_of(image))
        least = _MIN_SHARED_IN_ANOTHER_SHOT if is_other_shot else _MIN_SHARED
        return shared(self.colours, colours) >= least

    def _find_all_over(
        self, image: np.ndarray, find: Find, expected: np.ndarray, is_broken: bool
    ) -> FrameCandidates:
        """Or around the ``expected`` pose, if the whole frame's best person is someone else."""
        whole = find(image, None)
        if whole.presence < DOUBTFUL or not self.colours.any():
            return whole
        if is_broken:
            is_own = self._knows(colours_of(image, whole.pick, whole.skeleton), image)
        else:
            is_own = _distance(expected, whole.pick) < _ELSEWHERE
        if is_own:
            return whole
        near = find(image, _box_around(expected, image.shape))
        # A neighbour may be near too, but then the box's pose is nearer to the expected one.
        apart = _distance(near.pick, whole.pick)
        return whole if apart < min(_ELSEWHERE, _distance(near.pick, expected)) else near

    def _find_on(self, image: np.ndarray, find: Find, mask: PixelMask) -> FrameCandidates:
        corners = corners_of(mask)
        sides = np.ptp(corners, axis=0)
        # A mask that shrinks may be of someone who is partly hidden.
        if self.box and not self.is_waiting:
            before = np.ptp(np.reshape(self.box, (2, 2)), axis=0)
            sides = np.maximum(sides, before + _RESIZING * (sides - before))
        frame = find(image, _as_box(corners.mean(axis=0), sides, image.shape))
        own = share_on(mask, frame.poses)
        costs = frame.costs + _FOREIGN * np.minimum(2 * (own.max() - own), 1, dtype=np.float32)
        presence = max(frame.presence, 0) if own.max() >= _MIN_OWN_JOINTS else DOUBTFUL / 2
        # A joint off the mask is hidden or wrong, however well the candidates agree on it.
        risks = np.maximum(frame.risks, 1 - own, dtype=np.float32)
        return replace(frame, costs=costs, risks=risks, presence=presence)

    def _motion(self, image: np.ndarray, backwards: bool) -> Motion | None:
        if image.shape != self.image.shape or is_cut(scene_of(self.image), scene_of(image)):
            return None
        pair = (image, self.image) if backwards else (self.image, image)
        return find_motion(*pair, self._watched(float(pose_size(self.pose))))

    def _meets(self, other: "Follower") -> bool:
        ours, theirs = (
            _around(each.pose + each.velocity, _BOX_MARGIN * float(pose_size(each.pose)))
            for each in (self, other)
        )
        return bool((np.maximum(ours[0], theirs[0]) < np.minimum(ours[1], theirs[1])).all())

    def _without_others(
        self, image: np.ndarray, frame: FrameCandidates, others: Sequence["Follower"]
    ) -> FrameCandidates:
        """A candidate is of whomever it suits best, in place and in colour."""
        seen, size = (
            [colours_of(image, each, frame.skeleton) for each in frame.poses],
            pose_size(self.pose),
        )
        own, *rivals = (
            strays((each.pose + each.velocity)[None], frame.poses, float(size))[0]
            - np.array([shared(each.colours, colours) for colours in seen])
            for each in (self, *others)
        )
        is_foreign = np.min(rivals, axis=0) < own
        if is_foreign.all():
            return replace(frame, presence=_NOBODY)
        return replace(frame, costs=frame.costs + np.float32(_FOREIGN) * is_foreign)

    def _found_elsewhere(
        self, image: np.ndarray, find: Find, others: Sequence["Follower"]
    ) -> FollowStep | None:
        """The box is empty, but the person may have outrun it, or come back in another place.

        Where the frame's best person has a track already, the parts beside them are searched too.
        """
        regions: list[Box | None] = [None] if self.box else []
        for region in regions:
            if (wide := find(image, region)).presence < DOUBTFUL:
                continue
            seen = Follower.at(image, wide.forced())
            corners = _around(seen.pose, _BOX_MARGIN * float(pose_size(seen.pose)))
            if any(map(seen._meets, others)):
                regions += [] if region else _beside(corners, image.shape, self.pose)
            elif self._knows(seen.colours, image):
                frame = find(image, _box_around(seen.pose, image.shape))
                found = Follower.at(image, frame)
                if frame.presence >= 0 and not any(map(found._meets, others)):
                    return FollowStep(frame, None, found)
        return None

    def _watched(self, size: float) -> np.ndarray:
        corners = _around(self.pose, _WATCHED_MARGIN * size)
        return _on_image(corners.mean(axis=0), np.ptp(corners, axis=0), self.image.shape)

    def _next_box(self, box: Box, shift: np.ndarray, size: float, shape: tuple[int, ...]) -> Box:
        corners, wanted = np.reshape(box, (2, 2)), _around(self.pose, _BOX_MARGIN * size)
        centre, sides = corners.mean(axis=0), np.ptp(corners, axis=0)
        centre = centre + shift + _MOVING * (wanted.mean(axis=0) - centre)
        sides = sides + _RESIZING * (np.ptp(wanted, axis=0).clip(_NARROWEST * size) - sides)
        return _as_box(centre, sides, shape)


def share_on(mask: PixelMask, poses: np.ndarray) -> np.ndarray:
    """Of each pose's joints."""
    from scipy.spatial import KDTree  # late, so that the window opens sooner

    reach = max(_NEAR_MASK * max(mask.width, mask.height), 2)
    step = max(int(reach / 2), 1)
    pixels = step * np.argwhere(mask.crop()[::step, ::step])[:, ::-1] + (mask.left, mask.top)
    distances = KDTree(pixels).query(np.nan_to_num(poses, nan=-1e6), distance_upper_bound=reach)[0]
    return np.isfinite(distances).sum(axis=1) / (~np.isnan(poses[..., 0])).sum(axis=1)


def _shift(pose: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Of the joints that both have. A learned model leaves out those that it does not see."""
    steps = (later - pose)[~np.isnan(later - pose).any(axis=1)]
    return np.median(steps, axis=0) if len(steps) else np.zeros(2)


def _distance(pose: np.ndarray, other: np.ndarray) -> float:
    return float(strays(pose[None], other[None], float(pose_size(pose)))[0, 0])


def _box_around(pose: np.ndarray, shape: tuple[int, ...]) -> Box:
    corners = _around(pose, _BOX_MARGIN * float(pose_size(pose)))
    return _as_box(corners.mean(axis=0), np.ptp(corners, axis=0), shape)


def _beside(corners: np.ndarray, shape: tuple[int, ...], near: np.ndarray) -> list[Box]:
    """The parts of the frame on each side of a box that could hold another, the nearest first."""
    parts = []
    for end, axis in np.ndindex(2, 2):
        part = whole_frame(shape)
        part[end, axis] = corners[1 - end, axis]
        if part[1, axis] - part[0, axis] >= np.ptp(corners, axis=0).min():
            parts.append(part)
    middle = np.nanmean(near, axis=0)
    parts.sort(key=lambda part: float(np.linalg.norm(middle - middle.clip(*part))))
    return [_as_box(part.mean(axis=0), np.ptp(part, axis=0), shape) for part in parts]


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
