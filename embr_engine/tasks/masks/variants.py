"""The sets of cues whose masks are pooled."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from embr_engine.decision.problem import Solvable
from embr_engine.tasks.masks.potts import PottsCrf

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem

LEANING = 2.0  # the factor on the odds of the object, either way
STIFFER = 4.0


def cue_sets(problem: "MaskProblem") -> list[tuple[Solvable, float]]:
    """The model at two λ, leaning each way, and smoother; then with more say for single cues."""
    chances = problem.unary[:, 1].clip(0, 1)

    def variant(view: np.ndarray, stiffness: float = 1) -> tuple[PottsCrf, float]:
        unary, weights = np.column_stack([1 - view, view]), stiffness * problem.weights
        return PottsCrf(unary, problem.edges, weights, problem.clamps, problem.sizes), 1.5

    leanings = (chances * by / (1 + chances * (by - 1)) for by in (LEANING, 1 / LEANING))
    sets: list[tuple[Solvable, float]] = [
        (problem, 1.0),
        (problem, 3.0),
        *map(variant, leanings),
        variant(chances, STIFFER),
    ]
    if problem.correction is not None:  # single cues know nothing of it
        return sets
    if "sam" in problem.layers:
        return sets + [variant((chances + problem.layers[name]) / 2) for name in ("sam", "dino")]
    odds = 0.3 * problem.cues.geodesic + 1.2 * problem.cues.svm
    return [*sets, variant(expit(odds)[problem.constraints.parents], 2)]
