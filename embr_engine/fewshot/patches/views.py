"""What the networks are shown: a whole photo, or overlapping tiles where its objects are small."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import Shape, cells_at_centres
from embr_engine.networks.dino import encode_patches, patch_grid

SIDE = 448  # as elsewhere, so that cached features are shared
MAX_PATCHES = 800  # a square view would otherwise take half as long again as a 4:3 one
MIN_OBJECT_SHARE = 1 / 12  # of the photo's longer side: smaller objects are tiled
OBJECTS_ACROSS_TILE = 7
MIN_ZOOM = 1.6  # tiles that enlarge less are not worth their time
MAX_TILES = 64
OVERLAP = 0.2
AFFINITY = 5  # a patch weighs exp(this × cosine) in the smoothing of another
OWN_SHARE = 1 / 3


@dataclass(frozen=True)
class View:
    top: int
    left: int
    height: int
    width: int

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.top + self.height, self.left : self.left + self.width]

    def shared_box(self, mask: PixelMask) -> int:
        """The pixels of the mask's box that are in view."""
        down = min(mask.top + mask.height, self.top + self.height) - max(mask.top, self.top)
        across = min(mask.left + mask.width, self.left + self.width) - max(mask.left, self.left)
        return max(down, 0) * max(across, 0)

    def paint(self, plane: np.ndarray, mask: PixelMask, value: int) -> None:
        """Sets the cells of a small map of this view whose centres lie in the mask."""
        if not self.shared_box(mask):
            return
        rows = self.top - mask.top + cells_at_centres(plane.shape[0], self.height)
        columns = self.left - mask.left + cells_at_centres(plane.shape[1], self.width)
        down, across = (rows >= 0) & (rows < mask.height), (columns >= 0) & (columns < mask.width)
        inside = mask.crop()[np.ix_(rows[down], columns[across])]
        window = np.ix_(down, across)
        plane[window] = np.where(inside, value, plane[window])


@dataclass(frozen=True)
class Tiling:
    side: int = 0  # of a tile, in pixels; 0 for none
    has_large_objects: bool = True  # which an overlap cannot hold, so the whole photo is seen too

    @classmethod
    def for_objects(cls, labels: Sequence[str], extents: np.ndarray, sides: np.ndarray) -> Self:
        """From each object's class, its longer side and its photo's. The smallest class decides."""
        classes = (np.array(labels) == label for label in set(labels))
        share, extent = min(
            (np.median(extents[own] / sides[own]), np.median(extents[own])) for own in classes
        )
        if share >= MIN_OBJECT_SHARE:
            return cls()
        # In steps of √2, so that a few examples more or less leave the cached features of use.
        steps = max(round(2 * math.log2(OBJECTS_ACROSS_TILE * extent / SIDE)), 0)
        side = round(SIDE * 2 ** (steps / 2))
        return cls(side, bool(extents.max() > OVERLAP * side))

    def views(self, shape: tuple[int, ...]) -> list[View]:
        """The whole photo, if it is among them, comes first."""
        (height, width), side = shape[:2], self.side
        whole = View(0, 0, height, width)
        if not side or max(height, width) <= MIN_ZOOM * side:
            return [whole]
        while len(tops := _starts(height, side)) * len(lefts := _starts(width, side)) > MAX_TILES:
            side = math.ceil(1.1 * side)
        size = min(side, height), min(side, width)
        tiles = [View(top, left, *size) for top in tops for left in lefts]
        return [whole, *tiles] if self.has_large_objects else tiles


def _starts(length: int, side: int) -> list[int]:
    room = max(length - side, 0)
    steps = math.ceil(room / ((1 - OVERLAP) * side))
    return np.linspace(0, room, steps + 1).round().astype(int).tolist()


@dataclass(frozen=True, eq=False)
class Features:
    patches: np.ndarray  # h×w×D, on a grid that covers the view exactly

    @classmethod
    def of(cls, pixels: np.ndarray, backbone: str) -> Self:
        """Cached on disk."""
        count = math.prod(patch_grid(pixels.shape, SIDE))
        side = int(SIDE * min(math.sqrt(MAX_PATCHES / count), 1))
        arrays = encode_patches(pixels, backbone, patch_grid(pixels.shape, side))
        return cls(arrays["patches"].astype(np.float32))

    @property
    def rows(self) -> np.ndarray:
        return self.patches.reshape(-1, self.patches.shape[2])

    @cached_property
    def smoothed(self) -> np.ndarray:
        """``rows``, each drawn towards its likes in the view, so that parts follow their object."""
        directions = unit(self.rows)
        weights = np.exp(AFFINITY * (directions @ directions.T))
        means = weights @ self.rows / weights.sum(axis=1, keepdims=True)
        return OWN_SHARE * self.rows + (1 - OWN_SHARE) * means


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
