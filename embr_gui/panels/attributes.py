"""The attributes of the selected object and of the photo, with where the object came from."""

import json
import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from pydantic import JsonValue
from PySide6.QtCore import QSignalBlocker, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QPalette, QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QFrame,
    QScrollArea,
    QToolButton,
    QWidget,
)

from embr_engine.project.classes import clean_name
from embr_engine.project.objects import Attributes, NamedObject
from embr_gui.commands.objects import ObjectCommands
from embr_gui.panels.objects import origin_in_words
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import as_alternatives, make_action
from embr_gui.widgets.controls import column_of, drop_down, row_of, small_button, text_button
from embr_gui.widgets.text import ElidedText, plain_tooltip

TEXT, NUMBER, YES_NO = KINDS = "Text", "Number", "Yes/no"
HEIGHT, NAME_WIDTH, MAX_ROWS, MAX_OFFERS, MAX_TIP = 176, 112, 40, 200, 2000
_ANSWERS = {"yes": True, "no": False}
_MUTED = QPalette.ColorRole.PlaceholderText


def kind_of(value: JsonValue) -> str | None:
    """None for a list, a mapping or null, which are shown but not edited."""
    return {str: TEXT, int: NUMBER, float: NUMBER, bool: YES_NO}.get(type(value))


def as_text(value: JsonValue) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_value(text: str, kind: str) -> JsonValue:
    """Raises ValueError, with what to tell the user."""
    if kind == TEXT:
        return text
    if kind == YES_NO:
        if (answer := _ANSWERS.get(text.strip().casefold())) is None:
            raise ValueError("Choose yes or no.")
        return answer
    for number_type in (int, float):
        try:
            if math.isfinite(number := number_type(text)):
                return number
        except (ValueError, OverflowError):
            continue
    raise ValueError("Type a number, such as 3 or 0.5.")


class OfferBox(QComboBox):
    """A line of text that offers what was used before."""

    finished = Signal()  # by Enter, a choice, or leaving it
    entered = Signal()

    def __init__(self, name: str, offers: Callable[[], Iterable[str]]) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._offers = offers
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        line, completer = self.lineEdit(), self.completer()
        assert line is not None and completer is not None
        self.line = line
        line.setPlaceholderText(name)
        line.setMaxLength(2**30)  # an imported text must not be cut
        # By default, an offer would replace a text that differs in case or is only its beginning.
        completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseSensitive)
        line.editingFinished.connect(self.finished)
        self.activated.connect(self.finished)

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            text, offers = self.currentText(), list(islice(self._offers(), MAX_OFFERS))
            with QSignalBlocker(self):  # the first offer is in the line for a moment
                self.clear()
                self.addItems(offers)
                self.setCurrentIndex(-1)
                self.setEditText(text)
        super().focusInEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.entered.emit()


class AttributeRow(QWidget):
    typed = Signal(str, str, str)  # the name, the text and its kind
    removed = Signal(str)

    def __init__(self, offers: Callable[[str], Iterable[str]]) -> None:
        super().__init__()
        self.name, self._kind, self._text = "", TEXT, ""
        self.title, self.nested = ElidedText(), ElidedText(_MUTED)
        self.title.setFixedWidth(NAME_WIDTH)
        self.box = OfferBox("Value", lambda: offers(self.name))
        self.tick = QCheckBox()
        self.tick.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.remove = text_button("×", lambda: self.removed.emit(self.name))
        self.remove.setToolTip("Remove this attribute")
        self.remove.setAccessibleName("Remove")
        row = row_of(self.title, self.box, self.tick, self.nested, self.remove, spacing=4)
        for place in (1, 2, 3):
            row.setStretch(place, 1)
        self.setLayout(row)
        self.setFixedHeight(24)
        self.box.finished.connect(lambda: self._report(self.box.currentText()))
        self.tick.clicked.connect(lambda is_on: self._report(as_text(is_on)))

    def show_value(self, name: str, value: JsonValue) -> None:
        kind, text = kind_of(value), as_text(value)
        if kind == TEXT and not text.isprintable():  # one line would lose its line breaks
            kind = None
        self.name, self._kind, self._text = name, kind or TEXT, text
        self.title.show_text(name)
        self.title.setToolTip(plain_tooltip(name))
        self.box.setVisible(kind in (TEXT, NUMBER))
        self.box.setEditText(text)
        self.box.line.setCursorPosition(0)
        self.tick.setVisible(kind == YES_NO)
        self.tick.setChecked(value is True)
        self.tick.setText(text if kind == YES_NO else "")
        self.tick.setAccessibleName(name)
        self.nested.setVisible(kind is None)
        self.nested.show_text(" ".join(text[:MAX_TIP].split()))
        self.nested.setToolTip(plain_tooltip(f"Kept as it was imported:\n{text[:MAX_TIP]}"))

    def _report(self, text: str) -> None:
        if text != self._text:
            self.typed.emit(self.name, text, self._kind)


