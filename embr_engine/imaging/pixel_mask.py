"""A binary mask in its stored form: cropped to its pixels, so its cost follows the object."""

from typing import Self

import numpy as np
from pycocotools import mask as coco_mask
from pydantic import NonNegativeInt, model_validator

from embr_engine.base.record import Record
from embr_engine.imaging.run_lengths import check_runs, parse_runs


class PixelMask(Record):
    left: NonNegativeInt = 0
    top: NonNegativeInt = 0
    width: NonNegativeInt = 0
    height: NonNegativeInt = 0
    counts: str = ""  # COCO's compressed run lengths, of the crop

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        check_runs(parse_runs(self.counts), self.width * self.height)
        return self

    @classmethod
    def from_array(cls, mask: np.ndarray, left: int = 0, top: int = 0) -> Self:
        """Encode a mask whose first pixel lies at (left, top) of the photo."""
        rows = np.flatnonzero(mask.any(axis=1))
        if not len(rows):
            return cls()
        band = mask[rows[0] : rows[-1] + 1]
        columns = np.flatnonzero(band.any(axis=0))
        crop = band[:, columns[0] : columns[-1] + 1]
        counts = coco_mask.encode(np.asfortranarray(crop, dtype=bool).view(np.uint8))["counts"]
        return cls(
            left=left + int(columns[0]),
            top=top + int(rows[0]),
            width=crop.shape[1],
            height=crop.shape[0],
            counts=counts.decode("ascii"),
        )

    @classmethod
    def from_runs(cls, runs: np.ndarray, shape: tuple[int, int]) -> Self:
        """From run lengths over a whole photo, of which only the object's columns are drawn."""
        height, width = shape
        check_runs(runs, height * width)
        inside = np.arange(len(runs)) % 2 == 1
        filled = np.flatnonzero(inside & (runs > 0))
        if not len(filled):
            return cls()
        ends = runs.cumsum()
        left, right = (ends - runs)[filled[0]] // height, -(-ends[filled[-1]] // height)
        lengths = np.diff(ends.clip(left * height, right * height), prepend=left * height)
        return cls.from_array(np.repeat(inside, lengths).reshape(-1, height).T, left=int(left))

    def to_runs(self, shape: tuple[int, int]) -> np.ndarray:
        """The run lengths over a whole photo of (height, width)."""
        height, width = shape
        columns, rows = np.nonzero(np.diff(self.crop().T, prepend=False, append=False))
        changes = (columns + self.left) * height + rows + self.top
        # A run that goes on into the next column stops and starts at one place.
        places, repeats = np.unique(changes, return_counts=True)
        places = places[(repeats == 1) & (places < height * width)]
        return np.diff(places, prepend=0, append=height * width)

    @property
    def area(self) -> int:
        return int(parse_runs(self.counts)[1::2].sum())

    def shared_area(self, other: Self) -> int:
        pairs = zip(self.window, other.window, strict=True)
        if any(max(one.start, two.start) >= min(one.stop, two.stop) for one, two in pairs):
            return 0
        top, left = max(self.top, other.top), max(self.left, other.left)
        mine, theirs = (m.crop()[top - m.top :, left - m.left :] for m in (self, other))
        rows, columns = map(min, mine.shape, theirs.shape)
        return int(np.count_nonzero(mine[:rows, :columns] & theirs[:rows, :columns]))

    def iou(self, other: Self) -> float:
        shared = self.shared_area(other)
        union = self.area + other.area - shared
        return shared / union if union else 1.0

    def fits(self, shape: tuple[int, int]) -> bool:
        return self.top + self.height <= shape[0] and self.left + self.width <= shape[1]

    @property
    def is_empty(self) -> bool:
        return self.width == 0 or self.height == 0

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the photo that ``crop`` covers."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def crop(self) -> np.ndarray:
        runs = parse_runs(self.counts)
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(self.width, self.height).T

    def to_array(self, shape: tuple[int, int]) -> np.ndarray:
        """The mask on a photo of (height, width)."""
        mask = np.zeros(shape, bool)
        mask[self.window] = self.crop()
        return mask
