"""The scene mode's actions, tool and overlay, put together."""

from functools import partial
from pathlib import Path
from typing import cast

from PIL import Image
from PySide6.QtCore import QPointF

from embr_engine.base.errors import EmbrError
from embr_engine.formats.exchange import instances_of, label_map_of
from embr_engine.formats.masks import save_png
from embr_engine.formats.voc import PALETTE
from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject
from embr_engine.tasks.samples import scene_sample
from embr_engine.tasks.scenes.scorer import MAX_CLASSES
from embr_engine.tasks.scenes.task import SCENES, SceneModel
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.scenes.adapter import SceneAdapter
from embr_gui.modes.scenes.edits import SceneEdits
from embr_gui.modes.scenes.layout import Entry
from embr_gui.modes.scenes.live import ClassColours, LiveScene
from embr_gui.modes.scenes.overlay import LabelMapCards, SceneOverlay
from embr_gui.modes.scenes.panels import ClassChoice, ClassKey, SegmentsPanel
from embr_gui.modes.scenes.tools import SegmentTool
from embr_gui.panels.mode import Wording
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import as_switch, make_action

ROUGH_SAMPLE = "Classic cues often name classes wrongly. Click pastes, and right click removes."
WORDING = Wording(
    title="Scenes",
    noun="labelling",
    invitation="Press N to let EMBR label the scene, around any objects that it has.\n\n"
    "Candidate label maps appear here.",
    no_objects="",
    welcome="A sample. Click pastes the outline under the pointer, and right click removes.",
    mouse=(
        ("Left button", "Paste the outline under the pointer"),
        ("Shift + wheel", "A larger or smaller outline"),
        ("Drag a box", "Paste the outline that fits it"),
        ("Right button", "Remove the segment"),
    ),
)


class SceneMode(Mode):
    task = SCENES
    wording = WORDING
    adapter = SceneAdapter()
    sample = scene_sample()
    overlay: SceneOverlay
    tool_options: ClassChoice

    def __init__(self, context: ModeContext) -> None:
        super().__init__(context)
        app, canvas, notices, themes = self._app, self._canvas, self._notices, context.themes
        self.colours = colours = ClassColours(app.workspace, app.sessions)
        self.live = live = LiveScene(app.editor, app.search, app.workers.display)
        self.edits = edits = SceneEdits(app.editor, live, colours)
        self.overlay = SceneOverlay(app.editor, app.search, canvas, live, colours)
        self.cards = LabelMapCards(colours)
        self.tool_options = ClassChoice(app.workspace, live)
        self.tool = SegmentTool(live, colours, edits, notices, lambda: self.tool_options.wanted)
        self._make_actions()
        self.object_panel = SegmentsPanel(
            themes, app.editor, live, edits, colours, self.tool_options, self.refine
        )
        self.gallery_header = ClassKey(themes, app.search, live, colours)
        app.workspace.classes_changed.connect(self.overlay.redraw)
        live.changed.connect(self.hint_changed)
        self._editor.suggesters[SCENES.kind] = lambda document: SceneObject(id=document.next_id())
        canvas.bystanders.append(self.overlay.paint_among_masks)
        canvas.control_clicked.connect(self._select_at)
        canvas.control_missed.connect(self._refine_at)

    @property
    def is_quick(self) -> bool:
        return self.live.problem is not None

    def welcome(self) -> str:
        return super().welcome() if self._editor.wanted_model.is_deep else ROUGH_SAMPLE

    def hint(self) -> str:
        if self._editor.item is None:
            return "Press N to let EMBR label the scene, around any objects that it has."
        if self.live.problem is None:
            return "Finding the photo’s segments…"
        return ""

    def check_model(self, model: SceneModel) -> str:
        model.classes()  # reads its file
        return ""

    def refine(self, entry: Entry) -> None:
        if (object_id := self.edits.make_object(entry)) is not None:
            self._editor.set_kind("mask")
            self._editor.select(object_id)

    def _make_actions(self) -> None:
        action = partial(make_action, self)
        self.set_tools(("Paste", "", "paste", self.tool))
        self.option_actions = [
            action("Smaller outline", partial(self._canvas.step_tool, -1), "["),
            action("Larger outline", partial(self._canvas.step_tool, 1), "]"),
            action("Clear the pins and removals", self.edits.clear, "Ctrl+Backspace"),
        ]
        tip = "Shows in yellow where the candidates differ."
        self.view_actions = [
            as_switch(action("Disagreement", None, "U", icon="doubt", tip=tip), self._show_advice),
            as_switch(action("Names on the photo", None, "Shift+U"), self._show_advice, True),
        ]
        self.file_actions = [
            action("Save label map…", self._ask_to_save, "Ctrl+Shift+S"),
            self.model_action("Load a pasting model", "Pasting models (*.npz)"),
        ]
        self.enable_if(lambda: self._editor.session, self.file_actions[0])

    def _show_advice(self, _: bool) -> None:
        overlay = self.overlay
        overlay.shows_doubt, overlay.shows_names = (each.isChecked() for each in self.view_actions)
        overlay.refresh()
        self._canvas.redraw_overlay()

    def _ask_to_save(self) -> None:
        model = cast(SceneModel, self._editor.model)
        classes = self._app.workspace.classes
        known = [classes.deleted.get(at, entry).name for at, entry in enumerate(classes.numbered)]
        write = partial(write_label_map, model, known)
        self.ask_to_save("Save label map", "labels.png", dialogs.PNG, write)

    def _select_at(self, point: QPointF) -> None:
        if self.is_current:
            self.live.select_at((point.x(), point.y()))

    def _refine_at(self, point: QPointF, adds: bool) -> None:
        """Among masks, only an object can be selected, so a segment becomes one."""
        editor, layout = self._editor, self.live.layout
        if layout and (entry := layout.at(point.x(), point.y())):
            earlier = [item.id for item in (editor.item, *editor.selection) if item and adds]
            if (object_id := self.edits.make_object(entry)) is not None:
                editor.select(*earlier, object_id)


def write_label_map(
    model: SceneModel, known: list[str], path: Path, photo: Path, document: Document
) -> str:
    """The model's classes are numbered as by ``embr paste``, and the folder's others follow."""
    if any(item.state == "pending" and item.kind != "pose" for item in document.objects):
        raise EmbrError("This photo has no finished labelling to save.")
    shown = [item.label for item in instances_of(document) if item.mask]
    classes = list(dict.fromkeys([*model.classes(), *known, *shown]))
    numbers = {name: classes.index(name) + 1 for name in sorted(set(shown), key=classes.index)}
    if max(numbers.values(), default=0) > MAX_CLASSES:
        raise EmbrError(f"{len(classes)} classes are past a label map’s limit of {MAX_CLASSES}.")
    picture = Image.fromarray(label_map_of(document, classes))
    picture.putpalette(PALETTE.tobytes())
    save_png(path, picture)
    meanings = [f"{number} {name}" for name, number in numbers.items()]
    return f"Its values: {', '.join(['0 background', *meanings])}."
