"""The ways to split a clump: its watershed basins, and the tree in which they merge."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from embr_engine.fewshot.pixels.views import Window

MAX_SADDLE = 0.97  # basins with a shallower dip between them are one
MAX_BASINS = 8  # in one object


@dataclass(eq=False)
class Part:
    """Some basins of a clump. A saddle's height is a share of the lower peak beside it."""

    basins: list[int]
    children: tuple["Part", ...] = ()
    inner_saddle: float = 1.0  # between its children
    outer_saddle: float = 0.0  # to the neighbour that it would merge with next

    def mask(self, basins: np.ndarray) -> np.ndarray:
        is_own = np.zeros(max(self.basins) + 2, bool)
        is_own[self.basins] = True
        return is_own.take(basins, mode="clip")

    def box(self, boxes: Mapping[int, Window]) -> Window:
        """Around those of its basins."""
        rows, columns = (
            slice(min(side.start for side in sides), max(side.stop for side in sides))
            for sides in zip(*(boxes[basin] for basin in self.basins), strict=True)
        )
        return rows, columns


def split(surface: np.ndarray, clump: np.ndarray, min_peak: float) -> tuple[np.ndarray, list[Part]]:
    """A map of basins, and the roots of their trees."""
    surface = np.where(clump, surface, 0)
    is_peak = (surface == ndimage.maximum_filter(surface, 3)) & clump
    seeds, count = ndimage.label(
        is_peak & (surface >= min(min_peak, surface.max())), np.ones((3, 3))
    )
    if count <= 1:
        return clump.astype(np.int32), [Part([1])]
    basins = watershed(-surface, seeds, mask=clump)
    peaks = np.zeros(count + 1)
    peaks[seeds[seeds > 0]] = surface[seeds > 0]
    parts = {basin: Part([basin]) for basin in range(1, count + 1)}
    for saddle, one, two in sorted(_spanning_saddles(surface, basins, peaks), reverse=True):
        first, second = parts[one], parts[two]
        if saddle > MAX_SADDLE:
            merged = Part(first.basins + second.basins)
        else:
            for part in (first, second):
                part.outer_saddle = max(part.outer_saddle, saddle)
            if _leaves(first) + _leaves(second) > MAX_BASINS:
                continue
            merged = Part(first.basins + second.basins, (first, second), saddle)
        parts.update(dict.fromkeys(merged.basins, merged))
    return basins, list(dict.fromkeys(parts.values()))


def _leaves(part: Part) -> int:
    return sum(map(_leaves, part.children)) or 1


def _spanning_saddles(
    surface: np.ndarray, basins: np.ndarray, peaks: np.ndarray
) -> list[tuple[float, int, int]]:
    """Floods from the top: where two summits first meet, and how high against the lower."""
    meetings: list[tuple[float, int, int]] = []
    for heights, names in ((surface, basins), (surface.T, basins.T)):
        meet = (names[1:] != names[:-1]) & (names[1:] > 0) & (names[:-1] > 0)
        lower = np.minimum(heights[1:][meet], heights[:-1][meet])
        meetings += zip(
            lower.tolist(), names[1:][meet].tolist(), names[:-1][meet].tolist(), strict=True
        )
    summits = list(range(len(peaks)))

    def summit(basin: int) -> int:
        while summits[basin] != basin:
            summits[basin] = summits[summits[basin]]
            basin = summits[basin]
        return basin

    saddles = []
    for height, one, two in sorted(meetings, reverse=True):
        low, high = summit(one), summit(two)
        if low != high:
            if peaks[low] > peaks[high]:
                low, high = high, low
            saddles.append((height / max(peaks[low], 1e-9), one, two))
            summits[low] = high
    return saddles
