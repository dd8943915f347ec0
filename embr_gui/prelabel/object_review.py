"""The window in which the folder's objects are reviewed, many at a time."""

from collections import Counter
from contextlib import nullcontext
from functools import partial

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QAction, QHideEvent, QPalette
from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QPushButton, QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.base.precedence import taking_precedence
from embr_engine.base.wording import counted
from embr_engine.folder.bulk_edit import BulkEdit
from embr_engine.folder.object_review import (
    ObjectChange,
    accepted,
    by_photo,
    rejected,
    renamed,
    with_changed,
)
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.folder_edits import FolderEdits
from embr_gui.commands.writable import writable_store
from embr_gui.prelabel.crops import box_around
from embr_gui.prelabel.grid import ObjectGrid
from embr_gui.prelabel.object_index import ObjectIndex
from embr_gui.prelabel.showing import show_object, zoom_to
from embr_gui.state.app_state import AppState
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import key_name, make_action
from embr_gui.widgets.controls import column_of, drop_down, row_of, text_button
from embr_gui.widgets.text import ElidedText, plain_label
from embr_gui.widgets.theme import Themes

TITLE = "Review by object"
ALL_REVIEWED = (
    "No pre-labelled object waits for review here. Tick “Reviewed ones too” to see every object."
)
HOW = f"Drag, Shift+click or {key_name('Ctrl+A')} selects many. A double click opens one."
SHARE_OF_WINDOW = 0.92


