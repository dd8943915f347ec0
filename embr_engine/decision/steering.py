"""The settings that every task shares, and the form of a task's defaults."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.decision.generators import GENERATORS, check_generator
from embr_engine.decision.picks import PICKS, PLAIN_PICKS
from embr_engine.decision.reranker import Reranker

MAX_CANDIDATES = 2000
MAX_DIVERSITY = 1e6


@dataclass(frozen=True, kw_only=True)
class Steering:
    """How candidates are made and one is picked. Each task has its own defaults."""

    generator: str
    diversity: float  # λ, or the wanted distance k: see Generator.strength
    candidates: int  # M
    temperature: float  # T
    loss: str
    alpha: float = 1.0
    pick: str = "embr"
    seed: int = 0
    reranker: Reranker | None = None  # in place of the shipped one

    def __post_init__(self) -> None:
        check_choice("generator", self.generator, tuple(GENERATORS))
        check_choice("pick", self.pick, tuple(PICKS))
        if GENERATORS[self.generator].strength == "k" and not 0 <= self.diversity <= 1:
            raise EmbrError(
                f"For {self.generator}, lambda stands for the wanted distance k, which must be "
                f"a share from 0 to 1, not {self.diversity}."
            )
        check_diversity(self.diversity)
        check_count(self.candidates)
        check_weighing(self.temperature, self.alpha)
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise EmbrError(f"seed must be a whole number, 0 or more, not {self.seed}.")

    def changed(self, **settings: Any) -> Self:
        """A copy with those of these settings that are not None."""
        return replace(
            self, **{name: value for name, value in settings.items() if value is not None}
        )

    def settings(self) -> dict[str, Any]:
        """Its words and numbers, which is all that files store: a re-ranker has its own."""
        return {name: value for name, value in vars(self).items() if name != "reranker"}

    @property
    def search_key(self) -> tuple[str, float, int, str]:
        """Steerings with equal keys share one sequence of candidates and one loss matrix."""
        diversity = self.diversity if GENERATORS[self.generator].strength else 0.0
        return self.generator, diversity, self.seed, self.loss


def check_diversity(diversity: float) -> None:
    if not 0 <= diversity <= MAX_DIVERSITY:
        raise EmbrError(
            f"lambda must be from 0 to the limit of {MAX_DIVERSITY:,.0f}, not {diversity}."
        )


def check_count(candidates: int) -> None:
    if not (isinstance(candidates, Integral) and 1 <= candidates <= MAX_CANDIDATES):
        raise EmbrError(
            f"candidates must be a whole number from 1 to the limit of {MAX_CANDIDATES}, "
            f"not {candidates}."
        )


def check_weighing(temperature: float, alpha: float) -> None:
    if not 0 <= temperature <= math.inf:
        raise EmbrError(f"temperature must be from 0 to inf, not {temperature}.")
    if not 0 < alpha <= 1:
        raise EmbrError(f"alpha must be above 0 and at most 1, not {alpha}.")


def steering_from(
    defaults: Callable[[str | None, bool], Steering], deep: bool, **settings: Any
) -> Steering:
    """A task's defaults, with those of these settings that are not None.

    Whoever gives λ gets one plain DivMBest list, and so does whoever asks for the paper's pick or
    sets its parameters. Naming a generator or a pick overrides that.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    if "pick" in given:
        is_plain = given["pick"] in PLAIN_PICKS
    else:
        is_plain = not given.keys().isdisjoint(("temperature", "alpha", "loss"))
    plain_generator = "divmbest" if is_plain or "diversity" in given else None
    steering = defaults(given.get("generator", plain_generator), deep).changed(**given)
    if steering.reranker and not PICKS[steering.pick].reranks:
        if "pick" in given:
            raise EmbrError(f"The pick {steering.pick} has no use for a re-ranker.")
        return steering.changed(pick="rerank-embr")
    return steering


Pair = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """Each pair of pairs is for classic cues, and then for deep ones."""

    subject: str  # in a message, such as "masks"
    tuned: Mapping[str, tuple[Pair, Pair]]  # λ (or k) and T, for each generator that is offered
    winners: tuple[tuple[str, str], tuple[str, str]]  # the generator and the pick
    candidates: int
    loss: str

    def steering(self, generator: str | None = None, deep: bool = False) -> Steering:
        """The winner; or plain EMBR, if a generator is named."""
        generator, pick = self.winners[deep] if generator is None else (generator, "embr")
        check_generator(generator, self.subject, self.tuned)
        diversity, temperature = self.tuned[generator][deep]
        return Steering(
            generator=generator,
            diversity=diversity,
            candidates=self.candidates,
            temperature=temperature,
            loss=self.loss,
            pick=pick,
        )
