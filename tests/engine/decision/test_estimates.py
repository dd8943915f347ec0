"""Estimates from the distinct candidates, against sums over every labelling of tiny models."""

import math
from dataclasses import replace
from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.estimates import estimate
from embr_engine.decision.losses import zero_one_loss
from embr_engine.decision.steering import Steering
from embr_engine.tasks.masks.potts import PottsCrf
from embr_engine.tasks.poses.enumeration import ranked
from embr_engine.tasks.poses.inference import Messages, placement_score
from embr_engine.tasks.poses.model import Tree


def tiny_potts(random):
    edges = np.array(list(combinations(range(6), 2)))[random.random(15) < 0.5]
    clamps = np.array([1, 0, 0, 0, 0, 0])
    crf = PottsCrf(random.normal(size=(6, 2)), edges, random.random(len(edges)), clamps, np.ones(6))
    return crf, np.array([(True, *rest) for rest in product((False, True), repeat=5)])


def tiny_tree(random):
    tree = Tree(
        np.array([-1, 0, 0]),
        random.integers(-1, 2, (3, 2, 2)),
        random.uniform((0.01, -0.2) * 2, (0.4, 0.2) * 2, (3, 2, 4)).astype(np.float32),
        random.normal(0, 0.3, (3, 2, 2)).astype(np.float32),
    )
    unary = random.normal(size=(3, 2, 1, 2)).astype(np.float32)
    problem = SimpleNamespace(
        losses={"zero-one": zero_one_loss},
        open_solver=None,
        ranked=lambda: ranked([Messages(tree, unary)], None),
        score=lambda labelling: placement_score(tree, unary, labelling[:, 1:]),
    )
    states = [(0, kind, x, 0) for kind in range(2) for x in range(2)]
    return problem, np.array(list(product(states, repeat=3)))


def listed(problem, generator, count):
    settings = {"diversity": 0.3, "temperature": 1, "loss": "zero-one"}
    return find_candidates(problem, Steering(generator=generator, candidates=count, **settings))


def given(scores, sequence=None, losses=None):
    sequence = np.arange(len(scores)) if sequence is None else np.array(sequence)
    labellings = np.arange(sequence.max() + 1)[:, None]
    losses = zero_one_loss(labellings) if losses is None else np.array(losses, float)
    return Candidates(labellings, sequence, np.array(scores, float), losses)


@pytest.mark.parametrize(
    ("model", "temperature"), list(product((tiny_potts, tiny_tree), (0.1, 1, 30, math.inf)))
)
@pytest.mark.parametrize("seed", range(3))
def test_a_complete_list_gives_the_exact_values(model, temperature, seed):
    problem, everything = model(np.random.default_rng(seed))
    logits = np.array([problem.score(labelling) for labelling in everything]) / temperature
    chances = special.softmax(logits)
    found = estimate(listed(problem, "mbest", 100), temperature)
    assert found.samples == len(everything)
    assert found.log_partition == pytest.approx(special.logsumexp(logits))
    assert found.entropy == pytest.approx(stats.entropy(chances))
    assert found.likeness_entropy == pytest.approx(found.entropy)
    for labels in everything[::7]:
        exact = [
            sum(p for p, y in zip(chances, everything, strict=True) if np.all(y[place] == label))
            for place, label in enumerate(labels)
        ]
        assert found.marginals(labels) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("model", "generator"),
    [(tiny_potts, "divmbest"), (tiny_potts, "perturb"), (tiny_tree, "mbest")],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_short_list_bounds_the_partition_function_from_below(model, generator, seed):
    problem, everything = model(np.random.default_rng(seed))
    exact = special.logsumexp([problem.score(labelling) for labelling in everything])
    candidates = listed(problem, generator, 20)
    bounds = [estimate(candidates, 1, count).log_partition for count in range(1, 21)]
    is_new = np.diff(np.maximum.accumulate(candidates.sequence)) > 0
    assert is_new.any()
    assert (np.sign(np.diff(bounds)) == is_new).all()
    assert bounds[-1] < exact


@pytest.mark.parametrize(("best", "log_partition"), [(2, math.inf), (-2, -math.inf), (0, 0.693147)])
def test_the_best_scores_share_everything_at_zero_temperature(best, log_partition):
    found = estimate(given([best, best - 1, best]), 0)
    assert found.probabilities.tolist() == [0.5, 0, 0.5]
    assert found.entropy == pytest.approx(math.log(2))
    assert found.log_partition == pytest.approx(log_partition)


def test_large_scores_at_a_low_temperature_do_not_overflow():
    found = estimate(given([3000, 2000]), 0.001)
    assert (found.log_partition, found.entropy) == (3e6, 0)


def test_near_copies_count_as_one_in_the_likeness_entropy():
    copies, rivals = (given([0, 0], losses=[[0, loss], [loss, 0]]) for loss in (0.01, 0.9))
    assert estimate(copies, 1).entropy == estimate(rivals, 1).entropy
    assert estimate(copies, 1).likeness_entropy == pytest.approx(-math.log(0.995))
    assert estimate(rivals, 1).likeness_entropy == pytest.approx(-math.log(0.55))


def test_repeats_and_labellings_ruled_out_add_nothing():
    candidates = given([1, 1, 1, 1], sequence=[0, 0, 1, 2])
    found = estimate(candidates, 1, allowed=np.array([True, False, True]))
    assert found.probabilities.tolist() == [0.5, 0, 0.5]
    assert found.marginals(2).tolist() == [0.5]
    with pytest.raises(EmbrError, match="No candidate agrees"):
        estimate(candidates, 1, allowed=np.zeros(3, bool))


def test_a_consensus_is_not_a_sample():
    found = estimate(replace(given([0, 0, 5]), consensus=2), 1)
    assert found.probabilities.tolist() == [0.5, 0.5, 0]
    assert found.log_partition == pytest.approx(math.log(2))
