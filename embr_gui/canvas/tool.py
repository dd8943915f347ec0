"""What a mode lays on the canvas: one overlay, and one tool at a time."""

from collections.abc import Callable
from typing import Protocol

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter

from embr_gui.canvas.drawing import draw_box
from embr_gui.canvas.view import View

MIN_BOX = 4.0  # on screen


class Overlay(Protocol):
    def paint_backdrop(self, painter: QPainter, view: View) -> None:
        """What seldom changes. The canvas keeps it with the photo."""

    def paint(self, painter: QPainter, view: View) -> None:
        """The current object."""


class Tool:
    """Takes the left and right buttons. Points are in the photo's pixels."""

    hint = ""
    cursor = Qt.CursorShape.CrossCursor
    takes_steps = False  # from Shift and the wheel
    repeats = True  # whether a double click is a second press

    @property
    def has_corners(self) -> bool:
        """Whether something is half drawn between two clicks."""
        return False

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        pass

    def drag(self, point: QPointF, view: View) -> None:
        pass

    def release(self) -> None:
        pass

    def double_click(self, point: QPointF, is_left: bool, view: View) -> None:
        if self.repeats:
            self.press(point, is_left, view)

    def step(self, offset: int) -> None:
        """On or back through what it offers."""

    def confirm(self) -> bool:
        """Enter: finish what is half drawn, and say whether there was anything."""
        return False

    def take_back(self) -> bool:
        """Undo: drop the last part of what is half drawn, and say whether there was anything."""
        return self.cancel()

    def cancel(self) -> bool:
        """Esc: drop what is half drawn, and say whether there was anything."""
        return False

    def backspace(self, pointer: QPointF | None, view: View) -> Callable[[], object] | None:
        """What Backspace does now, if it is not to delete the object."""
        return None

    def cursor_at(self, point: QPointF, view: View) -> Qt.CursorShape:
        return self.cursor

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        """Draw what is half drawn and the cursor, which is at ``pointer`` on the photo."""


class BoxTool(Tool):
    """The left button drags a box. The right commits None."""

    def __init__(
        self, hint: str, commit: Callable[[tuple[int, int, int, int] | None], None]
    ) -> None:
        self.hint, self._commit = hint, commit
        self._anchor: QPointF | None = None
        self._box: tuple[int, int, int, int] | None = None

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        if is_left:
            self._anchor = point
        else:
            self._commit(None)

    def drag(self, point: QPointF, view: View) -> None:
        if self._anchor is None:
            return
        corners = self._anchor, point
        left, right = sorted(min(max(round(each.x()), 0), view.photo_width) for each in corners)
        top, bottom = sorted(min(max(round(each.y()), 0), view.photo_height) for each in corners)
        is_a_box = min(right - left, bottom - top) * view.zoom >= MIN_BOX
        self._box = (left, top, right, bottom) if is_a_box else None

    def release(self) -> None:
        box = self._box
        if self.cancel() and box:
            self._commit(box)

    def cancel(self) -> bool:
        was_dragging, self._anchor, self._box = self._anchor is not None, None, None
        return was_dragging

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        if self._box:
            draw_box(painter, view, self._box)
