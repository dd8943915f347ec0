"""The one gate between a risk and a claim that an answer is right.

Candidates that agree may all be wrong, so a low risk alone proves nothing. An answer is rated only
by a calibration that held on unseen photos, for that model, those settings and that kind of answer.
"""

from dataclasses import dataclass

import numpy as np

from embr_engine.decision.calibration import calibration_for
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picking import MIN_RIVAL_CHANCE
from embr_engine.decision.problem import HasChecks, HasEstimates, HasFeatures, HasRival, Problem
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering


@dataclass(frozen=True)
class Rating:
    """An expected accuracy, or the reason why there is none."""

    accuracy: float | None = None  # in the task's own measure: IoU, PCK or a scene's mean IoU
    reason: str = ""  # follows "not rated: "


def rate(
    problem: Problem,
    steering: Steering,
    candidates: Candidates,
    decision: Decision,
    chosen: int | None = None,
) -> Rating:
    """Of the pick, or of the ``chosen`` one of the distinct labellings, after ``settle``.

    A choice, of the pick too, settles which thing is meant. Where the problem can tell the two
    doubts apart, only that of the outline is then left.
    """
    if not (isinstance(problem, HasFeatures) and isinstance(problem, HasChecks)):
        return Rating(reason="such answers were never checked")
    if not problem.origin.is_shipped:
        return Rating(reason="this model was never checked")
    calibration = calibration_for(problem, steering)
    if calibration is None:
        return Rating(reason="these settings were never checked")
    if not calibration.passed_check:
        return Rating(reason="this model’s estimates failed their check")
    pick = int(decision.sequence[decision.pick])
    labelling = candidates.labellings[pick if chosen is None else chosen]
    estimate = problem.estimate(labelling) if isinstance(problem, HasEstimates) else None
    rival = problem.rival(candidates.labellings[pick]) if isinstance(problem, HasRival) else None
    is_rival = rival is not None and np.array_equal(labelling, rival.labelling)
    is_steered = not (chosen in (None, pick) or is_rival) or not decision.allowed.all()
    if is_steered and (estimate is None or chosen is None):
        return Rating(reason="you steered the choice")
    if reason := problem.why_unchecked(labelling):
        return Rating(reason=reason)
    if estimate is not None:
        return Rating(estimate.overall if chosen is None else estimate.if_meant)
    if not calibration.has_curve:
        return Rating(reason="such answers were never checked")
    if rival is None:
        return Rating(float(calibration.accuracy(decision.expected_loss)))
    # The curve was fitted to answers that are read the right way.
    both = np.stack([candidates.labellings[pick], rival.labelling])
    apart = float(problem.losses[steering.loss](both)[0, 1])
    weight = rival.chance if rival.chance >= MIN_RIVAL_CHANCE else 0
    own = calibration.accuracy((decision.expected_loss - weight * apart) / (1 - weight))
    return Rating(float(own * (1 - rival.chance * apart) if chosen is None else own))
