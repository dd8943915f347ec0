"""The decision that an exported list carries, where its scores alone would not give it."""

from typing import Any

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.formats.candidates import CandidateFile

_FIELD = "decision"


def record_decision(steering: Steering, decision: Decision) -> dict[str, Any]:
    """For a file's details. A re-ranker gives other weights, and a consensus has none."""
    if steering.pick in PLAIN_PICKS:
        return {}
    return {_FIELD: {"pick": decision.pick, "weights": decision.weights.tolist()}}


def has_record(content: CandidateFile) -> bool:
    is_plain = content.steering is None or content.steering.pick in PLAIN_PICKS
    return not is_plain and _FIELD in (content.details or {})


def recorded_decision(content: CandidateFile, candidates: Candidates, alpha: float) -> Decision:
    """The file's pick and weights, with the risks that follow from them."""
    record = (content.details or {})[_FIELD]
    try:
        pick, weights = record["pick"], np.array(record["weights"], float)
        is_sound = (
            type(pick) is int
            and 0 <= pick < len(candidates)
            and weights.shape == (len(candidates),)
            and ((weights >= 0) & (weights <= 1)).all()
            and abs(weights.sum() - 1) < 1e-6
        )
    except (KeyError, TypeError, ValueError, OverflowError):
        is_sound = False
    if not is_sound:
        raise EmbrError(
            "The decision that the file records is damaged. Give --temperature to weigh its "
            "scores afresh."
        )
    return Decision.of(candidates, np.ones(len(weights), bool), weights, alpha, pick)
