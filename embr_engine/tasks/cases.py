"""A case is a photo, what the model is told about it, and the truth.

Its labels turn it into a ``Problem``, and into a judge of that problem's labellings.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.problem import Problem
from embr_engine.formats.exchange import first_few
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import Box
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem
from embr_engine.tasks.poses.detection import MAX_OVERLAP, part_boxes
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import prepare_box
from embr_engine.tasks.poses.training.people import from_own_sides
from embr_engine.tasks.scenes.examples import Example, ExampleSet
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.truth import LabelMapTruth, MaskTruth, PoseTruth

Facts = dict[str, np.ndarray]
"""About K labellings: K values of each instance-level measure by its name, and for the corpus
either ``overlaps`` (K×2×C: each class's intersection and union) or APK's ``near`` (K×J),
``labelled`` (J) and ``suppresses`` (K×K)."""

Judge = Callable[[np.ndarray], Facts]


class Labels(Protocol):
    def set_up(self, image: np.ndarray, model: Any, cues: DeepCues | None) -> tuple[Problem, Judge]:
        """The slow step, which every λ shares."""


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    photo: Path  # cases of one photo stay together in folds and resamples
    read_labels: Callable[[], Labels]  # not at once: a data set's masks need not fit in memory


@dataclass(frozen=True, eq=False)
class MaskLabels:
    hints: Hints
    mask: np.ndarray
    ignored: np.ndarray | None = None

    def set_up(
        self, image: np.ndarray, model: ScribbleModel, cues: DeepCues | None
    ) -> tuple[Problem, Judge]:
        problem = build_problem(prepare_photo(image, model, cues), self.hints)
        problem = zoomed_problem(problem) or problem
        truth = MaskTruth.of(problem, self.mask, self.ignored)
        return problem, lambda found: {
            "iou": truth.accuracies(found),
            "overlaps": truth.overlaps(found),
        }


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


@dataclass(frozen=True, eq=False)
class SceneLabels:
    example: Example

    def set_up(
        self, image: np.ndarray, model: Scorer, cues: DeepCues | None
    ) -> tuple[Problem, Judge]:
        problem = build_scene_problem(prepare_scene(image, model))
        truth = LabelMapTruth.of(problem, self.example.class_map(problem.classes))
        return problem, lambda found: {
            "mean-iou": truth.accuracies(found),
            "overlaps": truth.overlaps(found),
        }


def scene_cases(found: ExampleSet, scorer: Scorer) -> list[Case]:
    """A class that the scorer lacks counts as background."""
    if (labelled := found.counts()) and labelled.keys().isdisjoint(scorer.classes):
        raise EmbrError(
            f"The model knows none of the labelled classes ({first_few(list(labelled), 5)}), "
            f"only {first_few(scorer.classes, 5)}. Use one that has learned them."
        )
    return [
        Case(each.labels.key, each.photo, partial(SceneLabels, each)) for each in found.examples
    ]


def covers(boxes: np.ndarray) -> np.ndarray:
    """K×B×4 -> K×K: [i, j] is the largest share of a box of i that the same box of j covers."""
    starts, ends = boxes[..., :2], boxes[..., 2:]
    shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    return (shared.clip(0).prod(axis=3) / (ends - starts).prod(axis=2)[:, None]).max(axis=2)


def spaced(cases: list[Case], most: int) -> list[Case]:
    """No more than ``most``, from all along the list."""
    return [cases[n * len(cases) // most] for n in range(most)] if len(cases) > most else cases
