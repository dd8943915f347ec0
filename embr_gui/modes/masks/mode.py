"""The scribble mode's actions, tools and overlay, put together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPointF, QSettings
from PySide6.QtGui import QAction

from embr_engine.project.document import Document
from embr_engine.tasks.samples import mask_sample
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.tool import BoxTool, Tool
from embr_gui.commands.objects import ObjectCommands
from embr_gui.modes.masks.cards import MaskCards
from embr_gui.modes.masks.edits import MaskEdits
from embr_gui.modes.masks.files import MaskFiles
from embr_gui.modes.masks.model_library import MaskModelLibrary
from embr_gui.modes.masks.overlay import MaskOverlay
from embr_gui.modes.masks.task import CONTROLS
from embr_gui.modes.masks.tools import AnswerTool, Brush, PolygonTool
from embr_gui.panels.mode import CardArtist, Demo, Wording
from embr_gui.state.app_state import AppState
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import as_alternatives, as_switch, make_action
from embr_gui.widgets.controls import LabelledSlider
from embr_gui.widgets.notices import Notices

BRUSH_SIZES = 1, 80
FIRST_BRUSH_SIZE = 10
MODEL_FILES = "Scribble models (*.json);;All files (*)"
BOX_HINT = "Drag a box around the object, then mend it with the brush. Right click removes the box."
WORDING = Wording(
    title="Masks",
    noun="mask",
    invitation="Draw over the object with the left button, and over the background with the "
    "right.\n\nCandidate masks appear here.",
    no_objects="Your first stroke starts an object.",
    welcome="A sample. Add strokes (left: object, right: background), drag a slider, "
    "or drop in a photo.",
    mouse=(("Left button", "Object, or in"), ("Right button", "Background, or out")),
)


class MaskMode(QObject):
    wording = WORDING
    waiting = ""
    review_actions: Sequence[QAction] = ()

    def __init__(
        self,
        app: AppState,
        canvas: Canvas,
        objects: ObjectCommands,
        notices: Notices,
        settings: QSettings,
    ) -> None:
        super().__init__(canvas)
        self._app, self._canvas, self._objects, self._notices = app, canvas, objects, notices
        self.library = MaskModelLibrary(app, notices, settings)
        self.controls = replace(CONTROLS, models=self.library.models)
        self.edits = MaskEdits(app.editor, objects)
        self.files = MaskFiles(app, self.edits, notices)
        self.cards: CardArtist = MaskCards()
        self.overlay = MaskOverlay(app, canvas)
        self.tool_options = LabelledSlider("Size", *BRUSH_SIZES, FIRST_BRUSH_SIZE)
        self.tool_options.setToolTip("The brush’s size on screen ([ and ])")
        self.tool_options.slider.valueChanged.connect(lambda: canvas.update())
        self.view_actions = self._make_view_actions()
        self.tool_actions = self._make_tool_actions()
        self.option_actions: Sequence[QAction] = [
            make_action(self, "Smaller brush", partial(self._resize_brush, -1), "["),
            make_action(self, "Larger brush", partial(self._resize_brush, 1), "]"),
            make_action(self, "Clear the object’s strokes", self.edits.clear, "Ctrl+Backspace"),
        ]
        self.file_actions = self._make_file_actions()
        canvas.control_clicked.connect(self._select_at)
        app.editor.changed.connect(self._enable_actions)
        self._enable_actions()

    def activate(self) -> None:
        self._canvas.overlay = self.overlay
        self.tool_actions[0].trigger()
        self._canvas.redraw_all()

    def hint(self) -> str:
        item = self._app.editor.item
        if item and item.state == "fixed" and self._app.editor.problem_key is None:
            return f"Draw to refine “{item.label}”, Ctrl+click another, or press N for a new one."
        return ""

    def card_choices(self, card: int) -> Mapping[str, Callable[[], None]]:
        return {}

    def demo(self) -> Demo:
        sample = mask_sample()

        def furnish(document: Document) -> Document:
            item = self._objects.fresh_object(document)
            hints = {"marks": sample.marks, "state": "pending"}
            draft = document.model_copy(update={"status": "draft"})
            return draft.with_object(item.model_copy(update=hints))

        return Demo(sample.path, furnish, sample.credit)

    def _make_tool_actions(self) -> Sequence[QAction]:
        edits, size = self.edits, self.tool_options.slider.value
        brush = Brush(
            "Left button marks the object, right button the background.",
            ("object", "background"),
            size,
            lambda stroke: edits.add_marks("Stroke", [stroke]),
        )
        eraser = Brush("Rub out strokes of this object.", ("erase", "erase"), size, edits.erase)
        exact = Brush(
            "Left adds exactly these pixels, right removes them. Nothing else changes.",
            ("exact_in", "exact_out"),
            size,
            partial(edits.add_exact, "Exact stroke"),
        )
        tools: list[tuple[str, str, str, Tool]] = [
            ("Brush", "B", "brush", brush),
            ("Eraser", "E", "eraser", eraser),
            ("Box", "R", "box", BoxTool(BOX_HINT, edits.set_box)),
            ("Exact brush", "X", "exact", exact),
            ("Polygon", "P", "polygon", PolygonTool(partial(edits.add_exact, "Polygon"))),
            ("In or out", "Q", "answer", AnswerTool(self._answer)),
        ]
        return as_alternatives(
            [
                make_action(
                    self,
                    name,
                    partial(self._use, tool, tool is eraser),
                    key,
                    icon=icon,
                    tip=tool.hint,
                )
                for name, key, icon, tool in tools
            ]
        )

    def _make_view_actions(self) -> Sequence[QAction]:
        tip = "Shows in yellow where the candidates differ."
        doubt = make_action(self, "Disagreement", None, "U", icon="doubt", tip=tip)
        marker = make_action(self, "Marker for the next stroke", None, "Shift+U")
        return [
            as_switch(doubt, lambda _: self._show_advice()),
            as_switch(marker, lambda _: self._show_advice(), is_on=True),
        ]

    def _make_file_actions(self) -> Sequence[QAction]:
        files = self.files
        self._save_actions = [
            make_action(self, f"{title}…", partial(self._ask_to_save, title, ending, save), *keys)
            for title, ending, save, keys in (
                ("Save mask", "mask", files.save_mask, ["Ctrl+Shift+S"]),
                ("Save cut-out", "cutout", files.save_cutout, ["Ctrl+Shift+X"]),
                ("Save strokes as PNG", "strokes", files.save_strokes, []),
            )
        ]
        self._load_actions = [
            make_action(self, f"{title}…", partial(self._ask_to_load, title, load))
            for title, load in (
                ("Load strokes from PNG", files.load_strokes),
                ("Start an object from a mask", files.load_mask),
            )
        ]
        load_model = make_action(self, "Load a scribble model…", self._ask_model)
        return [*self._save_actions, *self._load_actions, load_model]

    def _ask_model(self) -> None:
        folder = self._app.workspace.folder if self._app.workspace.store else Path.home()
        if path := dialogs.ask_file(self._canvas, "Load a scribble model", folder, MODEL_FILES):
            self._notices.guard(partial(self.library.load, path))

    def _ask_to_save(self, title: str, ending: str, save: Callable[[Path], None]) -> None:
        app = self._app
        if (session := app.editor.session) and (item := app.editor.item):
            folder = session.path.parent if app.workspace.store else Path.home()
            number = f"-{item.id}" if len(session.document.masks) > 1 else ""
            suggestion = folder / f"{session.path.stem}-{ending}{number}.png"
            if path := dialogs.ask_to_save(self._canvas, title, suggestion, dialogs.PNG):
                self._notices.guard(partial(save, path))

    def _ask_to_load(self, title: str, load: Callable[[Path], None]) -> None:
        folder = self._app.workspace.folder
        if path := dialogs.ask_file(self._canvas, title, folder, dialogs.IMAGES):
            load(path)

    def _enable_actions(self) -> None:
        for action in self._save_actions:
            action.setEnabled(self._app.editor.item is not None)
        for action in self._load_actions:
            action.setEnabled(self._app.editor.session is not None)

    def _use(self, tool: Tool, shows_exact: bool) -> None:
        self.overlay.shows_exact = shows_exact
        self._canvas.set_tool(tool)
        self._show_advice()

    def _show_advice(self) -> None:
        doubt, self.overlay.shows_marker = (action.isChecked() for action in self.view_actions)
        self.overlay.shows_doubt = doubt or isinstance(self._canvas.tool, AnswerTool)
        self.overlay.refresh()

    def _resize_brush(self, direction: int) -> None:
        slider = self.tool_options.slider
        slider.setValue(slider.value() + direction * max(slider.value() // 5, 1))

    def _answer(self, answer: tuple[float, float, bool]) -> None:
        if not self._app.search.answer(answer):
            side = "in" if answer[2] else "out"
            self._notices.show_news(f"No candidate has that spot {side}. Use the brush (B) there.")

    def _select_at(self, point: QPointF) -> None:
        others, document = self.overlay.details.others, self._app.editor.document
        item = others and others.at(point.x(), point.y())
        if item and document and any(other.id == item.id for other in document.objects):
            self._app.editor.select(item.id)
