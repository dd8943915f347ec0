"""How right poses are, given the truth, and the cases of PARSE and LSP."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.decision.problem import Problem
from embr_engine.imaging.pose_measures import joint_errors, pck, pcp
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.cases import Case, DataSource, Facts, FoundCases, Judge
from embr_engine.tasks.poses.data_sets import (
    PARSE_SIZE,
    PARSE_TRAINING_SIZE,
    joint_file_in,
    read_joint_file,
)
from embr_engine.tasks.poses.detection import MAX_OVERLAP, part_boxes
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import PoseProblem, build_pose_problem
from embr_engine.tasks.poses.training.sources import from_own_sides
from embr_engine.tasks.task import Model

_PARSE_SPLITS = {
    "test": slice(PARSE_TRAINING_SIZE, None),
    "train": slice(PARSE_TRAINING_SIZE),
    "all": slice(None),
}


@dataclass(frozen=True, eq=False)
class PoseTruth:
    """PCK or PCP against one person's joints."""

    problem: PoseProblem
    joints: np.ndarray  # J×2 in the model's order, NaN where unlabelled
    measure: str = "pck"  # or "pcp"

    def accuracies(self, labellings: np.ndarray) -> np.ndarray:
        poses, skeleton = self.problem.joints(labellings), self.problem.skeleton
        return (
            pcp(poses, self.joints, skeleton) if self.measure == "pcp" else pck(poses, self.joints)
        )


@dataclass(frozen=True, eq=False)
class PoseLabels:
    joints: np.ndarray  # 14×2, NaN where unlabelled
    own_sides: bool  # left and right are the person's own, and not the image's
    box: Box | None = None  # within the photo; None for all of it

    def set_up(self, image: np.ndarray, model: Model) -> tuple[Problem, Judge]:
        if isinstance(model.parameters, LearnedModel):
            raise EmbrError("Only a model of the 14 human joints can be evaluated or tuned.")
        person, joints = prepare_person(image, model.parameters, self.box), self.joints
        if self.own_sides and person.model.image_sides_only:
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


def joint_cases(source: DataSource) -> FoundCases | None:
    path = source.path if source.path.is_file() else joint_file_in(source.path)
    if path is None:
        return None
    table, split = read_joint_file(path), source.split
    people = list(zip(table.photos, table.joints, strict=True))
    if table.is_parse and len(people) == PARSE_SIZE:
        check_choice("For PARSE, the split", split or "test", tuple(_PARSE_SPLITS))
        people = people[_PARSE_SPLITS[split or "test"]]
    else:
        source.refuse_split()
    # Parts of these sets go round with the whole joint file, so a missing photo is no failure.
    return [
        Case(photo.name, photo, partial(PoseLabels, joints, not table.is_parse))
        for photo, joints in people
        if photo and not np.isnan(joints).all()
    ], []
