"""The segments of the scene, front first, and the class of the selected one."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QAction, QMouseEvent, QPainter
from PySide6.QtWidgets import QWidget

from embr_gui.modes.scenes.layout import Entry
from embr_gui.modes.scenes.mode import SceneMode
from embr_gui.panels.class_box import ClassBox
from embr_gui.panels.objects import END_WIDTH, ROW_HEIGHT, draw_object_row, end_icon_area
from embr_gui.state.editor import Editor
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import PanelList, RowDelegate, Rows
from embr_gui.widgets.theme import Themes, draw_icon

ROLES = {
    "pasted": "Pasted by the model. Click the pin to keep it.",
    "pinned": "Pinned: no slider changes it.",
    "object": "An object of its own, which the rest is pasted around.",
}


class SegmentsPanel(QWidget):
    wanted = Signal()  # it should be in sight

    def __init__(self, themes: Themes, editor: Editor, mode: SceneMode) -> None:
        super().__init__()
        self.mode, self._live, self._editor = mode, mode.live, editor
        self._shown = ""
        self._renamed: object = None
        self.list = _SegmentList(themes, self)
        self.classes = ClassBox(self._label, self._rename)
        self.classes.lay_out_under(self.list, self)
        choice = mode.tool_options
        choice.names_changed.connect(lambda: self.classes.show_names(choice.names))
        choice.box.currentIndexChanged.connect(self._refresh)
        self._make_actions()
        mode.live.changed.connect(self._refresh)
        editor.changed.connect(self._enable_actions)
        self._refresh()

    def _make_actions(self) -> None:
        mode, edits, action = self.mode, self.mode.edits, partial(make_action, self)
        tip = "Makes it an ordinary object, and goes to the brush."
        refine, remove = self._on_selected(mode.refine), self._on_selected(edits.remove)
        self._start = action("Label the scene", edits.start, "N", icon="plus")
        self._discard = action("Delete all segments", edits.discard)
        buttons = [
            action("Refine with strokes", refine, "B", icon="brush", tip=tip),
            action("Remove segment", remove, "Del", "Backspace", icon="trash"),
        ]
        self._for_selected = [
            action("Pin or unpin", self._on_selected(edits.toggle_pin), "P"),
            *buttons,
        ]
        self.button_actions: list[QAction] = [self._start, *buttons]
        self.menu_actions: list[QAction] = [
            self._start,
            action("Select the segment above", partial(self._live.select_neighbour, -1), "W"),
            action("Select the segment below", partial(self._live.select_neighbour, 1), "S"),
            # Never disabled: the name that is typed next would then be taken for shortcuts.
            action("Change class", self._begin_renaming, "C", "F2"),
            *self._for_selected,
            self._discard,
        ]

    def _on_selected(self, do: Callable[[Entry], object]) -> Callable[[], object]:
        return lambda: (entry := self._live.selected) and do(entry)

    def _enable_actions(self) -> None:
        document = self._editor.document
        self._start.setEnabled(bool(document and not document.scene))
        self._discard.setEnabled(bool(document and document.scene))
        for action in self._for_selected:
            action.setEnabled(self._live.selected is not None)

    def _begin_renaming(self) -> None:
        self.wanted.emit()
        self.classes.begin_typing()

    def _label(self) -> str:
        return entry.label if (entry := self._live.selected) else self.mode.tool_options.wanted

    def _rename(self, label: str) -> None:
        """The box may say it twice, and the list shows the old class until the next solve."""
        entry = self._live.selected
        if entry is None:
            self.mode.tool_options.choose(label)
        elif (entry, label) != self._renamed:
            self._renamed = entry, label
            self.mode.edits.rename(entry, label)

    def _refresh(self) -> None:
        rows, selected = self._live.rows, self._live.selected
        self.list.placeholder = self.mode.wording.no_objects if self._live.problem else ""
        self.list.entries.show(rows)
        self.list.viewport().update()
        self._enable_actions()
        if self._label() != self._shown and not self.classes.is_half_typed:
            self._shown = self._label()
            self.classes.show_label()
        if selected:
            self.list.scrollTo(self.list.entries.index(rows.index(selected)))


class _SegmentList(PanelList):
    def __init__(self, themes: Themes, panel: SegmentsPanel) -> None:
        super().__init__(themes, "Segments")
        self._panel, self._mode = panel, panel.mode
        self.entries = Rows[Entry](self, _describe)
        self.setModel(self.entries)
        self.setItemDelegate(RowDelegate(self, ROW_HEIGHT, self._is_current, self._draw_row))
        self.setMinimumHeight(2 * ROW_HEIGHT)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        entry = self.entries.rows[index.row()] if index.isValid() else None
        self._mode.live.select(entry)
        if entry and event.button() == Qt.MouseButton.LeftButton and self._is_on_pin(event):
            self._mode.edits.toggle_pin(entry)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self._is_on_pin(event):
            self._panel.classes.begin_typing()

    def _is_on_pin(self, event: QMouseEvent) -> bool:
        return event.position().x() > self.viewport().width() - END_WIDTH

    def _is_current(self, place: int) -> bool:
        return self.entries.rows[place] is self._mode.live.selected

    def _draw_row(self, painter: QPainter, row: QRect, place: int) -> None:
        entry, theme = self.entries.rows[place], self.themes.current
        note = "object" if entry.role == "object" else "yours"
        note = note if entry.score is None else f"score {entry.score:.2f}"
        draw_object_row(self, painter, row, self._mode.colours.of(entry.label), entry.label, note)
        icon = {"pasted": "pin", "pinned": "pinned", "object": "brush"}[entry.role]
        colour = theme.accent if entry.role == "pinned" else theme.muted
        draw_icon(painter, end_icon_area(row), icon, colour)


def _describe(entry: Entry) -> str:
    score = "" if entry.score is None else f"\nExpected IoU with the truth: {entry.score:.2f}"
    return f"{entry.label}{score}\n{ROLES[entry.role]}"
