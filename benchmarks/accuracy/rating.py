"""Which classic masks are rated, how well, and how many wrong ones are called right.

"Ungated" is the calibration alone. ``clicks`` checks the ratings of deep masks.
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
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem

WRONG, CALLED_RIGHT = 0.5, 0.75  # a true accuracy below, and an expected one from
MIN_FOR_BINS = 20
Case = tuple[str, Problem, Callable[[Labelling], float]]  # with its set, and its true accuracy


@dataclass(frozen=True)
class Outcome:
    true: float
    ungated: float
    is_rated: bool


def masks(half: Half, photos: int | None) -> Iterator[Case]:
    for source in (
        rating_cases.everyday,
        rating_cases.other_objects,
        rating_cases.cracks,
        rating_cases.nuclei,
        rating_cases.blank_frames,
    ):
        for case in islice(source(half), photos):
            photo = prepare_photo(case.image)
            ignored = np.zeros_like(case.truth) if case.ignored is None else case.ignored
            for name, hints in case.hints.items():
                problem = build_problem(photo, hints)
                judge = partial(_refined_iou, problem, case.truth, ignored)
                yield "strokes" if name in SCRIBBLE_SETS else name, problem, judge


def _refined_iou(
    problem: MaskProblem, truth: np.ndarray, ignored: np.ndarray, labelling: np.ndarray
) -> float:
    return mask_iou(problem.refine(labelling), truth, ignored)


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


def main(tuning: bool = False, photos: int | None = None) -> None:
    """``photos`` limits each data set."""
    sets = outcomes(masks("tuning" if tuning else "held-out", photos), default_steering())
    heading = (
        *("classic cues", "rated", "their calibration error", f"wrong (below {WRONG})"),
        *(f"of those, expected to reach {CALLED_RIGHT}: ungated", "gated"),
    )
    print_table((row(*each) for each in sets.items()), heading)


if __name__ == "__main__":
    typer.run(main)
