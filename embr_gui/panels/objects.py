"""The photo's objects, front first."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from PySide6.QtCore import (
    QPoint,
    QRect,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QAction, QColor, QContextMenuEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QMenu,
    QWidget,
)

from embr_engine.project.objects import AnyObject, NamedObject, ShapeObject
from embr_engine.project.review import rating_explained, rating_in_words
from embr_gui.commands.objects import FORM_NAMES, ObjectCommands
from embr_gui.panels.class_box import ClassBox
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.controls import PanelList, RowDelegate, Rows, draw_elided
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Themes, draw_icon

ROW_HEIGHT = 24
END_WIDTH = 32  # of the colour at the left of a row, and of the icon at its right
SOURCES = {"person": "Labelled here", "import": "Imported", "model": "From a model"}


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
        if not note and isinstance(item, ShapeObject):
            note = FORM_NAMES[item.form]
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
    return "\n".join([*lines, rating_explained(item)])


def origin_in_words(item: AnyObject) -> str:
    parts = [SOURCES[item.source]]
    if isinstance(item, NamedObject):
        parts += [] if item.score is None else [f"score {item.score:.2f}"]
        parts += [] if item.track is None else [f"track {item.track}"]
    return " · ".join(parts)
