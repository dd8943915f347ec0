"""One frame's candidate poses: the states of one link of the chain."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PICKS
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.imaging.skeleton import Box, Skeleton
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.task import prepare_box

if TYPE_CHECKING:
    from embr_engine.tasks.poses.problem import PoseProblem

_PICK_BONUS = 1e-5  # so that the frame's own pick wins a tie


@dataclass(frozen=True, eq=False)
class FrameCandidates:
    poses: np.ndarray  # K×J×2, the distinct candidates; NaN for joints that the model lacks
    costs: np.ndarray  # K, on the scale of a loss; the frame's own pick has the least
    risks: np.ndarray  # K expected losses
    box: Box | None  # where it was searched; None is the whole frame
    is_deep: bool
    presence: float = 0.0  # below 0 nobody is seen; see poses.presence
    skeleton: Skeleton = PoseModel.skeleton  # of the model that found the poses

    @property
    def pick(self) -> np.ndarray:
        """The pose that this frame would have on its own."""
        return self.poses[self.costs.argmin()]

    def forced(self) -> "FrameCandidates":
        """With a person whatever the score, as the user or the frames before have shown."""
        return replace(self, presence=max(self.presence, 0.0))


class FrameSearch(NamedTuple):
    frame: FrameCandidates
    problem: "PoseProblem"
    candidates: Candidates
    decision: Decision


def search_frame(
    image: np.ndarray,
    model: PoseModel,
    steering: Steering,
    box: Box | None = None,
    checkpoint: Checkpoint = no_progress,
) -> FrameSearch:
    """A pose costs its risk, or under a pick that heeds no risk, its loss against the pick."""
    from embr_engine.tasks.poses.problem import build_pose_problem

    problem = build_pose_problem(prepare_box(image, model, box))
    candidates, decision = settle(problem, find_candidates(problem, steering, checkpoint), steering)
    weights, pick = decision.labelling_weights, decision.sequence[decision.pick]
    losses = candidates.losses[: len(weights), : len(weights)]
    capped = np.minimum(losses, steering.alpha)
    costs = capped @ weights if PICKS[steering.pick].takes == "safest" else capped[:, pick]
    costs[pick] -= _PICK_BONUS
    columns = problem.joints(candidates.labellings[: len(weights)]), costs, losses @ weights
    poses, costs, risks = (column.astype(np.float32) for column in columns)
    frame = FrameCandidates(
        poses,
        costs,
        risks.clip(0, 1),
        box,
        model.cues is not None,
        problem.presence,
        model.skeleton,
    )
    return FrameSearch(frame, problem, candidates, decision)
