"""Empirical Minimum Bayes Risk (Premachandran, Tarlow, Yuille and Batra, TPAMI 2017)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picks import PICKS
from embr_engine.decision.steering import Steering

# Risks closer than this differ by rounding alone, and the earlier candidate wins.
TIE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Group:
    """A distinct labelling and all its repeats: one entry in the list of all candidates."""

    labelling: int  # index into Candidates.labellings
    first: int  # the first candidate that has it
    count: int
    weight: float
    risk: float


@dataclass(frozen=True, eq=False)
class Decision:
    """The weights, risks and pick over the first m candidates."""

    sequence: np.ndarray  # m indices into Candidates.labellings
    allowed: np.ndarray  # m flags; a candidate that is ruled out has no weight
    weights: np.ndarray  # m
    risks: np.ndarray  # m
    pick: int  # a candidate's index
    expected_loss: float  # the pick's risk without the cap α

    @classmethod
    def of(
        cls,
        candidates: Candidates,
        allowed: np.ndarray,
        weights: np.ndarray,
        alpha: float,
        pick: int | None = None,
    ) -> Self:
        """The risks under these weights. Unless it is given, the pick is the least risky."""
        sequence = candidates.sequence[: len(weights)]
        labelling_weights = np.bincount(sequence, weights)
        losses = candidates.losses[: len(labelling_weights), : len(labelling_weights)]
        risks = (np.minimum(losses, alpha) @ labelling_weights)[sequence]
        if pick is None:
            pick = int(np.argmax(allowed & (risks <= risks[allowed].min() + TIE_TOLERANCE)))
        expected_loss = float(losses[sequence[pick]] @ labelling_weights)
        return cls(sequence, allowed, weights, risks, pick, expected_loss)

    @property
    def risk(self) -> float:
        return float(self.risks[self.pick])

    @property
    def labelling_weights(self) -> np.ndarray:
        """The total weight of each distinct labelling among the first m candidates."""
        return np.bincount(self.sequence, self.weights)

    def groups(self) -> list[Group]:
        """The allowed labellings in order of first appearance."""
        labellings, firsts, counts = np.unique(self.sequence, return_index=True, return_counts=True)
        columns = labellings, firsts, counts, self.labelling_weights[labellings], self.risks[firsts]
        return list(map(Group, *(column[self.allowed[firsts]].tolist() for column in columns)))


def softmax_weights(scores: np.ndarray, temperature: float) -> np.ndarray:
    """softmax(scores / T), with its limits at T = 0 and T = ∞."""
    gaps = scores - scores.max()
    if temperature == 0:
        weights = (gaps == 0).astype(float)
    else:
        with np.errstate(over="ignore", under="ignore"):
            weights = np.exp(gaps / temperature)
    return weights / weights.sum()


def decide(
    candidates: Candidates, steering: Steering, allowed: np.ndarray | None = None
) -> Decision:
    """Weigh the first ``steering.candidates`` candidates (or as many as there are) and pick one.

    ``allowed`` has a flag for each distinct labelling, and narrows the decision to those. The
    weights come from the candidates' own scores: ``picking.settle`` has the other pick rules.
    """
    temperature, alpha = steering.temperature, steering.alpha
    return weigh(candidates, temperature, alpha, steering.candidates, steering.pick, allowed)


def weigh(
    candidates: Candidates,
    temperature: float,
    alpha: float,
    count: int | None = None,
    rule: str = "embr",
    allowed: np.ndarray | None = None,
) -> Decision:
    """``decide`` for candidates that no steering made."""
    sequence = candidates.sequence[:count]
    kept = np.ones(len(sequence), bool) if allowed is None else allowed[sequence]
    if not kept.any():
        raise EmbrError("No candidate agrees with all of these answers.")
    weights = np.zeros(len(sequence))
    weights[kept] = softmax_weights(candidates.scores[: len(sequence)][kept], temperature)

    if (takes := PICKS[rule].takes) == "safest":
        return Decision.of(candidates, kept, weights, alpha)
    merits = np.where(kept, candidates.scores[: len(kept)], -np.inf) if takes == "highest" else kept
    return Decision.of(candidates, kept, weights, alpha, int(merits.argmax()))
