"""What the inspector's pages share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QWidget

from embr_gui.jobs.worker import Job, Worker
from embr_gui.widgets.theme import Themes


class Exportable(Protocol):
    """Something on a page that can be saved as a picture."""

    title: str

    def size(self) -> QSize: ...

    def paint_on(self, painter: QPainter) -> None: ...


class Page(QWidget):
    """Its parts stand side by side. Only the page in sight is refreshed."""

    def __init__(self, themes: Themes) -> None:
        super().__init__()
        self._themes = themes

    @property
    def exhibits(self) -> Sequence[Exportable]:
        return [part for part in self._parts if hasattr(part, "paint_on") and not part.isHidden()]

    def lay_out(self, parts: Sequence[tuple[Any, int]]) -> None:
        """Each widget, which has ``refresh`` and ``rest``, with its share of the width."""
        self._parts = [part for part, _ in parts]
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(1)
        for part, share in parts:
            row.addWidget(part, share)

    def paintEvent(self, event: QPaintEvent) -> None:
        """A rule follows each part that shows."""
        with QPainter(self) as painter:
            for part in self._parts:
                if part.isVisible():
                    rule = part.geometry().right() + 1, 6, 1, self.height() - 12
                    painter.fillRect(*rule, QColor(self._themes.current.line))

    def refresh(self) -> None:
        for part in self._parts:
            part.refresh()

    def show_hover(self) -> None:
        """Another card is under the pointer, here or in the gallery."""

    def rest(self) -> None:
        """Drop all work in hand."""
        for part in self._parts:
            part.rest()

    def shut_down(self) -> None:
        self.rest()


Result = TypeVar("Result")


class Latest(Generic[Result]):
    """Each job is heard before the next starts, or a drag would cancel them all unseen.

    So ``result`` may answer an earlier question. After ``forget``, no late result arrives.
    """

    def __init__(self, worker: Worker, arrived: Callable[[], object], rank: int = 1) -> None:
        self.result: Result | None = None
        self.error: Exception | None = None
        self._worker, self._arrived, self._rank = worker, arrived, rank
        self._question: object = None
        self._next: Callable[[Job], Result] | None = None
        self._is_running = False

    def ask(self, question: object, run: Callable[[Job], Result]) -> None:
        if question != self._question:
            self._question, self._next = question, run
            self._start()

    def forget(self) -> None:
        self._worker.cancel(self)
        self.result = self.error = self._question = self._next = None
        self._is_running = False

    def _start(self) -> None:
        if self._next and not self._is_running:
            run, self._next, self._is_running = self._next, None, True
            self._worker.submit(self, run, self._hear, partial(self._hear, None), self._rank)

    def _hear(self, result: Result | None, error: Exception | None = None) -> None:
        self.result, self.error, self._is_running = result, error, False
        self._start()
        self._arrived()
