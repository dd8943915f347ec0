"""A growing list of candidates, with repeats stored once."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from embr_engine.base.errors import check_choice
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.distance import Reached
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.problem import (
    Features,
    HasFeatures,
    HasList,
    HasSuggestions,
    Labelling,
    Problem,
)
from embr_engine.decision.steering import Steering

LEADING_SUGGESTIONS = 5
# Beside suggestions, what the generator makes is a variation of the MAP, with this much of the
# weight that its score would give it. At full weight, they would outvote every other answer.
VARIATION_SHARE = 0.005
MIN_CHANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Candidates:
    """M candidates in generation order, over K distinct labellings in order of first appearance."""

    labellings: np.ndarray  # K × ...
    sequence: np.ndarray  # M indices into labellings
    scores: np.ndarray  # M original scores
    losses: np.ndarray  # K × K
    # From a generator that is given a distance k, M values each; NaN for the MAP.
    distances: np.ndarray | None = None  # the share that differs from the nearest earlier candidate
    strengths: np.ndarray | None = None  # the λ found; the largest, where each earlier one has one
    is_exhausted: bool = False  # the generator has no more, so M may be less than was asked for
    features: Callable[[], Features] | None = None  # of the K, measured once and on demand
    consensus: int | None = None  # the labelling that was blended from the others

    def __len__(self) -> int:
        return len(self.sequence)

    def __getitem__(self, index: int) -> Labelling:
        return self.labellings[self.sequence[index]]

    def covers(self, count: int) -> bool:
        """Whether a search for ``count`` candidates would add nothing to these."""
        return self.is_exhausted or len(self) >= count

    def search_report(self) -> dict[str, list[float | None]]:
        """For JSON: the distance reached and the λ found by each candidate, if there are such."""
        columns = {"distances": self.distances, "lambdas": self.strengths}
        return {
            name: [None if math.isnan(value) else value for value in column.tolist()]
            for name, column in columns.items()
            if column is not None
        }


class CandidateSearch:
    """Runs a generator one candidate at a time: stop calling to cancel, call again to extend.

    Its length counts the candidates asked for. Once a generator has run out, asking adds none:
    making up the number with repeats would give them weight.
    """

    def __init__(self, problem: Problem, steering: Steering) -> None:
        check_choice("loss", steering.loss, tuple(problem.losses))
        self._problem, self._will_rerank = problem, PICKS[steering.pick].reranks
        self._loss = problem.losses[steering.loss]
        self._stream: Iterator[_Candidate]
        if isinstance(problem, HasList):
            self._stream = (_Candidate(*entry) for entry in problem.listed())
            self._is_given_distance = False
        else:
            generator = GENERATORS[steering.generator]
            generator.check_applies_to(problem)
            self._stream = _generated(problem, steering)
            self._is_given_distance = generator.strength == "k"
            if generator.takes_suggestions and isinstance(problem, HasSuggestions):
                self._stream = _with_suggestions(problem, self._stream)
        self._index_of: dict[bytes, int] = {}
        self._labellings: list[Labelling] = []
        self._sequence: list[int] = []
        self._figures: list[list[float]] = []
        self._asked = 0

    def __len__(self) -> int:
        return self._asked

    def advance(self) -> None:
        """Make one more candidate, if the generator has one."""
        made = next(self._stream, None)
        self._asked += 1
        if made is None:
            return
        index = self._index_of.setdefault(made.labelling.tobytes(), len(self._labellings))
        if index == len(self._labellings):
            self._labellings.append(made.labelling)
        self._sequence.append(index)
        self._figures.append([made.score, made.distance, made.strength])

    def snapshot(self) -> Candidates:
        """The candidates so far; safe to hand to another thread."""
        labellings, sequence = np.stack(self._labellings), np.array(self._sequence)
        scores, distances, strengths = np.array(self._figures).T.copy()
        if not self._is_given_distance:
            distances = strengths = None
        with single_threaded_blas():  # once, for all the products that a loss may take
            losses, is_exhausted = self._loss(labellings), len(sequence) < self._asked
        features = None
        if isinstance(self._problem, HasFeatures):
            features = cache(partial(_features, self._problem, labellings, sequence, scores))
            if self._will_rerank:
                features()  # on this thread, rather than on the one that draws
        return Candidates(
            labellings, sequence, scores, losses, distances, strengths, is_exhausted, features
        )


def _features(
    problem: HasFeatures, labellings: np.ndarray, sequence: np.ndarray, scores: np.ndarray
) -> Features:
    firsts = np.unique(sequence, return_index=True)[1]
    return {"score": scores[firsts] - scores[0], **problem.features(labellings)}


class _Candidate(NamedTuple):
    labelling: Labelling
    score: float
    distance: float = math.nan
    strength: float = math.nan


def _generated(problem: Problem, steering: Steering) -> Iterator[_Candidate]:
    for made in GENERATORS[steering.generator].run(problem, steering.diversity, steering.seed):
        if isinstance(made, Reached):
            labelling, distance, multipliers = made
            yield _Candidate(labelling, problem.score(labelling), distance, multipliers.max())
        else:
            yield _Candidate(made, problem.score(made))


def _with_suggestions(
    problem: HasSuggestions, generated: Iterator[_Candidate]
) -> Iterator[_Candidate]:
    """The MAP, the first few suggestions, and then the generator and the others in turn.

    A suggestion's score is the MAP's plus T × the log of the ratio of their chances.
    """
    yield (first := next(generated))
    if not (suggestions := problem.suggestions()):
        yield from generated
        return
    temperature = problem.calibrated_temperature
    discount = temperature * math.log(VARIATION_SHARE)
    variations = (one._replace(score=one.score + discount) for one in generated)
    for index, (labelling, chance) in enumerate(suggestions[1:]):
        if index >= LEADING_SUGGESTIONS:
            yield from islice(variations, 1)
        odds = max(chance, MIN_CHANCE) / max(suggestions[0].chance, MIN_CHANCE)
        yield _Candidate(labelling, first.score + temperature * math.log(odds))
    yield from variations


def find_candidates(
    problem: Problem, steering: Steering, checkpoint: Checkpoint = no_progress
) -> Candidates:
    search = CandidateSearch(problem, steering)
    for _ in range(steering.candidates):
        checkpoint()
        search.advance()
    return search.snapshot()
