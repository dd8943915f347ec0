"""Endless sequences of diverse labellings. The first is always the MAP.

DivMBest: Batra, Yadollahpour, Guzman-Rivera and Shakhnarovich, ECCV 2012.
Perturb-and-MAP: Papandreou and Yuille, ICCV 2011.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

import numpy as np

from embr_engine.decision.problem import HasBoundary, Labelling, Problem
from embr_engine.errors import EmbrError

Generator = Callable[[Problem, float, int], Iterator[Labelling]]


def hamming_divmbest(problem: Problem, strength: float, seed: int) -> Iterator[Labelling]:
    solver = problem.open_solver()
    while True:
        labelling = solver.solve()
        yield labelling
        solver.penalise(labelling, strength)


def boundary_divmbest(problem: Problem, strength: float, seed: int) -> Iterator[Labelling]:
    if not isinstance(problem, HasBoundary):
        raise EmbrError("Boundary diversity needs a task whose answers have a boundary.")
    solver = problem.open_solver()
    while True:
        labelling = solver.solve()
        yield labelling
        solver.penalise(labelling, strength, problem.boundary(labelling))


def perturb_and_map(problem: Problem, strength: float, seed: int) -> Iterator[Labelling]:
    solver = problem.open_solver()
    for index in count(1):
        yield solver.solve()
        solver.perturb(partial(_gumbel_noise, strength, (seed, index)))


def _gumbel_noise(strength: float, seed: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    return strength * np.random.default_rng(seed).gumbel(size=shape)


GENERATORS: dict[str, Generator] = {
    "divmbest": hamming_divmbest,
    "boundary": boundary_divmbest,
    "perturb": perturb_and_map,
}
