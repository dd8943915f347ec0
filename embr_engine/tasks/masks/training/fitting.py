"""Two convex ways to fit the weights, both held near the hand-set ones and both by rounds.

A round asks each lesson for M diverse rivals to its target, and fits to all the rivals so far.
Diverse cutting planes: Guzman-Rivera, Kohli and Batra, AISTATS 2013.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from embr_engine.tasks.masks.terms import CUE_TERMS, HAND_SET
from embr_engine.tasks.masks.training.samples import CrfSample
from embr_engine.training.ssvm import SparseFeatures, StructuredSvm

MAX_ROUNDS = 50
TOLERANCE = 1e-3  # as a share of the objective

# Chosen by cross-validation on the tuning half. A cost is that of one lesson.
SVM_COST, SVM_MARGIN, SVM_DIVERSITY = 0.01, 0.5, 0.03
LIKELIHOOD_COST, LIKELIHOOD_TEMPERATURE, LIKELIHOOD_DIVERSITY = 0.01, 10.0, 0.2

_FLOORS = np.where(np.arange(len(HAND_SET)) < len(CUE_TERMS), -np.inf, 0)
_MAX_PASSES = 2000
_BYTES_A_PLANE = 9 * len(HAND_SET)


class Fit(NamedTuple):
    weights: np.ndarray
    objective: float
    rounds: int


Checkpoint = Callable[[], None]


def fit_ssvm(samples: Sequence[CrfSample], planes: int, checkpoint: Checkpoint) -> Fit:
    """Each target must beat every mask by a margin that grows with that mask's loss.

    The first rival is the most violated one, so the objective is exact. The rounds end when it
    meets the SVM's lower bound.
    """
    starts, random = np.arange(len(HAND_SET)), np.random.default_rng(0)
    max_bytes = _BYTES_A_PLANE * len(samples) * (planes + 2 * len(HAND_SET))
    svm = StructuredSvm(_FLOORS, np.ones_like(starts), SVM_COST, max_bytes, HAND_SET)
    best = Fit(HAND_SET, math.inf, 0)
    for finished in range(1, MAX_ROUNDS + 1):
        weights, objective = svm.weights.astype(float), svm.regulariser
        for index, sample in enumerate(samples):
            checkpoint()
            rivals = sample.rivals(weights, planes, SVM_DIVERSITY, SVM_MARGIN)
            objective += SVM_COST * rivals[0] @ np.append(weights, SVM_MARGIN)
            svm.add(
                index, None, [(SparseFeatures(starts, r[:-1]), SVM_MARGIN * r[-1]) for r in rivals]
            )
        if objective < best.objective:
            best = Fit(weights, float(objective), finished)
        for _ in range(_MAX_PASSES):
            if svm.optimise(random) * 4 <= TOLERANCE * best.objective:
                break
        if svm.lower_bound >= (1 - TOLERANCE) * best.objective - 1e-9:
            break
    return best._replace(rounds=finished)


def fit_likelihood(samples: Sequence[CrfSample], planes: int, checkpoint: Checkpoint) -> Fit:
    """Each target's likelihood, with Z and the gradient's expectation over its distinct rivals.

    The rounds end when fitting to a round's new rivals no longer lowers the objective.
    """
    weights, lists = HAND_SET, [np.zeros((1, len(HAND_SET))) for _ in samples]  # the targets
    for finished in range(1, MAX_ROUNDS + 1):
        for index, sample in enumerate(samples):
            checkpoint()
            rivals = sample.rivals(weights, planes, LIKELIHOOD_DIVERSITY)[:, :-1]
            lists[index] = np.unique(np.vstack([lists[index], rivals]), axis=0)
        held = np.vstack(lists), np.array([len(each) for each in lists])
        before = negative_log_likelihood(weights, *held)[0]
        bounds = [(floor, None) for floor in _FLOORS]
        result = minimize(negative_log_likelihood, weights, held, jac=True, bounds=bounds)
        weights = result.x
        if result.fun >= (1 - TOLERANCE) * before:
            return Fit(weights, result.fun, finished)
    return Fit(weights, result.fun, MAX_ROUNDS)


def negative_log_likelihood(
    weights: np.ndarray, rivals: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """With the prior, and its gradient. ``counts`` says how many of the rows each lesson has."""
    logits = rivals @ weights / LIKELIHOOD_TEMPERATURE
    log_partitions = np.logaddexp.reduceat(logits, np.cumsum(counts) - counts)
    chances = np.exp(logits - np.repeat(log_partitions, counts))
    offset = weights - HAND_SET
    value = offset @ offset / 2 + LIKELIHOOD_COST * LIKELIHOOD_TEMPERATURE * log_partitions.sum()
    return value, offset + LIKELIHOOD_COST * chances @ rivals


FITS = {"ssvm": fit_ssvm, "likelihood": fit_likelihood}
