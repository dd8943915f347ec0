"""The segments of the scene, front first, and the class of the selected one."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_gui.modes.scenes.layout import Entry
from embr_gui.modes.scenes.mode import SceneMode
from embr_gui.panels.class_box import ClassBox
from embr_gui.panels.objects import ObjectList, RowStyle
from embr_gui.state.editor import Editor
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.theme import Themes

ROLES = {
    "pasted": "Pasted by the model. Click the pin to keep it.",
    "pinned": "Pinned: no slider changes it.",
    "object": "A separate object. Segments are pasted around it.",
}


class SegmentsPanel(QWidget):
    wanted = Signal()  # it should be in sight

    def __init__(self, themes: Themes, editor: Editor, mode: SceneMode) -> None:
        super().__init__()
        self.mode, self._live, self._editor = mode, mode.live, editor
        self._shown = ""
        self._renamed: object = None
        self.list = ObjectList[Entry](
            themes, "Segments", self._style_of, _describe, lambda row: row is self._live.selected
        )
        self.classes = ClassBox(self._label, self._rename)
        self.classes.lay_out_under(self.list, self)
        self.list.pressed_row.connect(self._press)
        self.list.label_double_clicked.connect(self.classes.begin_typing)
        choice = mode.tool_options
        choice.names_changed.connect(lambda: self.classes.show_names(choice.names))
        choice.box.currentIndexChanged.connect(self._refresh)
        self._make_actions()
        mode.live.changed.connect(self._refresh)
        editor.changed.connect(self._enable_actions)
        self._refresh()

    def _make_actions(self) -> None:
        mode, edits, action = self.mode, self.mode.edits, partial(make_action, self)
        tip = "Turns the segment into an object that you can correct with the brush."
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
        self.list.objects.show(rows)
        self.list.viewport().update()
        self._enable_actions()
        if self._label() != self._shown and not self.classes.is_half_typed:
            self._shown = self._label()
            self.classes.show_label()
        if selected:
            self.list.scrollTo(self.list.objects.index(rows.index(selected)))

    def _press(self, entry: Entry | None, is_on_pin: bool) -> None:
        self._live.select(entry)
        if entry and is_on_pin:
            self.mode.edits.toggle_pin(entry)

    def _style_of(self, entry: Entry) -> RowStyle:
        note = "object" if entry.role == "object" else "yours"
        note = note if entry.score is None else f"score {entry.score:.2f}"
        icon = {"pasted": "pin", "pinned": "pinned", "object": "brush"}[entry.role]
        colour = self.mode.colours.of(entry.label)
        return RowStyle(colour, entry.label, note, icon, is_icon_on=entry.role == "pinned")


def _describe(entry: Entry) -> str:
    score = "" if entry.score is None else f"\nExpected IoU with the truth: {entry.score:.2f}"
    return f"{entry.label}{score}\n{ROLES[entry.role]}"
