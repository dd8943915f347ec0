"""Each patch's class, by multinomial logistic regression on its smoothed features.

A few examples show little of a class. So a first model labels the patches of unlabelled photos, and
a second learns from those too. A further round only lets each class creep into its surroundings.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from embr_engine.base.progress import Checkpoint
from embr_engine.fewshot.patches.exemplars import Exemplars
from embr_engine.fewshot.patches.probabilities import favouring_peaks, peaks_of
from embr_engine.fewshot.patches.samples import Sample
from embr_engine.fewshot.patches.views import Features, unit

MAX_ROWS, MAX_ROWS_A_VIEW = 12_000, 250
ROWS_AN_UNLABELLED_VIEW = 70
# Of the squared weights against the mean loss: for few labelled views, and for many.
MAX_PENALTY, MIN_PENALTY, FEW_VIEWS = 0.05, 0.012, 15
BALANCE = 0.7  # from 0, where every pixel counts the same, to 1, where every class does
ROUNDS = 20
PROTOTYPE_WEIGHT = 12  # of the cosine to a class's mean, which is surer from one example
# The background's odds are multiplied by these, which undoes some of the balancing.
BACKGROUND_ODDS, SELF_TRAINED_BACKGROUND_ODDS = 1.7, 3.0
MAX_UNLIKE_COSINE = 0.4  # an unjudged patch that is so far from every object is background
MIN_UNLIKE_SHARE = 0.3  # of the unjudged patches, where all look much alike

Rows = tuple[np.ndarray, np.ndarray]
"""N×D features, and each row's amount of the background and of each class."""


@dataclass(frozen=True, eq=False)
class Classifier:
    weights: np.ndarray  # (D + 1)×(1 + classes): the background first, and the biases last
    prototypes: np.ndarray  # D×classes

    def logits(self, features: Features) -> np.ndarray:
        """(1 + classes)×h×w. The prototypes help to tell which class, and not whether any."""
        logits = features.smoothed @ self.weights[:-1] + self.weights[-1]
        objects = logits[:, 1:] + unit(features.smoothed) @ self.prototypes
        logits[:, 1:] = logsumexp(logits[:, 1:], 1, keepdims=True) + log_softmax(objects, axis=1)
        return logits.T.reshape(-1, *features.patches.shape[:2])


def learn_classifier(
    samples: Sequence[Sample],
    exemplars: Exemplars,
    class_count: int,
    unlabelled: Iterable[Features],
    checkpoint: Checkpoint,
) -> Classifier:
    rng, count = np.random.default_rng(0), min(MAX_ROWS_A_VIEW, MAX_ROWS / len(samples))
    penalty = np.clip(MAX_PENALTY * FEW_VIEWS / len(samples), MIN_PENALTY, MAX_PENALTY).item()
    drawn = []
    for sample in samples:
        checkpoint()
        shares = sample.shares(class_count)
        if not sample.is_complete:
            shares[_unlike(sample.features, exemplars, shares.sum(axis=1) == 0), 0] = 1
        drawn.append(_draw_rows(sample.features, shares, count, rng))
    first = _fitted(drawn, penalty, BACKGROUND_ODDS, checkpoint)
    guessed = [
        _draw_rows(features, _guessed_shares(first, features), ROWS_AN_UNLABELLED_VIEW, rng)
        for features in unlabelled
    ]
    if not guessed:
        return first
    # The more of it is guessed, the more the classes have spread.
    share = len(guessed) / (len(guessed) + 20)
    odds = BACKGROUND_ODDS + share * (SELF_TRAINED_BACKGROUND_ODDS - BACKGROUND_ODDS)
    return _fitted(drawn + guessed, penalty, odds, checkpoint)


def _unlike(features: Features, exemplars: Exemplars, is_unjudged: np.ndarray) -> np.ndarray:
    if not is_unjudged.any():
        return is_unjudged
    cosines = (unit(features.rows) @ unit(exemplars.looks).T).max(axis=1)
    bound = max(MAX_UNLIKE_COSINE, np.quantile(cosines[is_unjudged], MIN_UNLIKE_SHARE))
    return is_unjudged & (cosines <= bound)


def _guessed_shares(classifier: Classifier, features: Features) -> np.ndarray:
    """The probabilities, sharpened."""
    chances = softmax(classifier.logits(features), axis=0).reshape(-1, len(features.rows))
    chances = favouring_peaks(chances, peaks_of(chances))
    foreground = 1 - chances[0]
    foreground = foreground**2 / (foreground**2 + (1.5 * chances[0]) ** 2)
    objects = chances[1:] ** 2 / (np.square(chances[1:]).sum(axis=0) + 1e-12)
    shares = np.vstack([1 - foreground, objects * foreground]).T
    return shares * (shares > 0.1)


def _draw_rows(
    features: Features, shares: np.ndarray, count: float, rng: np.random.Generator
) -> Rows:
    """Small objects' patches are drawn more often, and count for less to make up for it."""
    chances = (shares / (shares.sum(axis=0) + 1e-6) ** 0.7).sum(axis=1)
    chances = np.minimum(count * chances / (chances.sum() + 1e-9), 1)
    kept = rng.random(len(chances)) < chances
    return features.smoothed[kept], shares[kept] / chances[kept, None]


def _fitted(
    drawn: Sequence[Rows], penalty: float, background_odds: float, checkpoint: Checkpoint
) -> Classifier:
    rows, shares = map(np.vstack, zip(*drawn, strict=True))
    totals = shares.sum(axis=0)
    weights = _fit_softmax(rows, shares * (totals + 1) ** -BALANCE, penalty, checkpoint)
    weights[-1, 0] += np.log(background_odds)
    weights[-1, 1:][totals[1:] == 0] = -1e3  # a class whose objects were all hidden
    means = shares[:, 1:].T @ rows / (totals[1:, None] + 1e-9)
    return Classifier(weights, PROTOTYPE_WEIGHT * unit(means).T.astype(np.float32))


def _fit_softmax(
    rows: np.ndarray, shares: np.ndarray, penalty: float, checkpoint: Checkpoint
) -> np.ndarray:
    """(D + 1)×C weights from N×D features, and each row's amount of each class."""
    shares = (shares / shares.sum()).astype(np.float32)
    totals, mean = shares.sum(axis=1, keepdims=True), rows.mean(axis=0)
    rows = rows - mean
    # L-BFGS needs far fewer rounds in whitened coordinates.
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    whitening = (vectors / np.sqrt(values + 300 * penalty)).astype(np.float32)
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
        slopes = whitening.T @ ((errors.T @ rows).T + penalty * weights), errors.sum(axis=0)
        value += penalty / 2 * np.square(weights).sum()
        return value, np.vstack(slopes, dtype=float).ravel()

    start = np.zeros(np.prod(shape))
    best = minimize(loss, start, method="L-BFGS-B", jac=True, options={"maxiter": ROUNDS})
    point = best.x.reshape(shape)
    weights = whitening @ point[:-1]
    return np.vstack([weights, point[-1] - mean @ weights]).astype(np.float32)
