"""How the picture moves between two frames, and how far their poses differ beyond that."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from embr_engine.imaging.pose_measures import pose_size
from embr_engine.tracking.frame import FrameCandidates

_SIDE = 96  # pixels along the region, when the flow is found
_MIN = 16
_RADIUS = 5
_WARPS = 6
KEPT_SIDE = 32  # cells


@dataclass(frozen=True, eq=False)
class Motion:
    region: np.ndarray  # 2×2: the first and last corner of the part of the frame that was watched
    shifts: np.ndarray  # 2 × side × side: how far each cell of it moves in x and in y

    def carry(self, points: np.ndarray) -> np.ndarray:
        """Where …×2 points of the earlier frame are in the later one. NaN stays NaN."""
        from scipy.ndimage import map_coordinates  # late, so that the window opens sooner

        start, end = self.region
        cells = np.nan_to_num(points + 0.5 - start) / (end - start) * self.shifts.shape[-1] - 0.5
        places = np.moveaxis(cells[..., ::-1], -1, 0)
        shifts = [
            map_coordinates(each.astype(np.float32), places, order=1, mode="nearest")
            for each in self.shifts
        ]
        return points + np.stack(shifts, axis=-1)


def find_motion(earlier: np.ndarray, later: np.ndarray, region: np.ndarray) -> Motion:
    """The frames are of one size, and ``region`` lies within them."""
    from skimage.registration import optical_flow_ilk

    extent = region[1] - region[0]
    size = np.maximum(np.rint(extent * _SIDE / extent.max()), _MIN).astype(int)
    pictures = (_grey(frame, region, size) for frame in (earlier, later))
    flow = optical_flow_ilk(*pictures, radius=_RADIUS, num_warp=_WARPS)
    kept = [
        np.asarray(Image.fromarray(each).resize((KEPT_SIDE,) * 2, Image.Resampling.BOX)) * scale
        for each, scale in zip(flow[::-1], extent / size, strict=True)
    ]
    return Motion(region.astype(np.float32), np.array(kept, np.float16))


def _grey(frame: np.ndarray, region: np.ndarray, size: np.ndarray) -> np.ndarray:
    """At a standard brightness and contrast, since exposure changes from frame to frame."""
    picture = Image.fromarray(frame).convert("L")
    box = tuple(region.ravel().tolist())
    small = picture.resize(tuple(size.tolist()), Image.Resampling.BILINEAR, box, reducing_gap=3)
    grey = np.asarray(small, np.float32)
    return (grey - grey.mean()) / (4 * grey.std() + 1)


@dataclass(frozen=True, eq=False)
class Link:
    motion: Motion
    size: float  # of the person, in pixels
    shifts: np.ndarray  # K×J×2: how the picture moves under the earlier frame's poses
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
