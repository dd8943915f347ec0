"""Each patch's class, by multinomial logistic regression on its features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from embr_engine.base.progress import Checkpoint
from embr_engine.fewshot.patches.samples import Sample
from embr_engine.fewshot.patches.views import Features

MAX_ROWS, MAX_ROWS_A_VIEW = 20_000, 250
PENALTY = 0.1  # of the squared weights, against the mean loss
BALANCE = 0.8  # from 0, where every pixel counts the same, to 1, where every class does
ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Classifier:
    weights: np.ndarray  # (D + 1)×(1 + classes): the background first, and the biases last

    def logits(self, features: Features) -> np.ndarray:
        """(1 + classes)×h×w."""
        return np.moveaxis(features.patches @ self.weights[:-1] + self.weights[-1], 2, 0)


def learn_classifier(
    samples: Sequence[Sample], class_count: int, checkpoint: Checkpoint
) -> Classifier:
    rng, count = np.random.default_rng(0), min(MAX_ROWS_A_VIEW, MAX_ROWS / len(samples))
    drawn = []
    for sample in samples:
        shares = sample.shares(class_count)
        shares[:, 0] += 0.1 * (1 - shares.sum(axis=1))  # what nobody judged is mostly background
        drawn.append(draw_rows(sample.features.patches, shares, count, rng))
    rows, shares = map(np.vstack, zip(*drawn, strict=True))
    return Classifier(fit_softmax(rows, shares * (shares.sum(axis=0) + 1) ** -BALANCE, checkpoint))


def draw_rows(
    patches: np.ndarray, shares: np.ndarray, count: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Small objects' patches are drawn more often, and count for less to make up for it."""
    chances = (shares / (shares.sum(axis=0) + 1e-6) ** 0.7).sum(axis=1)
    chances = np.minimum(count * chances / (chances.sum() + 1e-9), 1)
    kept = rng.random(len(chances)) < chances
    return patches.reshape(len(kept), -1)[kept], shares[kept] / chances[kept, None]


def fit_softmax(rows: np.ndarray, shares: np.ndarray, checkpoint: Checkpoint) -> np.ndarray:
    """(D + 1)×C weights from N×D features, and each row's amount of each class."""
    shares = (shares / shares.sum()).astype(np.float32)
    totals, mean = shares.sum(axis=1, keepdims=True), rows.mean(axis=0)
    rows = rows - mean
    # L-BFGS needs far fewer rounds in whitened coordinates.
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    whitening = (vectors / np.sqrt(values + 300 * PENALTY)).astype(np.float32)
    shape = len(mean) + 1, shares.shape[1]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        checkpoint()
        point = flat.reshape(shape).astype(np.float32)
        weights = whitening @ point[:-1]
        logits = rows @ weights + point[-1]
        logits -= logits.max(axis=1, keepdims=True)
        errors = np.exp(logits)
        sums = errors.sum(axis=1, keepdims=True)
        errors = errors * (totals / sums) - shares
        value = (totals * np.log(sums)).sum(dtype=float) - (shares * logits).sum(dtype=float)
        slopes = whitening.T @ ((errors.T @ rows).T + PENALTY * weights), errors.sum(axis=0)
        return value + PENALTY / 2 * np.square(weights).sum(), np.vstack(
            slopes, dtype=float
        ).ravel()

    start = np.zeros(np.prod(shape))
    best = minimize(loss, start, method="L-BFGS-B", jac=True, options={"maxiter": ROUNDS})
    point = best.x.reshape(shape)
    weights = whitening @ point[:-1]
    return np.vstack([weights, point[-1] - mean @ weights]).astype(np.float32)
