"""The scene mode's widgets: the class to paste, the segments and their legend."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, QRect, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QWidget

from embr_gui.modes.scenes.edits import SceneEdits
from embr_gui.modes.scenes.layout import Entry
from embr_gui.modes.scenes.live import ClassColours, LiveScene
from embr_gui.modes.scenes.overlay import classes_among
from embr_gui.panels.class_box import ClassBox
from embr_gui.panels.objects import ObjectList, RowStyle
from embr_gui.state.editor import Editor
from embr_gui.state.search import SearchController
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import Availability, make_action
from embr_gui.widgets.controls import draw_elided, drop_down, row_of
from embr_gui.widgets.text import plain_label, plain_tooltip, sized_font
from embr_gui.widgets.theme import Themes

BEST = "its best class"

LINES, LINE_HEIGHT = 2, 17  # a height that followed the classes would shake the cards
MARGIN, DOT, GAP, WIDEST_NAME, OVERFLOW = 11, 12, 10, 110, 30
NO_SEGMENTS = "Nothing is pasted. Point at an object in the photo, and click."
ROLES = {
    "pasted": "Pasted by the model. Click the pin to keep it.",
    "pinned": "Pinned: no slider changes it.",
    "object": "A separate object. Segments are pasted around it.",
}


class ClassChoice(QWidget):
    names_changed = Signal()

    def __init__(self, workspace: Workspace, live: LiveScene) -> None:
        super().__init__()
        self.names: list[str] = []  # the folder's classes, and then the model's
        self._workspace, self._live = workspace, live
        self._models_own: tuple[str, ...] = ()
        self.box = drop_down("Paste as", [BEST])
        self.box.setToolTip("The class that a click pastes. For a new one, paste and press C.")
        self.box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.box.setFixedWidth(118)
        self.box.setMaxVisibleItems(24)
        self.setLayout(row_of(plain_label("Paste as", "muted"), self.box, margins=(6, 0, 4, 0)))
        workspace.classes_changed.connect(self._list)
        live.changed.connect(self._list)

    @property
    def wanted(self) -> str:
        """Empty for each proposal's best class."""
        return self.box.currentText() if self.box.currentIndex() > 0 else ""

    def choose(self, name: str) -> None:
        """A new class is added to the folder's."""
        if name not in self.names:
            self._workspace.add_classes([name])
        self.box.setCurrentIndex(self.names.index(name) + 1)

    def _list(self) -> None:
        if problem := self._live.problem:
            self._models_own = problem.scene.scorer.classes
        names = list(dict.fromkeys([*self._workspace.classes.names, *self._models_own]))
        if names != self.names:
            self.names, wanted = names, self.wanted
            with QSignalBlocker(self.box):
                self.box.clear()
                self.box.addItems([BEST, *names])
                self.box.setCurrentIndex(names.index(wanted) + 1 if wanted in names else 0)
            self.names_changed.emit()


