"""The photo's objects, front first, and the box in which a class is chosen or typed."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from PySide6.QtCore import (
    QModelIndex,
    QPoint,
    QRect,
    QRectF,
    QSignalBlocker,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import QAction, QColor, QContextMenuEvent, QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QCompleter,
    QMenu,
    QStyledItemDelegate,
    QWidget,
)

from embr_engine.project.classes import clean_name, completions
from embr_engine.project.objects import AnyObject, NamedObject
from embr_engine.project.review import rating_in_words, risk_explained
from embr_engine.project.summary import rated_accuracy
from embr_gui.commands.objects import ObjectCommands
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.controls import PanelList, RowDelegate, Rows, column_of, draw_elided, row_of
from embr_gui.widgets.text import plain_label, sized_font
from embr_gui.widgets.theme import Themes, draw_icon

ROW_HEIGHT = 24
END_WIDTH = 32  # of the colour at the left of a row, and of the icon at its right
SOURCES = {"person": "By a person", "import": "Imported", "model": "By a model"}


class ClassBox(QComboBox):
    """Typing lists the classes that begin so, and then a new one. Enter takes the marked row.

    ``finish`` names the object and goes on to the next, for Shift+Enter and the classes' keys.
    """

    shown = Signal()  # the class, which may be another

    def __init__(
        self,
        label: Callable[[], str],
        rename: Callable[[str], None],
        finish: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._label, self._rename, self._finish = label, rename, finish or rename
        self._names: list[str] = []
        self._offers: list[str] = []  # the class that each row of the popup stands for
        self.setAccessibleName("Class")
        more = "\nShift+Enter also goes on to the next object." if finish else ""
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

    def choose(self, name: str) -> None:
        self._finish(name)
        self.show_label()

    def begin_typing(self) -> None:
        self.activateWindow()  # its panel may be floating
        self.setFocus()
        self._line.selectAll()

    def show_label(self) -> None:
        self.offers.hide()
        self._line.setText(self._label())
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
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._read()
            if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                self._finish(self._label())
        elif event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
            return
        self._leave()
        event.accept()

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


Row = TypeVar("Row")


class RowStyle(NamedTuple):
    colour: str
    label: str
    note: str
    icon: str
    is_icon_on: bool = False
    is_faint: bool = False


class ObjectList(PanelList, Generic[Row]):
    """Each row has a colour, a class, a note and an icon to click."""

    pressed_row = Signal(object, bool)  # the row or None, and whether its icon was clicked
    colour_double_clicked = Signal()
    label_double_clicked = Signal()
    menu_wanted = Signal(object)  # where, on the screen

    def __init__(
        self,
        themes: Themes,
        name: str,
        style_of: Callable[[Row], RowStyle],
        describe: Callable[[Row], str],
        is_selected: Callable[[Row], bool],
    ) -> None:
        super().__init__(themes, name)
        self._style_of = style_of
        self.objects = rows = Rows[Row](self, describe)
        self.setModel(rows)
        self.setItemDelegate(
            RowDelegate(self, ROW_HEIGHT, lambda at: is_selected(rows.rows[at]), self._draw_row)
        )
        self.setMinimumHeight(2 * ROW_HEIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        row = self.objects.rows[index.row()] if index.isValid() else None
        is_left = event.button() == Qt.MouseButton.LeftButton
        self.pressed_row.emit(row, is_left and self._is_on_icon(event))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._is_on_icon(event) or not self.indexAt(event.position().toPoint()).isValid():
            self.mousePressEvent(event)
        elif event.position().x() < END_WIDTH:
            self.colour_double_clicked.emit()
        else:
            self.label_double_clicked.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(event.globalPos())

    def _is_on_icon(self, event: QMouseEvent) -> bool:
        return event.position().x() > self.viewport().width() - END_WIDTH

    def _draw_row(self, painter: QPainter, row: QRect, place: int) -> None:
        style, theme = self._style_of(self.objects.rows[place]), self.themes.current
        painter.setBrush(QColor(style.colour))
        painter.drawRoundedRect(QRectF(row.left() + 12, row.top() + 6, 12, 12), 3, 3)
        words = row.adjusted(END_WIDTH, 0, -END_WIDTH - 2, 0)
        painter.setFont(sized_font(self.font(), 11))
        painter.setPen(QColor(theme.muted))
        right = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight
        painter.drawText(words, right, style.note)
        words.setRight(words.right() - painter.fontMetrics().horizontalAdvance(style.note) - 6)
        painter.setFont(self.font())
        draw_elided(painter, words, style.label, theme.muted if style.is_faint else theme.text)
        area = QRect(row.right() - END_WIDTH + 6, row.top() + 4, 16, 16)
        draw_icon(painter, area, style.icon, theme.accent if style.is_icon_on else theme.muted)


class ObjectsPanel(QWidget):
    colour_clicked = Signal()

    def __init__(
        self, themes: Themes, editor: Editor, workspace: Workspace, commands: ObjectCommands
    ) -> None:
        super().__init__()
        self._editor, self._workspace, self._commands = editor, workspace, commands
        self._shown: tuple[object, ...] = (None,)
        self.list = ObjectList(themes, "Objects", self._style_of, _describe, self._is_selected)
        self.context_actions: list[QAction] = []
        self.classes = ClassBox(lambda: commands.label, commands.rename, commands.rename_and_finish)
        self.list.menu_wanted.connect(self._show_menu)
        self.classes.lay_out_under(self.list, self)
        self.list.pressed_row.connect(self._press)
        self.list.colour_double_clicked.connect(self.colour_clicked)
        self.list.label_double_clicked.connect(self.classes.begin_typing)
        editor.changed.connect(self._refresh)
        workspace.classes_changed.connect(self._show_classes)
        self._show_classes()

    def _press(self, item: AnyObject | None, is_on_eye: bool) -> None:
        editor, held = self._editor, QApplication.keyboardModifiers()
        if item is None:
            return
        if is_on_eye:
            self._commands.toggle_hidden(item.id)
        elif held & Qt.KeyboardModifier.ControlModifier:
            editor.toggle_selected(item.id)
        elif held & Qt.KeyboardModifier.ShiftModifier and (anchor := editor.item):
            ids = [each.id for each in editor.objects]
            first, last = sorted((ids.index(anchor.id), ids.index(item.id)))
            editor.select(anchor.id, *ids[first : last + 1])
        elif not (
            QApplication.mouseButtons() & Qt.MouseButton.RightButton and self._is_selected(item)
        ):
            editor.select(item.id)

    def _show_menu(self, place: QPoint) -> None:
        if self._editor.item:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions(self.context_actions)
            menu.popup(place)

    def _is_selected(self, item: AnyObject) -> bool:
        return self._editor.is_selected(item.id)

    def _style_of(self, item: AnyObject) -> RowStyle:
        note = "suggested" if self._editor.is_suggesting else rating_in_words(item)
        if not note and isinstance(item, NamedObject) and item.score is not None:
            note = f"score {item.score:.2f}"
        icon = "eye-shut" if item.hidden else "eye"
        return RowStyle(item.colour, f"{item.label} #{item.id}", note, icon, is_faint=item.hidden)

    def _show_classes(self) -> None:
        self.classes.show_names(self._workspace.classes.names)

    def _refresh(self) -> None:
        editor = self._editor
        objects, item = editor.objects[::-1], editor.item
        self.list.objects.show(objects)
        self.list.viewport().update()
        shown = editor.session, editor.kind, item and (item.id, item.label)
        if shown != self._shown:
            is_same_photo = self._shown[0] is editor.session
            self._shown = shown
            if not (is_same_photo and self.classes.is_half_typed):
                self.classes.show_label()
            if item:
                row = [other.id for other in objects].index(item.id)
                self.list.scrollTo(self.list.objects.index(row))


def _describe(item: AnyObject) -> str:
    lines = [f"{item.label} #{item.id}", origin_in_words(item)]
    return "\n".join([*lines, risk_explained(rated_accuracy(item), item.kind)])


def origin_in_words(item: AnyObject) -> str:
    parts = [SOURCES[item.source]]
    if isinstance(item, NamedObject):
        parts += [] if item.score is None else [f"score {item.score:.2f}"]
        parts += [] if item.track is None else [f"track {item.track}"]
    return " · ".join(parts)
