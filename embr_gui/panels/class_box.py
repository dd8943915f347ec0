"""The box in which a class is chosen or typed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QModelIndex, QSignalBlocker, QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QCompleter, QStyledItemDelegate, QWidget

from embr_engine.project.classes import clean_name, completions
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import column_of, row_of
from embr_gui.widgets.focus import ENTER, ESCAPE
from embr_gui.widgets.text import plain_label


class ClassBox(QComboBox):
    """Typing lists the classes that begin so, and then a new one. Enter takes the marked row.

    ``finish`` names the object and goes on to the next, for Shift+Enter and the classes' keys.
    """

    shown = Signal()  # the class, which may be another
    went_on = Signal()  # after a name was typed
    accept_wanted = Signal()  # of the photo, by Alt+Enter
    given_up = Signal()

    always_finishes = False  # with a plain Enter too

    def __init__(
        self,
        label: Callable[[], str],
        rename: Callable[[str], None],
        finish: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._label, self._rename, self._finish = label, rename, finish or rename
        self.can_finish = finish is not None
        self._names: list[str] = []
        self._offers: list[str] = []  # the class that each row of the popup stands for
        self.setAccessibleName("Class")
        more = "\nShift+Enter also goes on to the next object, and asks for its class." * bool(
            finish
        )
        more += f"\n{key_name('Alt+Enter')} also accepts the photo."
        self.setToolTip(f"Choose or type the class of the selected object, or of the next.{more}")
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

    @property
    def label(self) -> str:
        return self._label()

    def choose(self, name: str, finishes: bool = True) -> None:
        (self._finish if finishes else self._rename)(name)
        self.show_label()

    def begin_typing(self) -> None:
        self.activateWindow()  # its panel may be floating
        self.setFocus()
        self._line.selectAll()

    def show_label(self) -> None:
        label = self._label()
        # On losing the focus, Qt would take the name of another row for the user's choice.
        self.setCurrentIndex(self.findText(label))
        self._line.setText(label)
        self.offers.hide()
        self.shown.emit()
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
        if event.key() in ENTER:
            self._enter(event.modifiers())
        elif event.key() == ESCAPE:
            self._leave()
            self.given_up.emit()
        else:
            super().keyPressEvent(event)
            return
        event.accept()

    def _enter(self, held: Qt.KeyboardModifier) -> None:
        was_typed, accepts = self.is_half_typed, held & Qt.KeyboardModifier.AltModifier
        goes_on = accepts or held & Qt.KeyboardModifier.ShiftModifier or self.always_finishes
        self._read()
        self._leave()
        if goes_on and was_typed:
            self.went_on.emit()
        if accepts:
            self.accept_wanted.emit()
        elif goes_on:
            self.choose(self._label())

    def _offer(self, text: str) -> None:
        name = clean_name(text) if self.is_half_typed else ""  # Esc undoes, which is an edit too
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
        self._enter(Qt.KeyboardModifier.NoModifier)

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
