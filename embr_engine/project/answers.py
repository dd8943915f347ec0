"""What is stored with an answer, besides the answer itself."""

import numpy as np

from embr_engine.decision.calibration import expected_accuracy
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.estimates import Estimates, estimate
from embr_engine.decision.problem import Labelling, Problem
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.decision.verdict import settle

AnswerFields = dict[str, float | None]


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
    """The risk, entropy and accuracy of the pick, or of another labelling, after ``settle``."""
    pick, weights = int(decision.sequence[decision.pick]), decision.labelling_weights
    card = pick if chosen is None else chosen
    risk = min(float(candidates.losses[card, : len(weights)] @ weights), 1.0)  # sums may round up
    return {
        "risk": risk,
        "entropy": estimates_behind(steering, candidates, decision).likeness_entropy,
        "accuracy": expected_accuracy(problem, steering, risk),
    }


def answer_to(problem: Problem, steering: Steering) -> tuple[Labelling, AnswerFields]:
    candidates, decision = settle(problem, find_candidates(problem, steering), steering)
    return candidates[decision.pick], answer_fields(problem, steering, candidates, decision)
