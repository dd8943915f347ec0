"""A binary mask in its stored form: cropped to its pixels, so its cost follows the object.

COCO's run lengths: column by column, zeros first.

pycocotools fills a mask with stray memory when the runs fall short, so they are checked here.
"""

from functools import lru_cache
from typing import Self

import numpy as np
from pycocotools import mask as coco_mask
from pydantic import NonNegativeInt, model_validator

from embr_engine.base.record import Record

_FIRST_CHARACTER, _MORE, _NEGATIVE, _BITS = 48, 0x20, 0x10, 5
_MAX_NUMBER = 7
_SHORT = 2000  # characters


def parse_runs(counts: str) -> np.ndarray:
    """The runs of a compressed string. Raises ValueError for text that is not one."""
    return (_parse_short if len(counts) <= _SHORT else _parse_long)(counts)


def _parse(counts: str) -> np.ndarray:
    if not counts:
        return np.zeros(0, np.int64)
    codes = np.frombuffer(counts.encode(), np.uint8) - np.uint8(_FIRST_CHARACTER)
    ends = np.flatnonzero(codes < _MORE)
    lengths = np.diff(ends, prepend=-1)
    if codes.max() >= 2 * _MORE or codes[-1] >= _MORE or lengths.max() > _MAX_NUMBER:
        raise ValueError("the counts are not COCO's compressed run lengths")
    # A number is groups of five bits, lowest first, and its last group carries the sign.
    starts = ends - lengths + 1
    places = np.arange(len(codes)) - np.repeat(starts, lengths)
    runs = np.add.reduceat((codes % _MORE).astype(np.int64) << _BITS * places, starts)
    runs -= (codes[ends] >= _NEGATIVE).astype(np.int64) << _BITS * lengths
    # From the fourth on, each is stored as its difference from the run two before.
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    runs.flags.writeable = False
    return runs


# Each edit of a crowded photo checks and draws all its masks again, and a stroke its own mask.
_parse_short, _parse_long = lru_cache(maxsize=512)(_parse), lru_cache(maxsize=2)(_parse)


def check_runs(runs: np.ndarray, pixels: int) -> None:
    if runs.min(initial=0) < 0 or runs.max(initial=0) > pixels or runs.sum() != pixels:
        raise ValueError(f"the run lengths do not add up to the mask's {pixels:,} pixels")


def compress_runs(runs: np.ndarray, shape: tuple[int, int]) -> str:
    return coco_mask.frPyObjects({"size": shape, "counts": runs}, *shape)["counts"].decode("ascii")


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
