import numpy as np
import pytest
from sklearn.svm import LinearSVC

from embr_engine.tasks.masks.tsvm import fit_svm, transduce


@pytest.mark.parametrize("seed", range(5))
def test_the_svm_agrees_with_liblinear(seed):
    rng = np.random.default_rng(seed)
    features, costs = rng.normal(size=(80, 6)), rng.random(80)
    labels = np.sign(features[:, 0] + 0.5 * rng.normal(size=80))
    peer = LinearSVC(C=1 / (2 * 0.3), fit_intercept=False, tol=1e-10).fit(features, labels, costs)
    weights = fit_svm(features, labels, costs, ridge=0.3, tolerance=0)
    assert weights == pytest.approx(peer.coef_[0], abs=1e-4)


def test_unlabelled_points_move_the_boundary_into_the_gap():
    rng = np.random.default_rng(0)
    sides = np.repeat([1, -1], 100)
    points = np.stack([rng.uniform(-1.4, 1.4, 200), sides + rng.normal(0, 0.1, 200)], axis=1)
    points[0], points[-1] = (1.1, 1), (-1.1, -1)
    labels = np.zeros(200)
    labels[0], labels[-1] = 1, -1

    supervised = points @ fit_svm(points, labels, np.abs(labels), ridge=0.01)
    result = transduce(points, labels, ridge=0.01, unlabelled_weight=1)

    assert (np.sign(supervised) == sides).mean() < 0.9
    assert np.array_equal(np.sign(result.outputs), sides)
    assert (result.labels > 0).sum() == (supervised > 0).sum()
