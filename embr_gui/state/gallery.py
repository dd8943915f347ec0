"""One decision among an object's candidates, as the panels show it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.cards import Card, cards_for
from embr_engine.decision.picking import MIN_FOR_CONSENSUS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.problem import Labelling
from embr_engine.decision.rating import Rating, rate
from embr_engine.decision.risk import Decision, Group
from embr_engine.decision.steering import Steering
from embr_engine.project.review import risk_in_words
from embr_gui.jobs.requests import NO_OVERRIDES, PickOverrides
from embr_gui.jobs.solver import SearchResult, settle_within

# Bayes risks are drawn against the least of these that holds them, so that the scale seldom jumps.
RISK_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)
RIVAL = "The pick, read the other way"


def chance_in_words(chance: float) -> str:
    """Never certain, either way."""
    return "<1% likely" if chance < 0.005 else f"{min(chance, 0.99):.0%} likely"


@dataclass(frozen=True, eq=False)
class GalleryState:
    """All that the panels show. A card is known by its index among the distinct labellings.

    ``candidates`` number their cards as the search result does, but for the ``added`` ones. Those
    change with T, α and M, and may have the number of a card that a larger M would show.
    """

    search_result: SearchResult
    steering: Steering
    overrides: PickOverrides
    candidates: Candidates
    decision: Decision
    is_narrowed: bool
    _ratings: dict[int | None, Rating] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        search_result: SearchResult,
        steering: Steering,
        overrides: PickOverrides = NO_OVERRIDES,
    ) -> Self:
        picked = settle_within(search_result, steering, overrides.answers)
        return cls(search_result, steering, overrides, *picked)

    @property
    def is_complete(self) -> bool:
        """Whether these are all the candidates that the steering asks for."""
        return (
            self.search_result.search_key == self.steering.search_key
            and self.search_result.candidates.covers(self.steering.candidates)
        )

    @cached_property
    def pick(self) -> int:
        return int(self.decision.sequence[self.decision.pick])

    @property
    def pick_name(self) -> str:
        return "EMBR" if PICKS[self.steering.pick].takes == "safest" else "Pick"

    @property
    def consensus(self) -> int | None:
        return self.candidates.consensus

    @property
    def rival(self) -> int | None:
        """The card of the pick's rival. It comes last and, unlike a consensus, has a weight."""
        is_extended = self.candidates is not self.search_result.candidates
        has_rival = is_extended and self.decision.weights[-1] > 0
        return int(self.decision.sequence[-1]) if has_rival else None

    @cached_property
    def found(self) -> int:
        """How many of the weighed candidates were found. A consensus and a rival follow them."""
        count = len(self.decision.sequence) - (self.rival is not None)
        may_blend = PICKS[self.steering.pick].adds_consensus and count >= MIN_FOR_CONSENSUS
        return count - bool(may_blend and self.decision.weights[count - 1] == 0)

    @cached_property
    def added(self) -> range:
        """The cards that the search did not find. They start after those that it did."""
        sequence = self.decision.sequence
        return range(int(sequence[: self.found].max()) + 1, int(sequence.max()) + 1)

    @cached_property
    def groups(self) -> list[Group]:
        # A consensus may be one of the candidates, which was not found once more for that.
        repeats = set(self.decision.sequence[self.found :].tolist()).difference(self.added)
        return [
            replace(group, count=group.count - 1) if group.labelling in repeats else group
            for group in self.decision.groups()
        ]

    @cached_property
    def cards(self) -> dict[int, Card]:
        """The few that are shown large, by labelling: the pick first, and always the choice."""
        weighed = self.search_result.problem, self.steering, self.candidates, self.decision
        return {card.labelling: card for card in cards_for(*weighed, including=self.chosen)}

    @property
    def rating(self) -> Rating:
        """Of the pick, while it is still in doubt which object is meant."""
        return self.rating_if_meant(None)

    def rating_if_meant(self, card: int | None) -> Rating:
        if not self.is_complete:
            return Rating(reason="the search is still running")
        if card not in self._ratings:
            weighed = self.search_result.problem, self.steering, self.candidates, self.decision
            self._ratings[card] = rate(*weighed, card)
        return self._ratings[card]

    @cached_property
    def chosen(self) -> int | None:
        """The user's choice, if it is among these cards."""
        choice = self.overrides.choice
        if choice is None or self.overrides.depth != self.search_result.problem_key.depth:
            return None
        wanted = choice.labelling.tobytes()
        cards = (group.labelling for group in self.groups)
        return next((card for card in cards if self.labelling(card).tobytes() == wanted), None)

    @property
    def answer(self) -> int | None:
        """The card that is to be stored. None if the user's choice is not among these."""
        return self.pick if self.overrides.choice is None else self.chosen

    @cached_property
    def risk_scale(self) -> float:
        highest = self.decision.risks[self.decision.allowed].max()
        return next((scale for scale in RISK_SCALES if scale >= highest), 1.0)

    def labelling(self, card: int) -> Labelling:
        return self.candidates.labellings[card]

    def card_of(self, index: int | None) -> int | None:
        """The card of the candidate at this place in the order found, if it is on show."""
        decision = self.decision
        is_shown = index in range(len(decision.sequence)) and decision.allowed[index]
        return int(decision.sequence[index]) if is_shown else None

    def identity(self, card: int) -> int | bytes:
        """Equal for the same labelling in every state of one search."""
        return self.labelling(card).tobytes() if card in self.added else card

    def describe_card(self, labelling: int) -> str:
        card, number = self.cards[labelling], list(self.cards).index(labelling) + 1
        rating = self.rating_if_meant(labelling)
        outcome = f"If it is: {risk_in_words(rating.accuracy)}"
        if rating.accuracy is None:
            outcome += f" ({rating.reason})"
        return f"Card {number}: {chance_in_words(card.chance)} to be the one you mean.  {outcome}"

    def describe(self, group: Group) -> str:
        risk = f"expected loss {group.risk:.1%}: how far it is from the others, on average"
        if group.labelling == self.consensus:
            return f"The consensus, blended from the candidates  ·  {risk}"
        if group.labelling == self.rival:
            return f"{RIVAL}  ·  weight {group.weight:.1%}  ·  {risk}"
        repeats = f", found {group.count} times" if group.count > 1 else ""
        return f"Candidate {group.first + 1}{repeats}  ·  weight {group.weight:.1%}  ·  {risk}"
