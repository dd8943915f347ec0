import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks.training.calibration import fit_calibration, reliability
from embr_engine import EmbrError
from embr_engine.decision.calibration import Calibration, calibration_error
from embr_engine.decision.reranker_file import load_reranker, save_reranker
from embr_engine.evaluation.reranking import samples_of
from embr_engine.tasks.cases import Case
from embr_engine.training.ranking_svm import Ranked, fit_ranking

FROZEN = Path(__file__).with_name("reranker_v1.json")


def random_lists(seed, count):
    """The first feature tells of accuracy, in units of its own. The last never varies."""
    rng, lists = np.random.default_rng(seed), []
    for size in rng.integers(1, 6, count):
        accuracies = rng.random(size)
        telling = 100 * (accuracies + rng.normal(0, 0.1, size))
        lists.append(Ranked(np.c_[telling, rng.normal(size=size), np.ones(size)], accuracies))
    return lists


@pytest.mark.parametrize("seed", range(5))
def test_the_svm_reaches_the_optimum_of_its_quadratic_programme(seed):
    lists, cost, prior = random_lists(seed, 6), 2.0, np.array([0.0, 0.3, 7.0])
    spread = np.mean([features.std(axis=0) for features, _ in lists], axis=0)

    def needed(weights):
        return [(a.max() - a) * (1 - (f[a.argmax()] - f) @ weights) for f, a in lists]

    def objective(weights, slacks):
        return np.sum(((weights - prior) * spread) ** 2) / 2 + cost * np.sum(slacks)

    def room(x):
        return np.concatenate([s - each for s, each in zip(x[3:], needed(x[:3]), strict=True)])

    exact = minimize(
        lambda x: objective(x[:3], x[3:]),
        np.r_[prior, np.ones(6)],
        method="SLSQP",
        constraints={"type": "ineq", "fun": room},
    )
    weights = fit_ranking(lists, cost, prior)
    assert exact.success and weights[2] == 7
    assert objective(weights, [e.max() for e in needed(weights)]) == pytest.approx(
        exact.fun, abs=0.02
    )


def test_it_learns_to_pick_well_from_unseen_lists():
    weights, unseen = fit_ranking(random_lists(0, 60), 1, np.zeros(3)), random_lists(1, 200)
    assert np.mean([a.max() - a[(f @ weights).argmax()] for f, a in unseen]) < 0.03


def test_version_1_keeps_its_meaning(tmp_path):
    reranker = load_reranker(FROZEN, "segment")
    features = {"score": np.ones(2), "growth": np.array([0, 0.1]), "shrinkage": np.array([0.2, 0])}
    assert reranker.score(features).tolist() == [-1000, 500]
    save_reranker(tmp_path / "again.json", reranker)
    assert load_reranker(tmp_path / "again.json") == reranker


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"embr_reranker_version": 2}, "newer EMBR"),
        ({"embr_reranker_version": None}, "is not a re-ranker"),
        ({"task": "pose"}, "for the task pose, not for segment"),
        ({"weights": {}}, "damaged"),
        ({"weights": {"score": float("nan")}}, "weights.score"),
    ],
)
def test_a_file_that_cannot_serve_says_why(tmp_path, changes, words):
    (tmp_path / "a.json").write_text(json.dumps(json.loads(FROZEN.read_text()) | changes))
    with pytest.raises(EmbrError, match=words):
        load_reranker(tmp_path / "a.json", "segment")


def test_calibration_recovers_the_true_curve_and_the_plot_shows_a_wrong_one():
    rng = np.random.default_rng(0)
    risks = rng.random(2000) * 0.5
    accuracies = (Calibration(3, -5).accuracy(risks) + rng.normal(0, 0.03, 2000)).clip(0, 1)
    fitted = fit_calibration(risks[:1000], accuracies[:1000])
    assert (fitted.offset, fitted.slope) == pytest.approx((3, -5), abs=0.1)
    bins = reliability(fitted.accuracy(risks[1000:]), accuracies[1000:])
    assert [each.cases for each in bins] == [200] * 5 and calibration_error(bins) < 0.01
    assert calibration_error(reliability(1 - risks, accuracies)) > 0.05


def test_a_case_without_the_deep_features_learns_beside_those_with_them():
    plain = {"iou": np.ones(2), "sequence": np.arange(2), "losses": 1 - np.eye(2)}
    plain["feature:score"] = np.array([0.0, -1.0])
    deep = plain | {"feature:IoU with sam": np.array([0.5, 0.7])}
    cases = [Case(name, Path(name), None) for name in "abc"]
    names, samples = samples_of(cases, [plain, deep, plain], "iou")
    assert names == ["IoU with sam", "score"]
    assert [each.ranked.features[1].tolist() for each in samples] == [[0, -1], [0.7, -1], [0, -1]]
