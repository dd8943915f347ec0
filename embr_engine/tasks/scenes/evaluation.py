"""How right label maps are, given the truth, and the cases of VOC and COCO sets."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import first_few
from embr_engine.decision.problem import Problem
from embr_engine.formats.voc import CLASS_FOLDER
from embr_engine.imaging.mask_measures import check_truth_size, mean_iou
from embr_engine.tasks.cases import Case, DataSource, FoundCases, Judge
from embr_engine.tasks.scenes.examples import Example, ExampleSet, read_examples
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import SceneProblem, build_scene_problem
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.task import Model


@dataclass(frozen=True, eq=False)
class LabelMapTruth:
    """The mean IoU of a whole scene, over the classes that are true or answered in it."""

    problem: SceneProblem
    areas: np.ndarray  # N×(1+C): each region's pixels of each true class

    @classmethod
    def of(cls, problem: SceneProblem, labels: np.ndarray) -> Self:
        """``labels`` is H×W uint8, numbered as ``problem.label_map`` is. 255 is not judged."""
        check_truth_size(labels, problem.scene.shape)
        height, width = problem.proposals.regions.shape
        small = Image.fromarray(labels).resize((width, height), Image.Resampling.NEAREST)
        counts = problem.proposals.label_counts(np.asarray(small), len(problem.classes) + 1)
        return cls(problem, counts.astype(float) * (labels.size / (height * width)))

    def overlaps(self, labellings: np.ndarray) -> np.ndarray:
        """K×2×(1+C): each class's intersection with the truth, then its union."""
        (regions, classes), judged = self.areas.shape, self.areas.sum(axis=1)
        overlaps = np.empty((len(labellings), 2, classes))
        for row, labelling in zip(overlaps, labellings, strict=True):
            said = self.problem.region_classes(labelling)
            row[0] = np.bincount(said, self.areas[np.arange(regions), said], classes)
            row[1] = np.bincount(said, judged, classes) - row[0]
        overlaps[:, 1] += self.areas.sum(axis=0)
        return overlaps

    def accuracies(self, labellings: np.ndarray) -> np.ndarray:
        return mean_iou(*self.overlaps(labellings).swapaxes(0, 1))


@dataclass(frozen=True, eq=False)
class SceneLabels:
    example: Example

    def set_up(self, image: np.ndarray, model: Model) -> tuple[Problem, Judge]:
        problem = build_scene_problem(prepare_scene(image, model.parameters))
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


def data_set_cases(source: DataSource, scorer: Scorer) -> FoundCases | None:
    path, split = source.path, source.split
    if not (source.images or path.is_file() or (path / CLASS_FOLDER).is_dir()):
        return None
    if split is None and (path / "ImageSets" / "Segmentation" / "test.txt").is_file():
        split = "test"
    splits = [name.strip() for name in split.split(",")] if split else []
    found = read_examples(path, source.images, splits)
    return scene_cases(found, scorer), found.notes
