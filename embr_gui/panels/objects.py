"""The photo's objects, front first, and the class of the selected one."""

from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from embr_engine.project.objects import AnyObject
from embr_engine.project.review import rating_in_words
from embr_gui.commands.objects import ObjectCommands
from embr_gui.panels.class_box import ClassBox
from embr_gui.state.app_state import AppState
from embr_gui.widgets.controls import PanelList, RowDelegate, Rows, draw_elided
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Themes, draw_icon

ROW_HEIGHT = 28
END_WIDTH = 32  # of the colour at the left of a row, and of the eye at its right


class ObjectsPanel(QWidget):
    colour_clicked = Signal()

    def __init__(self, themes: Themes, app: AppState, commands: ObjectCommands) -> None:
        super().__init__()
        self.editor, self.commands = app.editor, commands
        self._workspace = app.workspace
        self._shown: tuple[object, ...] = (None,)
        self.list = _ObjectList(themes, self)
        self.classes = ClassBox(lambda: commands.label, commands.rename)
        self.classes.lay_out_under(self.list, self)
        self.editor.changed.connect(self._refresh)
        self._workspace.classes_changed.connect(self._show_classes)
        self._show_classes()

    def _show_classes(self) -> None:
        self.classes.show_names(self._workspace.classes.names)

    def _refresh(self) -> None:
        objects, item = self.editor.objects[::-1], self.editor.item
        if objects != self.list.objects.rows:
            self.list.objects.show(objects)
            self.list.viewport().update()
        shown = self.editor.session, self.editor.kind, item and (item.id, item.label)
        if shown != self._shown:
            is_same_photo = self._shown[0] is self.editor.session
            self._shown = shown
            self.list.viewport().update()
            if not (is_same_photo and self.classes.is_half_typed):
                self.classes.show_label()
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
            self.panel.classes.begin_typing()

    def _is_current(self, place: int) -> bool:
        item = self.panel.editor.item
        return item is not None and item.id == self.objects.rows[place].id

    def _draw_row(self, painter: QPainter, row: QRect, place: int) -> None:
        item, theme = self.objects.rows[place], self.themes.current
        note = rating_in_words(item).replace("about ", "≈ ") or f"#{item.id}"
        if self.panel.editor.is_suggesting:
            note = "suggested"
        draw_object_row(self, painter, row, item.colour, item.label, note, item.hidden)
        draw_icon(painter, end_icon_area(row), "eye-shut" if item.hidden else "eye", theme.muted)


def draw_object_row(
    view: PanelList,
    painter: QPainter,
    row: QRect,
    colour: str,
    label: str,
    note: str,
    is_faint: bool = False,
) -> None:
    theme = view.themes.current
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(QRectF(row.left() + 12, row.top() + 8, 12, 12), 3, 3)
    words = row.adjusted(END_WIDTH, 0, -END_WIDTH - 2, 0)
    painter.setFont(sized_font(view.font(), 11))
    painter.setPen(QColor(theme.muted))
    painter.drawText(words, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, note)
    words.setRight(words.right() - painter.fontMetrics().horizontalAdvance(note) - 6)
    painter.setFont(view.font())
    draw_elided(painter, words, label, theme.muted if is_faint else theme.text)


def end_icon_area(row: QRect) -> QRect:
    return QRect(row.right() - END_WIDTH + 6, row.top() + 6, 16, 16)


def _describe(item: AnyObject) -> str:
    words = rating_in_words(item) or "not rated"
    return f"{item.label} #{item.id}\n{words[0].upper()}{words[1:]}"
