"""The field above the photo that asks for each new object's class."""

from collections.abc import Callable
from functools import partial
from typing import cast

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QApplication, QFrame, QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.all import Commands
from embr_gui.panels.class_bar import ClassKeys
from embr_gui.panels.class_box import ClassBox
from embr_gui.state.app_state import AppState
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import row_of
from embr_gui.widgets.focus import ENTER, ESCAPE
from embr_gui.widgets.text import ElidedText, plain_label

Modifier = Qt.KeyboardModifier
COMMANDING = Modifier.ControlModifier | Modifier.AltModifier | Modifier.MetaModifier
BOX_SIZE = QSize(160, 24)
KEYS = f"Esc: stop asking  ·  Enter: next object  ·  {key_name('Alt+Enter')}: accept"


class _PromptBox(ClassBox):
    on_stray_letter: Callable[[], None]

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """One letter and then a click: that was meant as a shortcut, such as N."""
        is_one_letter = self.is_half_typed and len(self.currentText()) == 1
        if is_one_letter and event.reason() != Qt.FocusReason.PopupFocusReason:
            self.show_label()
            self.on_stray_letter()
        super().focusOutEvent(event)


class ClassPrompt(QFrame):
    """It asks from when the user names an object and goes on, until Esc.

    It blocks nothing: the photo keeps the mouse and the keys, and gives up only letters and Enter.
    """

    def __init__(
        self,
        hint: QWidget,  # which it covers
        canvas: Canvas,
        app: AppState,
        commands: Commands,
        box: ClassBox,
        keys: ClassKeys,
    ) -> None:
        super().__init__(hint)
        self._canvas, self._editor, self._workspace = canvas, app.editor, app.workspace
        self._objects, self._review, self._keys = commands.objects, commands.review, keys
        self._is_asking = False
        objects = commands.objects
        self.box = _PromptBox(lambda: objects.label, objects.rename, objects.rename_and_finish)
        self.box.on_stray_letter, self.box.always_finishes = self._stop, True
        self._lay_out()
        self.box.activated.connect(lambda: canvas.setFocus())
        self.box.accept_wanted.connect(commands.review.accept_and_move_on)
        self.box.given_up.connect(self._stop)
        box.went_on.connect(self._start)
        app.editor.changed.connect(self._refresh)
        app.workspace.classes_changed.connect(self._show_classes)
        app.workspace.store_changed.connect(self._stop)
        for watched in (canvas, hint):
            watched.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is not self._canvas:
            if isinstance(event, QResizeEvent):
                self.resize(event.size())
            return False
        is_key = event.type() in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress)
        if not (is_key and self.isVisible() and (use := self._use_of(cast(QKeyEvent, event)))):
            return False
        if event.type() == QEvent.Type.KeyPress:
            use()
        event.accept()
        return True

    def _use_of(self, event: QKeyEvent) -> Callable[[], object] | None:
        if event.key() == ESCAPE:
            return self._escape
        if event.key() in ENTER:
            return partial(self._enter, bool(event.modifiers() & Modifier.AltModifier))
        return partial(self._type, event) if self._begins_a_name(event) else None

    def _begins_a_name(self, event: QKeyEvent) -> bool:
        """Where all the classes are in lower case, Shift+F and the like stay shortcuts."""
        key, held = QKeySequence(event.keyCombination()).toString(), event.modifiers()
        if not event.text().isalpha() or held & COMMANDING or key in self._keys.keys.values():
            return False
        has_capitals = any(name[:1].isupper() for name in self._workspace.classes.names)
        return not held & Modifier.ShiftModifier or has_capitals or key not in self._keys.taken()

    def _type(self, event: QKeyEvent) -> None:
        self.box.begin_typing()
        QApplication.sendEvent(self.box, event.clone())

    def _escape(self) -> None:
        """Like Enter, it is first for whatever is half drawn."""
        if not self._canvas.cancel_tool():
            self._stop()

    def _enter(self, accepts: bool) -> None:
        if self._canvas.tool.confirm():
            return
        if accepts:
            self._review.accept_and_move_on()
        else:
            self._objects.finish()

    def _lay_out(self) -> None:
        self.setProperty("role", "tour")
        self.box.setFixedSize(BOX_SIZE)
        (keys := ElidedText()).show_text(KEYS)
        parts = plain_label("Type its class", "heading"), self.box, keys
        self.setLayout(row_of(*parts, margins=(14, 0, 8, 0), spacing=10, stretch=keys))
        self.hide()

    def _start(self) -> None:
        self._is_asking = True

    def _stop(self) -> None:
        self._is_asking = False
        self._refresh()

    def _show_classes(self) -> None:
        self.box.show_names(self._workspace.classes.names)

    def _refresh(self) -> None:
        is_wanted = self._is_asking and self._objects.is_unnamed
        if is_wanted and not self.box.is_half_typed:
            self.box.show_label()
        if not is_wanted and self.box.hasFocus():
            self.box.show_label()  # what is half typed was for another object
            self._canvas.setFocus()
        self.setVisible(is_wanted)
        self.raise_()
