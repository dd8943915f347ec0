"""What the networks are shown: a whole photo, or overlapping tiles where its objects are small."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import Shape, cells_at_centres
from embr_engine.networks.dino import encode_patches, patch_grid

SIDE = 448  # as elsewhere, so that cached features are shared
MAX_PATCHES = 800  # a square view would otherwise take half as long again as a 4:3 one
MIN_OBJECT_SHARE = 1 / 20  # of the photo's longer side: smaller objects are tiled
OBJECTS_ACROSS_TILE = 10
MIN_TILE_SIDE = 224
MAX_TILES = 64
OVERLAP = 0.2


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
    def for_objects(cls, extents: Sequence[int], photo_sides: Sequence[int]) -> Self:
        """From each object's longer side, and its photo's."""
        if np.median(np.divide(extents, photo_sides)) >= MIN_OBJECT_SHARE:
            return cls()
        side = max(round(OBJECTS_ACROSS_TILE * float(np.median(extents))), MIN_TILE_SIDE)
        # In steps of √2, so that a few examples more or less leave the cached features of use.
        side = round(MIN_TILE_SIDE * 2 ** (round(2 * math.log2(side / MIN_TILE_SIDE)) / 2))
        return cls(side, max(extents) > OVERLAP * side)

    def views(self, shape: Shape) -> list[View]:
        """The whole photo, if it is among them, comes first."""
        whole, side = View(0, 0, *shape), self.side
        if not side or max(shape) <= (1 + OVERLAP) * side:
            return [whole]
        while math.prod(len(_starts(length, side)) for length in shape) > MAX_TILES:
            side = math.ceil(1.1 * side)
        corners = product(*(_starts(length, side) for length in shape))
        tiles = [View(*corner, min(side, shape[0]), min(side, shape[1])) for corner in corners]
        return [whole, *tiles] if self.has_large_objects else tiles


def _starts(length: int, side: int) -> list[int]:
    room = max(length - side, 0)
    steps = math.ceil(room / ((1 - OVERLAP) * side))
    return np.linspace(0, room, steps + 1).round().astype(int).tolist()


@dataclass(frozen=True, eq=False)
class Features:
    patches: np.ndarray  # h×w×D, on a grid that covers the view exactly
    whole: np.ndarray  # the class token

    @classmethod
    def of(cls, pixels: np.ndarray, backbone: str) -> Self:
        """Cached on disk."""
        count = math.prod(patch_grid(pixels.shape, SIDE))
        side = int(SIDE * min(math.sqrt(MAX_PATCHES / count), 1))
        arrays = encode_patches(pixels, backbone, patch_grid(pixels.shape, side))
        return cls(arrays["patches"].astype(np.float32), arrays["whole"].astype(np.float32))
