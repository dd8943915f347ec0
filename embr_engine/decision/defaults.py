"""The form of a task's defaults."""

from collections.abc import Mapping
from dataclasses import dataclass

from embr_engine.decision.generators import check_generator
from embr_engine.decision.steering import Steering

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
