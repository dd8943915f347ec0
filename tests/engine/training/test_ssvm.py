"""The structured SVM on multiclass problems, against a general solver of the primal."""

import numpy as np
import pytest
from scipy.optimize import minimize

from embr_engine.training.ssvm import SparseFeatures, StructuredSvm

CLASSES, WIDTH, COST = 3, 4, 0.2


def make_data(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(CLASSES, size=15)
    points = random.normal(size=(15, WIDTH)) + np.eye(WIDTH)[labels]
    # Already at the stored precision, so that both solvers see one problem.
    steps = np.abs(points).max(axis=1, keepdims=True) / 127
    return np.rint(points / steps) * steps, labels


def features(point, label):
    return SparseFeatures(np.array([label * WIDTH]), point)


def rivals(point, label):
    return [(features(point, other), 1.0) for other in range(CLASSES) if other != label]


def violations(weights, points, labels):
    scores = points @ weights.reshape(CLASSES, WIDTH).T
    return scores + 1 - np.eye(CLASSES)[labels] - scores[np.arange(len(labels)), labels, None]


def solve_primal(points, labels, floors, prior=None):
    size = len(floors)
    prior = np.where(np.isfinite(floors), floors, 0) if prior is None else prior
    result = minimize(
        lambda z: 0.5 * np.square(z[:size] - prior).sum() + COST * z[size:].sum(),
        np.ones(size + len(labels)),
        bounds=[(floor, None) for floor in floors] + [(0, None)] * len(labels),
        constraints={
            "type": "ineq",
            "fun": lambda z: (z[size:, None] - violations(z[:size], points, labels)).ravel(),
        },
        options={"ftol": 1e-10, "maxiter": 500},
    )
    return result.x[:size], result.fun


def train(svm, points, labels, passes=300):
    random = np.random.default_rng(0)
    for example, (point, label) in enumerate(zip(points, labels, strict=True)):
        svm.add(example, features(point, label), rivals(point, label))
        svm.optimise(random)
    for _ in range(passes):
        svm.optimise(random)


@pytest.mark.parametrize("seed", range(4))
def test_reaches_the_optimum_with_floors_and_after_truths_change(seed):
    points, labels = make_data(seed)
    floors = np.where(np.arange(CLASSES * WIDTH) % 5 == 1, 0.1, -np.inf)
    svm = StructuredSvm(floors, np.array([WIDTH]), COST, 1e5)
    train(svm, points, labels)
    weights, objective = solve_primal(points, labels, floors)
    np.testing.assert_allclose(svm.weights, weights, atol=0.02)
    assert objective - 0.01 < svm.lower_bound <= objective + 1e-4

    for truth in (features(-points[0], 1), features(points[0], labels[0])):
        svm.add(0, truth, [])
        for _ in range(200):
            svm.optimise(np.random.default_rng(0))
    svm.prune()
    np.testing.assert_allclose(svm.weights, weights, atol=0.02)


def test_reaches_the_optimum_from_a_prior_above_the_floors():
    points, labels = make_data(0)
    floors, prior = np.zeros(CLASSES * WIDTH), np.linspace(0.05, 0.3, CLASSES * WIDTH)
    svm = StructuredSvm(floors, np.array([WIDTH]), COST, 1e5, prior)
    train(svm, points, labels)
    weights, objective = solve_primal(points, labels, floors, prior)
    assert weights.min() < 1e-6
    np.testing.assert_allclose(svm.weights, weights, atol=0.02)
    assert objective - 0.01 < svm.lower_bound <= objective + 1e-4


def test_a_full_store_forgets_planes_and_stays_a_valid_bound():
    points, labels = make_data(0)
    floors = np.full(CLASSES * WIDTH, -np.inf)
    svm = StructuredSvm(floors, np.array([WIDTH]), COST, max_bytes=20 * (WIDTH + 8))
    train(svm, points, labels)
    state = svm.state()
    assert len(state["duals"]) <= 20
    assert 0 < svm.lower_bound <= solve_primal(points, labels, floors)[1]
    rebuilt = np.zeros((CLASSES, WIDTH))
    shares = (COST * state["is_truth"] - state["duals"]) * state["scales"][:, 0]
    np.add.at(rebuilt, state["starts"][:, 0] // WIDTH, shares[:, None] * state["values"])
    np.testing.assert_allclose(svm.weights, rebuilt.ravel(), atol=1e-4)
