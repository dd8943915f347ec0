"""One linear support vector regressor a class, with the squared ε-insensitive loss.

All classes share the rows, and so one factorisation. A library's SVR would want every row in
memory and would solve each class apart: here the rows stay on disk.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from embr_engine.base.files import naming_failures

EPSILON = 0.05
PENALTY = 1.0  # of the squared weights, against the sum of the squared losses
ROUNDS = 8

Inverse = Callable[[np.ndarray], np.ndarray]


class FeatureStore(AbstractContextManager["FeatureStore"]):
    """Blocks of n×D features with their n×C targets, in a temporary file."""

    def __init__(self, checkpoint: Callable[[], None]) -> None:
        """``checkpoint`` is called for each block that is read, and may raise."""
        self._file, self._checkpoint = tempfile.TemporaryFile(), checkpoint  # noqa: SIM115
        self._starts: list[int] = []
        self.counts: list[int] = []
        self.factors: list[np.ndarray] = []  # n×1 for each block, by which it is read

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def append(self, features: np.ndarray, targets: np.ndarray) -> None:
        with naming_failures("keep the features in", tempfile.gettempdir()):
            self._starts.append(self._file.seek(0, 2))
            # NumPy widens float16 slowly, and every round reads it all. This keeps as many digits.
            scale = max(float(np.abs(features).max()), 1e-9) / np.iinfo(np.int16).max
            for array in (np.rint(features / scale).astype(np.int16), np.float32(scale), targets):
                np.save(self._file, array)
            self._file.flush()
        self.counts.append(len(features))
        self.factors.append(np.ones((len(features), 1), np.float32))

    def read(self, blocks: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block in blocks:
            self._checkpoint()
            self._file.seek(self._starts[block])
            features, scale, targets = (np.load(self._file) for _ in range(3))
            yield features * (scale * self.factors[block]), targets


class Regression:
    """Fits to all of the rows, or to all but some, without going over the rest again."""

    def __init__(self, rows: FeatureStore) -> None:
        self._rows, self._all = rows, range(len(rows.counts))
        features, targets = next(rows.read([0]))
        self._shape = features.shape[1], targets.shape[1]
        self._gram = None
        if sum(rows.counts) > self._shape[0]:
            self._gram = self._add_products(
                np.zeros(self._shape[:1] * 2, np.float32, "F"), self._all, 1
            )

    def fit(self, left_out: Sequence[int] = ()) -> np.ndarray:
        """D×C weights.

        Each round fits least squares to targets that have moved up to ε toward the predictions,
        which never raises the loss. A segment that misses a class may score any way below ε.
        """
        kept = sorted(set(self._all).difference(left_out))
        inverse = self._inverse(kept, left_out)
        weights = np.zeros(self._shape, np.float32)
        for _ in range(ROUNDS):
            descent = -PENALTY * weights
            for features, targets in self._rows.read(kept):
                descent += features.T @ residuals(features @ weights, targets)
            weights += inverse(descent)
        return weights

    def _inverse(self, kept: Sequence[int], left_out: Sequence[int]) -> Inverse:
        """Of XᵀX + penalty. Few rows make XXᵀ the smaller matrix, by Woodbury's identity."""
        if self._gram is not None:
            return _inverse_of(self._add_products(self._gram.copy("F"), left_out, -1))
        features = np.vstack([features for features, _ in self._rows.read(kept)])
        inner = _inverse_of(blas.ssyrk(1.0, features.T, trans=1))
        return lambda values: (values - features.T @ inner(features @ values)) / PENALTY

    def _add_products(self, gram: np.ndarray, blocks: Sequence[int], sign: int) -> np.ndarray:
        """Only the upper triangle is filled."""
        for start in range(0, len(blocks), 8):  # one block alone is too thin for BLAS
            features = np.vstack([rows for rows, _ in self._rows.read(blocks[start : start + 8])])
            gram = blas.ssyrk(sign, features.T, 1.0, gram, overwrite_c=True)
        return gram


def residuals(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    lowest = np.where(targets > EPSILON, targets - EPSILON, -np.inf)
    return predictions.clip(lowest, targets + EPSILON) - predictions


def _inverse_of(products: np.ndarray) -> Inverse:
    products[np.diag_indices_from(products)] += PENALTY
    factor = cho_factor(products, overwrite_a=True, check_finite=False)
    return partial(cho_solve, factor, check_finite=False)
