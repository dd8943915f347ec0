"""How right masks are, given the truth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image

from embr_engine.decision.problem import Problem
from embr_engine.imaging.hints import UNMARKED, Hints, impose_marks
from embr_engine.imaging.mask_measures import check_truth_size
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.cases import Judge
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem


@dataclass(frozen=True, eq=False)
class MaskTruth:
    """The IoU of a labelling's coarse mask, whose edge is not refined."""

    areas: np.ndarray  # (N + 2) × 2: true background and object in each variable, then marked ones

    @classmethod
    def of(
        cls, problem: "MaskProblem", mask: np.ndarray, ignored: np.ndarray | None = None
    ) -> Self:
        """``mask`` and ``ignored`` are H×W bool, at the photo's size."""
        check_truth_size(mask, problem.photo.shape)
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


def _shares(flags: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The flagged share of each pixel of a smaller map, flattened."""
    picture = Image.fromarray(flags.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BOX)).ravel()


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
