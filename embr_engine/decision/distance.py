"""λ from a wanted distance k: the share of variables whose labels differ.

DivMBest is the Lagrangian relaxation of "at least k from every earlier labelling", and these
searches minimise its dual. The dual can have a gap, so a candidate may lie well past k. Where no λ
that was tried reaches k, the candidate is the one that came closest.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from embr_engine.decision.problem import Labelling, Problem

PRECISION = 0.01  # of λ, as a share of it
MIN_STRENGTH, FIRST_STRENGTH, MAX_STRENGTH = 1e-7, 0.05, 1e3
DESCENT_STEPS = 12


class Reached(NamedTuple):
    labelling: Labelling
    distance: float  # from the nearest earlier labelling
    multipliers: np.ndarray  # the λ of each earlier labelling, under which this one is the best


def by_bisection(problem: Problem, wanted: float) -> Iterator[Labelling | Reached]:
    """One λ for all the earlier labellings. With only one of them, this is the dual's minimum."""
    return _at_a_distance(problem, wanted, _bisect)


def by_subgradient(problem: Problem, wanted: float) -> Iterator[Labelling | Reached]:
    """A λ of its own for each earlier labelling."""
    return _at_a_distance(problem, wanted, _descend)


class _Trials:
    """Solves under one set of multipliers after another, and keeps the best outcome."""

    def __init__(self, problem: Problem, earlier: np.ndarray, wanted: float) -> None:
        self._problem, self._solver = problem, problem.open_solver()
        self._earlier, self._wanted = earlier, wanted
        self._applied = np.zeros(len(earlier))
        self._best_merit = -math.inf, -math.inf, -math.inf
        self.best = Reached(earlier[0], 0.0, self._applied)

    @property
    def have_reached(self) -> bool:
        return self.best.distance >= self._wanted

    def shortfalls(self, multipliers: np.ndarray) -> np.ndarray:
        """How much nearer than wanted the best labelling lies to each earlier one."""
        for index in np.flatnonzero(multipliers != self._applied):
            self._solver.penalise(self._earlier[index], multipliers[index] - self._applied[index])
        self._applied = multipliers
        labelling = self._solver.solve()
        differs = (self._earlier != labelling).reshape(*self._earlier.shape[:2], -1).any(axis=2)
        distances = np.count_nonzero(differs, axis=1) / len(labelling)
        nearest = float(distances.min())
        merit = min(nearest, self._wanted), self._problem.score(labelling), -multipliers.sum()
        if merit > self._best_merit:
            self._best_merit, self.best = merit, Reached(labelling, nearest, multipliers)
        return self._wanted - distances


def _at_a_distance(
    problem: Problem, wanted: float, search: Callable[[_Trials, np.ndarray], None]
) -> Iterator[Labelling | Reached]:
    earlier = [problem.open_solver().solve()]
    yield earlier[0]
    multipliers = np.zeros(0)
    while True:
        trials = _Trials(problem, np.stack(earlier), wanted)
        if not trials.have_reached:  # the MAP itself is far enough only when k is 0
            search(trials, np.append(multipliers, 0))
        yield trials.best
        earlier.append(trials.best.labelling)
        # A search that failed says nothing of the scale at which the next might succeed.
        multipliers = trials.best.multipliers if trials.have_reached else np.zeros(len(earlier) - 1)


def _bisect(trials: _Trials, last: np.ndarray) -> None:
    weak, strong = 0.0, math.inf
    strength, stride = last.max() or FIRST_STRENGTH, 1.25
    while strong > max(weak * (1 + PRECISION), MIN_STRENGTH) and weak < MAX_STRENGTH:
        if trials.shortfalls(np.full(len(last), strength)).max() > 0:
            weak = strength
        else:
            strong = strength
        if strong == math.inf:
            strength, stride = min(weak * stride, MAX_STRENGTH), stride * 1.5
        elif weak == 0:
            strength, stride = strong / stride, stride * 1.5
        else:
            strength = math.sqrt(weak * strong)


def _descend(trials: _Trials, last: np.ndarray) -> None:
    """The dual's minimum is often a tie among labellings that all fall short of k. So the steps
    first only raise multipliers, ever faster, until k is reached. Shrinking subgradient steps
    then look for a better labelling on the way down."""
    multipliers, length = 0.8 * last, 0.15 * (last.max() or FIRST_STRENGTH)
    for step in count(1):
        shortfalls = np.maximum(trials.shortfalls(multipliers), 0)
        if trials.have_reached:
            break
        if length > MAX_STRENGTH:
            return
        multipliers = multipliers + length * shortfalls / np.linalg.norm(shortfalls)
        length *= 1.15 if step < 15 else 2  # by then the scale is wrong, or k is out of reach
    for step in range(DESCENT_STEPS):
        shortfalls = trials.shortfalls(multipliers)
        shortfalls[(multipliers == 0) & (shortfalls < 0)] = 0
        if not shortfalls.any():
            return
        stride = length / 2 * 0.8**step / np.linalg.norm(shortfalls)
        multipliers = np.maximum(multipliers + stride * shortfalls, 0)
