"""What the shared window asks of a mode."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from PySide6.QtCore import QRectF
from PySide6.QtGui import QAction, QPainter
from PySide6.QtWidgets import QWidget

from embr_engine.decision.steering import Steering
from embr_engine.project.document import Document
from embr_gui.state.explorer import Board
from embr_gui.work.task import Task


@dataclass(frozen=True)
class GeneratorChoice:
    name: str
    title: str
    explanation: str
    diversity_range: tuple[float, float]


@dataclass(frozen=True)
class Controls:
    """A mode's settings. The first model is the default."""

    task: Task
    default_steering: Callable[[str | None, Any], Steering]  # for a generator and a model
    generators: Sequence[GeneratorChoice]
    temperature_range: tuple[float, float]
    models: Mapping[str, Hashable]  # by title


@dataclass(frozen=True)
class Demo:
    """The sample that the window opens on."""

    path: Path
    furnish: Callable[[Document], Document]  # adds the work already done on it
    credit: str


class CardArtist(Protocol):
    legend: Sequence[tuple[str, str]]  # colour and meaning

    def draw(self, painter: QPainter, target: QRectF, board: Board, card: int) -> None:
        """Draw one candidate, showing how it differs from the pick."""


class Mode(Protocol):
    """The half of a mode that is on screen. It puts its own overlay and tools on the canvas."""

    cards: CardArtist
    invitation: str  # what to do when there are no candidates
    tool_actions: Sequence[QAction]
    option_actions: Sequence[QAction]
    view_actions: Sequence[QAction]
    file_actions: Sequence[QAction]  # the first saves the selected object's result

    @property
    def tool_options(self) -> QWidget:
        """For the tool bar."""

    def demo(self) -> Demo: ...
