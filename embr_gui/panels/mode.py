"""What the shared panels need to know of a mode."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.tasks.task import Task
from embr_gui.state.gallery import GalleryState


@dataclass(frozen=True)
class GeneratorChoice:
    name: str
    title: str
    explanation: str
    diversity_range: tuple[float, float] | None  # of λ or k; None where it has neither


@dataclass(frozen=True)
class Controls:
    """What the steering panel offers."""

    task: Task
    generators: Sequence[GeneratorChoice]
    temperature_range: tuple[float, float]
    max_candidates: int = 200
    picks: tuple[str, ...] = tuple(PICKS)

    @classmethod
    def of(cls, task: Task) -> Self:
        generators = [
            GeneratorChoice(name, known.title, known.explanation, task.diversity_ranges.get(name))
            for name in task.generators
            for known in [GENERATORS[name]]
        ]
        return cls(task, generators, task.temperature_range)


@dataclass(frozen=True, kw_only=True)
class Wording:
    """What the shared parts of the window say in this mode."""

    title: str
    noun: str  # for an object's answer
    invitation: str  # what to do when there are no candidates
    no_objects: str = ""
    welcome: str = "A sample. Drag a slider, or drop in a photo."  # over the sample
    mouse: Sequence[tuple[str, str]] = ()  # gesture and meaning


class CardArtist(Protocol):
    legend: Sequence[tuple[str, str]]  # colour and meaning
    tallness: float  # a picture's height over its width

    def draw(self, painter: QPainter, target: QRectF, gallery: GalleryState, card: int) -> None:
        """Draw one candidate, showing how it differs from the pick."""


class GalleryMode(Protocol):
    """The part of ``modes.base.Mode`` that the gallery uses."""

    wording: Wording
    cards: CardArtist

    @property
    def invitation(self) -> str: ...

    @property
    def waiting(self) -> str: ...

    def card_choices(self, card: int) -> Mapping[str, Callable[[], None]]: ...

    def draw_stored_card(self, painter: QPainter, target: QRectF, card: int) -> None: ...
