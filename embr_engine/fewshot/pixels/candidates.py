"""Competing objects in the network's maps, and what can be measured of each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from embr_engine.base.progress import Checkpoint
from embr_engine.fewshot.pixels.classes import Classes
from embr_engine.fewshot.pixels.maps import Maps
from embr_engine.fewshot.pixels.measures import measure
from embr_engine.fewshot.pixels.patches import CONTACT, DEPTH, INSIDE
from embr_engine.fewshot.pixels.scenes import objects_of
from embr_engine.fewshot.pixels.splitting import Part, split
from embr_engine.fewshot.pixels.views import (
    Window,
    corner_of,
    grown,
    shape_of,
    window_at,
)

FAINTEST = 0.15  # the least chance of a pixel that is looked at
THIN_LEVEL = 0.2
RIDGE = 7  # pixels across which a line is compared with its own crest
MIN_PEAK = 0.1
MIN_AREA = 4
USUAL_SPREAD = 0.35  # where a class's sizes vary more, an odd size counts for less
TOLERANCE = 2  # pixels, within which a thin thing counts as found


@dataclass(eq=False)
class Candidate:
    window: Window
    inside: np.ndarray  # each pixel's chance; 0 on its neighbours
    level: float  # where its outline lies
    number: int  # its class
    certainty: float  # of the class
    is_thin: bool
    measures: np.ndarray
    children: list["Candidate"] = field(default_factory=list)  # what it would split into
    chance: float = 0.0  # that an object matches it
    overlap: float = 0.0  # its expected IoU

    @property
    def mask(self) -> np.ndarray:
        return self.inside > self.level

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


def walk(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    for candidate in candidates:
        yield candidate
        yield from walk(candidate.children)


def find_candidates(maps: Maps, classes: Classes, checkpoint: Checkpoint) -> list[Candidate]:
    """The roots, which share no pixel."""
    roots = []
    is_mixed = classes.is_thin.any() and not classes.is_thin.all()
    is_thin = classes.is_thin[maps.classes[0] if is_mixed else 0]
    for thin, level in ((False, FAINTEST), (True, THIN_LEVEL)):
        if not (classes.is_thin == thin).any():
            continue
        is_inside = (maps.planes[INSIDE] > level) & (is_thin == thin)
        # A line goes on across a small gap.
        joined = ndimage.maximum_filter(is_inside, 2 * TOLERANCE + 1) if thin else is_inside
        clumps, _ = ndimage.label(joined)
        for number, box in objects_of(clumps):
            checkpoint()
            window = grown(box, 2, maps.shape)
            clump = clumps[window] == number
            if np.count_nonzero(clump) >= MIN_AREA:
                reader = _Clump(maps, classes, window, clump, clumps[window] == 0, thin)
                roots += reader.candidates()
    return roots


class _Clump:
    def __init__(
        self,
        maps: Maps,
        classes: Classes,
        window: Window,
        clump: np.ndarray,
        is_free: np.ndarray,
        is_thin: bool,
    ) -> None:
        self._maps, self._classes, self._window = maps, classes, window
        self._is_free, self._is_thin = is_free, is_thin
        if is_thin:
            self._basins, self._parts = clump.view(np.uint8), [Part([1])]
        else:
            depth, contact = (maps.planes[k][window].astype(np.float32) for k in (DEPTH, CONTACT))
            surface = ndimage.gaussian_filter(depth * (1 - contact), 0.6)
            self._basins, self._parts = split(surface, clump, MIN_PEAK)
        self._boxes = dict(objects_of(self._basins))

    def candidates(self) -> list[Candidate]:
        return [found for part in self._parts for found in self._candidate(part)]

    def _candidate(self, part: Part) -> list[Candidate]:
        """One, or none if it is too small."""
        box = grown(part.box(self._boxes), 1, self._basins.shape)
        top, left = corner_of(self._window)
        window = window_at((top + box[0].start, left + box[1].start), shape_of(box))
        own = part.mask(self._basins[box])
        inside = self._maps.planes[INSIDE][window].astype(np.float32)
        inside[~own] = np.minimum(inside[~own], FAINTEST) * self._is_free[box][~own]
        if self._is_thin:  # a faint line is no narrower than a sure one
            inside /= ndimage.maximum_filter(inside, RIDGE).clip(2 * THIN_LEVEL)
        level = float(np.clip(0.6 * inside.max(), FAINTEST, 0.5))
        mask = inside > level
        if np.count_nonzero(mask) < MIN_AREA:
            return []
        number, certainty = self._class_of(window, mask)
        measures = self._measure(part, window, mask, inside, number)
        children = [found for child in part.children for found in self._candidate(child)]
        return [
            Candidate(window, inside, level, number, certainty, self._is_thin, measures, children)
        ]

    def _class_of(self, window: Window, mask: np.ndarray) -> tuple[int, float]:
        """The pixels vote. The network sees all sizes, so the object's size has its own say."""
        classes = self._classes
        if (count := len(classes.names)) == 1:
            return 0, 1.0
        first, second = self._maps.classes[:, *window][:, mask]
        shares = self._maps.shares[window][mask].astype(float)
        votes = np.bincount(first, shares, count) + np.bincount(second, 1 - shares, count)
        if not self._is_thin:
            size = math.log(math.sqrt(len(shares)) / classes.scale)
            votes = votes / (1 + ((size - classes.log_sizes) / classes.spreads) ** 2 / 4) ** 2
        votes = (votes + 1e-9) * (classes.is_thin == self._is_thin)
        return int(votes.argmax()), float(votes.max() / votes.sum())

    def _measure(
        self, part: Part, window: Window, mask: np.ndarray, inside: np.ndarray, number: int
    ) -> np.ndarray:
        classes, cut = self._classes, 0
        for side, length, lines in zip(window, self._maps.shape, (mask, mask.T), strict=True):
            cut += int(lines[0].sum()) if side.start == 0 else 0
            cut += int(lines[-1].sum()) if side.stop == length else 0
        size = math.log(np.count_nonzero(mask) / classes.scale**2) / 2 - classes.log_sizes[number]
        size *= min(USUAL_SPREAD / classes.spreads[number], 1)
        planes = self._maps.planes[:, *window].astype(np.float32)
        given = float(part.inner_saddle), float(size), float(cut)
        return measure(planes, inside, mask, self._is_thin, given)
