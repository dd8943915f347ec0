"""From one view's rated proposals to separate objects, each with its other readings as cards."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.patches.measurements import Measured, Ratings
from embr_engine.fewshot.patches.proposals import CELLS, GRID, Proposals
from embr_engine.fewshot.patches.views import View
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import StoredCard

MIN_SCORE = 0.2  # low, since an unlikely object often has the right class on most of its pixels
MIN_DOUBTFUL_SCORE = 0.03
MAX_OVERLAP = 0.35  # of the smaller of two objects
WHOLE_FIRST = 0.1  # the power of the area, by which a whole goes before a part that is as good
MAX_DOUBTFUL = 8
MAX_CARDS = 5
SAME_CARD = 0.8  # IoU


@dataclass(frozen=True, eq=False)
class Instances:
    measured: Measured
    ratings: Ratings
    names: Sequence[str]  # of the classes
    view: View

    @property
    def proposals(self) -> Proposals:
        return self.measured.proposals

    @cached_property
    def _worth(self) -> np.ndarray:
        return self.ratings.ious * self.proposals.areas**WHOLE_FIRST

    @cached_property
    def _chosen(self) -> list[int]:
        return self.apart(np.flatnonzero(self.ratings.scores >= MIN_DOUBTFUL_SCORE), self._worth)

    @property
    def objects(self) -> list[int]:
        return [index for index in self._chosen if self.ratings.scores[index] >= MIN_SCORE]

    def found(self) -> list[Found]:
        """The likeliest first, the doubtful included. They may overlap a little."""
        return [self._found(index) for index in self._chosen[: len(self.objects) + MAX_DOUBTFUL]]

    def apart(self, among: np.ndarray, worth: np.ndarray) -> list[int]:
        """Those that overlap none of more worth, the likeliest first."""
        areas, chosen = self.proposals.areas, list[int]()
        for index in among[np.argsort(-worth[among], kind="stable")]:
            shared = self.proposals.shared[index, chosen]
            is_free = shared.sum() < MAX_OVERLAP * areas[index]
            if is_free and (shared < 2 * MAX_OVERLAP * areas[chosen]).all():
                chosen.append(int(index))
        return sorted(chosen, key=lambda index: -self.ratings.scores[index])

    def _found(self, index: int) -> Found:
        cards = self._cards(index)
        score = float(self.ratings.scores[index])
        return Found(
            self.names[self.measured.classes[index] - 1],
            self._mask(index),
            score,
            cards[0].risk,
            cards,
        )

    def _cards(self, index: int) -> tuple[StoredCard, ...]:
        """The pick; then its parts as separate objects, larger and smaller outlines, or nothing."""
        proposals, scores, ious = self.proposals, self.ratings.scores, self.ratings.ious
        is_alike = self.measured.classes == self.measured.classes[index]
        is_alike &= scores >= MIN_DOUBTFUL_SCORE
        is_within = proposals.shared[index] > 0.8 * proposals.areas
        readings = []
        is_part = is_alike & is_within & (proposals.ious[index] < 0.75)
        parts = self.apart(np.flatnonzero(is_part), self._worth)
        if len(parts) > 1 and proposals.ious[index, parts].sum() > 0.6:
            readings.append(parts)
        outlines = [index]
        is_related = is_alike & (proposals.ious[index] > 0.2)
        for other in np.flatnonzero(is_related)[np.argsort(-ious[is_related], kind="stable")]:
            if proposals.ious[other, outlines].max() < SAME_CARD:
                outlines.append(int(other))
        readings = [[index], *readings, *([other] for other in outlines[1:])][: MAX_CARDS - 1]
        # It is there if any reading is right, and they share that chance by their expected IoU.
        present = float(max(scores[reading].mean() for reading in readings))
        weights = np.array([ious[reading].mean() for reading in readings]) ** 3 + 1e-9
        cards = [
            StoredCard(
                masks=without_overlaps([self._mask(part) for part in reading]),
                chance=present * weight / weights.sum(),
                risk=1 - float(ious[reading].mean()),
            )
            for reading, weight in zip(readings, weights, strict=True)
        ]
        return (*cards, StoredCard(masks=(), chance=1 - present, risk=present))

    def _mask(self, index: int) -> PixelMask:
        return at_full_size(self.proposals.log_odds[index], self.view)


def at_full_size(log_odds: np.ndarray, view: View) -> PixelMask:
    """Only the mask's own window is enlarged, so the cost follows the object."""
    rows, columns = ndimage.find_objects((log_odds > 0).view(np.uint8))[0]
    scales = np.divide(view.shape[::-1], GRID)
    start = np.floor((np.array([columns.start, rows.start]) - 1).clip(0) * scales).astype(int)
    stop = np.ceil((np.array([columns.stop, rows.stop]) + 1) * scales).astype(int)
    stop = np.minimum(stop, view.shape[::-1])
    box = np.minimum(np.append(start / scales, stop / scales), CELLS)
    picture = Image.fromarray(np.ascontiguousarray(log_odds, np.float32)).resize(
        tuple((stop - start).tolist()), Image.Resampling.BILINEAR, tuple(box.tolist())
    )
    left, top = start.tolist()
    return PixelMask.from_array(np.asarray(picture) > 0, view.left + left, view.top + top)


def without(mask: PixelMask, others: Sequence[PixelMask]) -> PixelMask:
    view = View(mask.top, mask.left, mask.height, mask.width)
    if not (touching := [other for other in others if view.shared_box(other)]):
        return mask
    pixels = mask.crop().copy()
    for other in touching:
        view.paint(pixels, other, False)
    return PixelMask.from_array(pixels, mask.left, mask.top)


def without_overlaps(masks: Sequence[PixelMask]) -> tuple[PixelMask, ...]:
    """An earlier one keeps what two share. Empty ones are left out."""
    trimmed = (without(mask, masks[:place]) for place, mask in enumerate(masks))
    return tuple(mask for mask in trimmed if not mask.is_empty)
