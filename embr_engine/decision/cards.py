"""A few candidates, chosen as a set so that one of them is good whichever is the truth.

The risk of a set A is Σj p[j] · min over i in A of L[i, j]. Starting from the pick, each card is
the one that lowers it most (greedy facility location).
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Protocol, runtime_checkable

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import HasList, Problem
from embr_engine.decision.risk import TIE_TOLERANCE, Decision
from embr_engine.decision.steering import Steering

DEFAULT_CARDS = 6
MAX_CARDS = 99
TWIN_LOSS = 0.05  # two labellings at most this far apart look the same
MIN_CARD_GAIN = 0.002  # in the risk of the set


@dataclass(frozen=True)
class Card:
    """It stands for the candidates that are nearer to it than to any other card: its group."""

    labelling: int  # index into Candidates.labellings
    candidate: int  # the first that has this labelling
    chance: float  # that it is the one meant: the weight of its group
    risk: float  # its expected loss if it is the one meant


@dataclass(frozen=True)
class CardWeighing:
    """T is tuned for the pick alone, so a task may weigh its candidates otherwise for the cards."""

    sharpness: float = 1  # the power of each weight
    floor: float = 0  # the share that goes evenly to the distinct labellings: the model may be off
    twin_loss: float = TWIN_LOSS

    def applied_to(self, decision: Decision) -> Decision:
        weights = (decision.weights / decision.weights.max()) ** self.sharpness
        even = decision.allowed / np.bincount(decision.sequence)[decision.sequence]
        mixed = (1 - self.floor) * weights / weights.sum() + self.floor * even / even.sum()
        return replace(decision, weights=mixed)


@runtime_checkable
class HasCardWeighing(Protocol):
    @property
    def card_weighing(self) -> CardWeighing: ...


def check_card_count(count: int) -> None:
    if not (isinstance(count, Integral) and 1 <= count <= MAX_CARDS):
        raise EmbrError(f"cards must be a whole number from 1 to {MAX_CARDS}, not {count}.")


def cards_for(
    problem: Problem,
    steering: Steering,
    candidates: Candidates,
    decision: Decision,
    count: int = DEFAULT_CARDS,
    including: int | None = None,
    without: Collection[int] = (),
) -> list[Card]:
    """What a person is shown, after ``settle``. ``including`` is a labelling that must be there."""
    # Whichever loss chose the pick, people tell cards apart by the task's first. By Hamming's,
    # all masks of a small object would be twins; by 0/1, none would.
    usual = next(iter(problem.losses))
    if steering.loss != usual and not isinstance(problem, HasList):
        candidates = replace(candidates, losses=problem.losses[usual](candidates.labellings))
    twin_loss = TWIN_LOSS
    if isinstance(problem, HasCardWeighing):
        weighing = problem.card_weighing
        decision, twin_loss = weighing.applied_to(decision), weighing.twin_loss
    cards = choose_cards(candidates, decision, count, without, twin_loss)
    labellings = [card.labelling for card in cards]
    if including is None or including in labellings:
        return cards
    return cards_of(candidates, decision, [*labellings[: count - 1], including])


def choose_cards(
    candidates: Candidates,
    decision: Decision,
    count: int = DEFAULT_CARDS,
    without: Collection[int] = (),
    twin_loss: float = TWIN_LOSS,
) -> list[Card]:
    """Up to ``count``, the pick first. A smaller count gives the first of the same labellings.

    The loss has no cap α here: the outliers that the pick should ignore are what cards are for.
    """
    weights = decision.labelling_weights
    losses = candidates.losses[: len(weights), : len(weights)]
    is_open = np.bincount(decision.sequence, decision.allowed) > 0
    is_open[list(without)] = False
    chosen = [int(decision.sequence[decision.pick])]
    least = losses[chosen[0]]
    while len(chosen) < count:
        is_open &= np.maximum(losses[chosen[-1]], losses[:, chosen[-1]]) > twin_loss + TIE_TOLERANCE
        gains = np.where(is_open, np.maximum(least - losses, 0) @ weights, 0)
        if gains.max() < MIN_CARD_GAIN:
            break
        chosen.append(int(np.argmax(gains >= gains.max() - TIE_TOLERANCE)))
        least = np.minimum(least, losses[chosen[-1]])
    return cards_of(candidates, decision, chosen)


def cards_of(candidates: Candidates, decision: Decision, labellings: list[int]) -> list[Card]:
    """These distinct labellings as a set of cards. A tie goes to the earlier card's group."""
    weights = decision.labelling_weights
    losses = candidates.losses[labellings, : len(weights)]
    least = losses.min(axis=0)
    owners = np.argmax(losses <= least + TIE_TOLERANCE, axis=0)
    chances = np.bincount(owners, weights, len(labellings))
    totals = np.bincount(owners, weights * least, len(labellings))
    risks = np.divide(totals, chances, out=np.zeros_like(totals), where=chances > 0)
    firsts = [int(np.argmax(decision.sequence == labelling)) for labelling in labellings]
    return list(map(Card, labellings, firsts, *np.clip([chances, risks], 0, 1).tolist()))
