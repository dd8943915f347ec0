"""One object's candidate masks on one frame: the states of one link of the chain."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from embr_engine.base.record import Record
from embr_engine.decision.cards import DEFAULT_CARDS, TWIN_LOSS
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import StoredCard
from embr_engine.tracking.chain import ABSENT, States, choose_path

SURE = 20.0  # log-odds
MASK_SMOOTHNESS = 0.1  # what a whole jump costs at a smoothness of 1, on the scale of a loss
PRESENCE_COST, SWITCH_COST = 0.1, 0.1  # of a unit of log-odds, and of coming or going
MIN_CARD_CHANCE = 0.02
RIVAL_CHANCE, RIVAL_COST = 0.2, 0.1  # of a mask that was followed from another keyframe

Share = Annotated[float, Field(ge=0, le=1)]


class Candidate(Record):
    mask: PixelMask
    chance: Share  # that it is the one meant, if the object is there
    risk: Share  # its expected 1 − IoU, if the object is there


class MaskCandidates(Record):
    candidates: tuple[Candidate, ...] = Field(default=(), max_length=DEFAULT_CARDS)  # best first
    presence: float = Field(default=-SURE, ge=-SURE, le=SURE)  # log-odds that the object is there
    distance: NonNegativeInt = 0  # in frames, from the keyframe that it was followed from
    cut_before: bool = False
    cut_after: bool = False
    missed: Share = 0  # the least chance that it is there, though no candidate is of it

    @classmethod
    def given(cls, mask: PixelMask) -> Self:
        """A keyframe's. An empty mask says that the object is not there."""
        if mask.is_empty:
            return cls()
        return cls(candidates=(Candidate(mask=mask, chance=1, risk=0),), presence=SURE)

    @property
    def pick(self) -> int:
        """The frame's own choice."""
        return 0 if self.candidates and self.presence > 0 else ABSENT

    def states(self, is_keyframe: bool = False) -> States:
        costs = np.array([candidate.risk for candidate in self.candidates])
        return States(
            costs, math.inf if is_keyframe and len(costs) else PRESENCE_COST * self.presence
        )

    def mask(self, choice: int) -> PixelMask:
        return PixelMask() if choice == ABSENT else self.candidates[choice].mask

    def risk(self, choice: int) -> float:
        there = self._chance_there
        if choice == ABSENT:
            return round(max(there, self.missed), 4)
        return round(1 - there * (1 - self.candidates[choice].risk), 4)

    def cards(self, choice: int) -> tuple[StoredCard, ...]:
        """The choice first, and then whatever else is likely enough."""
        there = self._chance_there
        cards = {
            index: StoredCard(
                masks=(each.mask,), chance=round(there * each.chance, 4), risk=each.risk
            )
            for index, each in enumerate(self.candidates)
        }
        if choice == ABSENT or 1 - there >= MIN_CARD_CHANCE:
            cards[ABSENT] = StoredCard(masks=(), chance=round(1 - there, 4), risk=0)
        return cards.pop(choice), *sorted(cards.values(), key=lambda card: -card.chance)

    def with_rival(self, other: Self) -> Self:
        """With the other's pick among its candidates, for the path or a person to prefer."""
        cuts = {name: getattr(self, name) or getattr(other, name) for name in _CUTS}
        own, mask = self.candidates[: DEFAULT_CARDS - 1], other.mask(other.pick)
        if mask.is_empty or any(1 - mask.iou(each.mask) <= TWIN_LOSS for each in own):
            return self.model_copy(update=cuts)
        risk = max(other.candidates[0].risk, own[0].risk if own else 0) + RIVAL_COST
        rival = Candidate(mask=mask, chance=RIVAL_CHANCE if own else 1, risk=min(risk, 1))
        kept = (
            each.model_copy(update={"chance": each.chance * (1 - RIVAL_CHANCE)}) for each in own
        )
        return self.model_copy(update=cuts | {"candidates": (*kept, rival)})

    @property
    def _chance_there(self) -> float:
        return 1 / (1 + math.exp(-self.presence))


