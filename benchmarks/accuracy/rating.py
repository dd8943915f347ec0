"""Which answers are rated, how well, and how many wrong ones are called right.

``python -m benchmarks.accuracy.rating segment|paste classic|deep``.
"Ungated" is the calibration alone.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import typer

from benchmarks.accuracy import rating_cases
from benchmarks.measures import mask_iou
from benchmarks.scribble_sets import SCRIBBLE_SETS, Half
from benchmarks.table import at_most, figure, print_table
from benchmarks.training.calibration import reliability
from embr_engine.decision import calibration
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.problem import HasEstimates, Labelling, Problem
from embr_engine.decision.rating import rate
from embr_engine.decision.steering import Steering
from embr_engine.networks.cues import DeepCues, choose_cues
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem
from embr_engine.tasks.registry import TASKS
from embr_engine.tasks.scenes.evaluation import LabelMapTruth
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.scorer_file import load_scorer

WRONG, CALLED_RIGHT = 0.5, 0.75  # a true accuracy below, and an expected one from
MIN_FOR_BINS = 20
Case = tuple[str, Problem, Callable[[Labelling], float]]  # with its set, and its true accuracy


@dataclass(frozen=True)
class Outcome:
    true: float
    ungated: float
    is_rated: bool


def masks(cues: DeepCues | None, half: Half, photos: int | None) -> Iterator[Case]:
    for source in (
        rating_cases.everyday,
        rating_cases.other_objects,
        rating_cases.cracks,
        rating_cases.nuclei,
        rating_cases.blank_frames,
    ):
        for case in islice(source(half), photos):
            photo = prepare_photo(case.image, cues=cues)
            ignored = np.zeros_like(case.truth) if case.ignored is None else case.ignored
            for name, hints in case.hints.items():
                problem = build_problem(photo, hints)
                problem = zoomed_problem(problem) or problem
                judge = partial(_refined_iou, problem, case.truth, ignored)
                yield "strokes" if name in SCRIBBLE_SETS else name, problem, judge


def _refined_iou(
    problem: MaskProblem, truth: np.ndarray, ignored: np.ndarray, labelling: np.ndarray
) -> float:
    return mask_iou(problem.refine(labelling), truth, ignored)


def _mean_iou(truth: LabelMapTruth, labelling: np.ndarray) -> float:
    return float(truth.accuracies(labelling[None])[0])


def scenes(cues: DeepCues | None, half: Half, photos: int | None) -> Iterator[Case]:
    scorer = load_scorer(cues=cues)
    known, foreign = (
        rating_cases.known_scenes(half, scorer.classes),
        rating_cases.foreign_scenes(half),
    )
    for case in (*islice(known, photos), *islice(foreign, photos)):
        problem = build_scene_problem(prepare_scene(case.image, scorer))
        truth = LabelMapTruth.of(problem, case.labels)
        yield case.set_name, problem, partial(_mean_iou, truth)


def outcomes(cases: Iterable[Case], steering: Steering) -> dict[str, list[Outcome]]:
    sets: dict[str, list[Outcome]] = {}
    for name, problem, judge in cases:
        found, decision = settle(problem, find_candidates(problem, steering), steering)
        fit = calibration.calibration_for(problem, steering)
        ungated = float(fit.accuracy(decision.expected_loss)) if fit and fit.has_curve else 0
        if isinstance(problem, HasEstimates) and (own := problem.estimate(found[decision.pick])):
            ungated = own.overall
        is_rated = rate(problem, steering, found, decision).accuracy is not None
        sets.setdefault(name, []).append(Outcome(judge(found[decision.pick]), ungated, is_rated))
    return sets


def row(name: str, cases: list[Outcome]) -> tuple[str, ...]:
    rated, error = [case for case in cases if case.is_rated], ""
    if len(rated) >= MIN_FOR_BINS:
        bins = reliability(*np.array([(c.ungated, c.true) for c in rated]).T)
        target = at_most(calibration.MAX_CALIBRATION_ERROR)
        error = figure(calibration.calibration_error(bins), "{:.3f}", target)
    wrong = [case for case in cases if case.true < WRONG]
    flattered = [case for case in wrong if case.ungated >= CALLED_RIGHT]
    counts = len(wrong), len(flattered), sum(case.is_rated for case in flattered)
    return f"{name} ({len(cases)})", f"{len(rated) / len(cases):.0%}", error, *map(str, counts)


def main(task: str, cues: str, tuning: bool = False, photos: int | None = None) -> None:
    """``photos`` limits each data set."""
    source = {"segment": masks, "paste": scenes}[task]
    cases = source(choose_cues(cues), "tuning" if tuning else "held-out", photos)
    sets = outcomes(cases, TASKS[task].default_steering(None, cues == "deep"))
    heading = (
        *(f"{task}, {cues} cues", "rated", "their calibration error", f"wrong (below {WRONG})"),
        *(f"of those, expected to reach {CALLED_RIGHT}: ungated", "gated"),
    )
    print_table((row(*each) for each in sets.items()), heading)


if __name__ == "__main__":
    typer.run(main)
