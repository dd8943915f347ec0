"""COCO's run lengths: column by column, zeros first.

pycocotools fills a mask with stray memory when the runs fall short, so they are checked here.
"""

from functools import lru_cache

import numpy as np
from pycocotools import mask as coco_mask

_FIRST_CHARACTER, _MORE, _NEGATIVE, _BITS = 48, 0x20, 0x10, 5
_MAX_NUMBER = 7
_SHORT = 2000  # characters


def parse_runs(counts: str) -> np.ndarray:
    """The runs of a compressed string. Raises ValueError for text that is not one."""
    return _parse_short(counts) if len(counts) <= _SHORT else _parse(counts)


@lru_cache(maxsize=512)  # each edit of a crowded photo checks and draws all its masks again
def _parse_short(counts: str) -> np.ndarray:
    runs = _parse(counts)
    runs.flags.writeable = False
    return runs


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
    return runs


def check_runs(runs: np.ndarray, pixels: int) -> None:
    if runs.min(initial=0) < 0 or runs.max(initial=0) > pixels or runs.sum() != pixels:
        raise ValueError(f"the run lengths do not add up to the mask's {pixels:,} pixels")


def compress_runs(runs: np.ndarray, shape: tuple[int, int]) -> str:
    return coco_mask.frPyObjects({"size": shape, "counts": runs}, *shape)["counts"].decode("ascii")
