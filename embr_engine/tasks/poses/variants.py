"""The sets of cues whose poses are pooled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.decision.problem import Solvable
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.solver import PoseSolver

if TYPE_CHECKING:
    from embr_engine.tasks.poses.problem import PoseProblem


def cue_sets(problem: "PoseProblem") -> list[tuple[Solvable, float]]:
    """The model at two λ; trusting the photo more than its springs; and trusting it less."""
    return [(problem, 1), (problem, 0.4), (_Sprung(problem, 0.4), 1), (_Sprung(problem, 2.5), 1)]


@dataclass(frozen=True, eq=False)
class _Sprung:
    """With springs of another stiffness. To be quick, it keeps to the MAP's level."""

    plain: "PoseProblem"
    stiffness: float

    def open_solver(self) -> PoseSolver:
        levels, level = list(self.plain.person.levels), self.plain.open_solver().solve()[0, 0]
        old = levels[level]
        tree = old.tree._replace(springs=old.tree.springs * np.float32(self.stiffness))
        levels[level] = Messages(tree, old.unary, relations=old.relations)
        return self.plain.solver_on(levels).kept_to(level)
