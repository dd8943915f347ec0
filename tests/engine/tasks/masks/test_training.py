"""The linear score against the hand-set CRF, and both learners against enumeration."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import minimize
from scipy.special import logsumexp

from embr_engine.base.workers import Workers
from embr_engine.imaging.hints import Hints
from embr_engine.tasks.cases import Case
from embr_engine.tasks.masks.evaluation import MaskLabels, MaskTruth
from embr_engine.tasks.masks.model import DEFAULT_MODEL, PAPER_MODEL, CueMix, ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem
from embr_engine.tasks.masks.task import MaskModel
from embr_engine.tasks.masks.terms import CUE_TERMS, EDGE_TERMS, HAND_SET, Terms, with_weights
from embr_engine.tasks.masks.training import fitting
from embr_engine.tasks.masks.training.fitting import CrfSample, make_samples
from embr_engine.tasks.masks.training.learning import at_hand_set_scale, unlearned

NODES = 5
EVERY_MASK = np.array(list(product((False, True), repeat=NODES)))
BOUNDS = [(None, None)] * len(CUE_TERMS) + [(0, None)] * len(EDGE_TERMS)


@pytest.fixture(scope="module", params=[DEFAULT_MODEL, PAPER_MODEL], ids=["default", "paper"])
def problem_with(request, disc_photo):
    image, scribbles, _ = disc_photo(40, 50)
    photo = prepare_photo(image, replace(request.param, superpixels=80))
    return lambda change: build_problem(replace(photo, model=change(photo.model)), Hints(scribbles))


def test_the_hand_set_model_is_one_point_of_the_linear_one(problem_with):
    plain, mixed = (
        problem_with(lambda model: model),
        problem_with(lambda m: unlearned(m, "classic")),
    )
    assert plain.terms is None and mixed.terms is not None
    np.testing.assert_allclose(mixed.unary, plain.unary, atol=1e-12)
    np.testing.assert_allclose(mixed.weights, plain.weights)


def test_the_score_is_the_product_of_weights_and_joint_features(problem_with):
    random = np.random.default_rng(0)
    weights = random.random(len(HAND_SET))
    problem = problem_with(lambda model: with_weights(unlearned(model, "classic"), weights))
    for mask in random.random((3, len(problem.sizes))) < 0.5:
        gained = problem.score(mask) - problem.score(np.zeros_like(mask))
        assert gained == pytest.approx(problem.terms.joint_features(mask) @ weights)


def test_a_mix_learned_on_other_cues_is_not_applied(problem_with):
    deep = {"learned_on": "deep", "cue_mix": CueMix(bias=5)}
    problem = problem_with(lambda model: replace(unlearned(model, "classic"), **deep))
    assert np.array_equal(problem.unary, problem_with(lambda model: model).unary)


def test_a_zoomed_sample_is_judged_on_the_whole_photo(disc_photo, tmp_path, monkeypatch):
    image, scribbles, truth = disc_photo(40, 50)
    truth[:6, -6:] = True  # outside the crop
    monkeypatch.setattr(MaskProblem, "zoom_window", (slice(6, 36), slice(2, 44)))
    Image.fromarray(image).save(path := tmp_path / "a.png")
    labels, model = MaskLabels(Hints(scribbles), truth), ScribbleModel(superpixels=80)
    start, case = MaskModel(settings=unlearned(model, "classic")), Case("a", path, lambda: labels)
    sample = make_samples(start, [case], Workers(), lambda *_: None)[0][case]
    problem, judge = labels.set_up(image, MaskModel(settings=model))
    assert len(sample.terms.sizes) == len(problem.sizes) - 1
    best = problem.open_solver().solve()
    assert sample.accuracy(HAND_SET) == pytest.approx(judge(best[None])["iou"][0])


def tiny_samples(seed):
    random, edges = np.random.default_rng(seed), np.array(list(combinations(range(NODES), 2)))
    samples = []
    for _ in range(6):
        gains = random.uniform(-1, 1, (NODES, len(CUE_TERMS)))
        prices = 0.1 * random.random((len(edges), len(EDGE_TERMS)))
        truth = gains[:, 1] + 0.3 * gains[:, 0] > 0  # the second cue knows better
        areas = np.vstack([np.column_stack([~truth, truth]), np.zeros((2, 2))])
        terms = Terms(gains, prices, edges, np.zeros(NODES, int), np.ones(NODES))
        samples.append(CrfSample(terms, MaskTruth(areas)))
    return samples


def every_rival(sample):
    return np.array([sample.against_target(mask) for mask in EVERY_MASK])


@pytest.mark.parametrize(("seed", "planes"), [(0, 1), (0, 10), (1, 4)])
def test_cutting_planes_reach_the_optimum_over_every_mask(seed, planes):
    samples, size = tiny_samples(seed), len(HAND_SET)
    rivals = np.array([every_rival(sample) for sample in samples])
    exact = minimize(
        lambda z: np.square(z[:size] - HAND_SET).sum() / 2 + fitting.SVM_COST * z[size:].sum(),
        np.append(HAND_SET, np.full(len(samples), 100)),
        bounds=BOUNDS + [(0, None)] * len(samples),
        constraints={
            "type": "ineq",
            "fun": lambda z: (z[size:, None] - rivals @ [*z[:size], fitting.SVM_MARGIN]).ravel(),
        },
        options={"ftol": 1e-9, "maxiter": 500},
    )
    fit = fitting.fit_ssvm(samples, planes, lambda: None)
    assert fit.objective == pytest.approx(exact.fun, rel=2 * fitting.TOLERANCE)
    np.testing.assert_allclose(fit.weights, exact.x[:size], atol=0.05)
    assert fit.weights[1] > 0.3 and fit.weights[len(CUE_TERMS) :].min() >= 0


def test_with_complete_lists_the_likelihood_is_the_exact_one(monkeypatch):
    samples, temperature = tiny_samples(0), fitting.LIKELIHOOD_TEMPERATURE
    rivals = np.array([every_rival(sample)[:, :-1] for sample in samples])

    def objective(weights):
        surprise = logsumexp(rivals @ weights / temperature, axis=1).sum()
        penalty = np.square(weights - HAND_SET).sum() / 2
        return penalty + fitting.LIKELIHOOD_COST * temperature * surprise

    exact = minimize(objective, HAND_SET, bounds=BOUNDS)
    diverse = fitting.fit_likelihood(samples, 10, lambda: None)
    assert diverse.objective < exact.fun < objective(diverse.weights) < objective(HAND_SET)
    monkeypatch.setattr(CrfSample, "rivals", lambda sample, *_: every_rival(sample))
    complete = fitting.fit_likelihood(samples, 10, lambda: None)
    np.testing.assert_allclose(complete.weights, exact.x, atol=1e-3)


def test_learned_weights_are_brought_to_the_scale_that_lambda_expects():
    assert at_hand_set_scale(7 * HAND_SET, tiny_samples(0)).tolist() == HAND_SET.tolist()