class SegmentsPanel(QWidget):
    wanted = Signal()  # it should be in sight

    def __init__(
        self,
        themes: Themes,
        editor: Editor,
        live: LiveScene,
        edits: SceneEdits,
        colours: ClassColours,
        choice: ClassChoice,
        refine: Callable[[Entry], None],
    ) -> None:
        super().__init__()
        self._editor, self._live, self._edits = editor, live, edits
        self._colours, self._choice, self._refine = colours, choice, refine
        self._shown = ""
        self._renamed: object = None
        self.list = ObjectList[Entry](
            themes, "Segments", self._style_of, _describe, lambda row: row is self._live.selected
        )
        self.classes = ClassBox(self._label, self._rename)
        self.classes.lay_out_under(self.list, self)
        self.list.pressed_row.connect(self._press)
        self.list.label_double_clicked.connect(self.classes.begin_typing)
        choice.names_changed.connect(lambda: self.classes.show_names(choice.names))
        choice.box.currentIndexChanged.connect(self._refresh)
        self._make_actions()
        live.changed.connect(self._refresh)
        self._refresh()

    def _make_actions(self) -> None:
        edits, action = self._edits, partial(make_action, self)
        tip = "Turns the segment into an object that you can correct with the brush."
        refine, remove = self._on_selected(self._refine), self._on_selected(edits.remove)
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
        editor, live = self._editor, self._live
        enable_if = Availability(self, editor.changed, live.changed).enable_if
        enable_if(lambda: editor.document and not editor.document.scene, self._start)
        enable_if(lambda: editor.document and editor.document.scene, self._discard)
        enable_if(lambda: live.selected, *self._for_selected)

    def _on_selected(self, do: Callable[[Entry], object]) -> Callable[[], object]:
        return lambda: (entry := self._live.selected) and do(entry)

    def _begin_renaming(self) -> None:
        self.wanted.emit()
        self.classes.begin_typing()

    def _label(self) -> str:
        return entry.label if (entry := self._live.selected) else self._choice.wanted

    def _rename(self, label: str) -> None:
        """The box may say it twice, and the list shows the old class until the next solve."""
        entry = self._live.selected
        if entry is None:
            self._choice.choose(label)
        elif (entry, label) != self._renamed:
            self._renamed = entry, label
            self._edits.rename(entry, label)

    def _refresh(self) -> None:
        rows, selected = self._live.rows, self._live.selected
        self.list.placeholder = NO_SEGMENTS if self._live.problem else ""
        self.list.objects.show(rows)
        self.list.viewport().update()
        if self._label() != self._shown and not self.classes.is_half_typed:
            self._shown = self._label()
            self.classes.show_label()
        if selected:
            self.list.scrollTo(self.list.objects.index(rows.index(selected)))

    def _press(self, entry: Entry | None, is_on_pin: bool) -> None:
        self._live.select(entry)
        if entry and is_on_pin:
            self._edits.toggle_pin(entry)

    def _style_of(self, entry: Entry) -> RowStyle:
        note = "object" if entry.role == "object" else "yours"
        note = note if entry.score is None else f"score {entry.score:.2f}"
        icon = {"pasted": "pin", "pinned": "pinned", "object": "brush"}[entry.role]
        colour = self._colours.of(entry.label)
        return RowStyle(colour, entry.label, note, icon, is_icon_on=entry.role == "pinned")


def _describe(entry: Entry) -> str:
    score = "" if entry.score is None else f"\nExpected IoU with the truth: {entry.score:.2f}"
    return f"{entry.label}{score}\n{ROLES[entry.role]}"


class ClassKey(QWidget):
    def __init__(
        self, themes: Themes, search: SearchController, live: LiveScene, colours: ClassColours
    ) -> None:
        super().__init__()
        self.names: list[str] = []
        self._themes, self._live, self._colours = themes, live, colours
        self.setFixedHeight(LINES * LINE_HEIGHT + 2)
        search.changed.connect(self._refresh)

    def _refresh(self) -> None:
        gallery = self._live.gallery
        if (names := classes_among(gallery) if gallery else []) != self.names:
            self.names = names
            self.setToolTip(plain_tooltip(", ".join(names)) if names else "")
            self.setAccessibleName(", ".join(names))
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        muted, x, line = self._themes.current.muted, MARGIN, 0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(sized_font(self.font(), 12))
            for shown, name in enumerate(self.names):
                width = min(painter.fontMetrics().horizontalAdvance(name) + 1, WIDEST_NAME)
                if x + DOT + width > self.width() - OVERFLOW:
                    if line == LINES - 1:
                        area = QRect(x, line * LINE_HEIGHT, OVERFLOW, LINE_HEIGHT)
                        draw_elided(painter, area, f"+{len(self.names) - shown}", muted)
                        return
                    x, line = MARGIN, line + 1
                area = QRect(x + DOT, line * LINE_HEIGHT, width, LINE_HEIGHT)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(self._colours.of(name)))
                painter.drawEllipse(QPointF(x + 4, area.center().y() + 1), 4, 4)
                draw_elided(painter, area, name, muted)
                x += DOT + width + GAP
