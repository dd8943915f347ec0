"""What joins two frames: how far each pose of one is from each of the next, beyond the motion."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from embr_engine.imaging.pose_measures import pose_size
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import Motion


@dataclass(frozen=True, eq=False)
class Link:
    motion: Motion
    size: float  # of the person, in pixels
    shifts: np.ndarray  # K×14×2: how the picture moves under the earlier frame's poses
    strays: np.ndarray  # from each of the earlier frame's poses to each of the later one's

    @classmethod
    def between(cls, earlier: FrameCandidates, later: FrameCandidates, motion: Motion) -> Self:
        size = float(np.mean([np.median(pose_size(each.poses)) for each in (earlier, later)]))
        carried = motion.carry(earlier.poses)
        return cls(motion, size, carried - earlier.poses, strays(carried, later.poses, size))


def strays(expected: np.ndarray, poses: np.ndarray, size: float) -> np.ndarray:
    """[i, j]: the mean distance of pose j's joints from expected pose i's, as a share of size."""
    gaps = expected[:, None] - poses
    distances = np.hypot(gaps[..., 0], gaps[..., 1])
    shared = np.maximum((~np.isnan(distances)).sum(axis=2), 1)
    return (np.nansum(distances, axis=2) / (shared * size)).astype(np.float32)
