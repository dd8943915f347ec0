import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embr_engine import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.losses import hamming_loss, iou_loss, zero_one_loss
from embr_engine.decision.risk import decide, softmax_weights
from embr_engine.decision.steering import Steering

PLAIN = Steering(generator="divmbest", diversity=0.1, candidates=50, temperature=1.0, loss="iou")
seeds = st.integers(0, 10_000)
temperatures = st.sampled_from([0, 1e-300, 0.01, 1, 100, math.inf])


def random_candidates(seed, count):
    """Distinct masks, the first with the highest score."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(256, count, replace=False).astype(np.uint8)
    masks = np.unpackbits(codes[:, None], axis=1).astype(bool)
    scores = rng.normal(size=count)
    scores[0] = scores.max() + 0.1
    return Candidates(masks, np.arange(count), scores, iou_loss(masks, rng.integers(1, 9, 8)))


def listed(losses, sequence, scores):
    return Candidates(np.eye(len(losses)), np.array(sequence), np.array(scores), np.array(losses))


@given(seeds, temperatures, st.sampled_from([1, 2]))
def test_one_or_two_candidates_give_the_map(seed, temperature, count):
    steering = replace(PLAIN, temperature=temperature, candidates=count)
    assert decide(random_candidates(seed, 9), steering).pick == 0


@given(seeds, st.sampled_from([0, 1e-300, 1e-4]))
def test_a_cold_temperature_gives_the_map(seed, temperature):
    decision = decide(random_candidates(seed, 9), replace(PLAIN, temperature=temperature))
    assert (decision.pick, decision.risk) == (0, 0)


@given(seeds, temperatures)
def test_zero_one_loss_over_distinct_candidates_gives_the_map(seed, temperature):
    candidates = random_candidates(seed, 9)
    candidates = replace(candidates, losses=zero_one_loss(candidates.labellings))
    assert decide(candidates, replace(PLAIN, temperature=temperature)).pick == 0


@given(seeds, st.floats(0.05, 1), st.floats(0.1, 10))
def test_risks_follow_the_definition_with_repeats(seed, alpha, temperature):
    distinct = random_candidates(seed, 5)
    sequence = np.r_[np.arange(5), np.random.default_rng(seed).integers(0, 5, 7)]
    candidates = replace(distinct, sequence=sequence, scores=distinct.scores[sequence])
    weights = [math.exp(score / temperature) for score in candidates.scores]
    expected = [
        sum(min(distinct.losses[i, j], alpha) * w for j, w in zip(sequence, weights, strict=True))
        / sum(weights)
        for i in sequence
    ]
    decision = decide(candidates, replace(PLAIN, alpha=alpha, temperature=temperature))
    assert decision.risks == pytest.approx(expected)
    assert decision.risk == pytest.approx(min(expected))
    assert sum(group.count for group in decision.groups()) == 12
    assert sum(group.weight for group in decision.groups()) == pytest.approx(1)


def test_repeats_keep_their_weight():
    candidates = listed([[0, 1], [1, 0]], [0, 1, 1], [0.0, -1, -1])
    decision = decide(candidates, replace(PLAIN, temperature=math.inf))
    assert decision.pick == 1
    assert [(group.first, group.count) for group in decision.groups()] == [(0, 1), (1, 2)]


def test_a_row_is_the_answer_and_a_column_the_truth():
    candidates = listed([[0, 0.8], [0.2, 0]], [0, 1], [0.0, 0])
    assert decide(candidates, PLAIN).risks == pytest.approx([0.4, 0.1])


def test_a_tie_within_rounding_goes_to_the_earlier_candidate():
    candidates = listed([[0, 0.1 + 0.2], [0.3, 0]], [0, 1], [0.0, 0])
    decision = decide(candidates, PLAIN)
    assert decision.risks[1] < decision.risks[0]
    assert decision.pick == 0


def test_the_cap_changes_the_risk_but_not_the_expected_loss():
    decision = decide(listed([[0, 0.8], [0.8, 0]], [0, 1], [0.0, 0]), replace(PLAIN, alpha=0.2))
    assert (decision.risk, decision.expected_loss) == pytest.approx((0.1, 0.4))


def test_narrowing_moves_all_weight_to_the_allowed_even_when_cold():
    candidates = random_candidates(0, 4)
    allowed = np.array([False, False, True, False])
    decision = decide(candidates, replace(PLAIN, temperature=0), allowed)
    assert (decision.pick, decision.risk) == (2, 0)
    assert [group.labelling for group in decision.groups()] == [2]
    with pytest.raises(EmbrError, match="No candidate"):
        decide(candidates, PLAIN, np.zeros(4, bool))


def test_the_ends_of_the_temperature_scale():
    scores = np.array([1e6, 1e6, -1e6, 0])
    assert softmax_weights(scores, 0).tolist() == [0.5, 0.5, 0, 0]
    assert softmax_weights(scores, math.inf).tolist() == [0.25] * 4


@given(seeds)
def test_losses_count_pixels(seed):
    rng = np.random.default_rng(seed)
    masks, sizes = rng.random((4, 6)) < rng.random(), rng.integers(1, 9, 6)
    pixels = np.repeat(masks, sizes, axis=1)
    differing = (pixels[:, None] != pixels).sum(axis=2)
    union = (pixels[:, None] | pixels).sum(axis=2)
    assert iou_loss(masks, sizes) == pytest.approx(differing / np.maximum(union, 1))
    assert hamming_loss(masks, sizes) == pytest.approx(differing / sizes.sum())


@pytest.mark.parametrize(
    ("setting", "word"),
    [
        ({"diversity": -1}, "lambda"),
        ({"diversity": math.nan}, "lambda"),
        ({"diversity": math.inf}, "limit"),
        ({"temperature": math.nan}, "temperature"),
        ({"temperature": -0.1}, "temperature"),
        ({"candidates": 0}, "candidates"),
        ({"candidates": 2.5}, "whole"),
        ({"candidates": 10**9}, "limit"),
        ({"alpha": 0}, "alpha"),
        ({"alpha": 1.5}, "alpha"),
        ({"seed": -1}, "seed"),
        ({"generator": "best"}, "divmbest"),
        ({"pick": "oracle"}, "embr, map"),
    ],
)
def test_a_bad_setting_is_named(setting, word):
    with pytest.raises(EmbrError, match=word):
        replace(PLAIN, **setting)
