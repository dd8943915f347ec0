"""A pointer that the keys move, so that every tool works without a mouse."""

from PySide6.QtCore import QEvent, QLineF, QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QWidget

from embr_gui.canvas.canvas import ARROWS, Button, Canvas
from embr_gui.canvas.drawing import draw_with_halo
from embr_gui.widgets.actions import as_switch, make_action

Key, Modifier = Qt.Key, Qt.KeyboardModifier
BUTTONS: dict[int, Button] = {Key.Key_I: Button.LeftButton, Key.Key_O: Button.RightButton}
STEP = 10  # on screen
REACH = 14  # of the cross's arms
HINT = (
    "Arrow keys move the pointer (Shift: slowly). I and O are the left and right buttons. V stops."
)


class KeyPointer(QWidget):
    """The canvas gets ordinary mouse events, so no tool needs to know about the keys."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._arrows: set[int] = set()  # two at once make a diagonal
        self._held = Button.NoButton
        self.action = as_switch(make_action(self, "Point with the keys", None, "V"), self._turn)
        self.action.setAutoRepeat(False)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setFixedSize(2 * REACH + 1, 2 * REACH + 1)
        self.hide()

    @property
    def place(self) -> QPoint:
        return self.geometry().center()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self._let_go()
        elif event.type() == QEvent.Type.Resize:
            self._put(self.place)
        if not isinstance(event, QKeyEvent) or event.key() not in ARROWS | BUTTONS:
            return False
        if event.type() == QEvent.Type.KeyRelease:
            if not event.isAutoRepeat():
                self._release_key(event.key())
        elif event.modifiers() & (Modifier.ControlModifier | Modifier.AltModifier):
            return False
        elif event.type() == QEvent.Type.KeyPress:
            self._press_key(event)
        event.accept()  # which also keeps the arrows from choosing cards
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        centre = QPointF(REACH, REACH)
        arms = [QLineF(centre + way * 4, centre + way * (REACH - 2)) for way in ARROWS.values()]
        with QPainter(self) as painter:
            draw_with_halo(painter, "#ffffff", 2, lambda: painter.drawLines(arms))

    def _turn(self, is_on: bool) -> None:
        self.setVisible(is_on)
        if is_on:
            self._canvas.installEventFilter(self)
            self._canvas.setFocus()
            self._put(self._canvas.rect().center())
            self._send(QEvent.Type.MouseMove)
        else:
            self._canvas.removeEventFilter(self)
            self._let_go()
            QApplication.sendEvent(self._canvas, QEvent(QEvent.Type.Leave))

    def _press_key(self, event: QKeyEvent) -> None:
        if event.key() in ARROWS:
            self._arrows.add(event.key())
            step = 1 if event.modifiers() & Modifier.ShiftModifier else STEP
            self._shift(sum((ARROWS[key] for key in self._arrows), QPoint()) * step)
        elif self._held == Button.NoButton and not event.isAutoRepeat():
            self._press(BUTTONS[event.key()])

    def _release_key(self, key: int) -> None:
        self._arrows.discard(key)
        if BUTTONS.get(key) == self._held:
            self._release()

    def _shift(self, shift: QPoint) -> None:
        """At the canvas's edge, what is left of the photo comes into sight."""
        wanted = self.place + shift
        self._put(wanted)
        beyond = wanted - self.place
        is_more = self._canvas.view.photo_rect.contains(QPointF(wanted))
        if is_more and not beyond.isNull() and self._held == Button.NoButton:
            self._press(Button.MiddleButton)
            self._put(self.place - beyond)
            self._release()
            self._put(wanted)
        self._send(QEvent.Type.MouseMove)

    def _put(self, place: QPoint) -> None:
        x = min(max(place.x(), 0), self._canvas.width() - 1)
        y = min(max(place.y(), 0), self._canvas.height() - 1)
        self.move(x - REACH, y - REACH)

    def _press(self, button: Button) -> None:
        self._held = button
        self._send(QEvent.Type.MouseButtonPress, button)

    def _release(self) -> None:
        button, self._held = self._held, Button.NoButton
        self._send(QEvent.Type.MouseButtonRelease, button)

    def _let_go(self) -> None:
        """The keys' releases will go elsewhere."""
        self._arrows.clear()
        if self._held != Button.NoButton:
            self._release()

    def _send(self, kind: QEvent.Type, button: Button = Button.NoButton) -> None:
        place, on_screen = QPointF(self.place), QPointF(self._canvas.mapToGlobal(self.place))
        event = QMouseEvent(kind, place, on_screen, button, self._held, Modifier.NoModifier)
        QApplication.sendEvent(self._canvas, event)
