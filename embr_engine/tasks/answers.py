"""From a stored object to its stored answer, and what is stored besides the answer itself."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.cards import cards_for
from embr_engine.decision.estimates import Estimates, estimate
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PICKS
from embr_engine.decision.problem import Problem
from embr_engine.decision.rating import rate
from embr_engine.decision.risk import Decision, weigh
from embr_engine.decision.steering import Steering
from embr_engine.project.document import Document
from embr_engine.tasks.task import Model, NoAnswerError, PhotoProblems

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

    Of a ``chosen`` one only the outline is in doubt, and not which object is meant.
    Answers that are not rated are queued by their risk. A re-ranker's weights are sharper than
    the model's and would flatter it, so it is then taken under the model's.
    """
    card = int(decision.sequence[decision.pick]) if chosen is None else chosen

    def risk_under(weights: np.ndarray) -> float:
        return min(float(candidates.losses[card, : len(weights)] @ weights), 1.0)  # may round up

    risk = risk_under(decision.labelling_weights)
    accuracy = rate(problem, steering, candidates, decision, chosen).accuracy
    outline = accuracy
    if chosen is None:
        outline = rate(problem, steering, candidates, decision, card).accuracy
    if chosen is not None:
        cards = cards_for(problem, steering, candidates, decision, including=chosen)
        risk = next(each.risk for each in cards if each.labelling == chosen)
    elif accuracy is None and PICKS[steering.pick].reranks:
        found = len(decision.sequence) - (candidates.consensus is not None)
        allowed = allowed_labellings(candidates, decision)
        plain = weigh(candidates, steering.temperature, 1, found, allowed=allowed)
        risk = risk_under(plain.labelling_weights)
    entropy = estimates_behind(steering, candidates, decision).likeness_entropy
    return {
        "risk": risk,
        "entropy": entropy,
        "accuracy": accuracy,
        "outline_accuracy": None if outline == accuracy else outline,
        "checked": accuracy is not None,
    }


def solve_objects(
    model: Model,
    image: np.ndarray,
    document: Document,
    object_ids: Iterable[int],
    steering: Steering | None = None,
    checkpoint: Checkpoint = no_progress,
) -> Document:
    """The document with the answers that the window would store for these objects."""
    task, problems = model.task, PhotoProblems(model, image)
    steering = steering or model.default_steering()
    state = "fixed" if document.status == "accepted" else "picked"
    for object_id in object_ids:
        checkpoint()
        problem = problems.of(document, object_id)
        candidates, decision = settle(
            problem, find_candidates(problem, steering, checkpoint), steering
        )
        try:
            answer = {**task.finish(problem, candidates[decision.pick], checkpoint)}
        except NoAnswerError:
            document = document.without_object(object_id)
            continue
        answer |= answer_fields(problem, steering, candidates, decision)
        answer |= {"state": state, "cues": model.cue_kind}
        document = document.with_object(document.find(object_id).model_copy(update=answer))
    return document


def decided(
    problem: Problem, steering: Steering, candidates: Candidates, decision: Decision
) -> dict[str, Any]:
    """What a report says of every task's answer."""
    return {
        "pick": decision.pick,
        "risk": decision.risk,
        "expected_accuracy": rate(problem, steering, candidates, decision).accuracy,
        "scores": candidates.scores.tolist(),
        "weights": decision.weights.tolist(),
        "risks": decision.risks.tolist(),
        **candidates.search_report(),
    }
