"""The grid search behind the scribble defaults: ``python -m benchmarks.training.tune``.

It sees only the tuning half of the data. One setting at a time moves over its grid, twice round,
to raise the pick's IoU, averaged over the three sets. T is searched in every step.
The cap α stays off: its gains on so few photos did not hold on simulated strokes.
"""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import ScribbleCase, read_scribble_cases
from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.risk import decide
from embr_engine.decision.steering import Steering
from embr_engine.imaging.hints import Hints, impose_marks
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import resize_mask, shrink_hints
from embr_engine.tasks.masks.cues import Cues, object_chances, weigh_cues
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import DEFAULT_MODEL, PAPER_MODEL, ScribbleModel
from embr_engine.tasks.masks.photo import PreparedPhoto, prepare_photo
from embr_engine.tasks.masks.problem import potts_crf
from embr_engine.tasks.masks.refine import EdgeSettings, refine_edge
from embr_engine.tasks.masks.seeds import Constraints, constrain, find_seeds

Grid = Mapping[str, Sequence[float]]

# The first value of each list is where the search starts.
MODEL_GRID: Grid = {
    "edge_weight": (1, 0.5, 2, 4),
    "svm": (0.1, 0.25, 0.5),
    "geodesic": (0.5, 0.25, 1),
    "contrast": (1, 0.3, 2),
    "boundary": (4, 2, 8),
}
PAPER_GRID: Grid = {"edge_weight": (2, 1, 4, 8), "svm": (2, 1, 4), "contrast": (1, 2, 4)}
DIVERSITIES = {
    "divmbest": (0.02, 0.01, 0.015, 0.03, 0.05),
    "boundary": (0.1, 0.03, 0.3),
    "perturb": (0.5, 0.25, 1, 2),
}
WEIGHING_GRID: Grid = {"temperature": (100, 30, 300, 1000, math.inf)}
EDGE_GRID: Grid = {
    "band": (5, 3, 8),
    "colour_radius": (1.5, 0.7, 3),
    "inertia": (2, 0.5, 1, 4),
    "smoothness": (4, 2, 8),
}
# A smaller gain, in points of IoU, is taken for noise.
MIN_GAIN = 0.15


@dataclass(frozen=True)
class Trial:
    """A case, with all the work done that no searched setting changes."""

    case: ScribbleCase
    photo: PreparedPhoto
    constraints: Constraints
    cues: Cues
    right: np.ndarray  # true object pixels in each variable
    wrong: np.ndarray

    def candidates(self, model: ScribbleModel, steering: Steering) -> Candidates:
        chances = object_chances(self.cues, model)
        crf = potts_crf(self.photo.scene, self.constraints, chances, model)
        return find_candidates(crf, steering)

    def iou(self, labelling: np.ndarray) -> float:
        return self.right[labelling].sum() / (self.right.sum() + self.wrong[labelling].sum())


def prepare_trials(model: ScribbleModel) -> list[Trial]:
    prepare = cache(lambda path: prepare_photo(load_image(path), model))
    trials = []
    for case in read_scribble_cases(DATA, "tuning"):
        photo = prepare(case.photo)
        shape = photo.scene.superpixels.regions.labels.shape
        hints = shrink_hints(Hints(case.scribbles), shape)
        seeds = find_seeds(photo.scene, hints)
        constraints, cues = (
            constrain(photo.scene, hints, seeds),
            weigh_cues(photo.scene, seeds, model),
        )
        sides = (resize_mask(side & ~case.ignored, shape) for side in (case.truth, ~case.truth))
        right, wrong = constraints.parts.means(sides).T * constraints.parts.sizes
        trials.append(Trial(case, photo, constraints, cues, right, wrong))
    return trials


def mean_over_sets(trials: list[Trial], ious: Sequence[float]) -> float:
    names = np.array([trial.case.set_name for trial in trials])
    return 100 * float(np.mean([np.mean(ious, where=names == name) for name in np.unique(names)]))


def search(grid: Grid, measure: Callable[..., float], rounds: int = 2) -> dict[str, Any]:
    best, measure = {name: values[0] for name, values in grid.items()}, cache(measure)
    for name in [*grid] * rounds:
        for value in grid[name]:
            if measure(**best | {name: value}) > measure(**best) + MIN_GAIN:
                best[name] = value
    return best


def best_weighing(
    trials: list[Trial], model: ScribbleModel, steering: Steering
) -> tuple[float, Steering]:
    """The best T for this model and λ, and the IoU that they reach."""
    lists = [(trial, trial.candidates(model, steering)) for trial in trials]

    def measure(**weighing: float) -> float:
        tried = steering.changed(**weighing)
        ious = [trial.iou(found[decide(found, tried).pick]) for trial, found in lists]
        return mean_over_sets(trials, ious)

    weighing = search(WEIGHING_GRID, measure, rounds=1)
    best = measure(**weighing), steering.changed(**weighing)
    first = mean_over_sets(trials, [trial.iou(found[0]) for trial, found in lists])
    print(f"MAP {first:.2f}, pick {best[0]:.2f}:", asdict(model), best[1], file=sys.stderr)
    return best


def tune_defaults() -> None:
    trials = prepare_trials(DEFAULT_MODEL)
    weigh = cache(lambda model, steering: best_weighing(trials, model, steering))

    def tune_generator(
        generator: str, model: ScribbleModel, grid: Grid
    ) -> tuple[ScribbleModel, Steering]:
        def setting(diversity: float, **weights: Any) -> tuple[ScribbleModel, Steering]:
            return replace(model, **weights), default_steering(generator).changed(
                diversity=diversity
            )

        whole_grid = {"diversity": DIVERSITIES[generator], **grid}
        best = setting(**search(whole_grid, lambda **values: weigh(*setting(**values))[0]))
        return best[0], weigh(*best)[1]

    model, steering = tune_generator("divmbest", DEFAULT_MODEL, MODEL_GRID)
    print(model, steering, sep="\n", flush=True)
    for generator in sorted(DIVERSITIES.keys() - {"divmbest"}):
        print(tune_generator(generator, model, {})[1], flush=True)
    print(tune_edge(trials, model, steering))


def tune_paper_model() -> None:
    """Its weights alone: both models share the default steering."""
    trials, steering = prepare_trials(PAPER_MODEL), default_steering("divmbest")

    def measure(**weights: Any) -> float:
        lists = (trial.candidates(replace(PAPER_MODEL, **weights), steering) for trial in trials)
        picks = (found[decide(found, steering).pick] for found in lists)
        return mean_over_sets(trials, list(map(Trial.iou, trials, picks)))

    print(replace(PAPER_MODEL, **search(PAPER_GRID, measure)))


def tune_edge(trials: list[Trial], model: ScribbleModel, steering: Steering) -> EdgeSettings:
    picks = []
    for trial in trials:
        found = trial.candidates(model, steering)
        picks.append(found[decide(found, steering).pick][trial.constraints.parts.labels])

    def measure(**values: Any) -> float:
        settings, ious = EdgeSettings(**values), []
        for trial, coarse in zip(trials, picks, strict=True):
            mask = refine_edge(trial.photo.pyramid, coarse, math.inf, lambda: None, settings)
            ious.append(trial.case.iou(impose_marks(mask, trial.case.scribbles)))
        print(f"refined {mean_over_sets(trials, ious):.2f}:", settings, file=sys.stderr)
        return mean_over_sets(trials, ious)

    return EdgeSettings(**search(EDGE_GRID, measure))


if __name__ == "__main__":
    with single_threaded_blas():
        tune_defaults()
        tune_paper_model()
