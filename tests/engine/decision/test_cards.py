import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.cards import MIN_CARD_GAIN, TWIN_LOSS, CardWeighing, choose_cards
from embr_engine.decision.losses import iou_loss
from embr_engine.decision.risk import weigh

seeds = st.integers(0, 10_000)


def clustered(seed, count=14):
    """Masks around a few modes, with twins and repeats."""
    rng = np.random.default_rng(seed)
    modes = rng.random((4, 60)) < 0.6
    noisy = modes[rng.integers(4, size=count)] ^ (rng.random((count, 60)) < 0.02)
    masks = np.array(list(dict.fromkeys(map(tuple, noisy))))
    sequence = np.append(np.arange(len(masks)), rng.integers(len(masks), size=3))
    scores = rng.normal(size=len(masks))[sequence]
    return Candidates(masks, sequence, scores, iou_loss(masks, np.ones(60)))


def listed(losses, scores):
    count = len(losses)
    return Candidates(np.eye(count), np.arange(count), np.array(scores), np.array(losses))


def set_risk(candidates, decision, labellings):
    pairs = zip(decision.sequence, decision.weights, strict=True)
    return sum(p * min(candidates.losses[i, j] for i in labellings) for j, p in pairs)


@given(seeds, st.sampled_from([0.3, 1, math.inf]), st.sampled_from([5, 17]))
def test_each_card_is_the_best_addition_that_is_no_twin(seed, temperature, count):
    candidates = clustered(seed)
    decision = weigh(candidates, temperature, 1, count)
    chosen = [card.labelling for card in choose_cards(candidates, decision, 20)]
    assert chosen[0] == decision.sequence[decision.pick]
    for size in range(1, len(chosen) + 1):
        before = chosen[:size]
        risks = {
            other: set_risk(candidates, decision, [*before, other])
            for other in set(decision.sequence)
            if candidates.losses[other, before].min() > TWIN_LOSS + 1e-9
        }
        now = set_risk(candidates, decision, before)
        if size < len(chosen):
            assert risks[chosen[size]] == pytest.approx(min(risks.values()))
            assert now - risks[chosen[size]] >= MIN_CARD_GAIN - 1e-9
        else:
            assert now - min(risks.values(), default=now) < MIN_CARD_GAIN + 1e-9


@given(seeds)
def test_three_cards_gain_most_of_what_the_best_three_would(seed):
    candidates = clustered(seed)
    decision = weigh(candidates, 1, 1)
    chosen = [card.labelling for card in choose_cards(candidates, decision, 3)]
    pairs = combinations(range(len(candidates.labellings)), 2)
    best = min(set_risk(candidates, decision, [chosen[0], *pair]) for pair in pairs)
    gain = decision.expected_loss - set_risk(candidates, decision, chosen)
    assert gain >= (1 - 1 / math.e) * (decision.expected_loss - best) - TWIN_LOSS / 2


@given(seeds)
def test_chances_and_risks_add_up_to_the_risk_of_the_set(seed):
    candidates = clustered(seed)
    decision = weigh(candidates, 1, 1)
    cards = choose_cards(candidates, decision)
    assert sum(card.chance for card in cards) == pytest.approx(1)
    whole = set_risk(candidates, decision, [card.labelling for card in cards])
    assert sum(card.chance * card.risk for card in cards) == pytest.approx(whole)
    assert all(decision.sequence[card.candidate] == card.labelling for card in cards)


def test_a_twin_joins_the_group_of_its_card():
    candidates = listed([[0, 0.04, 0.5], [0.04, 0, 0.5], [0.5, 0.5, 0]], np.log([0.5, 0.3, 0.2]))
    first, second = choose_cards(candidates, weigh(candidates, 1, 1))
    assert (first.labelling, second.labelling) == (0, 2)
    assert (first.chance, first.risk) == pytest.approx((0.8, 0.3 * 0.04 / 0.8))
    assert (second.chance, second.risk) == pytest.approx((0.2, 0))


def test_without_doubt_there_is_one_card():
    candidates = listed([[0, 0.9], [0.9, 0]], [0.0, -20.0])
    [card] = choose_cards(candidates, weigh(candidates, 1, 1))
    assert card.chance == pytest.approx(1)


def test_a_floor_gives_each_allowed_labelling_a_chance():
    candidates = listed(1 - np.eye(3), [0.0, -50, -50])
    decision = weigh(candidates, 1, 1, allowed=np.array([True, False, True]))
    cards = choose_cards(candidates, CardWeighing(2, 0.2).applied_to(decision))
    assert {card.labelling: card.chance for card in cards} == pytest.approx({0: 0.9, 2: 0.1})


def test_a_labelling_that_is_ruled_out_is_no_card():
    # The middle one would stand well for both of its neighbours.
    places = np.array([0, 0.8, 0.9, 1.0])
    candidates = listed(abs(places[:, None] - places), [2.0, 0, 0, 0])
    decision = weigh(candidates, 1, 1, allowed=np.array([True, True, False, True]))
    assert sorted(card.labelling for card in choose_cards(candidates, decision)) == [0, 1, 3]
