"""The bar above the photo that narrates a tour."""

from PySide6.QtWidgets import QFrame, QWidget

from embr_gui.widgets.controls import row_of, text_button
from embr_gui.widgets.text import plain_label


class TourBar(QFrame):
    def __init__(self, hint: QWidget) -> None:
        """It takes the place of ``hint`` while the tour lasts."""
        super().__init__()
        self._hint, self.place = hint, 0
        self.setProperty("role", "tour")
        self.count, self.line = plain_label(role="muted"), plain_label(role="narration")
        self.line.setWordWrap(True)
        self.line.setMinimumSize(1, 42)
        self.back = text_button("Back", lambda: self.go_to(self.place - 1))
        self.next = text_button("Next", lambda: self.go_to(self.place + 1))
        self.stop = text_button("End the tour", self.end)
        parts = self.count, self.line, self.back, self.next, self.stop
        self.setLayout(row_of(*parts, margins=(14, 3, 8, 3), spacing=10, stretch=self.line))
        self.hide()

    def go_to(self, place: int) -> None:
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def narrate(self, place: int, steps: int, line: str) -> None:
        self.place = place
        self.count.setText(f"{place + 1} of {steps}")
        self.line.setText(line)
        self.back.setEnabled(place > 0)
        self.next.setEnabled(place + 1 < steps)
        self._hint.hide()
        self.show()

    def give_way(self) -> None:
        self.hide()
        self._hint.show()
