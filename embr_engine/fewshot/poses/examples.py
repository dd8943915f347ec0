"""Labelled frames as the learner takes them, class by class. Quick to import."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embr_engine.imaging.skeleton import BODY, HUMAN_JOINTS, Box, Skeleton
from embr_engine.project.classes import ClassList
from embr_engine.project.objects import PoseObject


class LabelledFrame(NamedTuple):
    """Every animal on it is labelled. It may have none."""

    photo: Callable[[], np.ndarray]
    shape: tuple[int, int]  # its height and width
    poses: Sequence[PoseObject]
    digest: str = ""  # of the photo


@dataclass(frozen=True, eq=False)
class PoseExample:
    photo: Callable[[], np.ndarray]
    shape: tuple[int, int]
    poses: np.ndarray  # N×J×2, NaN where a joint is not in view
    unjudged: Sequence[Box] = ()  # crowds, and animals without joints
    digest: str = ""


@dataclass(frozen=True, eq=False)
class PoseClass:
    label: str
    skeleton: Skeleton
    examples: Sequence[PoseExample]

    @property
    def count(self) -> int:
        return sum(len(each.poses) for each in self.examples)

    def digest(self) -> str:
        frames = [(each.digest, each.poses.tolist(), each.unjudged) for each in self.examples]
        return hashlib.sha256(repr((self.label, self.skeleton, frames)).encode()).hexdigest()


def is_human(skeleton: Skeleton) -> bool:
    """A whole person, of whom the built-in model knows most joints."""
    shared = sum(place is not None for place in BODY.places_of(skeleton.joints))
    return skeleton.is_human and shared >= HUMAN_JOINTS


def pose_classes(frames: Sequence[LabelledFrame], classes: ClassList) -> list[PoseClass]:
    """Those that have a joint in view, the commonest first."""
    found = []
    poses = [pose for frame in frames for pose in frame.poses if pose.labelled]
    for label, _ in Counter(pose.label for pose in poses).most_common():
        own = list(dict.fromkeys(pose.skeleton for pose in poses if pose.label == label))
        skeleton = classes.skeleton_of(label)
        if skeleton is None or all(place is None for place in skeleton.places_of(own[0].joints)):
            skeleton = own[0]
            for other in own[1:]:
                skeleton = skeleton.merged(other)
        found.append(PoseClass(label, skeleton, [_example(f, label, skeleton) for f in frames]))
    return [each for each in found if each.count]


def joints_in_view(pose: PoseObject, skeleton: Skeleton, shape: tuple[int, int]) -> np.ndarray:
    """J×2, NaN for those that are unlabelled or off the photo."""
    joints = skeleton.arrange(pose.labelled)
    joints[((joints < -1) | (joints > shape[::-1])).any(axis=1)] = np.nan
    return joints


def _example(frame: LabelledFrame, label: str, skeleton: Skeleton) -> PoseExample:
    poses, unjudged = [], []
    for pose in frame.poses:
        if pose.label == label:
            joints = joints_in_view(pose, skeleton, frame.shape)
            if pose.crowd or pose.state == "pending" or np.isnan(joints).all():
                unjudged.append(pose.extent(frame.shape))
            else:
                poses.append(joints)
    stacked = np.reshape(poses, (-1, len(skeleton.joints), 2))
    return PoseExample(frame.photo, frame.shape, stacked, unjudged, frame.digest)
