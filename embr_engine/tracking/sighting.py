"""What the network makes of one object in one window: its masks, and whether it is that object."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from embr_engine.decision.cards import TWIN_LOSS
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.sam_video import Prediction
from embr_engine.tracking.appearance import histogram, shared
from embr_engine.tracking.edges import snapped
from embr_engine.tracking.mask_frame import Candidate, minus
from embr_engine.tracking.views import Corners, View

QUALITY_TEMPERATURE = 0.1
RIVAL_TEMPERATURE = 0.3  # in the doubt, masks count that are too unlikely to be cards
# Of ``Sighting.doubts``. From ``python -m benchmarks.training.track_risk``.
RISK_WEIGHTS = np.array([0.36, 0.46, 0.53])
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
    return Look(colours, _unit(cells))


class Chart(NamedTuple):
    """A keyframe's whole window, against which later masks are checked."""

    features: np.ndarray  # the encoder's, of every cell
    cover: np.ndarray  # the object's share of each

    @classmethod
    def of(cls, image: np.ndarray, view: View, mask: PixelMask) -> Self:
        return cls(_rows_of(view).astype(np.float16), view.sample(mask, image.shape, 1).ravel())

    def mismatches(self, view: View, covers: np.ndarray) -> np.ndarray:
        """For each row of shares of the view's cells: 1 − IoU with the object, over the pairs of
        cells that are each other's best match. It sees a part that was lost long ago, or gained."""
        centre = self.features.mean(axis=0, dtype=np.float32)
        scores = _unit(_rows_of(view) - centre) @ _unit(self.features - centre).T
        partners = scores.argmax(axis=1)
        is_mutual = scores.max(axis=1) >= scores.max(axis=0)[partners]
        ours, theirs = self.cover[partners[is_mutual]], covers[:, is_mutual]
        both, either = np.minimum(ours, theirs).sum(axis=1), np.maximum(ours, theirs).sum(axis=1)
        return 1 - (both + 1) / (either + 1)


@dataclass(frozen=True, eq=False)
class Sighting:
    image: np.ndarray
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

    def readings(self) -> dict[int, PixelMask]:
        """The best of the network's masks, and those unlike it, by their indices."""
        found = {self.prediction.best: self.mask}
        for index in np.argsort(-self.prediction.qualities).tolist():
            if self._losses[index, list(found)].min() > TWIN_LOSS:
                found[index] = snapped(self.image, self.view, self.prediction.masks[index])
        return found

    def doubts(self, readings: Mapping[int, PixelMask], charts: Sequence[Chart]) -> np.ndarray:
        """For each, three estimates of its 1 − IoU: the network's own, its expected loss against
        the other masks, and its mismatch with the keyframe that it suits best."""
        kept, shape = list(readings), self.image.shape
        covers = np.array([self.view.sample(mask, shape, 1).ravel() for mask in readings.values()])
        return np.column_stack(
            [
                1 - self.prediction.qualities[kept],
                self._losses[kept] @ self._weights(RIVAL_TEMPERATURE),
                np.min([chart.mismatches(self.view, covers) for chart in charts], axis=0),
            ]
        )

    def candidates(self, charts: Sequence[Chart], taken: list[PixelMask]) -> tuple[Candidate, ...]:
        """The best first: it goes into the memory, so no other counts as safer. None has a pixel
        that is taken."""
        readings = self.readings()
        risks = self.doubts(readings, charts) @ RISK_WEIGHTS
        risks = risks.clip(risks[0]).clip(0, 1)
        nearest = self._losses[list(readings)].argmin(axis=0)
        chances = np.bincount(nearest, self._weights(QUALITY_TEMPERATURE), len(readings))
        masks = (reduce(minus, taken, mask) for mask in readings.values())
        return tuple(
            Candidate(mask=mask, chance=round(chance, 4), risk=round(risk, 4))
            for mask, chance, risk in zip(masks, chances.tolist(), risks.tolist(), strict=True)
            if not mask.is_empty
        )

    def _weights(self, temperature: float) -> np.ndarray:
        qualities = self.prediction.qualities.astype(float)
        weights = np.exp((qualities - qualities.max()) / temperature)
        return weights / weights.sum()

    @cached_property
    def _losses(self) -> np.ndarray:
        flat = (
            (self.prediction.masks > 0).reshape(len(self.prediction.masks), -1).astype(np.float32)
        )
        both = flat @ flat.T
        either = both.diagonal()[:, None] + both.diagonal() - both
        return (either - both) / either.clip(1)


def _rows_of(view: View) -> np.ndarray:
    return view.levels[2].reshape(-1, view.levels[2].shape[2])


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
