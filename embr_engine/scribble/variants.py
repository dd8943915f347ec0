"""The sets of cues whose candidates are pooled."""

from typing import TYPE_CHECKING

from embr_engine.decision.problem import Problem

if TYPE_CHECKING:
    from embr_engine.scribble.problem import ScribbleProblem


def cue_sets(problem: "ScribbleProblem") -> list[tuple[Problem, float]]:
    return [(problem, 1), (problem, 4)]