_CUTS = "cut_before", "cut_after"


@dataclass(frozen=True, eq=False)
class MaskLink:
    """All that choosing a path needs of a frame, which is little."""

    states: States
    outlines: np.ndarray  # each candidate's middle x and y, width, height and root of its area
    cut_before: bool
    cut_after: bool

    @classmethod
    def of(cls, frame: MaskCandidates, is_keyframe: bool = False) -> Self:
        outlines = [
            (m.left + m.width / 2, m.top + m.height / 2, m.width, m.height, math.sqrt(m.area))
            for m in (candidate.mask for candidate in frame.candidates)
        ]
        states = frame.states(is_keyframe)
        return cls(states, np.reshape(outlines, (-1, 5)), frame.cut_before, frame.cut_after)

    def strays_to(self, later: Self) -> np.ndarray | None:
        """From 0 to 1: how much each candidate would have to move, stretch and grow."""
        if self.cut_after or later.cut_before:
            return None
        ours, theirs = self.outlines[:, None], later.outlines[None]
        sizes = np.maximum(ours[..., 4], theirs[..., 4]).clip(1)
        return np.minimum(np.abs(ours - theirs) @ _STRAY_WEIGHTS / sizes, 1)


_STRAY_WEIGHTS = np.array([0.25, 0.25, 0.25, 0.25, 2])


def choose_masks(links: Sequence[MaskLink], smoothness: float) -> list[int]:
    """For consecutive frames. At a smoothness of 0 each has its own pick."""
    strays = [one.strays_to(other) for one, other in pairwise(links)]
    switch = SWITCH_COST * min(smoothness, 1)
    return choose_path(
        [link.states for link in links], strays, MASK_SMOOTHNESS * smoothness, switch
    )


@dataclass(frozen=True, eq=False)
class MaskPlacing:
    """What a track has for one frame."""

    frame: MaskCandidates
    choice: int
    mask: PixelMask  # empty where the object is not there
    is_keyframe: bool = False

    @classmethod
    def of(cls, frame: MaskCandidates, choice: int, is_keyframe: bool = False) -> Self:
        return cls(frame, choice, frame.mask(choice), is_keyframe)

    @property
    def risk(self) -> float:
        return self.frame.risk(self.choice)

    @cached_property
    def cards(self) -> tuple[StoredCard, ...]:
        first, *others = self.frame.cards(self.choice)
        return first.model_copy(
            update={"masks": () if self.mask.is_empty else (self.mask,)}
        ), *others


def without_overlaps(placings: Mapping[int, MaskPlacing]) -> dict[int, MaskPlacing]:
    """Of one frame's objects. A pixel goes to a keyframe, or else to the least risky mask."""
    kept: dict[int, MaskPlacing] = {}
    for number in sorted(
        placings, key=lambda n: (not placings[n].is_keyframe, placings[n].risk, n)
    ):
        placing = placings[number]
        if not placing.is_keyframe:
            mask = reduce(minus, (other.mask for other in kept.values()), placing.mask)
            placing = placing if mask is placing.mask else replace(placing, mask=mask)
        kept[number] = placing
    return {number: kept[number] for number in placings}


def minus(mask: PixelMask, other: PixelMask) -> PixelMask:
    """The very same mask, if they share no pixel."""
    if not mask.shared_area(other):
        return mask
    top, left = max(mask.top, other.top), max(mask.left, other.left)
    pixels, taken = mask.crop().copy(), other.crop()[top - other.top :, left - other.left :]
    shared = pixels[top - mask.top :, left - mask.left :][: len(taken), : taken.shape[1]]
    shared &= ~taken[: len(shared), : shared.shape[1]]
    return PixelMask.from_array(pixels, mask.left, mask.top)
