"""The photo's objects, front first, and the class of the selected one."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from PySide6.QtCore import QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from embr_engine.project.objects import AnyObject
from embr_engine.project.review import rating_in_words
from embr_gui.commands.objects import ObjectCommands
from embr_gui.panels.class_box import ClassBox
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.controls import PanelList, RowDelegate, Rows, draw_elided
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Themes, draw_icon

ROW_HEIGHT = 24
END_WIDTH = 32  # of the colour at the left of a row, and of the icon at its right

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
        self.classes = ClassBox(lambda: commands.label, commands.rename)
        self.classes.lay_out_under(self.list, self)
        self.list.pressed_row.connect(self._press)
        self.list.colour_double_clicked.connect(self.colour_clicked)
        self.list.label_double_clicked.connect(self.classes.begin_typing)
        editor.changed.connect(self._refresh)
        workspace.classes_changed.connect(self._show_classes)
        self._show_classes()

    def _press(self, item: AnyObject | None, is_on_eye: bool) -> None:
        if item:
            (self._commands.toggle_hidden if is_on_eye else self._editor.select)(item.id)

    def _is_selected(self, item: AnyObject) -> bool:
        return (selected := self._editor.item) is not None and selected.id == item.id

    def _style_of(self, item: AnyObject) -> RowStyle:
        note = rating_in_words(item).replace("about ", "≈ ")
        note = "suggested" if self._editor.is_suggesting else note
        icon = "eye-shut" if item.hidden else "eye"
        return RowStyle(item.colour, f"{item.label} #{item.id}", note, icon, is_faint=item.hidden)

    def _show_classes(self) -> None:
        self.classes.show_names(self._workspace.classes.names)

    def _refresh(self) -> None:
        editor = self._editor
        objects, item = editor.objects[::-1], editor.item
        if objects != self.list.objects.rows:
            self.list.objects.show(objects)
            self.list.viewport().update()
        shown = editor.session, editor.kind, item and (item.id, item.label)
        if shown != self._shown:
            is_same_photo = self._shown[0] is editor.session
            self._shown = shown
            self.list.viewport().update()
            if not (is_same_photo and self.classes.is_half_typed):
                self.classes.show_label()
            if item:
                row = [other.id for other in objects].index(item.id)
                self.list.scrollTo(self.list.objects.index(row))


def _describe(item: AnyObject) -> str:
    rating = rating_in_words(item)
    if rating.startswith("about"):
        return f"{item.label} #{item.id}\nExpected accuracy: {rating}"
    return f"{item.label} #{item.id}\nNot rated: EMBR has no estimate of how accurate it is."
