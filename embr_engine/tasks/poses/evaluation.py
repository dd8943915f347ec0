"""How right poses are, given the truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.decision.problem import Problem
from embr_engine.imaging.pose_measures import joint_errors, pck, pcp
from embr_engine.imaging.skeleton import Box
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.cases import Facts, Judge
from embr_engine.tasks.poses.detection import MAX_OVERLAP, part_boxes
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import prepare_box
from embr_engine.tasks.poses.training.sources import from_own_sides

if TYPE_CHECKING:
    from embr_engine.tasks.poses.problem import PoseProblem


@dataclass(frozen=True, eq=False)
class PoseTruth:
    """PCK or PCP against one person's joints."""

    problem: "PoseProblem"
    joints: np.ndarray  # 14×2 in BODY's order, NaN where unlabelled
    measure: str = "pck"  # or "pcp"

    def accuracies(self, labellings: np.ndarray) -> np.ndarray:
        measure = {"pck": pck, "pcp": pcp}[self.measure]
        return measure(self.problem.joints(labellings), self.joints)


@dataclass(frozen=True, eq=False)
class PoseLabels:
    joints: np.ndarray  # 14×2, NaN where unlabelled
    own_sides: bool  # left and right are the person's own, and not the image's
    box: Box | None = None

    def set_up(
        self, image: np.ndarray, model: PoseModel, cues: DeepCues | None
    ) -> tuple[Problem, Judge]:
        person, joints = prepare_box(image, model, self.box), self.joints
        if self.own_sides and model.image_sides_only:
            joints = from_own_sides(Path(), joints).joints
        problem = build_pose_problem(person)

        def judge(found: np.ndarray) -> Facts:
            return {
                **{n: PoseTruth(problem, joints, n).accuracies(found) for n in ("pck", "pcp")},
                "near": joint_errors(problem.joints(found), joints) <= 1,
                "labelled": ~np.isnan(joints[:, 0]),
                "suppresses": covers(part_boxes(person, found)) > MAX_OVERLAP,
            }

        return problem, judge


def covers(boxes: np.ndarray) -> np.ndarray:
    """K×B×4 -> K×K: [i, j] is the largest share of a box of i that the same box of j covers."""
    starts, ends = boxes[..., :2], boxes[..., 2:]
    shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    return (shared.clip(0).prod(axis=3) / (ends - starts).prod(axis=2)[:, None]).max(axis=2)
