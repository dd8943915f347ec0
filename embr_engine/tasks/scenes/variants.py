"""The sets of cues whose label maps are pooled."""

from dataclasses import replace
from typing import TYPE_CHECKING

from embr_engine.decision.problem import Solvable

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.problem import SceneProblem

_CLASSIC_LEANING, _DEEP_LEANING = 0.06, 0.15  # of the threshold


def cue_sets(problem: "SceneProblem") -> list[tuple[Solvable, float]]:
    """The model at two λ, and with less and more say for the background."""
    step = _CLASSIC_LEANING if problem.scene.scorer.cues is None else _DEEP_LEANING

    def leaning(change: float) -> "SceneProblem":
        table = problem.table.copy()
        table[:, 0] += change
        return replace(problem, table=table)

    return [(problem, 1), (leaning(-step), 2), (problem, 4), (leaning(step), 2)]
