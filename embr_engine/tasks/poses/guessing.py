"""Every animal or person on a photo, each with its pose decided."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.risk import Decision
from embr_engine.decision.steering import Steering
from embr_engine.imaging.pose_measures import PCK_SHARE, pose_size
from embr_engine.imaging.skeleton import Box
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.poses.learned.animals import (
    PRESENCE_UNIT,
    PreparedAnimal,
    find_animals,
    prepare_animal,
)
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.prepared import PreparedPerson
from embr_engine.tasks.poses.problem import PoseProblem, build_pose_problem
from embr_engine.tasks.poses.task import box_within

_SAME_PLACE = 0.25  # of the size: two classes of one skeleton that lie so close are one animal
_KNOWN_PLACE = 0.6  # of the size: how far an animal's centre may lie from the middle of its box


@dataclass(frozen=True, eq=False)
class Guess:
    label: str
    box: Box | None
    problem: PoseProblem
    found: Candidates  # as the generator gave them
    candidates: Candidates
    decision: Decision

    @classmethod
    def of(
        cls,
        label: str,
        box: Box | None,
        prepared: PreparedPerson,
        steering: Steering,
        checkpoint: Checkpoint = no_progress,
    ) -> "Guess":
        problem = build_pose_problem(prepared)
        found = find_candidates(problem, steering, checkpoint)
        return cls(label, box, problem, found, *settle(problem, found, steering))

    @property
    def joints(self) -> np.ndarray:
        """J×2 in the model's skeleton, NaN where not in view."""
        return self.problem.joints(self.candidates[self.decision.pick])

    @property
    def joint_risks(self) -> np.ndarray:
        """The chance that each is wrong. Of one that was left out: that it is in view."""
        problem, weights, pick = self.problem, self.decision.labelling_weights, self.joints
        poses = problem.joints(self.candidates.labellings[: len(weights)])
        tolerance = PCK_SHARE * max(float(pose_size(pick)), problem.least_size)
        # A soft limit, since the truth lies near a candidate and not on it.
        squares = np.nan_to_num(np.square((poses - pick) / tolerance).sum(axis=2))
        risks = weights @ (squares / (1 + squares))
        if not isinstance(problem.person, PreparedAnimal):
            return risks
        in_view = problem.person.view_chances
        return np.where(np.isnan(pick[:, 0]), in_view, 1 - in_view * (1 - risks)).clip(0, 1)

    @property
    def chance(self) -> float:
        """That it is there at all."""
        return chance_of(self.problem.presence)


def chance_of(presence: float) -> float:
    return float(expit(PRESENCE_UNIT * presence))


def animals_of_all_classes(
    image: np.ndarray, model: LearnedModel, checkpoint: Checkpoint = no_progress, least: float = 0
) -> list[PreparedAnimal]:
    """The surest first. ``least`` is the presence that one must have."""
    found = [one for each in model.classes for one in find_animals(image, each, checkpoint, least)]
    kept: list[PreparedAnimal] = []
    for animal in sorted(found, key=lambda animal: -animal.presence):
        kept += [animal] * (not _has_other_class(animal, kept))
    return kept


def new_animals(
    image: np.ndarray, model: LearnedModel, known: Sequence[PoseObject], checkpoint: Checkpoint
) -> list[tuple[Box, LearnedModel]]:
    """The box and class of each that has no pose yet. A known pose stands for the nearest."""
    animals, shape = animals_of_all_classes(image, model, checkpoint), image.shape[:2]
    for item in known:
        middle = complex(*np.reshape(item.extent(shape), (2, 2)).mean(axis=0))
        gaps = [abs(each.looks[0].placement.centre - middle) / each.size for each in animals]
        if not item.crowd and min(gaps, default=np.inf) < _KNOWN_PLACE:
            del animals[int(np.argmin(gaps))]
    boxes = ((box_within(each.box, shape), each.model) for each in animals)
    return [(box, own) for box, own in boxes if box]


def animal_of_any_class(image: np.ndarray, model: LearnedModel, box: Box) -> PreparedAnimal:
    """Of the class that suits the box best."""
    animals = (prepare_animal(image, each, box) for each in model.classes)
    return max(animals, key=lambda animal: animal.presence)


def _has_other_class(animal: PreparedAnimal, surer: Sequence[PreparedAnimal]) -> bool:
    centre = animal.looks[0].placement.centre
    return any(
        other.model is not animal.model
        and other.model.skeleton.joints == animal.model.skeleton.joints
        and abs(other.looks[0].placement.centre - centre) < _SAME_PLACE * animal.size
        for other in surer
    )
