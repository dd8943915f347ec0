"""The grid's quick sweeps, against ``decide`` and the plain measures, one setting at a time."""

import math
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from benchmarks.measures import apk
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.risk import decide
from embr_engine.decision.steering import Steering
from embr_engine.decision.tuning import Grid, Place, Variant
from embr_engine.evaluation.experiment import EMBR, MAP, ORACLE, Experiment
from embr_engine.evaluation.plan import Plan
from embr_engine.evaluation.study import GridSearch, searches_of
from embr_engine.evaluation.trials import Trials
from embr_engine.imaging.pose_measures import joint_errors, pck, pck_loss, pcp
from embr_engine.tasks.cases import Case
from embr_engine.tasks.poses.detection import MAX_OVERLAP, suppress
from embr_engine.tasks.poses.evaluation import covers
from embr_engine.tasks.poses.task import POSES
from embr_engine.training.resampling import Resamples

GRID = Grid(
    base=Steering(generator="divmbest", diversity=0.1, candidates=6, temperature=1, loss="pck"),
    diversities=(0.1, 0.2),
    temperatures=(0, 0.3, math.inf),
    counts=(1, 2, 4, 6),
    alphas=(1, 0.5),
)
SIZE = 12
CASES = [Case(str(n), Path(str(n // 2)), dict) for n in range(SIZE)]
TRUTHS = np.random.default_rng(0).uniform(0, 100, (SIZE, 14, 2))
TRUTHS[::3, :2] = np.nan


def random_trial(random, truth):
    """With repeats, a list that may end early, and a first score that need not be the best."""
    sequence = np.unique(random.integers(0, 5, random.integers(4, 7)), return_inverse=True)[1]
    sequence = np.argsort(np.argsort(np.unique(sequence, return_index=True)[1]))[sequence]
    count = sequence.max() + 1
    poses = np.nan_to_num(truth) + random.normal(0, 5, (count, 14, 2))
    corners = random.uniform(0, 25, (count, 1, 2))
    boxes = np.concatenate([corners, corners + random.uniform(10, 20, corners.shape)], axis=2)
    shared = random.integers(0, 9, (count, 1, 3)) * [1, 1, 0]
    return {
        "sequence": sequence,
        "scores": random.normal(size=count)[sequence],
        "losses": pck_loss(poses) * random.uniform(0.8, 1, (count, count)),
        "pck": pck(poses, truth),
        "pcp": pcp(poses, truth),
        "near": joint_errors(poses, truth) <= 1,
        "labelled": ~np.isnan(truth[:, 0]),
        "suppresses": covers(boxes) > MAX_OVERLAP,
        "overlaps": np.concatenate([shared, shared + np.array([3, 1, 0])], axis=1).astype(float),
        "poses": poses,
        "boxes": boxes,
    }


@pytest.fixture(scope="module")
def trials():
    random = np.random.default_rng(1)
    lists = {s: [random_trial(random, truth) for truth in TRUTHS] for s in searches_of(GRID)}
    return Trials(CASES, lists, [])


def answers(trials, steering):
    """Each case's pick, and all the detections as (case, pose), the surest first."""
    picks, detections = [], []
    for case, trial in enumerate(trials.lists[GRID.base.changed(diversity=steering.diversity)]):
        found = Candidates(trial["poses"], trial["sequence"], trial["scores"], trial["losses"])
        decision = decide(found, steering)
        pick, gains = found.sequence[decision.pick], (1 - decision.risks).round(11)
        picks.append({"pck": trial["pck"][pick], "corpus-iou": trial["overlaps"][pick]})
        kept = suppress(trial["boxes"][decision.sequence], gains)
        detections += [((-gains[n], -found.scores[0]), case, found[n]) for n in kept]
    return picks, [each[1:] for each in sorted(detections, key=lambda each: each[0])]


def plainly(trials, measure, steering_of):
    """The figure of some cases, each at its own steering."""
    found = {steering: answers(trials, steering) for steering in set(steering_of.values())}
    if measure == "apk":
        detections = [
            (pose, -rank, number)
            for number, (case, steering) in enumerate(steering_of.items())
            for rank, (owner, pose) in enumerate(found[steering][1])
            if owner == case
        ]
        return apk(*map(np.array, zip(*detections, strict=True)), TRUTHS[list(steering_of)]).mean()
    picks = [found[steering][0][case][measure] for case, steering in steering_of.items()]
    if measure == "pck":
        return np.mean(picks)
    shared, union = np.sum(picks, axis=0)[:, :2]
    return np.mean(shared / union)


@pytest.mark.parametrize("measure", ["pck", "apk", "corpus-iou"])
def test_every_place_of_the_grid_has_the_plain_figure(trials, measure):
    samples = Resamples(CASES, 3)
    figures = GridSearch(GRID, trials, samples, threads=2).figures(measure)
    for place in product(*map(range, GRID.shape)):
        steering = GRID.steering(Place(*place))
        for fold in (0, 3):  # the last leaves none out
            kept = dict.fromkeys(np.flatnonzero(samples.fold_of != fold), steering)
            assert figures[fold][place] == pytest.approx(plainly(trials, measure, kept)), place


@pytest.mark.parametrize("measure", ["pck", "apk"])
def test_each_fold_is_answered_at_the_best_setting_of_the_others(trials, measure):
    samples, variant = Resamples(CASES, 3), Variant("lambda-t-m", robust=True)
    study = GridSearch(GRID, trials, samples)
    chosen = [GRID.steering(variant.choose(each)) for each in study.figures(measure)[:3]]
    expected = plainly(trials, measure, {n: chosen[f] for n, f in enumerate(samples.fold_of)})
    assert len(set(chosen)) > 1
    assert study.figure(measure, study.held_out(variant, measure, measure)) == pytest.approx(
        expected
    )


def test_the_cases_of_a_photo_stay_together():
    samples = Resamples(CASES, 10)
    assert samples.folds == 6 and np.array_equal(samples.fold_of[::2], samples.fold_of[1::2])
    draws = samples.bootstrap()
    assert np.array_equal(draws[::2], draws[1::2]) and (draws.sum(axis=0) == SIZE).all()


def test_a_variant_tunes_only_its_own_settings_and_alpha_last():
    figures = np.zeros((4, 3, 3, 2))
    figures[1, 2, 2, 0], figures[2, 0, 2, 0], figures[3, 2, 1, 0], figures[0, 1, 0, 0] = 1, 2, 3, 4
    figures[0, 1, 0, 1], figures[3, 0, 0, 1] = 5, 9
    assert Variant("lambda").choose(figures) == (1, 2, 2, 0)
    assert Variant("lambda-t").choose(figures) == (2, 0, 2, 0)
    assert Variant("lambda-m").choose(figures) == (3, 2, 1, 0)
    assert Variant("lambda-t-m").choose(figures) == (0, 1, 0, 0)
    assert Variant("lambda-t-m", robust=True).choose(figures) == (0, 1, 0, 1)
    assert Variant("lambda-t").choose(figures, count=1) == (3, 2, 1, 0)
    assert Variant("lambda-t-m", robust=True).choose(0 * figures) == (0, 0, 0, 0)


def test_intervals_are_paired_and_the_oracle_bounds_the_curve(trials):
    plan = Plan(model=POSES.default_model, grid=GRID, measure="pck", folds=3)
    experiment = Experiment(plan, trials, 1, lambda: None)
    by_case, result = experiment.by_case(), experiment.result(EMBR, Variant())
    gains = np.subtract(by_case[EMBR], by_case[MAP])
    resampled = gains @ experiment.samples.bootstrap() / SIZE
    assert result.gain == pytest.approx(gains.mean())
    assert result.gain_interval == pytest.approx(np.percentile(resampled, [2.5, 97.5]))
    assert experiment.result(MAP).gain_interval == (0, 0)
    curves = experiment.against_m
    assert curves[EMBR][-1] == result.figure and curves[ORACLE] == sorted(curves[ORACLE])
    oracle = experiment.result(ORACLE).figure
    assert curves[ORACLE][-1] == pytest.approx(oracle, abs=1e-9) and oracle > result.figure
