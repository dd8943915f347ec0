"""What the network makes of one object in one window: its masks, and whether it is that object."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from embr_engine.decision.cards import TWIN_LOSS
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.sam_video import Prediction
from embr_engine.tracking.appearance import histogram, shared
from embr_engine.tracking.mask_frame import Candidate, minus
from embr_engine.tracking.views import Corners, View

QUALITY_TEMPERATURE = 0.1
_COLOUR_LEVELS, _COLOUR_SAMPLES = 8, 1000
_MAX_FEATURES = 128


class Look(NamedTuple):
    """An object's appearance on one frame."""

    colours: np.ndarray
    features: np.ndarray  # the encoder's, of some of its cells, each of unit length

    def likeness(self, other: "Look") -> np.ndarray:
        """In colour, and in how well each of its cells is matched by one of the other's."""
        matches = (self.features @ other.features.T).max(axis=1)
        return np.array([shared(self.colours, other.colours), matches.mean()])


def look_of(image: np.ndarray, view: View, mask: PixelMask) -> Look:
    pixels = image[mask.window][mask.crop()]
    cover = view.sample(mask, image.shape, 1)
    cells = view.levels[2][cover >= 0.7 * cover.max()]
    cells = cells[:: math.ceil(len(cells) / _MAX_FEATURES)]
    colours = histogram(pixels[:: math.ceil(len(pixels) / _COLOUR_SAMPLES)], _COLOUR_LEVELS)
    return Look(colours, cells / np.linalg.norm(cells, axis=1, keepdims=True).clip(1e-9))


@dataclass(frozen=True, eq=False)
class Sighting:
    view: View
    prediction: Prediction
    mask: PixelMask  # the network's best
    look: Look | None  # None if that is empty
    likeness: np.ndarray  # to the object as it is remembered
    presence: float  # the log-odds that the mask is of the object

    @property
    def log_odds(self) -> np.ndarray:
        return self.prediction.masks[self.prediction.best]

    @property
    def quality(self) -> float:
        return float(self.prediction.qualities[self.prediction.best])

    def is_cut_off(self, frame: Corners) -> bool:
        """Whether the mask runs out of its window, where the frame goes on."""
        inside = self.log_odds > 0
        touches = [inside[:, 0].any(), inside[0].any()], [inside[:, -1].any(), inside[-1].any()]
        return bool((touches & (np.abs(self.view.corners - frame) > 1)).any())

    def won_from(self, other: "Sighting") -> PixelMask:
        """The pixels of both masks of which this is the surer."""
        both = minus(self.mask, minus(self.mask, other.mask))
        ours, theirs = (each.log_odds_on(both) for each in (self, other))
        return PixelMask.from_array(both.crop() & (ours >= theirs), both.left, both.top)

    def log_odds_on(self, mask: PixelMask) -> np.ndarray:
        left, top = np.array([mask.left, mask.top]) - self.view.covered[0]
        return self.view.enlarged(self.log_odds)[top : top + mask.height, left : left + mask.width]

    def doubts(self) -> tuple[float, float, float]:
        """Three estimates of 1 − IoU: the network's, by the mask's soft edge, and by the others."""
        chances, inside = 0.5 + 0.5 * np.tanh(self.log_odds / 2), self.log_odds > 0
        soft = chances[inside].sum() / max(inside.sum() + chances[~inside].sum(), 1e-9)
        return 1 - self.quality, 1 - float(soft), float(self._losses[self.prediction.best].mean())

    def candidates(self, risk: float, taken: list[PixelMask]) -> tuple[Candidate, ...]:
        """The best, which has that risk, and those unlike it. None has a pixel that is taken."""
        best, qualities = self.prediction.best, self.prediction.qualities.astype(float)
        weights = np.exp((qualities - qualities.max()) / QUALITY_TEMPERATURE)
        weights /= weights.sum()
        kept = [best]
        for index in np.argsort(-qualities).tolist():
            if self._losses[index, kept].min() > TWIN_LOSS:
                kept.append(index)
        chances = np.bincount(self._losses[kept].argmin(axis=0), weights, len(kept))
        found = []
        for index, chance in zip(kept, chances.tolist(), strict=True):
            mask = self.mask if index == best else self.view.mask_of(self.prediction.masks[index])
            for other in taken:
                mask = minus(mask, other)
            worse = max(qualities[best] - qualities[index], 0)
            if not mask.is_empty:
                own_risk = round(min(risk + float(worse), 1), 4)
                found.append(Candidate(mask=mask, chance=round(chance, 4), risk=own_risk))
        return tuple(found)

    @cached_property
    def _losses(self) -> np.ndarray:
        flat = (
            (self.prediction.masks > 0).reshape(len(self.prediction.masks), -1).astype(np.float32)
        )
        both = flat @ flat.T
        either = both.diagonal()[:, None] + both.diagonal() - both
        return (either - both) / either.clip(1)
