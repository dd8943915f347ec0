"""What is stored with an answer, besides the answer itself."""

import numpy as np

from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.estimates import Estimates, estimate
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PICKS
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.rating import rate
from embr_engine.decision.risk import Decision, weigh
from embr_engine.decision.steering import Steering

AnswerFields = dict[str, float | bool | None]


def allowed_labellings(candidates: Candidates, decision: Decision) -> np.ndarray:
    return np.bincount(decision.sequence, decision.allowed, len(candidates.labellings)) > 0


def estimates_behind(steering: Steering, candidates: Candidates, decision: Decision) -> Estimates:
    """From just the candidates that the decision weighed."""
    allowed = allowed_labellings(candidates, decision)
    return estimate(candidates, steering.temperature, len(decision.sequence), allowed)


def answer_fields(
    problem: Problem,
    steering: Steering,
    candidates: Candidates,
    decision: Decision,
    chosen: int | None = None,
) -> AnswerFields:
    """The risk, entropy and accuracy of the pick, or of another labelling, after ``settle``.

    Answers that are not rated are queued by their risk. A re-ranker's weights are sharper than
    the model's and would flatter it, so it is then taken under the model's.
    """
    card = int(decision.sequence[decision.pick]) if chosen is None else chosen

    def risk_under(weights: np.ndarray) -> float:
        return min(float(candidates.losses[card, : len(weights)] @ weights), 1.0)  # may round up

    risk = risk_under(decision.labelling_weights)
    accuracy = rate(problem, steering, candidates, decision, chosen).accuracy
    if accuracy is None and PICKS[steering.pick].reranks:
        found = len(decision.sequence) - (candidates.consensus is not None)
        allowed = allowed_labellings(candidates, decision)
        plain = weigh(candidates, steering.temperature, 1, found, allowed=allowed)
        risk = risk_under(plain.labelling_weights)
    entropy = estimates_behind(steering, candidates, decision).likeness_entropy
    return {"risk": risk, "entropy": entropy, "accuracy": accuracy, "checked": accuracy is not None}


def answer_to(problem: Problem, steering: Steering) -> tuple[Labelling, AnswerFields]:
    candidates, decision = settle(problem, find_candidates(problem, steering), steering)
    return candidates[decision.pick], answer_fields(problem, steering, candidates, decision)
