"""The grid of settings, and the paper's ways of choosing from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embr_engine.base.errors import check_choice
from embr_engine.decision.steering import Steering

# What each variant tunes besides λ. The rest stay at the grid's largest T and M.
VARIANTS = {"lambda": "", "lambda-t": "T", "lambda-m": "M", "lambda-t-m": "TM"}
DEFAULT_VARIANT = "lambda-t"
DEFAULT_ALPHAS = tuple(tenths / 10 for tenths in range(1, 11))

# Figures closer than this differ by rounding alone, and the more cautious setting wins.
_TIE = 1e-9


class Place(NamedTuple):
    """An index along each axis of a grid."""

    diversity: int
    temperature: int
    candidates: int
    alpha: int


@dataclass(frozen=True, kw_only=True)
class Grid:
    """Along each axis the values go from nearest the MAP to furthest, so α falls."""

    base: Steering  # its generator, loss and seed hold throughout
    diversities: tuple[float, ...]
    temperatures: tuple[float, ...]
    counts: tuple[int, ...]
    alphas: tuple[float, ...]

    def __post_init__(self) -> None:
        settings = "diversity", "temperature", "candidates", "alpha"
        axes = "diversities", "temperatures", "counts", "alphas"
        for setting, axis in zip(settings, axes, strict=True):
            for value in getattr(self, axis):
                self.base.changed(**{setting: value})  # refuses a value out of range
            values = sorted(set(getattr(self, axis)), reverse=axis == "alphas")
            object.__setattr__(self, axis, tuple(values))

    @property
    def axes(self) -> tuple[tuple[float, ...], ...]:
        return self.diversities, self.temperatures, self.counts, self.alphas

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    def steering(self, place: Place) -> Steering:
        return self.base.changed(
            diversity=self.diversities[place.diversity],
            temperature=self.temperatures[place.temperature],
            candidates=self.counts[place.candidates],
            alpha=self.alphas[place.alpha],
            pick="embr",
        )


@dataclass(frozen=True)
class Variant:
    name: str = DEFAULT_VARIANT
    robust: bool = False  # α is tuned last, with the rest held

    def __post_init__(self) -> None:
        check_choice("variant", self.name, tuple(VARIANTS))

    @property
    def tuned(self) -> str:
        return ", ".join(["λ", *VARIANTS[self.name]]) + ", then α" * self.robust

    def choose(self, figures: np.ndarray, count: int | None = None) -> Place:
        """The best place in a λ×T×M×α array of figures. ``count`` holds M at that index."""
        temperatures, counts = (
            range(0 if axis in VARIANTS[self.name] else size - 1, size)
            for axis, size in zip("TM", figures.shape[1:3], strict=True)
        )
        if count is not None:
            counts = range(count, count + 1)
        best = _best(figures[:, temperatures.start :, counts.start : counts.stop, 0])
        place = best[0], temperatures[best[1]], counts[best[2]]
        return Place(*place, _best(figures[place])[0] if self.robust else 0)


def spread(ends: tuple[float, float], count: int, keeping: float) -> tuple[float, ...]:
    """Round values at even ratios between the ends, with ``keeping`` in place of the nearest."""
    values = [float(f"{value:.2g}") for value in np.geomspace(*ends, count)]
    values[int(np.abs(np.log(values / np.clip(keeping, *ends))).argmin())] = keeping
    return tuple(values)


def _best(figures: np.ndarray) -> list[int]:
    first = np.argmax(figures >= figures.max() - _TIE)
    return [int(index) for index in np.unravel_index(first, figures.shape)]
