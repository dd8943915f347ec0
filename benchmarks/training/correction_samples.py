"""Corrections to train on. A program makes them, less tidily than the user of ``effort``."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from benchmarks.accuracy.effort_user import next_stroke
from benchmarks.scribble_sets import ScribbleCase
from benchmarks.training.fusion_samples import VOC_MARGIN
from benchmarks.training.simulated_hints import HABITS, Habit, SimulatedUser
from embr_engine.imaging.hints import BACKGROUND, OBJECT, UNMARKED, Hints
from embr_engine.networks.perceptron import Perceptron
from embr_engine.project.marks import rasterise
from embr_engine.tasks.masks.correction_study import CorrectionEvidence, study_correction
from embr_engine.tasks.masks.corrections import find_correction
from embr_engine.tasks.masks.evidence import corrected
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.problem import build_problem, problem_from

MAX_STROKES = 8
GOOD_ENOUGH = 0.96  # IoU
# People also go on with their first strokes without a look at the mask.
UNSEEING = Habit(0.15, (0, 1), (1, 2), (0.3, 0.8), (0.15, 0.35), careful=False)


@dataclass(frozen=True, eq=False)
class CorrectionSample:
    study: CorrectionEvidence
    right: np.ndarray  # the share of each variable that is known to be the object
    counted: np.ndarray  # the share whose truth is known


def samples_on(
    photo: PreparedPhoto, case: ScribbleCase, network: Perceptron | None, rng: np.random.Generator
) -> Iterator[CorrectionSample]:
    """One object, at the working size. ``network`` answers each correction, so that the next
    meets its own mistakes. Without one, each mask is solved afresh."""
    user = SimulatedUser(
        case.truth,
        photo.scene.memberships.argmax(axis=1)[photo.scene.superpixels.regions.labels],
        rng,
    )
    if rng.random() < 0.6:
        hints = Hints(_stroke(case, np.zeros_like(case.truth), rng))
    else:
        hints = user.hints(HABITS[rng.choice(len(HABITS), p=[habit.share for habit in HABITS])])
    problem = build_problem(photo, hints)
    for _ in range(MAX_STROKES):
        mask = problem.refine(problem.open_solver().solve())
        if case.iou(mask) > GOOD_ENOUGH:
            return
        added = (
            user.hints(UNSEEING).marks
            if rng.random() < UNSEEING.share
            else _stroke(case, mask, rng)
        )
        hints = Hints(np.where(added == UNMARKED, hints.marks, added), hints.box, shown=mask)
        hints = hints.with_box_around_strokes()
        if correction := find_correction(hints, hints.marks):
            study = study_correction(photo, hints, correction)
            yield _sample(study, case)
            if network:
                problem = problem_from(photo, hints, hints, corrected(study, network))
        if not (network and mask.any()):
            problem = build_problem(photo, replace(hints, shown=None))


def _stroke(case: ScribbleCase, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From a dab to a long line, of any width, and not always on the largest wrong region."""
    if mask.any() and rng.random() < 0.25:
        x, y = next_stroke(case, mask).points[1]
        regions = ndimage.label((mask != case.truth) & (mask == mask[int(y), int(x)]))[0]
        overlooked = mask ^ (regions == regions[int(y), int(x)])
        mask = overlooked if case.iou(overlooked) < 1 else mask
    stroke = next_stroke(case, mask, 0.25 * rng.random() ** 1.5)
    if rng.random() < 0.3:
        stroke = stroke.model_copy(update={"radius": rng.uniform(1, 5)})
    marks = rasterise([stroke], mask.shape)
    marks[marks == np.where(case.truth, BACKGROUND, OBJECT)] = UNMARKED
    return marks


def _sample(study: CorrectionEvidence, case: ScribbleCase) -> CorrectionSample:
    counted = ~case.ignored
    if case.set_name == "voc":
        # These masks stop short of the outline. Only a grazing stroke may learn to shave it.
        margin = ndimage.binary_dilation(case.truth, iterations=VOC_MARGIN) & ~case.truth
        counted &= ~margin | study.correction.rim
    return CorrectionSample(
        study, *study.constraints.parts.means([case.truth & counted, counted]).T
    )