class ObjectReview(QDialog):
    """It keeps its place while it is closed, so the user can fix an object and come back."""

    def __init__(self, canvas: Canvas, app: AppState, edits: FolderEdits, themes: Themes) -> None:
        super().__init__(canvas.window())
        self._canvas, self._app, self._edits = canvas, app, edits
        self._labels: list[str | None] = [None]  # those of the drop-down
        self.index = ObjectIndex(self, app)
        self.grid = ObjectGrid(themes, app)
        self.classes = drop_down("Class", ["All classes"])
        self.classes.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.classes.setMaximumWidth(260)
        self.reviewed = QCheckBox("Reviewed ones too")
        self.reviewed.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.count, self.news = ElidedText(), ElidedText(QPalette.ColorRole.PlaceholderText)
        self._make_actions()
        self._lay_out()
        self.classes.activated.connect(self._narrow)
        self.reviewed.toggled.connect(self._narrow)
        self.index.changed.connect(self._list)
        self.grid.selectionModel().selectionChanged.connect(self._show_state)
        self.grid.doubleClicked.connect(self._open)
        edits.changed.connect(self._show_state)
        app.jobs.failed.connect(self._tell)
        app.jobs.modal_ended.connect(self._take_keys_back)
        app.workspace.store_changed.connect(self.hide)

    def begin(self) -> None:
        self._tell(HOW)
        self.index.set_wanted(True)
        self._show_state()
        self.show()
        self.raise_()
        self._take_keys_back()

    def event(self, event: QEvent) -> bool:
        with taking_precedence() if event.type() == QEvent.Type.UpdateRequest else nullcontext():
            return super().event(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # as it is when the window is only minimised
            self.index.set_wanted(False)
        super().hideEvent(event)

    def _make_actions(self) -> None:
        action = partial(make_action, self)
        self._on_selected = [
            action("Accept", partial(self._change, "Accept", accepted), "Return", "Enter"),
            action("Reject", partial(self._change, "Reject", rejected), "Del", "Backspace"),
            action("Rename…", self._rename, "C", "F2"),
            action("Open", self._open, "O"),
        ]
        self._undo = action("Undo", partial(self._turn, is_undo=True), "Ctrl+Z")
        self._redo = action("Redo", partial(self._turn, is_undo=False), "Ctrl+Shift+Z", "Ctrl+Y")
        for each in self._on_selected:
            each.setAutoRepeat(False)
            each.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.grid.addActions(self._on_selected)
        self.addActions([self._undo, self._redo, action("Close", self.hide, "Ctrl+G")])

    def _lay_out(self) -> None:
        titles = "Accept (Enter)", "Reject (Del)", "Rename… (C)", "Open (O)"
        buttons = map(_button, self._on_selected, titles)
        top = self.classes, self.reviewed, self.count, *buttons
        bottom = self.news, _button(self._undo, "Undo", "link"), _button(self._redo, "Redo", "link")
        self.setLayout(
            column_of(
                row_of(*top, margins=(6, 0, 0, 0), spacing=10, stretch=self.count),
                self.grid,
                row_of(*bottom, text_button("Close", self.hide), stretch=self.news),
                margins=(10, 10, 10, 6),
                spacing=8,
            )
        )
        self.news.setContentsMargins(6, 0, 0, 0)
        self.setWindowTitle(TITLE)
        self.resize(self._canvas.window().size() * SHARE_OF_WINDOW)

    def _narrow(self) -> None:
        self.grid.selectionModel().clear()
        self.grid.scrollToTop()
        self.grid.setFocus()
        self._list()

    @taking_precedence()
    def _list(self) -> None:
        objects, label = self.index.objects, self._labels[self.classes.currentIndex()]
        counts: Counter[str] = Counter()
        for (name, is_reviewed), count in self.index.counts.items():
            if self.reviewed.isChecked() or not is_reviewed:
                counts[name] += count
        if counts.total() < len(objects):
            objects = [each for each in objects if not each.is_reviewed]
        labels = sorted({*counts, *([label] if label is not None else [])}, key=str.casefold)
        titles = [f"All classes ({len(objects):,})", *(f"{n} ({counts[n]:,})" for n in labels)]
        with QSignalBlocker(self.classes):
            if self._labels[1:] != labels:
                self._labels = [None, *labels]
                self.classes.clear()
                self.classes.addItems(titles)
                self.classes.setCurrentIndex(self._labels.index(label))
            for row, title in enumerate(titles):
                self.classes.setItemText(row, title)
        if label is not None:
            objects = [each for each in objects if each.label == label]
        self.grid.show_objects(objects)
        self._show_state()

    def _show_state(self) -> None:
        selected, unread, edits = self.grid.selected_count, self.index.unread, self._edits
        parts = [f"{selected:,} selected" if selected else "The riskiest come first"]
        parts += [f"Reading {counted(unread, 'more photo')}…"] * bool(unread)
        self.count.show_text("  ·  ".join(parts))
        empty = "There are no objects here." if self.reviewed.isChecked() else ALL_REVIEWED
        self.grid.placeholder = "Reading the labels…" if unread else empty
        for action in self._on_selected:
            action.setEnabled(selected > 0)
        for action, text in (self._undo, edits.undo_text), (self._redo, edits.redo_text):
            action.setEnabled(bool(text))
            action.setToolTip(f"{action.text()} {text.lower()}")

    def _tell(self, news: object) -> None:
        self.news.show_text(str(news))

    def _take_keys_back(self) -> None:
        if self.isVisible():
            self.activateWindow()
            self.grid.setFocus()

    def _change(self, verb: str, change: ObjectChange) -> None:
        selected = self.grid.selected
        stamps, text = by_photo(selected), f"{verb} {counted(len(selected), 'object')}"

        def report(edit: BulkEdit) -> str:
            news = f"{text}: {counted(len(edit.summaries), 'photo')} changed."
            self._tell(" ".join([news, *edit.problems[:1]]))
            return news

        try:
            writable_store(self._app)
        except EmbrError as error:
            self._tell(error)
            return
        self._edits.run(
            text, list(stamps), lambda key, old: with_changed(old, stamps[key], change), report
        )

    def _rename(self) -> None:
        workspace = self._app.workspace
        typed = ask_class(self, self.grid.selected_count, workspace.labels())
        self._take_keys_back()
        if label := workspace.classes.spelling(typed):
            workspace.add_classes([label])
            self._change("Rename", partial(renamed, label, workspace.classes.colour_of(label)))

    def _turn(self, is_undo: bool) -> None:
        edits = self._edits
        self._tell(f"Undo: {edits.undo_text}" if is_undo else f"Redo: {edits.redo_text}")
        (edits.undo if is_undo else edits.redo)()

    def _open(self) -> None:
        if listed := self.grid.current:
            self.hide()
            self._canvas.window().activateWindow()
            show_object(self._app, listed.key, listed.id)
            document, item = self._app.editor.document, self._app.editor.item
            if document and item and item.id == listed.id:
                zoom_to(self._app, self._canvas, box_around(item, document.shape))


def ask_class(parent: QWidget, count: int, labels: list[str]) -> str:
    """Empty if the user cancels."""
    box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
    box.setAccessibleName("Class")
    box.addItems(labels)
    box.setCurrentIndex(-1)
    heading = plain_label(f"The class of {counted(count, 'object')}", "heading")
    return box.currentText() if dialogs.ask(parent, "Rename", "Rename", [heading, box]) else ""


def _button(action: QAction, text: str, role: str = "") -> QPushButton:
    def follow() -> None:
        button.setEnabled(action.isEnabled())
        button.setToolTip(action.toolTip())

    button = text_button(text, action.trigger, role)
    action.changed.connect(follow)
    action.setEnabled(False)
    return button
