"""Folds and bootstrap samples of cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

RESAMPLES = 2000
MIN_PHOTOS = 5


class OnPhoto(Protocol):
    @property
    def photo(self) -> Path: ...


class Resamples:
    """Weights of N cases, a column for each sample. The cases of one photo always go together."""

    def __init__(self, cases: Sequence[OnPhoto], folds: int) -> None:
        numbers = {photo: n for n, photo in enumerate(dict.fromkeys(case.photo for case in cases))}
        self._photo_of = np.array([numbers[case.photo] for case in cases])
        self.photos, self.folds = len(numbers), min(folds, len(numbers))
        self.fold_of = (np.random.default_rng(0).permutation(self.photos) % folds)[self._photo_of]
        self.whole = np.ones((len(cases), 1))
        self.held_out = (self.fold_of[:, None] == np.arange(self.folds)).astype(float)
        self.training = np.hstack([1 - self.held_out, self.whole])

    def bootstrap(self) -> np.ndarray:
        """The same at every call, so that differences are paired."""
        chances = np.full(self.photos, 1 / self.photos)
        draws = np.random.default_rng(0).multinomial(self.photos, chances, RESAMPLES)
        return draws.T[self._photo_of].astype(float)
