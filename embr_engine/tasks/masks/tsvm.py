"""A linear transductive SVM with the squared hinge loss.

Joachims's scheme (ICML 1999): the unlabelled points get guessed labels in a fixed ratio, their
weight grows, and pairs of guesses are switched while that lowers the objective. Each fit is a
warm-started finite Newton method, with many switches between fits (Sindhwani and Keerthi, 2006).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

# The unlabelled points' weight at each stage, as a share of its final value.
ANNEALING: tuple[float, ...] = (0.001, 0.01, 0.1, 1.0)
MAX_SWITCH_ROUNDS = 5
# A first guess from other evidence is already near the answer, and worth keeping.
ANNEALING_FROM_A_GUESS: tuple[float, ...] = (0.2, 1.0)
SWITCH_ROUNDS_FROM_A_GUESS = 2
MAX_NEWTON_STEPS = 12
RELATIVE_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Transduction:
    outputs: np.ndarray  # N: the decision function
    labels: np.ndarray  # N: ±1, given or guessed


def fit_svm(
    features: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    ridge: float,
    start: np.ndarray | None = None,
    tolerance: float = RELATIVE_TOLERANCE,
) -> np.ndarray:
    """The w that minimises ridge·‖w‖² + Σ cost · max(0, 1 − label · w·x)²."""

    def objective(weights: np.ndarray, outputs: np.ndarray) -> float:
        return ridge * weights @ weights + costs @ np.maximum(1 - labels * outputs, 0) ** 2

    roots = np.sqrt(costs).astype(features.dtype)
    weights = np.zeros(features.shape[1], features.dtype) if start is None else start
    outputs = features @ weights
    value = objective(weights, outputs)
    for _ in range(MAX_NEWTON_STEPS):
        active = np.flatnonzero((labels * outputs < 1) & (costs > 0))
        rows = features.take(active, axis=0)
        rows *= roots.take(active)[:, None]
        hessian = rows.T @ rows + ridge * np.eye(len(weights))
        pull = (roots * labels)[active].astype(features.dtype) @ rows
        target = dposv(hessian, pull)[1]  # SciPy's wrappers would cost more than this solve
        direction = target.astype(features.dtype) - weights
        shift = features @ direction
        for step in (1.0, 0.5, 0.25, 0.1, 0.02, 0.004):
            lower = objective(weights + step * direction, outputs + step * shift)
            if lower < value:
                break
        else:
            break
        weights, outputs = weights + step * direction, outputs + step * shift
        if value - lower < tolerance * value:
            break
        value = lower
    return weights


def transduce(
    features: np.ndarray,
    labels: np.ndarray,
    *,
    ridge: float,
    unlabelled_weight: float,
    first_guess: np.ndarray | None = None,
) -> Transduction:
    """Learn from N×D features labelled +1, −1, or 0 for unknown. Both classes must occur.

    ``first_guess`` (N flags) starts the guessed labels and so fixes how many are positive;
    without it, the SVM of the labelled points does.
    """
    unlabelled = np.flatnonzero(labels == 0)
    costs = _balanced_costs(labels)
    weights, annealing, rounds = None, ANNEALING_FROM_A_GUESS, SWITCH_ROUNDS_FROM_A_GUESS
    if first_guess is None:
        annealing, rounds = ANNEALING, MAX_SWITCH_ROUNDS
        weights = fit_svm(features, labels, costs, ridge)
        first_guess = features @ weights > 0
    labels = labels.astype(features.dtype)
    labels[unlabelled] = np.where(first_guess[unlabelled], 1, -1)
    full_costs = unlabelled_weight * _balanced_costs(labels[unlabelled])
    for share in annealing:
        for _ in range(rounds):
            costs[unlabelled] = share * full_costs
            weights = fit_svm(features, labels, costs, ridge, weights)
            outputs = features @ weights
            rising, falling = _pairs_to_switch(outputs[unlabelled], labels[unlabelled])
            if not len(rising):
                break
            labels[unlabelled[rising]], labels[unlabelled[falling]] = 1, -1
            full_costs[rising], full_costs[falling] = full_costs[falling], full_costs[rising]
    return Transduction(outputs, labels)


def _balanced_costs(labels: np.ndarray) -> np.ndarray:
    """Each class weighs a half in all, however many points it has."""
    positive, negative = labels > 0, labels < 0
    return 0.5 * (positive / max(positive.sum(), 1) + negative / max(negative.sum(), 1))


def _pairs_to_switch(outputs: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best-scoring negatives, and as many positives that score below them."""
    positives, negatives = np.flatnonzero(guesses > 0), np.flatnonzero(guesses < 0)
    pairs = min(len(positives), len(negatives))
    falling = positives[np.argsort(outputs[positives])[:pairs]]
    rising = negatives[np.argsort(-outputs[negatives])[:pairs]]
    wrong_way = outputs[falling] < outputs[rising]
    return rising[wrong_way], falling[wrong_way]
