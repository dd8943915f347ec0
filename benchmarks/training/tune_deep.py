"""The search behind λ and T for deep scribble cues: ``python -m benchmarks.training.tune_deep``.

It sees only the tuning half. Many settings give equally good picks, and among those it takes the
one whose risk lies closest to the true error.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import read_scribble_cases
from benchmarks.table import print_table
from benchmarks.training.tune import MIN_GAIN
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.risk import decide
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.image import load_image
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.evaluation import MaskTruth
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem

DIVERSITIES = {
    "divmbest": (0.005, 0.01, 0.015, 0.02, 0.03),
    "boundary": (0.01, 0.03, 0.1),
    "perturb": (0.15, 0.3),
}
TEMPERATURES = (10, 30, 100, 300, math.inf)


@dataclass(frozen=True)
class DeepTrial:
    set_name: str
    problem: MaskProblem
    truth: MaskTruth


def figures(trials: Sequence[DeepTrial], generator: str, diversity: float) -> np.ndarray:
    """For each T, over the sets: the IoU of the pick, the MAP and the best, and |risk − error|."""
    steering = default_steering(generator, deep=True).changed(diversity=diversity)
    rows = []
    for trial in trials:
        found = find_candidates(trial.problem, steering)
        ious = trial.truth.accuracies(found.labellings)[found.sequence]
        decisions = (decide(found, steering.changed(temperature=one)) for one in TEMPERATURES)
        rows.append(
            [(ious[d.pick], ious[0], ious.max(), abs(d.risk - 1 + ious[d.pick])) for d in decisions]
        )
    names = np.array([trial.set_name for trial in trials])
    return 100 * np.mean(
        [np.array(rows)[names == name].mean(axis=0) for name in set(names)], axis=0
    )


def tune(trials: Sequence[DeepTrial]) -> None:
    for generator, diversities in DIVERSITIES.items():
        table = np.array(
            [
                (diversity, temperature, *row)
                for diversity in diversities
                for temperature, row in zip(
                    TEMPERATURES, figures(trials, generator, diversity), strict=True
                )
            ]
        )
        good = table[table[:, 2] >= table[:, 2].max() - MIN_GAIN]
        print_table(
            ([f"{value:.4g}" for value in row] for row in table),
            (f"{generator}: λ", "T", "EMBR", "MAP", "oracle", "risk’s error"),
        )
        print("\nChosen λ and T:", *good[good[:, 5].argmin(), :2])


def prepare_trials() -> list[DeepTrial]:
    trials = []
    for case in read_scribble_cases(DATA, "tuning"):
        photo = prepare_photo(load_image(case.photo), cues=DeepCues())
        problem = build_problem(photo, Hints(case.scribbles))
        truth = MaskTruth.of(problem, case.truth, case.ignored)
        trials.append(DeepTrial(case.set_name, problem, truth))
    return trials


if __name__ == "__main__":
    tune(prepare_trials())
