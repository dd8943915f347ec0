"""M-best, cardinality and the searches for λ, against enumeration of tiny CRFs with clamps."""

from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np
import pytest

from embr_engine import EmbrError
from embr_engine.decision.candidates import CandidateSearch, find_candidates
from embr_engine.decision.distance import PRECISION
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.problem import Hypothesis
from embr_engine.decision.risk import decide, weigh
from embr_engine.tasks.masks.defaults import DEFAULTS, DIVERSITY_RANGES, default_steering
from embr_engine.tasks.masks.potts import PottsCrf

SEEDS = range(25)


def tiny_crf(seed, scale=1.0):
    """Every third one has whole numbers, and so many ties."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 11))
    pairs = np.array(list(combinations(range(count), 2)), int).reshape(-1, 2)
    edges = pairs[rng.random(len(pairs)) < 0.35]
    unary, weights = rng.normal(size=(count, 2)), rng.random(len(edges))
    if seed % 3 == 0:
        unary, weights = unary.round(), weights.round()
    clamps = rng.choice([-1, 0, 0, 0, 0, 0, 1], count)
    return PottsCrf(scale * unary, edges, scale * weights, clamps, np.ones(count))


def enumerated(crf):
    choices = [{-1: [False], 0: [False, True], 1: [True]}[clamp] for clamp in crf.clamps]
    labellings = np.array(list(product(*choices)))
    cut = labellings[:, crf.edges[:, 0]] != labellings[:, crf.edges[:, 1]]
    return labellings, labellings @ crf.unary[:, 1] + ~labellings @ crf.unary[
        :, 0
    ] - cut @ crf.weights


def candidates_of(crf, generator, diversity=None, count=6):
    steering = default_steering(generator).changed(diversity=diversity, candidates=count)
    return find_candidates(crf, steering)


def differences(labellings, earlier):
    return (labellings[..., None, :] != np.array(earlier)).sum(axis=-1)


@pytest.mark.parametrize("seed", SEEDS)
def test_mbest_gives_every_labelling_once_in_order_of_score(seed):
    crf = tiny_crf(seed)
    labellings, scores = enumerated(crf)
    ranked = list(crf.ranked())
    assert sorted(map(tuple, ranked)) == sorted(map(tuple, labellings))
    assert [crf.score(one) for one in ranked] == pytest.approx(np.sort(scores)[::-1])


@pytest.mark.parametrize("strength", [0, 0.01, 0.05, 0.4])
def test_cardinality_gives_the_best_labelling_under_its_reward(strength):
    for seed in range(80):
        crf = tiny_crf(seed)
        labellings, scores = enumerated(crf)
        found, sizes = candidates_of(crf, "cardinality", strength), labellings.sum(axis=1)
        for index in range(len(found)):
            (place,) = np.flatnonzero((labellings == found[index]).all(axis=1))
            assert scores[place] == pytest.approx(scores.max())
            scores = scores + strength * np.maximum(sizes - sizes[place], 0) ** 2


@pytest.mark.parametrize("generator", ["bisection", "subgradient"])
@pytest.mark.parametrize("wanted", [0.1, 0.3, 1.0])
def test_a_candidate_at_a_distance_is_the_best_under_the_multipliers_found(generator, wanted):
    for seed in SEEDS:
        crf = tiny_crf(seed)
        labellings, scores = enumerated(crf)
        first, *later = islice(GENERATORS[generator].run(crf, wanted, 0), 4)
        earlier = [first]
        for labelling, distance, multipliers in later:
            apart = differences(labelling, earlier)
            best = (scores + differences(labellings, earlier) @ multipliers).max()
            assert crf.score(labelling) + apart @ multipliers == pytest.approx(best)
            assert distance == apart.min() / len(labelling)
            assert (labellings == labelling).all(axis=1).any()
            earlier.append(labelling)


@pytest.mark.parametrize("generator", ["bisection", "subgradient"])
@pytest.mark.parametrize("scale", [1e-3, 1, 50])
def test_the_second_candidate_reaches_k_if_it_can_and_nothing_as_far_is_better(generator, scale):
    for seed, wanted in product(SEEDS, [0.2, 0.5]):
        crf = tiny_crf(seed, scale)
        labellings, scores = enumerated(crf)
        found = candidates_of(crf, generator, wanted, 2)
        distances = (labellings != found[0]).mean(axis=1)
        assert found.distances[1] >= min(wanted, distances.max())
        assert found.scores[1] == pytest.approx(scores[distances >= found.distances[1]].max())


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if seed % 3])
def test_bisection_finds_the_least_lambda_that_reaches_k(seed):
    crf = replace(tiny_crf(seed), clamps=np.zeros(len(tiny_crf(seed).clamps), int))
    labellings, scores = enumerated(crf)
    found = candidates_of(crf, "bisection", 0.3, 2)
    apart = (labellings != found[0]).sum(axis=1)
    is_far = apart / len(crf.clamps) >= 0.3
    overtakes = (scores[~is_far] - scores[is_far, None]) / (apart[is_far, None] - apart[~is_far])
    least = overtakes.max(axis=1).min()
    assert least <= found.strengths[1] <= least * (1 + PRECISION)


@pytest.mark.parametrize("generator", ["bisection", "subgradient"])
def test_a_long_list_keeps_its_distance_and_reports_it(generator):
    rng = np.random.default_rng(0)
    chain = np.stack([np.arange(199), np.arange(1, 200)], axis=1)
    crf = PottsCrf(rng.random((200, 2)), chain, rng.random(199) / 4, np.zeros(200), np.ones(200))
    found = candidates_of(crf, generator, 0.1, 15)
    nearest = [differences(found[i], found.labellings[:i]).min() / 200 for i in range(1, 15)]
    assert min(nearest) >= 0.1
    assert np.median(nearest) < 0.15
    report = found.search_report()
    assert report == {"distances": [None, *nearest], "lambdas": [None, *found.strengths[1:]]}
    assert candidates_of(crf, "divmbest").search_report() == {}
    assert len(candidates_of(crf, generator, 0).labellings) == 1


def two_nodes(kind=PottsCrf):
    unary = np.array([[0.0, 1], [0, 2]])
    return kind(unary, np.empty((0, 2), int), np.empty(0), np.zeros(2, int), np.ones(2))


def test_a_search_that_runs_out_ends_and_gives_no_weight_to_padding():
    steering = default_steering("mbest").changed(temperature=np.inf)
    search = CandidateSearch(two_nodes(), steering)
    for _ in range(4):
        search.advance()
    assert not search.snapshot().covers(50)
    for _ in range(46):
        search.advance()
    found = search.snapshot()
    assert (len(search), found.scores.tolist(), found.covers(50)) == (50, [3, 2, 1, 0], True)
    assert decide(found, steering).weights.tolist() == [0.25] * 4


def test_suggestions_join_divmbest_but_not_the_exact_ranking():
    class Suggesting(PottsCrf):
        calibrated_temperature = 2

        def suggestions(self):
            return [Hypothesis(np.ones(2, bool), 0.8), Hypothesis(np.zeros(2, bool), 0.2)]

    found = candidates_of(two_nodes(Suggesting), "divmbest")
    weights = weigh(found, temperature=2, alpha=1, count=3).weights
    assert not found[1].any() and weights == pytest.approx([0.8, 0.2, 0], abs=0.005)
    assert candidates_of(two_nodes(Suggesting), "mbest").scores.tolist() == [3, 2, 1, 0]


def test_a_generator_that_does_not_apply_says_what_it_needs():
    with pytest.raises(EmbrError, match=r"For masks.*such as poses"):
        default_steering("maxdiv")
    with pytest.raises(EmbrError, match=r"Max diversity does not apply.*such as poses"):
        CandidateSearch(two_nodes(), default_steering().changed(generator="maxdiv"))


def test_k_is_a_share():
    with pytest.raises(EmbrError, match=r"distance k.*from 0 to 1, not 5"):
        default_steering("bisection").changed(diversity=5)


@pytest.mark.parametrize(("name", "deep"), list(product(DEFAULTS.tuned, [False, True])))
def test_each_default_strength_lies_in_its_range(name, deep):
    low, high = DIVERSITY_RANGES[name] if GENERATORS[name].strength else (0, 0)
    assert low <= default_steering(name, deep).diversity <= high