class AttributesPanel(QWidget):
    def __init__(self, editor: Editor, workspace: Workspace, commands: ObjectCommands) -> None:
        super().__init__()
        self._editor, self._workspace, self._commands = editor, workspace, commands
        self._shown: object = None
        self._used: set[tuple[bool, str, str | float | bool]] | None = None
        self.rows: list[AttributeRow] = []
        self.summary, self.origin = ElidedText(_MUTED), ElidedText(_MUTED)
        self.summary.setMinimumWidth(270)
        self.summary.setContentsMargins(6, 0, 0, 0)
        self.owners = as_alternatives(
            [make_action(self, title, self._refresh) for title in ("Object", "Photo")]
        )
        self.split = OfferBox("Split", partial(workspace.splits, with_usual=True))
        self.name = OfferBox("Name", self._names_used)
        self.kind = drop_down("Kind of value", KINDS)
        self.value = OfferBox("Value", lambda: self._values_used(self.name.currentText()))
        self._lay_out()
        self.split.finished.connect(self._read_split)
        self.name.editTextChanged.connect(self._guess_kind)
        self.kind.currentTextChanged.connect(self._follow_kind)
        self.name.entered.connect(self._finish_name)
        self.value.entered.connect(self._add)
        editor.changed.connect(self._refresh)
        workspace.listed.connect(self._forget_used)
        workspace.summary_changed.connect(self._note_used)

    @property
    def is_of_photo(self) -> bool:
        return self.owners[1].isChecked()

    def begin_typing(self) -> None:
        if self._object is None:
            self.owners[1].trigger()
        self.name.setFocus()

    def sizeHint(self) -> QSize:
        return QSize(300, HEIGHT)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _lay_out(self) -> None:
        self.tabs: list[QToolButton] = [small_button(action) for action in self.owners]
        for tab in self.tabs:
            tab.setProperty("role", "tab")
        self.split.setFixedWidth(90)
        self.name.setFixedWidth(NAME_WIDTH)
        self._column = column_of(spacing=2)
        self._column.addStretch()
        holder = QWidget()
        holder.setLayout(self._column)
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setWidget(holder)
        area.setMinimumHeight(24)
        self._adding = QWidget()
        boxes = self.name, self.value, self.kind, text_button("Add", self._add)
        self._adding.setLayout(row_of(*boxes, spacing=4, stretch=self.value))
        top = row_of(*self.tabs, self.origin, self.split, spacing=4, stretch=self.origin)
        self.origin.setContentsMargins(6, 0, 0, 0)
        parts = top, area, self._adding
        self.setLayout(column_of(*parts, margins=(10, 0, 8, 6), spacing=4, stretch=area))
        QWidget.setTabOrder(self.name, self.value)
        QWidget.setTabOrder(self.value, self.kind)

    @property
    def _object(self) -> NamedObject | None:
        return self._editor.item_of(NamedObject)

    def _refresh(self) -> None:
        editor, item, document = self._editor, self._object, self._editor.document
        counts = [len(each.attributes) for each in (item, document) if each]
        facts = [f"{sum(counts):,} set"] if any(counts) else []
        self.summary.show_text(" · ".join([*facts, origin_in_words(item)] if item else facts))
        if not self.isVisible():
            return
        owner = document if self.is_of_photo else item
        attributes: Attributes = owner.attributes if owner else {}
        split = document.split if document else None
        self.origin.show_text(self._heading(len(attributes)))
        shown = editor.session, self.is_of_photo, item and item.id, repr(attributes), split
        if shown != self._shown:  # or what is being typed would be lost
            self._shown = shown
            self._adding.setEnabled(owner is not None)
            self.split.setVisible(self.is_of_photo and document is not None)
            self.split.setEditText(split or "")
            self._show_rows(attributes)

    def _heading(self, count: int) -> str:
        if count > MAX_ROWS:
            return f"The first {MAX_ROWS} of {count:,}"
        if self.is_of_photo:
            return ""
        if (selected := len(self._editor.selection)) > 1:
            return f"Changes apply to {selected:,} objects"
        return origin_in_words(item) if (item := self._object) else "No object is selected"

    def _show_rows(self, attributes: Attributes) -> None:
        pairs = list(islice(attributes.items(), MAX_ROWS))
        while len(self.rows) < len(pairs):
            self._column.insertWidget(len(self.rows), row := AttributeRow(self._values_used))
            row.typed.connect(self._set)
            row.removed.connect(
                lambda name: self._commands.remove_attribute(self.is_of_photo, name)
            )
            self.rows.append(row)
        for place, row in enumerate(self.rows):
            if place < len(pairs):
                row.show_value(*pairs[place])
            row.setVisible(place < len(pairs))

    def _set(self, name: str, text: str, kind: str) -> bool:
        try:
            value = as_value(text, kind)
        except ValueError as error:
            self._shown = None
            self._refresh()
            self.origin.show_text(str(error))
            return False
        self._commands.set_attribute(self.is_of_photo, name, value)
        return True

    def _finish_name(self) -> None:
        """The value is typed next, and on the photo its letters would be shortcuts."""
        if self.name.currentText() and not self.value.currentText():
            QTimer.singleShot(0, self.value, self.value.setFocus)  # after Enter has left the box
        else:
            self._add()

    def _add(self) -> None:
        name = clean_name(self.name.currentText())
        if not name:
            self.origin.show_text("Type the attribute’s name.")
        elif self._set(name, self.value.currentText(), self.kind.currentText()):
            self.name.setEditText("")
            self.kind.setCurrentText(TEXT)
            self.value.setEditText("")

    def _read_split(self) -> None:
        document, split = self._editor.document, clean_name(self.split.currentText())
        if document and self.split.currentText() != (document.split or ""):
            self._commands.set_split(split or None)

    def _guess_kind(self, name: str) -> None:
        if name and (values := self._used_as(name)):
            self.kind.setCurrentText(kind_of(values[0]) or TEXT)

    def _follow_kind(self, kind: str) -> None:
        if (kind == YES_NO) != (self.value.currentText() in _ANSWERS):
            self.value.setEditText("yes" if kind == YES_NO else "")

    def _names_used(self) -> list[str]:
        return sorted({name for owner, name, _ in self._all_used() if owner == self.is_of_photo})

    def _values_used(self, name: str) -> list[str]:
        if self.value.hasFocus() and self.kind.currentText() == YES_NO:
            return list(_ANSWERS)
        return sorted(map(as_text, self._used_as(name)))

    def _used_as(self, name: str) -> list[JsonValue]:
        wanted = self.is_of_photo, name
        return [each[2] for each in self._all_used() if each[:2] == wanted]

    def _all_used(self) -> set[tuple[bool, str, str | float | bool]]:
        if self._used is None:
            self._used = set().union(
                *(each.attributes for each in self._workspace.summaries.values())
            )
        return self._used

    def _note_used(self, key: str) -> None:
        if self._used is not None:
            self._used.update(self._workspace.summaries[key].attributes)

    def _forget_used(self) -> None:
        self._used = None
