"""All that EMBR asks of a task. Scores are maximised."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

Labelling = np.ndarray
"""One answer, its variables along the first axis. All of a problem's have one shape and type."""

Loss = Callable[[np.ndarray], np.ndarray]
"""K stacked labellings -> K×K losses in 0–1; [i, j] is for answering i when j is true."""

Features = Mapping[str, np.ndarray]
"""K values of each feature, by its name. Stored re-rankers rely on what a name means."""


class Origin(NamedTuple):
    task: str  # its name
    cues: str  # "classic" or "deep"
    is_shipped: bool  # whether the model is the one that comes with EMBR
    has_reranker: bool = True  # if not, a pick that re-ranks goes by the model's own scores


class Hypothesis(NamedTuple):
    labelling: Labelling
    chance: float  # that it is the answer meant


class Estimate(NamedTuple):
    """An answer's expected accuracy."""

    overall: float
    if_meant: float  # once it is known to be the thing that the user means


class Solver(Protocol):
    """Finds best labellings while the unary scores change, keeping its work between calls."""

    def solve(self) -> Labelling:
        """The best labelling under the current unary scores."""

    def penalise(
        self, labelling: Labelling, strength: float, where: np.ndarray | None = None
    ) -> None:
        """Subtract ``strength`` from each chosen (variable, label), or only those in ``where``.

        A negative strength takes an earlier penalty back.
        """

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        """Make the unary scores the original ones plus ``noise(shape)``."""


class Solvable(Protocol):
    def open_solver(self) -> Solver:
        """A fresh solver at the original scores. It never overturns a hard constraint."""


class Problem(Solvable, Protocol):
    @property
    def losses(self) -> Mapping[str, Loss]:
        """The losses that suit this task, by name."""

    def score(self, labelling: Labelling) -> float:
        """The original score, free of penalties and noise."""


@runtime_checkable
class HasBoundary(Problem, Protocol):
    """What boundary diversity needs of a problem."""

    def boundary(self, labelling: Labelling) -> np.ndarray:
        """True for each variable that has a neighbour of another label."""


@runtime_checkable
class HasForeground(Problem, Protocol):
    """What cardinality diversity needs: an exact solver, and labellings that are True or False."""

    def fullest(self) -> Labelling:
        """The labelling with all the foreground that the hard constraints allow."""


@runtime_checkable
class HasSuggestions(Protocol):
    """A problem that knows of answers which no generator need find, such as a network's."""

    def suggestions(self) -> Sequence[Hypothesis]:
        """None, or the MAP and then the others, the most useful first."""

    @property
    def calibrated_temperature(self) -> float:
        """The T at which the candidates' weights are to be these chances."""


@runtime_checkable
class HasRival(Protocol):
    """A problem with a doubt that no score tells, such as which way a person faces."""

    def rival(self, labelling: Labelling) -> Hypothesis | None:
        """The same answer read the other way, with the chance that this is the right way."""


@runtime_checkable
class HasEstimates(Protocol):
    """A problem that may know more of an answer's accuracy than its risk tells."""

    def estimate(self, labelling: Labelling) -> Estimate | None: ...


@runtime_checkable
class HasList(Protocol):
    """A problem whose candidates are given. It needs no generator, and ignores the one chosen."""

    def listed(self) -> Iterator[tuple[Labelling, float]]:
        """Each candidate with its score. A repeat may have a score of its own."""


@runtime_checkable
class HasRanking(Protocol):
    """What exact M-best MAP needs of a problem."""

    def ranked(self) -> Iterator[Labelling]:
        """Every labelling that obeys the hard constraints, once each, from the best score down."""


@runtime_checkable
class HasParts(Protocol):
    """What max diversity needs of a problem."""

    def max_diverse(self) -> Iterator[Labelling]:
        """The MAP, then labellings with some part clear of that part in all the earlier ones."""


@runtime_checkable
class HasFeatures(Protocol):
    """What the re-ranker and calibrated risk need of a problem."""

    @property
    def origin(self) -> Origin: ...

    def features(self, labellings: np.ndarray) -> Features:
        """Of K whole labellings, of which the first is the MAP."""


@runtime_checkable
class HasChecks(Protocol):
    """What a rating needs of a problem."""

    def why_unchecked(self, labelling: Labelling) -> str | None:
        """None if the calibration was checked on answers of this kind; else why not, in a phrase.

        It must be quick: the window asks at each move of a slider.
        """


@runtime_checkable
class HasConsensus(Protocol):
    def consensus(
        self, labellings: np.ndarray, weights: np.ndarray, safest: int, loss: str, alpha: float
    ) -> Labelling:
        """A labelling of less risk than the ``safest`` of these K, or else that one.

        It obeys the hard constraints, and keeps whatever all that have weight agree on.
        """


@runtime_checkable
class HasVariants(Protocol):
    """What pooling needs of a problem."""

    def variants(self) -> Sequence[tuple[Solvable, float]]:
        """The same question under several sets of cues, each with a multiple of λ. Itself first."""
