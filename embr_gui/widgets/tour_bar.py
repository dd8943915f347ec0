"""The bar above the photo that narrates a tour, and the ring around what it speaks of."""

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QWidget

from embr_gui.widgets.controls import column_of, row_of, text_button
from embr_gui.widgets.text import plain_label


class TourBar(QFrame):
    toggled = Signal(bool)  # whether it is running now

    def __init__(self) -> None:
        super().__init__()
        self.place = 0
        self.ring: _Ring | None = None
        self.setProperty("role", "tour")
        self.count, self.line = plain_label(role="muted"), plain_label(role="narration")
        self.line.setWordWrap(True)
        self.line.setMinimumSize(1, 42)
        self.back = text_button("Back", lambda: self.go_to(self.place - 1))
        self.next = text_button("Next", lambda: self.go_to(self.place + 1))
        self.stop = text_button("End the tour", self.end)
        buttons = column_of(row_of(self.back, self.next, spacing=0), self.stop, spacing=0)
        parts = self.count, self.line, buttons
        self.setLayout(row_of(*parts, margins=(14, 3, 8, 3), spacing=10, stretch=self.line))
        self.hide()

    def go_to(self, place: int) -> None:
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def narrate(self, place: int, steps: int, line: str, subject: QWidget | None = None) -> None:
        self.place = place
        self.count.setText(f"{place + 1} of {steps}")
        self.line.setText(line)
        self.back.setEnabled(place > 0)
        self.next.setEnabled(place + 1 < steps)
        self._point_at(subject)
        self.show()

    def give_way(self) -> None:
        self._point_at(None)
        self.hide()
        self.toggled.emit(False)

    def _point_at(self, subject: QWidget | None) -> None:
        if self.ring:
            self.ring.hide()
            self.ring.deleteLater()
        self.ring = _Ring(subject) if subject else None


class _Ring(QWidget):
    def __init__(self, subject: QWidget) -> None:
        super().__init__(subject)
        self.setProperty("role", "ring")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(subject.size())
        subject.installEventFilter(self)
        self.show()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(self.palette().windowText(), 2))
            painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 5, 5)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.resize(watched.size())
        return False
