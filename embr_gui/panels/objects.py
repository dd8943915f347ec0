"""The photo's objects, front first, and the class of the selected one."""

from PySide6.QtCore import QRect, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QHBoxLayout,
    QVBoxLayout,
    QWidget,
)

from embr_engine.project.document import AnyObject
from embr_engine.project.review import risk_in_words
from embr_gui.commands.objects import ObjectCommands
from embr_gui.look.icons import draw_icon
from embr_gui.look.text import plain_label, sized_font
from embr_gui.look.theme import Themes
from embr_gui.panels.parts import PanelList, RowDelegate, draw_elided
from embr_gui.panels.rows import Rows
from embr_gui.state.studio import Studio

ROW_HEIGHT = 28
END_WIDTH = 32  # of the colour at the left of a row, and of the eye at its right


class ObjectsPanel(QWidget):
    colour_clicked = Signal()

    def __init__(self, themes: Themes, studio: Studio, commands: ObjectCommands) -> None:
        super().__init__()
        self.editor, self.commands = studio.editor, commands
        self._workspace = studio.workspace
        self._shown: object = None
        self.list = _ObjectList(themes, self)
        self.classes = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.classes.setAccessibleName("Class")
        self.classes.setToolTip("The selected object’s class: choose one, or type a new name")
        self.classes.setMinimumWidth(60)
        self.classes.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        if completer := self.classes.completer():  # inline, "car" would become "carrot"
            completer.setCompletionMode(QCompleter.CompletionMode.PopupCompletion)
        row = QHBoxLayout()
        row.setContentsMargins(10, 0, 8, 8)
        row.addWidget(plain_label("Class", "muted"))
        row.addWidget(self.classes, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.list)
        column.addLayout(row)
        box = self.classes.lineEdit()
        assert box is not None
        self._box = box
        box.editingFinished.connect(self._read_class)
        self.classes.textActivated.connect(commands.rename)
        self.editor.changed.connect(self._refresh)
        self._workspace.classes_changed.connect(self._show_classes)
        self._show_classes()

    def begin_renaming(self) -> None:
        self.classes.setFocus()
        self._box.selectAll()

    def _read_class(self) -> None:
        if self._box.isModified():
            self._box.setModified(False)
            self.commands.rename(self._box.text())
            self._box.setText(self.commands.label)

    def _show_classes(self) -> None:
        with QSignalBlocker(self.classes):
            self.classes.clear()
            self.classes.addItems(self._workspace.classes.names)
            self._box.setText(self.commands.label)

    def _refresh(self) -> None:
        objects, item = self.editor.objects[::-1], self.editor.item
        if objects != self.list.objects.rows:
            self.list.objects.show(objects)
            self.list.viewport().update()
        shown = self.editor.session, self.editor.kind, item and (item.id, item.label)
        if shown != self._shown:
            self._shown = shown
            self.list.viewport().update()
            self._box.setText(self.commands.label)
            if item:
                row = [other.id for other in self.list.objects.rows].index(item.id)
                self.list.scrollTo(self.list.objects.index(row))


class _ObjectList(PanelList):
    def __init__(self, themes: Themes, panel: ObjectsPanel) -> None:
        super().__init__(themes, "Objects")
        self.panel = panel
        self.objects = Rows[AnyObject](self, _describe)
        self.setModel(self.objects)
        self.setItemDelegate(RowDelegate(self, ROW_HEIGHT, self._is_current, self._draw_row))
        self.setMinimumHeight(2 * ROW_HEIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if not (index := self.indexAt(point)).isValid():
            return
        item = self.objects.rows[index.row()]
        if point.x() > self.viewport().width() - END_WIDTH:
            self.panel.commands.toggle_hidden(item.id)
        else:
            self.panel.editor.select(item.id)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if point.x() > self.viewport().width() - END_WIDTH or not self.indexAt(point).isValid():
            self.mousePressEvent(event)
        elif point.x() < END_WIDTH:
            self.panel.colour_clicked.emit()
        else:
            self.panel.begin_renaming()

    def _is_current(self, place: int) -> bool:
        item = self.panel.editor.item
        return item is not None and item.id == self.objects.rows[place].id

    def _draw_row(self, painter: QPainter, row: QRect, place: int) -> None:
        item, theme = self.objects.rows[place], self.themes.current
        painter.setBrush(QColor(item.colour))
        painter.drawRoundedRect(QRectF(row.left() + 12, row.top() + 8, 12, 12), 3, 3)
        words = row.adjusted(END_WIDTH, 0, -END_WIDTH - 2, 0)
        note = f"#{item.id}" if item.risk is None else f"{item.risk:.0%} risk"
        if self.panel.editor.is_suggesting:
            note = "suggested"
        painter.setFont(sized_font(self.font(), 11))
        painter.setPen(QColor(theme.muted))
        painter.drawText(words, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, note)
        words.setRight(words.right() - painter.fontMetrics().horizontalAdvance(note) - 6)
        painter.setFont(self.font())
        draw_elided(painter, words, item.label, theme.muted if item.hidden else theme.text)
        eye = QRect(row.right() - END_WIDTH + 6, row.top() + 6, 16, 16)
        draw_icon(painter, eye, "eye-shut" if item.hidden else "eye", theme.muted)


def _describe(item: AnyObject) -> str:
    return f"{item.label} #{item.id}\n{risk_in_words(item.risk)}"
