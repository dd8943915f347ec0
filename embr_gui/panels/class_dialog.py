"""The folder's classes: their keys and colours, and renaming, merging and deleting them."""

from collections import Counter
from itertools import chain

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QGridLayout,
    QHeaderView,
    QKeySequenceEdit,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from embr_engine.base.wording import counted
from embr_gui.commands.classes import ClassCommands
from embr_gui.panels.class_bar import ClassKeys, swatch
from embr_gui.state.workspace import Workspace
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import column_of, row_of, text_button
from embr_gui.widgets.text import plain_label

ADVICE = "A change reaches every photo in the folder, and you can undo it."


class ClassDialog(QDialog):
    """It is not modal, so that the photo and the offer to undo stay within reach."""

    def __init__(
        self, parent: QWidget, workspace: Workspace, commands: ClassCommands, keys: ClassKeys
    ) -> None:
        super().__init__(parent)
        self._workspace, self._commands, self._keys = workspace, commands, keys
        self._names: list[str] = []
        self._uses: Counter[str] = Counter()
        self.setWindowTitle("Classes")
        self.list = QTreeWidget()
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setAccessibleName("Classes")
        self.list.setHeaderLabels(["Class", "Key", "Objects"])
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.new = QLineEdit(placeholderText="A new class")
        self.name = QLineEdit()
        self.others = QComboBox(minimumContentsLength=12, maxVisibleItems=20)
        self.others.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.key = QKeySequenceEdit(maximumSequenceLength=1)
        self.note = plain_label(ADVICE, "muted")
        self.note.setWordWrap(True)
        self._lay_out()
        self.list.currentItemChanged.connect(self._show_current)
        self.new.returnPressed.connect(self._add)
        self.name.returnPressed.connect(self._rename)
        self.key.editingFinished.connect(self._read_key)
        for signal in (workspace.classes_changed, workspace.listed, workspace.summary_changed):
            signal.connect(self._refresh)
        workspace.store_changed.connect(self.close)

    @property
    def current(self) -> str | None:
        row = self.list.currentIndex().row()
        return self._names[row] if 0 <= row < len(self._names) else None

    def begin(self, name: str) -> None:
        self.show()
        self.activateWindow()
        self._refresh()
        self._select(name)
        self.list.setFocus()

    def _lay_out(self) -> None:
        self._form = QWidget()
        grid = QGridLayout(self._form)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setColumnStretch(1, 1)
        for row, (title, box, verb, do) in enumerate(
            (
                ("Name", self.name, "Rename", self._rename),
                ("Key", self.key, "No key", lambda: self._set_key("")),
                ("Merge into", self.others, "Merge", self._merge),
            )
        ):
            box.setAccessibleName(title)
            grid.addWidget(plain_label(title, "muted"), row, 0)
            grid.addWidget(box, row, 1)
            grid.addWidget(text_button(verb, do, ""), row, 2)
        last = row_of(
            text_button("Colour…", self._recolour, ""), text_button("Delete…", self._delete, "")
        )
        last.addStretch()
        grid.addLayout(last, 3, 1, 1, 2)
        self.new.setAccessibleName("New class")
        adding = row_of(self.new, text_button("Add", self._add, ""), stretch=self.new)
        end = row_of(self.note, text_button("Close", self.close, ""), stretch=self.note)
        parts = adding, self.list, self._form, end
        self.setLayout(column_of(*parts, margins=(16, 14, 16, 14), spacing=10, stretch=self.list))
        self.resize(460, 480)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        workspace, current, row = self._workspace, self.current, self.list.currentIndex().row()
        self._uses = Counter(chain.from_iterable(s.labels for s in workspace.summaries.values()))
        earlier, self._names = self._names, workspace.labels()
        colours = {entry.name: entry.colour for entry in workspace.classes.classes}
        with QSignalBlocker(self.list):
            self.list.clear()
            for name in self._names:
                key = key_name(self._keys.keys.get(name, ""))
                item = QTreeWidgetItem(self.list, [name, key, f"{self._uses[name]:,}"])
                item.setIcon(0, swatch(colours.get(name, "#808080")))
            if self._names:  # a class that was renamed keeps its row
                row = self._names.index(current) if current in self._names else max(row, 0)
                self.list.setCurrentIndex(
                    self.list.model().index(min(row, len(self._names) - 1), 0)
                )
        if self._names != earlier or not self._names:  # or what is being typed would be lost
            self._show_current()

    def _select(self, name: str) -> None:
        if name in self._names:
            self.list.setCurrentIndex(self.list.model().index(self._names.index(name), 0))

    def _show_current(self) -> None:
        name = self.current
        self._form.setEnabled(name is not None)
        self.name.setText(name or "")
        self.key.setKeySequence(QKeySequence(self._keys.keys.get(name or "", "")))
        self.others.clear()
        self.others.addItems([other for other in self._names if other != name])
        self.others.setCurrentIndex(-1)
        self.note.setText(ADVICE)

    def _add(self) -> None:
        self._select(self._commands.add(self.new.text()))
        self.new.clear()

    def _rename(self) -> None:
        if (old := self.current) is None:
            return
        new = self._workspace.classes.without([old]).spelling(self.name.text())
        if not new:
            self.note.setText("A class needs a name.")
        elif new != old and new in self._names:
            self.others.setCurrentText(new)
            self.note.setText(f"There is a class “{new}” already. Press Merge to join the two.")
        elif new != old:
            self._commands.rename(old, new)

    def _merge(self) -> None:
        if self.others.currentIndex() < 0:
            self.note.setText("Choose the class that is to take this one’s objects.")
        elif (name := self.current) is not None:
            self._commands.rename(name, self.others.currentText())

    def _read_key(self) -> None:
        self._set_key(self.key.keySequence().toString())

    def _set_key(self, key: str) -> None:
        name, keys = self.current, self._keys.keys
        if name is None or key == keys.get(name, ""):
            return
        if use := self._keys.taken().get(key):
            note = f"{key_name(key)} is the key for {use}. Press another."
        else:
            owner = next((other for other in keys if keys[other] == key), None)
            note = (
                f"{key_name(key)} was the key of “{owner}”, which now has none."
                if owner
                else ADVICE
            )
            self._commands.set_key(name, key)
        self._show_current()
        self.note.setText(note)

    def _recolour(self) -> None:
        if (name := self.current) is not None:
            earlier = self._workspace.classes.colour_of(name)
            if (colour := dialogs.ask_colour(self, earlier)) and colour != earlier:
                self._commands.recolour(name, colour)

    def _delete(self) -> None:
        if (name := self.current) is None:
            return
        is_counted, uses = self._workspace.knows_every_photo, self._uses[name]
        objects = f"its {counted(uses, 'object')}" if is_counted else "all its objects"
        if (is_counted and not uses) or confirm_deleting(self, name, objects):
            self._commands.delete(name)


def confirm_deleting(parent: QWidget, name: str, objects: str) -> bool:
    parts: list[QWidget] = [
        plain_label(f"Delete “{name}” and {objects} in this folder?", "heading"),
        plain_label("You can undo this until you close the folder.", "muted"),
    ]
    return dialogs.ask(parent, "Delete the class", "Delete", parts)
