"""How right masks are, given the truth, and the layout of scribble data sets."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.decision.problem import Problem
from embr_engine.formats.masks import load_mask, load_strokes, read_samples, values_in
from embr_engine.formats.pairing import pair_by_stem
from embr_engine.imaging.hints import OBJECT, UNMARKED, Hints, impose_marks
from embr_engine.imaging.mask_measures import check_truth_size
from embr_engine.tasks.cases import Case, DataSource, FoundCases, Judge
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem
from embr_engine.tasks.task import Model


@dataclass(frozen=True, eq=False)
class MaskTruth:
    """The IoU of a labelling's coarse mask, whose edge is not refined."""

    areas: np.ndarray  # (N + 2) × 2: true background and object in each variable, then marked ones

    @classmethod
    def of(cls, problem: MaskProblem, mask: np.ndarray, ignored: np.ndarray | None = None) -> Self:
        """``mask`` and ``ignored`` are H×W bool, at the photo's size."""
        check_truth_size(mask, problem.photo.shape)
        counted = np.ones_like(mask) if ignored is None else ~ignored
        marks, count = problem.working_hints.marks, len(problem.sizes)
        # A marked pixel keeps its side whatever its variable says.
        marked = count + impose_marks(np.zeros(marks.shape, bool), marks)
        is_open = marks == UNMARKED
        if problem.line:  # but the thin reading may leave out the object strokes
            is_open |= marks == OBJECT
        places = np.where(is_open, problem.regions, marked).ravel()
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

    def set_up(self, image: np.ndarray, model: Model) -> tuple[Problem, Judge]:
        problem = build_problem(prepare_photo(image, model.parameters, model.cues), self.hints)
        problem = zoomed_problem(problem) or problem
        truth = MaskTruth.of(problem, self.mask, self.ignored)
        return problem, lambda found: {
            "iou": truth.accuracies(found),
            "overlaps": truth.overlaps(found),
        }


def scribble_cases(source: DataSource) -> FoundCases | None:
    root, scribbles = source.path, source.scribbles
    if not (scribbles or all((root / name).is_dir() for name in ("images", "masks"))):
        return None
    source.refuse_split()
    if scribbles is None and not (root / "scribbles").is_dir():
        others = " or ".join(str(path) for path in sorted(root.glob("scribbles*")))
        raise EmbrError(f"{root} has no folder scribbles. Give --scribbles {others or 'DIR'}.")
    strokes = pair_by_stem(root / "images", scribbles or root / "scribbles")
    masks = pair_by_stem(root / "images", root / "masks", "masks")
    mask_of = dict(masks.pairs)
    cases = [
        Case(photo.name, photo, partial(_read_labels, photo, marks, mask_of[photo]))
        for photo, marks in strokes.pairs
        if photo in mask_of
    ]
    return cases, list(dict.fromkeys(strokes.failures + masks.failures))


def _read_labels(photo: Path, scribbles: Path, mask: Path) -> MaskLabels:
    marks = load_strokes(scribbles, photo)
    return MaskLabels(Hints(marks), *load_true_mask(mask, marks.shape))


def load_true_mask(path: Path, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The mask, and the band to ignore: GrabCut's 128 between 0 and 255, or VOC's 255 beside 1."""
    mask, (samples, palette) = load_mask(path, shape), read_samples(path, shape)
    levels = samples if samples.ndim == 2 else samples[..., 0]
    if set(values_in(np.ascontiguousarray(levels))) == {0, 1, 255}:
        return mask, levels == 255
    if palette is not None:
        levels = palette[levels, 0]
    has_band = set(values_in(np.ascontiguousarray(levels))) == {0, 128, 255}
    return mask, (levels == 128) & has_band
