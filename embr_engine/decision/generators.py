"""Sequences of diverse labellings, and the table that describes them. The first is the MAP.

DivMBest: Batra, Yadollahpour, Guzman-Rivera and Shakhnarovich, ECCV 2012.
Perturb-and-MAP: Papandreou and Yuille, ICCV 2011.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from typing import Any, Literal

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.cardinality import ever_larger
from embr_engine.decision.distance import Reached, by_bisection, by_subgradient
from embr_engine.decision.problem import (
    HasBoundary,
    HasForeground,
    HasParts,
    HasRanking,
    HasVariants,
    Labelling,
    Problem,
    Solvable,
)

Stream = Iterator[Labelling | Reached]


@dataclass(frozen=True)
class Generator:
    title: str
    explanation: str
    strength: Literal["λ", "k"] | None  # what Steering.diversity means to it, if anything
    run: Callable[[Any, float, int], Stream]  # of a problem, the strength and a seed; it may end
    needs: tuple[type, str] = (object, "")  # a protocol of the problem, and the same in words
    takes_suggestions: bool = False  # the others promise something of every candidate

    def applies_to(self, problem: Problem) -> bool:
        return isinstance(problem, self.needs[0])

    def check_applies_to(self, problem: Problem) -> None:
        if not self.applies_to(problem):
            raise EmbrError(f"{self.title} does not apply to this task: it needs {self.needs[1]}.")


def _hamming_divmbest(problem: Solvable, strength: float, seed: int) -> Stream:
    solver = problem.open_solver()
    while True:
        labelling = solver.solve()
        yield labelling
        solver.penalise(labelling, strength)


def _pooled(problem: HasVariants, strength: float, seed: int) -> Stream:
    streams = [_hamming_divmbest(one, times * strength, seed) for one, times in problem.variants()]
    return map(next, cycle(streams))


def _boundary_divmbest(problem: HasBoundary, strength: float, seed: int) -> Stream:
    solver = problem.open_solver()
    while True:
        labelling = solver.solve()
        yield labelling
        solver.penalise(labelling, strength, problem.boundary(labelling))


def _perturb_and_map(problem: Problem, strength: float, seed: int) -> Stream:
    solver = problem.open_solver()
    for index in count(1):
        yield solver.solve()
        solver.perturb(partial(_gumbel_noise, strength, (seed, index)))


def _gumbel_noise(strength: float, seed: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    return strength * np.random.default_rng(seed).gumbel(size=shape)


GENERATORS = {
    "divmbest": Generator(
        "DivMBest",
        "Each candidate is pushed to differ from the earlier ones, anywhere.",
        "λ",
        _hamming_divmbest,
        takes_suggestions=True,
    ),
    "pooled": Generator(
        "DivMBest, pooled",
        "Several DivMBest lists take turns, each with its own λ or its own choice of cues.",
        "λ",
        _pooled,
        (HasVariants, "one of EMBR’s own models"),
        takes_suggestions=True,
    ),
    "boundary": Generator(
        "DivMBest, boundary",
        "Each candidate is pushed to differ from the earlier ones along their edges.",
        "λ",
        _boundary_divmbest,
        (HasBoundary, "answers that have a boundary, such as masks"),
        takes_suggestions=True,
    ),
    "perturb": Generator(
        "Perturb-and-MAP",
        "Each candidate is the best answer after fresh random noise is added to the model.",
        "λ",
        _perturb_and_map,
        takes_suggestions=True,
    ),
    "mbest": Generator(
        "M-best MAP",
        "The exact next-best answers in order of score, which barely differ.",
        None,
        lambda problem, strength, seed: problem.ranked(),
        (HasRanking, "an exact solver, as masks and poses have"),
    ),
    "maxdiv": Generator(
        "Max diversity",
        "Each pose has some part that is clear of that part in all the earlier ones.",
        None,
        lambda problem, strength, seed: problem.max_diverse(),
        (HasParts, "answers made of parts, such as poses"),
    ),
    "cardinality": Generator(
        "Cardinality",
        "Each mask is rewarded for being larger than the earlier ones.",
        "λ",
        lambda problem, strength, seed: ever_larger(problem, strength),
        (HasForeground, "answers with one foreground, such as masks"),
    ),
    "bisection": Generator(
        "Distance, bisection",
        "Bisection finds the least λ that sets each candidate a share k from all earlier ones.",
        "k",
        lambda problem, strength, seed: by_bisection(problem, strength),
    ),
    "subgradient": Generator(
        "Distance, subgradient",
        "Subgradient steps find a λ for each earlier candidate, to stay a share k from them all.",
        "k",
        lambda problem, strength, seed: by_subgradient(problem, strength),
    ),
}


def check_generator(name: str, task: str, offered: Iterable[str]) -> None:
    """Refuse a generator that is not among those ``offered`` for a task, such as "masks"."""
    if name in (offered := tuple(offered)):
        return
    message = f"For {task}, the generator must be one of {', '.join(offered)}, not {name!r}."
    if name in GENERATORS and (needs := GENERATORS[name].needs[1]):
        message += f" That one needs {needs}."
    raise EmbrError(message)
