"""The widget that shows the photo, pans and zooms it, and passes the mouse to a tool."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.tool import Overlay, Tool
from embr_gui.canvas.view import View
from embr_gui.widgets.controls import NOTCH, Notches
from embr_gui.widgets.theme import Themes

ZOOM_STEP = 1.25
CLICK_SLACK = 3  # on screen: a hand is not still
Button = Qt.MouseButton
Key, Modifier = Qt.Key, Qt.KeyboardModifier
ARROWS: dict[int, QPoint] = {
    Key.Key_Left: QPoint(-1, 0),
    Key.Key_Right: QPoint(1, 0),
    Key.Key_Up: QPoint(0, -1),
    Key.Key_Down: QPoint(0, 1),
}
LONG_NUDGE = 10  # with Shift


class Canvas(QWidget):
    first_painted = Signal()
    view_changed = Signal()
    tool_changed = Signal()
    overlay_toggled = Signal()
    pointer_moved = Signal()  # over the photo
    stepped = Signal(int)  # by Shift and the wheel, if the tool has no use for that
    control_clicked = Signal(QPointF)  # on the photo
    control_missed = Signal(QPointF, bool)  # it met no object; and whether Shift was held
    nudged = Signal(QPoint, bool)  # by so many pixels, and whether the key is being held

    def __init__(self, themes: Themes) -> None:
        super().__init__()
        self.view = View(1, 1, 1.0, 1, 1)
        self.pyramid: Pyramid | None = None
        self.overlay: Overlay | None = None
        self.underlay: Callable[[QPainter, View], None] | None = None  # just above the photo
        self.bystanders: list[Callable[[QPainter, View], None]] = []  # what other modes add
        self.tool = Tool()
        self.takes_nudges: Callable[[], bool] = lambda: False  # or else the arrows choose cards
        self.opacity = 0.4  # of the overlay's fills
        self.shows_overlay = True
        self.keeps_view = False  # from one photo to the next of the same size, as between frames
        self._themes = themes
        self.placeholder = ""
        self._tones: bytes | None = None
        self._is_fitted = True
        self._has_painted = False
        self._backdrop: QImage | None = None  # the photo and the overlay's backdrop
        self._scene: QImage | None = None  # those and the rest of the overlay
        self._pointer: QPointF | None = None
        self._held = Button.NoButton
        self._is_panning = False
        self._is_space_down = False
        self._is_dragging, self._pressed_at = False, QPointF()
        self._notches = Notches()
        self.setMouseTracking(True)
        self.setMinimumSize(320, 240)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Photo")
        themes.changed.connect(self.redraw_all)

    @property
    def pointer(self) -> QPointF | None:
        """In the photo's pixels. None during a drag, and while the pointer is elsewhere."""
        if self._pointer is None or self._is_dragging or self._wants_to_pan():
            return None
        return self.view.to_photo(self._pointer)

    def show_photo(self, pyramid: Pyramid | None, placeholder: str = "") -> None:
        self.pyramid, self.placeholder = pyramid, placeholder
        before = self.view
        if pyramid:
            self.view = replace(self.view, photo_width=pyramid.width, photo_height=pyramid.height)
        if self.keeps_view and self.view == before:
            self._set_view(before, self._is_fitted)
        else:
            self.fit()
        self._show_cursor()

    def set_tool(self, tool: Tool) -> None:
        self.cancel_tool()
        self.tool = tool
        self._show_cursor()
        self.redraw_overlay()
        self.tool_changed.emit()

    def is_drawing(self) -> bool:
        return self.tool.has_corners or (self._held != Button.NoButton and not self._is_panning)

    def cancel_tool(self) -> bool:
        self.update()
        return self.tool.cancel()

    def step_tool(self, offset: int) -> None:
        self.tool.step(offset)
        self.update()

    def set_tones(self, tones: bytes | None) -> None:
        self._tones = tones
        self.redraw_all()

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self.redraw_all()

    def show_overlay(self, is_shown: bool) -> None:
        self.shows_overlay = is_shown
        self.redraw_all()
        self.overlay_toggled.emit()

    def redraw_all(self) -> None:
        self._backdrop = None
        self.redraw_overlay()

    def redraw_overlay(self) -> None:
        self._scene = None
        self.update()

    def fit(self) -> None:
        self._set_view(self.view.fitted(), is_fitted=True)

    def show_actual_size(self) -> None:
        self.zoom_by(1 / (self.view.zoom * self.view.ratio))

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        anchor = QRectF(self.rect()).center() if anchor is None else anchor
        self._set_view(self.view.zoomed(self.view.zoom * factor, anchor))

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and self._use_of(cast(QKeyEvent, event)):
            event.accept()
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._has_painted:
            self._has_painted = True
            self.first_painted.emit()
        if self.view.ratio != self.devicePixelRatioF():  # moved to another screen
            self._follow_size()
        with QPainter(self) as painter:
            if self.pyramid is None:
                painter.fillRect(self.rect(), QColor(self._themes.current.backdrop))
                painter.setPen(QColor(self._themes.current.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(40, 0, -40, 0), flags, self.placeholder)
                return
            # At a scale such as 125%, the widget may reach one pixel further than its picture.
            for edge in (self.width() - 1, 0), (0, self.height() - 1):
                painter.fillRect(self.rect().translated(*edge), self._themes.current.backdrop)
            painter.drawImage(0, 0, self._render(self.pyramid))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            pointer = None if self._wants_to_pan() else self._pointer
            self.tool.paint(
                painter, self.view, None if pointer is None else self.view.to_photo(pointer)
            )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._follow_size()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Modifier.ShiftModifier:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / NOTCH), event.position())
        elif self.tool.takes_steps:
            self.step_tool(self._notches.of(event))
        elif notches := self._notches.of(event):
            self.stepped.emit(-notches)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._begin(event):
            is_left = event.button() == Button.LeftButton
            self.tool.press(self.view.to_photo(event.position()), is_left, self.view)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._begin(event):
            is_left = event.button() == Button.LeftButton
            self.tool.double_click(self.view.to_photo(event.position()), is_left, self.view)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_panning and self._pointer is not None:
            self._set_view(self.view.panned(event.position() - self._pointer))
        elif self._held != Button.NoButton:
            self.tool.drag(self.view.to_photo(event.position()), self.view)
        if self._held != Button.NoButton:
            strayed = (event.position() - self._pressed_at).manhattanLength()
            self._is_dragging |= strayed > CLICK_SLACK
        self._pointer = event.position()
        if self._held == Button.NoButton and self.pyramid and (point := self.pointer) is not None:
            self.setCursor(self.tool.cursor_at(point, self.view))
        self.update()
        self.pointer_moved.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() != self._held:
            return
        self.mouseMoveEvent(event)
        was_panning, self._is_panning, self._held = self._is_panning, False, Button.NoButton
        self._show_cursor()
        if not was_panning:
            self.tool.release()
        self._is_dragging = False
        self.pointer_moved.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()
        self.pointer_moved.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if use := self._use_of(event):
            use()
            self.update()
        else:
            self._watch_space(event, is_down=True)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._watch_space(event, is_down=False)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._is_space_down = False
        self._show_cursor()

    def _begin(self, event: QMouseEvent) -> bool:
        """Note a pressed button, and say whether it is the tool's."""
        button = event.button()
        is_known = button in (Button.LeftButton, Button.RightButton, Button.MiddleButton)
        is_second = button != self._held and bool(event.buttons() & self._held)
        if self.pyramid is None or not is_known or is_second:
            return False
        # On macOS, Qt calls ⌘ Control, and sends Ctrl+click as a right click with Meta.
        if event.modifiers() & (Modifier.ControlModifier | Modifier.MetaModifier):
            self.control_clicked.emit(self.view.to_photo(event.position()))
            return False
        self._held, self._pointer, self._pressed_at = button, event.position(), event.position()
        self._is_panning = button == Button.MiddleButton or self._is_space_down
        self._show_cursor()
        return not self._is_panning

    def _use_of(self, event: QKeyEvent) -> Callable[[], object] | None:
        """What a key does here, in place of its shortcut."""
        key, modifiers = event.key(), event.modifiers() & ~Modifier.KeypadModifier
        if key == Key.Key_Backspace and not modifiers:
            # Held down, it must not go on from the last vertex to delete objects.
            otherwise = self.update if event.isAutoRepeat() else None
            return self.tool.backspace(self.pointer, self.view) or otherwise
        if key in ARROWS and not modifiers & ~Modifier.ShiftModifier and self.takes_nudges():
            shift = ARROWS[key] * (LONG_NUDGE if modifiers else 1)
            return partial(self.nudged.emit, shift, event.isAutoRepeat())
        return None

    def _watch_space(self, event: QKeyEvent, is_down: bool) -> None:
        if event.key() != Qt.Key.Key_Space:
            event.ignore()
        elif not event.isAutoRepeat():
            self._is_space_down = is_down
            self._show_cursor()

    def _wants_to_pan(self) -> bool:
        return self._is_panning or self._is_space_down

    def _show_cursor(self) -> None:
        if self.pyramid is None:
            self.unsetCursor()
        else:
            hand = Qt.CursorShape.OpenHandCursor
            self.setCursor(hand if self._wants_to_pan() else self.tool.cursor)
        self.update()

    def _follow_size(self) -> None:
        view = replace(
            self.view, width=self.width(), height=self.height(), ratio=self.devicePixelRatioF()
        )
        self._set_view(view.fitted() if self._is_fitted else view, self._is_fitted)

    def _set_view(self, view: View, is_fitted: bool = False) -> None:
        self.view, self._is_fitted = view, is_fitted
        self.redraw_all()
        self.view_changed.emit()
        self.pointer_moved.emit()

    def _render(self, pyramid: Pyramid) -> QImage:
        view, overlay = self.view, self.overlay if self.shows_overlay else None
        if self._backdrop is None:
            self._backdrop = view.blank_layer()
            self._backdrop.fill(QColor(self._themes.current.backdrop))
            target = view.visible_rect
            source = QRectF(view.to_photo(target.topLeft()), view.to_photo(target.bottomRight()))
            with QPainter(self._backdrop) as painter:
                pyramid.draw(painter, target, source, self._tones)
                if self.underlay:
                    self.underlay(painter, view)
                if overlay:
                    for paint in self.bystanders:
                        paint(painter, view)
                    overlay.paint_backdrop(painter, view)
        if self._scene is None:
            self._scene = self._backdrop.copy()
            if overlay:
                with QPainter(self._scene) as painter:
                    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                    overlay.paint(painter, view)
        return self._scene
