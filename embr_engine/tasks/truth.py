"""How right a problem's labellings are, from 0 to 1. All that takes pixels is counted once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.hints import UNMARKED, impose_marks
from embr_engine.imaging.pose_measures import pck, pcp

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem
    from embr_engine.tasks.poses.problem import PoseProblem
    from embr_engine.tasks.scenes.problem import SceneProblem


@dataclass(frozen=True, eq=False)
class MaskTruth:
    """The IoU of a labelling's coarse mask, whose edge is not refined."""

    areas: np.ndarray  # (N + 2) × 2: true background and object in each variable, then marked ones

    @classmethod
    def of(
        cls, problem: "MaskProblem", mask: np.ndarray, ignored: np.ndarray | None = None
    ) -> Self:
        """``mask`` and ``ignored`` are H×W bool, at the photo's size."""
        _check_size(mask, problem.photo.shape)
        counted = np.ones_like(mask) if ignored is None else ~ignored
        marks, count = problem.working_hints.marks, len(problem.sizes)
        # A marked pixel keeps its side whatever its variable says.
        marked = count + impose_marks(np.zeros(marks.shape, bool), marks)
        places = np.where(marks == UNMARKED, problem.regions, marked).ravel()
        sides = (_shares(side & counted, marks.shape) for side in (~mask, mask))
        areas = np.stack([np.bincount(places, side, count + 2) for side in sides], axis=1)
        return cls(areas * (mask.size / marks.size))

    def overlaps(self, labellings: np.ndarray) -> np.ndarray:
        """K×2×2: the intersections with the truth, then the unions, of background and object."""
        wrong, right = (labellings @ self.areas[:-2] + self.areas[-1]).T
        outside, inside = self.areas.sum(axis=0)
        areas = [[outside - wrong, right], [outside + inside - right, inside + wrong]]
        return np.moveaxis(np.array(areas), 2, 0)

    def accuracies(self, labellings: np.ndarray) -> np.ndarray:
        shared, union = self.overlaps(labellings)[:, :, 1].T
        return np.divide(shared, union, out=np.ones(len(union)), where=union > 0).clip(0, 1)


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
class LabelMapTruth:
    """The mean IoU of a whole scene, over the classes that are true or answered in it."""

    problem: "SceneProblem"
    areas: np.ndarray  # N×(1+C): each region's pixels of each true class

    @classmethod
    def of(cls, problem: "SceneProblem", labels: np.ndarray) -> Self:
        """``labels`` is H×W uint8, numbered as ``problem.label_map`` is. 255 is not judged."""
        _check_size(labels, problem.scene.shape)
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


def mean_iou(shared: np.ndarray, union: np.ndarray) -> np.ndarray:
    """Over the classes, along axis 1. One that is neither true nor answered has no IoU."""
    missed = np.divide(union - shared, union, out=np.zeros_like(union), where=union > 0)
    return 1 - missed.sum(axis=1) / (union > 0).sum(axis=1).clip(1)


def _check_size(truth: np.ndarray, shape: tuple[int, ...]) -> None:
    if truth.shape != shape:
        raise EmbrError(
            f"The truth is {truth.shape[1]}×{truth.shape[0]}, "
            f"but its photo is {shape[1]}×{shape[0]}."
        )


def _shares(flags: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The flagged share of each pixel of a smaller map, flattened."""
    picture = Image.fromarray(flags.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BOX)).ravel()
