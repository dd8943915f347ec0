"""Chosen candidates as objects of the photo, each with its other readings."""

from collections.abc import Sequence

import numpy as np

from embr_engine.fewshot.learner import Found
from embr_engine.fewshot.pixels.candidates import FAINTEST, Candidate, walk
from embr_engine.fewshot.pixels.views import Shape, Window, corner_of, resampled
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import StoredCard

MAX_CARD_IOU = 0.93  # an outline that is closer to the pick's is not worth a card

Reading = tuple[tuple[PixelMask, ...], float]  # its masks, and its weight


class Drawer:
    """Draws at the photo's size, and gives no pixel to two objects."""

    def __init__(
        self, roots: Sequence[Candidate], names: Sequence[str], working: Shape, shape: Shape
    ) -> None:
        self._names, self._working, self._shape = names, working, shape
        self._parents = {child: parent for parent in walk(roots) for child in parent.children}
        self._taken = np.zeros(shape, bool)

    def draw(self, candidates: Sequence[Candidate]) -> list[Found]:
        """The likeliest first."""
        ordered = sorted(candidates, key=lambda candidate: -candidate.chance)
        return [found for found in map(self._found, ordered) if found is not None]

    def _found(self, candidate: Candidate) -> Found | None:
        inside, window = self._inside(candidate)
        inside = inside * ~self._taken[window]
        mask = inside > candidate.level
        pick = _encoded(mask, window)
        if pick.is_empty:
            return None
        self._taken[window] |= mask
        score = candidate.chance * candidate.certainty
        risk = 1 - candidate.overlap * candidate.certainty
        readings = self._readings(candidate, pick, inside, window)
        return Found(self._names[candidate.number], pick, score, risk, _cards(readings, risk))

    def _readings(
        self, candidate: Candidate, pick: PixelMask, inside: np.ndarray, window: Window
    ) -> list[Reading]:
        area, outlines = pick.area, []
        for level in ((candidate.level + 2 * inside.max()) / 3, FAINTEST + 0.03):
            other = inside > level
            overlap = min(area, other.sum()) / max(area, other.sum())
            if 0 < overlap < MAX_CARD_IOU:
                outlines.append(((_encoded(other, window),), 0.15 * candidate.chance))
        readings: list[Reading] = [
            ((pick,), candidate.chance * (1 - 0.15 * len(outlines))),
            *outlines,
        ]
        # What is left of the chance goes to its rivals, as far as they are believed.
        rivals = [[self._parents[candidate]]] if candidate in self._parents else []
        rivals += [candidate.children] if len(candidate.children) > 1 else []
        beliefs = [min(rival.chance for rival in group) for group in rivals]
        beliefs.append(1 - float(candidate.inside[candidate.mask].mean()))
        for group, belief in zip([*rivals, []], beliefs, strict=True):
            masks = self._masks(group)
            if len(masks) == len(group):
                readings.append((masks, (1 - candidate.chance) * belief / (sum(beliefs) + 1e-9)))
        return readings

    def _masks(self, candidates: Sequence[Candidate]) -> tuple[PixelMask, ...]:
        masks = []
        for candidate in candidates:
            inside, window = self._inside(candidate)
            masks.append(_encoded(inside > candidate.level, window))
        return tuple(mask for mask in masks if not mask.is_empty)

    def _inside(self, candidate: Candidate) -> tuple[np.ndarray, Window]:
        return resampled(candidate.inside, corner_of(candidate.window), self._working, self._shape)


def _encoded(mask: np.ndarray, window: Window) -> PixelMask:
    return PixelMask.from_array(mask, window[1].start, window[0].start)


def _cards(readings: Sequence[Reading], risk: float) -> tuple[StoredCard, ...]:
    """The pick first, and then the likeliest."""
    total = sum(weight for _, weight in readings) + 1e-9
    (pick,), first = readings[0]
    cards = [StoredCard(masks=(pick,), chance=first / total, risk=risk)]
    for masks, weight in sorted(readings[1:], key=lambda reading: -reading[1]):
        # It is as good as the pick if it is the one meant, and else as far as it overlaps.
        overlap = max((pick.iou(mask) for mask in masks), default=0)
        gain = weight / total + (1 - weight / total) * overlap * (1 - risk)
        cards.append(StoredCard(masks=masks, chance=weight / total, risk=max(1 - gain, risk)))
    return tuple(cards)
