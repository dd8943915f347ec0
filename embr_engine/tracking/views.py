"""Which parts of a frame to encode, and how finely.

The network sees only a window around each object, so a small object gets as many cells as a large
one. Windows that overlap share one encoding, and more objects get fewer cells each.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.sam_memory import CELL
from embr_engine.networks.sam_video import Levels, SamVideo, cells_of

DEFAULT_CELLS = 1600  # for one object: as many as a square of 640 pixels has
MAX_CELLS, MIN_CELLS = 4096, 256  # of one encoding
MIN_WINDOW_CELLS = 12  # along each side
MAX_ZOOM = 2.5
MAX_OVERLAP = 1.3  # an encoding's windows, together, over its own cells
MARGIN = 0.25  # on each side, as a share of the object's size
MIN_WINDOW = 0.2  # of the frame's size

Corners = np.ndarray
"""2×2: x and y of the top left, and of the bottom right, in pixels of the frame."""


@dataclass(frozen=True, eq=False)
class View:
    """An encoded window."""

    levels: Levels
    corners: Corners

    @property
    def grid(self) -> np.ndarray:
        """Columns and rows of cells."""
        return np.array(self.levels[2].shape[1::-1])

    @property
    def covered(self) -> np.ndarray:
        """The corners of the whole pixels within it."""
        return np.array([np.ceil(self.corners[0] - 1e-6), np.floor(self.corners[1] + 1e-6)], int)

    def share_at(self, points: np.ndarray) -> np.ndarray:
        """Where the frame's points lie in it, from 0 to 1."""
        return (points - self.corners[0]) / np.ptp(self.corners, axis=0)

    def sample(self, mask: PixelMask, shape: tuple[int, ...], per_cell: int) -> np.ndarray:
        """The share of the mask in each of ``per_cell`` × ``per_cell`` parts of each cell."""
        picture = Image.fromarray(mask.to_array((shape[0], shape[1])) * np.uint8(255))
        size, box = (per_cell * self.grid).tolist(), tuple(self.corners.ravel().tolist())
        return np.asarray(picture.resize(size, Image.Resampling.BILINEAR, box)) / np.float32(255)

    def enlarged(self, plane: np.ndarray) -> np.ndarray:
        """A map over the window, at the pixels that it covers."""
        box = self.share_at(self.covered).clip(0, 1) * plane.shape[::-1]
        size = np.ptp(self.covered, axis=0).tolist()
        picture = Image.fromarray(np.ascontiguousarray(plane, np.float32))
        return np.asarray(
            picture.resize(size, Image.Resampling.BICUBIC, tuple(box.ravel().tolist()))
        )

    def mask_of(self, log_odds: np.ndarray) -> PixelMask:
        return PixelMask.from_array(self.enlarged(log_odds) > 0, *self.covered[0].tolist())


def corners_of(mask: PixelMask) -> Corners:
    start = np.array([mask.left, mask.top], float)
    return np.array([start, start + np.array([mask.width, mask.height])])


def whole_frame(shape: tuple[int, ...]) -> Corners:
    return np.array([(0, 0), shape[1::-1]], float)


def window_around(corners: Corners, shape: tuple[int, ...]) -> Corners:
    """With room to move and some surroundings, and pushed back where it would leave the frame."""
    limits, sides = np.array(shape[1::-1]), np.ptp(corners, axis=0)
    sides = sides + 2 * MARGIN * math.sqrt(sides.prod())
    sides = np.minimum(sides.clip(MIN_WINDOW * math.sqrt(limits.prod())), limits)
    start = (corners.mean(axis=0) - sides / 2).clip(0, limits - sides)
    return np.array([np.floor(start), np.minimum(np.ceil(start + sides), limits)])


def encode_windows(
    sam: SamVideo, image: np.ndarray, windows: Mapping[int, Corners], objects: int, budget: int
) -> Iterator[tuple[int, View]]:
    """``objects`` are followed, perhaps more than these. Alone, one gets up to ``budget`` cells."""
    picture = Image.fromarray(image)
    for region, numbers in _merged(windows):
        sides = np.ptp(region, axis=0)
        areas = np.array([np.ptp(windows[number], axis=0).prod() for number in numbers])
        alone = np.minimum(areas * (MAX_ZOOM / CELL) ** 2, budget)
        cells = np.clip(alone.sum() / math.sqrt(objects), MIN_CELLS, MAX_CELLS)
        area = max(sides.prod(), areas.sum() / MAX_OVERLAP)
        density = min(cells / area, budget / areas.max(), (MAX_ZOOM / CELL) ** 2)
        density = max(density, MIN_CELLS / sides.prod())
        grid = 2 * np.rint(sides * math.sqrt(density) / 2).clip(2, MAX_CELLS // 16).astype(int)
        size, box = (CELL * grid).tolist(), tuple(region.ravel().tolist())
        levels = sam.encode(np.asarray(picture.resize(size, Image.Resampling.BICUBIC, box)))
        for number in numbers:
            wanted = (windows[number] - region[0]) / sides * grid
            span = np.minimum(np.ceil(np.ptp(wanted, axis=0) - 1e-6).clip(MIN_WINDOW_CELLS), grid)
            start = np.rint(wanted.mean(axis=0) - span / 2).clip(0, grid - span)
            (left, top), (right, bottom) = own = np.array([start, start + span], int)
            part = cells_of(levels, slice(top, bottom), slice(left, right))
            yield number, View(part, region[0] + own / grid * sides)


def _merged(windows: Mapping[int, Corners]) -> list[tuple[Corners, list[int]]]:
    """Two regions become one where that is no larger than both."""
    regions, members = np.array(list(windows.values())), [[number] for number in windows]
    while len(members) > 1:
        starts, ends = regions[:, 0], regions[:, 1]
        joint = np.minimum(starts[:, None], starts), np.maximum(ends[:, None], ends)
        areas = (ends - starts).prod(axis=1)
        growth = (joint[1] - joint[0]).prod(axis=2) / (areas[:, None] + areas)
        np.fill_diagonal(growth, np.inf)
        one, other = np.unravel_index(growth.argmin(), growth.shape)
        if growth[one, other] > 1:
            break
        regions[one] = joint[0][one, other], joint[1][one, other]
        members[one] += members[other]
        regions = np.delete(regions, other, axis=0)
        del members[other]
    return list(zip(regions, members, strict=True))
