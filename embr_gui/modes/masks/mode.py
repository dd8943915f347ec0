"""The mask mode's actions, tools and overlay, put together."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter

from embr_engine.base.errors import EmbrError
from embr_engine.formats.exchange import Report
from embr_engine.project.document import Document
from embr_engine.project.mask_settings import MaskSettings, record_mask_settings
from embr_engine.project.objects import ShapeObject
from embr_engine.project.shapes import AREA_FORMS
from embr_engine.tasks.masks.model import DEFAULT_MODEL
from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.samples import click_sample
from embr_gui.canvas.tool import BoxTool, Tool
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.masks import files
from embr_gui.modes.masks.adapter import MaskAdapter
from embr_gui.modes.masks.cards import MaskCards
from embr_gui.modes.masks.edits import MaskEdits
from embr_gui.modes.masks.folder_boxes import FolderBoxes
from embr_gui.modes.masks.layer import ObjectLayer
from embr_gui.modes.masks.overlay import MaskOverlay, OverlayDetails
from embr_gui.modes.masks.pointing import PointerPreview
from embr_gui.modes.masks.shape_edits import ShapeEdits
from embr_gui.modes.masks.shape_tools import DrawTool, SelectTool, ShapeContext, SplitTool
from embr_gui.modes.masks.tools import AnswerTool, Brush, PolygonTool, is_shift_held
from embr_gui.panels.mode import Wording
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import as_switch, make_action
from embr_gui.widgets.controls import LabelledSlider

BRUSH_SIZES = 1, 80
FIRST_BRUSH_SIZE = 10
BOX_HINT = (
    "Drag a box around the object, then correct it with the brush. Right click removes the box."
)
POINTING_HINT = "Point at an object to preview it, and click to take it. Or draw over it."
CARDS_HINT = "1–6 or Shift+wheel: cards. Left adds, right removes. Shift+click: the next object."
STORED_HINT = "1–6 or Shift+wheel: this object’s cards. Draw to refine it, or Ctrl+click another."
# With the brush, by whether the selected shape has an area; and with the select tool, by its form.
_SHAPE_HINTS = {
    True: "Z edits this shape. Y, or drawing on it, turns it into a mask.",
    False: "Z edits this shape, and Y turns it into a mask. Drawing starts a new object.",
}
_HANDLE_HINTS = {
    "box": "Drag it or its handles; the round one rotates. Arrows nudge it. Y makes it a mask.",
    "polygon": "Drag a vertex, or an edge for a new one. Right click deletes one. Arrows nudge.",
    "polyline": "Drag a vertex, or an edge’s middle for a new one. Right click deletes one.",
    "point": "Drag it, or nudge it with the arrows. Y makes it a mask.",
}
_HANDLE_HINTS["oriented_box"] = _HANDLE_HINTS["box"]
WORDING = Wording(
    title="Masks",
    noun="mask",
    invitation="Click an object, or draw over it. The right button marks the background.\n\n"
    "Cards with what you might mean appear here.",
    no_objects="Your first click starts an object.",
    welcome="The blue dot is one click. Each card is something that it may mean: choose one.",
    mouse=(
        ("Left button", "Mark the object"),
        ("Right button", "Mark the background"),
        ("Shift + left button", "The next object of this class"),
    ),
)


class MaskMode(Mode):
    task = MASKS
    wording = WORDING
    adapter = MaskAdapter()
    sample = click_sample()
    has_tracks = True
    overlay: MaskOverlay
    cards: MaskCards
    tool_options: LabelledSlider

    def __init__(self, context: ModeContext) -> None:
        super().__init__(context)
        app, canvas = context.app, context.canvas
        self.edits = MaskEdits(app.editor, app.search, self._objects)
        self.cards = MaskCards()
        details = OverlayDetails(app.editor, app.search, app.workers)
        layer = ObjectLayer(app.editor, canvas, app.workers.display)
        self.pointing = PointerPreview(app, canvas, layer)
        self.overlay = MaskOverlay(app.editor, app.search, canvas, details, self.pointing, layer)
        self.shape_edits = ShapeEdits(app, self._objects, layer, self._notices)
        self.folder_boxes = FolderBoxes(app, context.commands, self._notices)
        self.tool_options = LabelledSlider("Size", *BRUSH_SIZES, FIRST_BRUSH_SIZE)
        self.tool_options.setToolTip("The brush’s size on screen ([ and ])")
        self.tool_options.slider.valueChanged.connect(lambda: canvas.update())
        self._make_tools()
        self._make_actions()
        self._make_object_actions()
        canvas.control_clicked.connect(self._select_at)
        canvas.tool_changed.connect(self.hint_changed)
        canvas.takes_nudges = lambda: self._editor.item_of(ShapeObject) is not None
        canvas.nudged.connect(lambda by, held: self.shape_edits.nudge((by.x(), by.y()), held))
        app.navigator.photo_changed.connect(app.search.stored.changed)  # the cards show the photo
        app.search.stored.changed.connect(self.hint_changed)
        for signal in (app.editor.cues_changed, app.editor.model_changed, app.workspace.listed):
            signal.connect(self._note_mask_settings)
        context.commands.exchange.before_solving.append(self._record_mask_settings)
        context.commands.exchange.reported.connect(self._follow_import)

    @property
    def is_quick(self) -> bool:
        return not self._editor.wanted_model.is_deep

    @property
    def invitation(self) -> str:
        if self._editor.item_of(ShapeObject):
            return "A shape is kept as it is drawn.\n\nY turns it into a mask, and shows its cards."
        if isinstance(self._canvas.tool, DrawTool):
            return "A shape is kept as it is drawn.\n\nFor a mask with cards, press B and click."
        return super().invitation

    def hint(self) -> str:
        document, item = self._editor.document, self._editor.item
        scene = document.scene if document else None
        if item is None and scene and (scene.pinned or scene.pasted):
            return "Ctrl+click a pasted segment to refine it, or draw to start a new object."
        if hint := self._selection_hint():
            return hint
        if isinstance(item, ShapeObject):
            return _SHAPE_HINTS[item.form in AREA_FORMS]
        if item and item.state == "fixed" and self._editor.problem_key is None:
            return f"Draw to refine “{item.label}”, Ctrl+click another, or press N for a new one."
        if self.pointing.is_available:
            return POINTING_HINT
        gallery = self._app.search.gallery
        return CARDS_HINT if gallery and len(gallery.cards) > 1 else ""

    def tool_hint(self) -> str:
        if not isinstance(self._canvas.tool, SelectTool):
            return ""
        shape = self._editor.item_of(ShapeObject)
        return self._selection_hint() or (_HANDLE_HINTS[shape.form] if shape else "")

    def draw_stored_card(self, painter: QPainter, target: QRectF, card: int) -> None:
        if pyramid := self._canvas.pyramid:
            self.cards.draw_stored(painter, target, pyramid, self._app.search.stored.cards, card)

    def _selection_hint(self) -> str:
        stored, count = self._app.search.stored, len(self._editor.selection)
        if count > 1:
            return f"{count:,} objects are selected. J merges them, and Del deletes them."
        if stored.chosen is not None and not stored.cards[stored.chosen].masks:
            return "The object is removed. Another card brings it back."
        return STORED_HINT if stored.cards else ""

    def sample_objects(self, document: Document) -> Document:
        hints = {"marks": self.sample.marks, "state": "pending"}
        return document.with_object(self._objects.fresh_object(document).model_copy(update=hints))

    def use(self, tool: Tool) -> None:
        self.overlay.shows_exact = tool is self._eraser
        self.pointing.set_wanted(tool is self._brush)
        super().use(tool)
        self._show_advice()

    def _make_tools(self) -> None:
        edits, size = self.edits, self.tool_options.slider.value
        self._brush = Brush(
            "Click or draw: the left button marks the object, the right the background.",
            ("object", "background"),
            size,
            lambda stroke: edits.add_marks("Stroke", [stroke]),
            self._objects.finish,
            edits.expect,
        )
        self._eraser = Brush("Erase strokes of this object.", ("erase", "erase"), size, edits.erase)
        exact = Brush(
            "Left adds exactly these pixels, right removes them. Nothing else changes.",
            ("exact_in", "exact_out"),
            size,
            partial(edits.add_exact, "Exact stroke"),
        )
        shapes = ShapeContext(self._editor, self._canvas, self.overlay, self.shape_edits)
        self.set_tools(
            ("Brush", "B", "brush", self._brush),
            ("Eraser", "E", "eraser", self._eraser),
            ("Mask from a box", "R", "box", BoxTool(BOX_HINT, edits.set_box)),
            ("Exact brush", "X", "exact", exact),
            ("Exact polygon", "P", "polygon", PolygonTool(partial(edits.add_exact, "Polygon"))),
            ("In or out", "Q", "answer", AnswerTool(self._answer)),
            ("Split", "Shift+J", "split", SplitTool(self.shape_edits.split)),
            ("Select and edit", "Z Ctrl+J", "select", SelectTool(shapes)),
            ("Plain box", "Shift+R", "shape-box", DrawTool(shapes, "box")),
            ("Oriented box", "Shift+O", "shape-oriented", DrawTool(shapes, "oriented_box")),
            ("Polygon", "Shift+P Ctrl+N", "shape-polygon", DrawTool(shapes, "polygon")),
            ("Line", "Shift+L", "shape-line", DrawTool(shapes, "polyline")),
            ("Point", "Shift+K", "shape-point", DrawTool(shapes, "point")),
        )
        self.tool_groups = self.tool_actions[3:7], self.tool_actions[8:]

    def _make_object_actions(self) -> None:
        action, edits, boxes = partial(make_action, self), self.shape_edits, self.folder_boxes
        guard = self._notices.guard
        to_masks = action("Turn into a mask", edits.to_masks, "Y")
        on_selected = [
            action("Turn into a polygon", edits.to_polygons, "Shift+Y"),
            action("Turn into a box", edits.to_boxes),
            action("Merge the selected", edits.merge, "J"),
            action("Copy to the next photo", edits.copy_to_next, "Ctrl+B"),
        ]
        all_boxes = action("Turn all boxes into masks", partial(guard, boxes.start), "Ctrl+Shift+Y")
        self.selection_actions = [to_masks, *on_selected]
        self.folder_actions = [all_boxes]
        editor = self._editor
        self.enable_if(lambda: any(item.kind == "shape" for item in editor.selection), to_masks)
        self.enable_if(lambda: editor.item, *on_selected)
        self.enable_if(lambda: self._app.workspace.store and not boxes.is_running, all_boxes)

    def _make_actions(self) -> None:
        action, edits = partial(make_action, self), self.edits
        self.option_actions = [
            action("Smaller brush", partial(self._resize_brush, -1), "["),
            action("Larger brush", partial(self._resize_brush, 1), "]"),
            action("Clear the object’s strokes", edits.clear, "Ctrl+Backspace"),
        ]
        tip = "Shows in yellow where the candidates differ."
        self.view_actions = [
            as_switch(action("Disagreement", None, "U", icon="doubt", tip=tip), self._show_advice),
            as_switch(
                action("Marker for the next click", None, "Shift+U"), self._show_advice, True
            ),
            as_switch(action("Classes on the photo"), self._show_names, True),
        ]
        saves = [
            action(f"{title}…", partial(self._ask_to_save, title, ending, write), *keys)
            for title, ending, write, keys in (
                ("Save mask", "mask", files.write_mask, ["Ctrl+Shift+S"]),
                ("Save cut-out", "cutout", files.write_cutout, ["Ctrl+Shift+X"]),
                ("Save strokes as PNG", "strokes", files.write_strokes, []),
            )
        ]
        add_strokes = partial(edits.add_marks, "Load strokes")
        loads = [
            action(f"{title}…", partial(self._ask_to_load, title, read, use))
            for title, read, use in (
                ("Load strokes from PNG", files.read_strokes, add_strokes),
                ("Start an object from a mask", files.read_mask, edits.start_from),
            )
        ]
        self.file_actions = [*saves, *loads]
        self.research_actions = [
            self.model_action("Load a scribble model", "Scribble models (*.json)")
        ]
        self.enable_if(lambda: self._editor.item, *saves)
        self.enable_if(lambda: self._editor.session, *loads)

    def _ask_to_save(self, title: str, ending: str, write: Callable[..., None]) -> None:
        if (document := self._editor.document) and (item := self._editor.item):
            number = f"-{item.id}" if len(document.objects) > 1 else ""
            self.ask_to_save(title, f"{ending}{number}.png", dialogs.PNG, partial(write, item.id))

    def _ask_to_load(self, title: str, read: Callable[..., object], use: Callable) -> None:
        editor, session, asked_in = self._editor, self._editor.session, self._editor.context
        path = dialogs.ask_file(self._canvas, title, self._app.workspace.folder, dialogs.IMAGES)
        if path and session:
            shape = session.document.shape
            self._app.workers.pictures.submit(
                "load",
                lambda _: read(path, shape),
                lambda content: use(content) if editor.context == asked_in else None,
            )

    def _note_mask_settings(self) -> None:
        with suppress(EmbrError):  # a read-only folder has been reported already
            self._record_mask_settings()

    def _record_mask_settings(self) -> None:
        """Only where imported boxes may wait for their masks, so that browsing writes nothing."""
        editor, workspace = self._editor, self._app.workspace
        if workspace.store and any(each.pending for each in workspace.summaries.values()):
            setting = editor.settings[MASKS.kind]
            model = setting.wanted
            is_shipped = model.parameters == DEFAULT_MODEL and (
                setting.steering_for(model) == model.default_steering()
            )
            record_mask_settings(
                workspace.store, MaskSettings(cues=model.cues, is_shipped=is_shipped)
            )

    def _follow_import(self, report: Report) -> None:
        if report.action == "Imported" and report.objects and not report.poses:
            self._editor.set_kind(self.task.kind)

    def _show_advice(self, _: bool = False) -> None:
        doubt, self.overlay.shows_marker = (each.isChecked() for each in self.view_actions[:2])
        self.overlay.shows_doubt = doubt or isinstance(self._canvas.tool, AnswerTool)
        self.overlay.refresh()

    def _show_names(self, is_shown: bool) -> None:
        self.overlay.shows_names = is_shown
        self._canvas.redraw_overlay()

    def _resize_brush(self, direction: int) -> None:
        slider = self.tool_options.slider
        slider.setValue(slider.value() + direction * max(slider.value() // 5, 1))

    def _answer(self, answer: tuple[float, float, bool]) -> None:
        if not self._app.search.answer(answer):
            side = "in" if answer[2] else "out"
            self._notices.show_news(f"No candidate has that spot {side}. Use the brush (B) there.")

    def _select_at(self, point: QPointF) -> None:
        if figure := self.overlay.layer.at(point, self._canvas.view):
            select = self._editor.toggle_selected if is_shift_held() else self._editor.select
            select(figure.item.id)
        elif self.is_current:
            self._canvas.control_missed.emit(point, is_shift_held())
