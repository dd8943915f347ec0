"""The scribble CRF's learned weights against the hand-set ones, and the rounds that they take."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from rich.progress import track

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import SCRIBBLE_SETS, ScribbleCase, read_scribble_cases
from benchmarks.table import figure, gain, print_table
from embr_engine.base.threads import single_threaded_blas
from embr_engine.cli.console import console
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.risk import decide
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.evaluation import MaskTruth
from embr_engine.tasks.masks.model import MODELS, ScribbleModel
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem
from embr_engine.tasks.masks.terms import HAND_SET
from embr_engine.tasks.masks.training.fitting import FITS, CrfSample, Fit
from embr_engine.tasks.masks.training.learning import at_hand_set_scale, unlearned

PLANES = 10
TITLES = {"ssvm": "structured SVM", "likelihood": "likelihood"}


@cache
def prepared(path: Path) -> PreparedPhoto:
    """Both models have the same superpixels and features."""
    return prepare_photo(load_image(path))


def problem_of(case: ScribbleCase, model: ScribbleModel, hints: Hints) -> MaskProblem:
    return build_problem(replace(prepared(case.photo), model=unlearned(model, "classic")), hints)


def sample_of(case: ScribbleCase, model: ScribbleModel, hints: Hints) -> CrfSample:
    problem = problem_of(case, model, hints)
    assert problem.terms is not None
    return CrfSample(problem.terms, MaskTruth.of(problem, case.truth, case.ignored))


def box_of(case: ScribbleCase) -> Hints:
    rows, columns = (np.flatnonzero(case.truth.any(axis=axis)).tolist() for axis in (1, 0))
    box = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
    return Hints(np.zeros_like(case.scribbles), box)


def fitted(method: str, samples: Sequence[CrfSample], planes: int = PLANES) -> Fit:
    fit = FITS[method](samples, planes, lambda: None)
    return fit._replace(weights=at_hand_set_scale(fit.weights, samples))


def ious(case: ScribbleCase, model: ScribbleModel, choices: Sequence[np.ndarray]) -> list[float]:
    """Of plain EMBR's refined pick, under each vector of weights."""
    problem = problem_of(case, model, Hints(case.scribbles))
    assert problem.terms is not None
    steering, found = default_steering("divmbest"), []
    for weights in choices:
        candidates = find_candidates(problem.terms.crf(weights), steering)
        found.append(100 * case.iou(problem.refine(candidates[decide(candidates, steering).pick])))
    return found


def compare(name: str, round_rows: list[list[str]]) -> Iterator[list[str]]:
    model, tuning = MODELS[name], read_scribble_cases(DATA, "tuning")
    samples = [sample_of(case, model, Hints(case.scribbles)) for case in tuning]
    boxes = [sample_of(case, model, box_of(case)) for case in tuning if case.set_name != "dense"]
    on_all = {}
    for method in FITS:
        fitted(method, samples[:1])  # loads or compiles the kernels
        for planes in (1, PLANES):
            began = time.process_time()
            on_all[method] = fit = fitted(method, samples, planes)
            seconds = figure(time.process_time() - began, "{:.1f} s")
            iou = figure(100 * float(np.mean([sample.accuracy(fit.weights) for sample in samples])))
            round_rows.append([name, TITLES[method], str(planes), str(fit.rounds), seconds, iou])
    on_boxes = fitted("ssvm", boxes)

    held_out, columns = read_scribble_cases(DATA, "held-out"), []
    for set_name in SCRIBBLE_SETS:
        own = [each for each, c in zip(samples, tuning, strict=True) if c.set_name == set_name]
        fits = [*(fitted(method, own) for method in FITS), *on_all.values(), on_boxes]
        choices = [HAND_SET, *(fit.weights for fit in fits)]
        cases = track([c for c in held_out if c.set_name == set_name], set_name, console=console)
        hand_set, *learned = np.array([ious(case, model, choices) for case in cases]).T
        columns.append([figure(hand_set.mean()), *(gain(each - hand_set) for each in learned)])
    labels = [
        ("hand-set", ""),
        *((title, data) for data in ("its own set", "all three") for title in TITLES.values()),
        (TITLES["ssvm"], "boxes alone"),
    ]
    for label, *cells in zip(labels, *columns, strict=True):
        yield [name, *label, *cells]


def main() -> None:
    round_rows: list[list[str]] = []
    rows = [row for name in MODELS for row in compare(name, round_rows)]
    print_table(rows, ("model", "weights", "fitted on", *SCRIBBLE_SETS))
    print_table(round_rows, ("model", "method", "M", "rounds", "processor time", "training IoU"))


if __name__ == "__main__":
    with single_threaded_blas():
        main()
