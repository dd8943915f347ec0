"""The row under a list in which a class is chosen or typed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QModelIndex, QSignalBlocker, QStringListModel, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QStyledItemDelegate,
    QWidget,
)

from embr_engine.project.classes import clean_name, completions
from embr_gui.widgets.controls import column_of, row_of
from embr_gui.widgets.text import plain_label


class ClassBox(QComboBox):
    """Typing lists the classes that begin so, and then a new one. Enter takes the marked row."""

    def __init__(self, label: Callable[[], str], rename: Callable[[str], None]) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._label, self._rename = label, rename
        self._names: list[str] = []
        self._offers: list[str] = []  # the class that each row of the popup stands for
        self.setAccessibleName("Class")
        self.setToolTip("Choose or type the class of the selected object, or of the next new one")
        self.setMinimumWidth(60)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        # The box's own completer would put a row's text into the line, and marks no row at first.
        self.setCompleter(None)  # type: ignore[arg-type]
        self._rows = QStringListModel(self)
        self._completer = QCompleter(self._rows, self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.setWidget(self)
        line, popup = self.lineEdit(), self._completer.popup()
        assert line is not None and popup is not None
        self._line, self.offers = line, popup
        line.setPlaceholderText("Choose or type")
        popup.setProperty("role", "offers")
        popup.setItemDelegate(QStyledItemDelegate(popup))  # the completer's ignores style sheets
        popup.clicked.connect(self._take_clicked)
        line.textEdited.connect(self._offer)
        line.editingFinished.connect(self._read)
        self.textActivated.connect(rename)

    def lay_out_under(self, above: QWidget, panel: QWidget) -> None:
        row = row_of(plain_label("Class", "muted"), self, margins=(10, 0, 8, 8), stretch=self)
        panel.setLayout(column_of(above, row))

    @property
    def is_half_typed(self) -> bool:
        return self._line.isModified()

    def begin_typing(self) -> None:
        self.activateWindow()  # its panel may be floating
        self.setFocus()
        self._line.selectAll()

    def show_label(self) -> None:
        self.offers.hide()
        self._line.setText(self._label())
        if self.hasFocus():
            self._line.selectAll()

    def show_names(self, names: Sequence[str]) -> None:
        self._names = list(names)
        typed = self._line.text() if self.is_half_typed else None
        with QSignalBlocker(self):
            self.clear()
            self.addItems(self._names)
            if typed is None:
                self.show_label()
            else:
                self._line.setText(typed)
                self._line.setModified(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._read()
        elif event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
            return
        self._leave()
        event.accept()

    def _offer(self, text: str) -> None:
        name = clean_name(text)
        known = completions(name, self._names) if name else []
        new = [name] if name and name not in map(clean_name, known) else []
        self._offers = [*known, *new]
        self._rows.setStringList([*known, *(f"New class “{each}”" for each in new)])
        if known:
            self._completer.complete()
            self.offers.setCurrentIndex(self.offers.model().index(0, 0))
        else:
            self.offers.hide()

    def _take_clicked(self, index: QModelIndex) -> None:
        self._take(index.row())
        self._leave()

    def _read(self) -> None:
        self._take(max(0, self.offers.currentIndex().row()))

    def _take(self, row: int) -> None:
        if self.is_half_typed:
            self._line.setModified(False)
            if self._offers:
                self._rename(self._offers[row])
            self.show_label()

    def _leave(self) -> None:
        self.show_label()
        self.activated.emit(self.currentIndex())
