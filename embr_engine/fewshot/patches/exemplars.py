"""The labelled objects themselves, to compare a proposal with: its look, its size and its shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from embr_engine.fewshot.patches.samples import SUBDIVISION, Sample
from embr_engine.fewshot.patches.views import unit

MAX_EXEMPLARS = 30  # of a class


@dataclass(frozen=True, eq=False)
class Exemplars:
    classes: np.ndarray  # from 1
    looks: np.ndarray  # the mean of each one's patches
    sizes: np.ndarray  # the logarithm of its share of its view

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        classes, looks, sizes = list[int](), [], []
        for sample in samples:
            patches = sample.features.patches
            for number, own in enumerate(sample.classes, 1):
                rows, columns = np.nonzero(sample.cells == number)
                if len(rows) and classes.count(own) < MAX_EXEMPLARS:
                    step = 1 + len(rows) // 500
                    places = rows[::step] // SUBDIVISION, columns[::step] // SUBDIVISION
                    classes.append(own)
                    looks.append(patches[places].mean(axis=0))
                    sizes.append(np.log(len(rows) / sample.cells.size))
        width = samples[0].features.patches.shape[2]
        return cls(
            np.array(classes, int),
            np.array(looks, np.float32).reshape(-1, width),
            np.array(sizes, np.float32),
        )

    def compare(self, classes: np.ndarray, looks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """K×5: how K proposals of those classes resemble their own class's, and the others'."""
        cosines, is_own = unit(looks) @ unit(self.looks).T, classes[:, None] == self.classes
        counts = is_own.sum(axis=1)
        weights = is_own / np.maximum(counts, 1)[:, None]
        usual = weights @ self.sizes
        # One example says little of how much sizes vary.
        spread = np.sqrt((is_own * np.square(self.sizes - usual[:, None])).sum(axis=1) + 2)
        spread /= np.sqrt(counts + 1)
        return np.column_stack(
            [
                np.where(is_own, cosines, 0).max(axis=1, initial=0),
                np.where(is_own, 0, cosines).max(axis=1, initial=0.3),
                np.log(np.clip(counts, 1, 10)),
                np.tanh((sizes - usual) / spread / 3),
                np.square(np.tanh((sizes - usual) / spread / 3)),
            ]
        )
