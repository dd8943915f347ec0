"""Labelled people, from whichever source, in the one convention that training uses."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from embr_engine.imaging.skeleton import ARMS, BODY, LEGS, Point, Skeleton

MIN_JOINTS = 10
MAX_LEAN = 45  # degrees from the vertical, for a person who counts as upright

_SHOULDERS, _HIPS = [8, 9], [2, 3]
_NECK, _HEAD_TOP = 12, 13
_FACE = Skeleton(("left_ear", "right_ear", "left_eye", "right_eye", "nose"), (), ())
# Along the line from between the shoulders (0) to the middle of the head (1).
_NECK_AT, _HEAD_TOP_AT = 0.3, 1.6


@dataclass(frozen=True, eq=False)
class LabelledPerson:
    photo: Path
    joints: np.ndarray
    """14×2, 0-based, NaN where unlabelled. The sides are PARSE's: with the torso upright, the arm
    and the leg that lie further to the image's left are called the right ones."""

    @property
    def is_usable(self) -> bool:
        labelled = self.joints[~np.isnan(self.joints).any(axis=1)]
        return len(np.unique(labelled, axis=0)) >= MIN_JOINTS

    @property
    def is_upright(self) -> bool:
        across, down = _middle(self.joints[_HIPS]) - _middle(self.joints[_SHOULDERS])
        return bool(np.degrees(np.arctan2(abs(across), down)) <= MAX_LEAN)


def from_own_sides(photo: Path, joints: np.ndarray) -> LabelledPerson:
    """From 14×2 joints whose sides are the person's own."""
    down = _middle(joints[_HIPS]) - _middle(joints[_SHOULDERS])
    rightwards = joints @ (down[1], -down[0]) if np.isfinite(down).all() else joints[:, 0]
    joints = joints.copy()
    for limbs in (LEGS, ARMS):
        first, second = rightwards[limbs][:3], rightwards[limbs][:2:-1]
        if np.nansum(second - first) < 0:
            joints[limbs] = joints[limbs][::-1]
    return LabelledPerson(photo, joints)


def from_named_joints(photo: Path, points: Mapping[str, Point]) -> LabelledPerson:
    """From any skeleton's labelled joints. The face stands in for a missing neck or head top."""
    joints, face = BODY.arrange(points), _FACE.arrange(points)
    head = _middle(face if np.isnan(face[:2]).all() else face[:2])
    base = joints[_SHOULDERS].mean(axis=0)
    for joint, share in ((_NECK, _NECK_AT), (_HEAD_TOP, _HEAD_TOP_AT)):
        if np.isnan(joints[joint]).any():
            joints[joint] = base + share * (head - base)
    return from_own_sides(photo, joints)


def _middle(points: np.ndarray) -> np.ndarray:
    labelled = points[~np.isnan(points).any(axis=1)]
    return labelled.mean(axis=0) if len(labelled) else np.full(2, np.nan)
