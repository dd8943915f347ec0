"""The pasting mode's actions, tool and overlay, put together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPointF, QSettings
from PySide6.QtGui import QAction

from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject
from embr_engine.tasks.samples import scene_sample
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.all import Commands
from embr_gui.modes.scenes.cards import LabelMapCards
from embr_gui.modes.scenes.class_choice import ClassChoice
from embr_gui.modes.scenes.colours import ClassColours
from embr_gui.modes.scenes.edits import SceneEdits
from embr_gui.modes.scenes.files import save_label_map
from embr_gui.modes.scenes.layout import Entry
from embr_gui.modes.scenes.learning import LEARNING, Learning
from embr_gui.modes.scenes.live import LiveScene
from embr_gui.modes.scenes.model_library import SceneModelLibrary
from embr_gui.modes.scenes.overlay import SceneOverlay
from embr_gui.modes.scenes.prelabelling import PRELABELLING, Prelabelling
from embr_gui.modes.scenes.task import CONTROLS, TASK
from embr_gui.modes.scenes.tools import SegmentTool
from embr_gui.panels.mode import CardArtist, Demo, Wording
from embr_gui.state.app_state import AppState
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import as_alternatives, as_switch, make_action
from embr_gui.widgets.notices import Notices

WORDING = Wording(
    title="Scenes",
    noun="labelling",
    invitation="Press N to let EMBR label the scene, around any objects that it has.\n\n"
    "Candidate label maps appear here.",
    no_objects="Nothing is pasted. Point at an object in the photo, and click.",
    welcome="A sample. Click pastes the outline under the pointer, and right click removes.",
    mouse=(
        ("Left button", "Paste the outline on offer"),
        ("Shift + wheel", "A larger or smaller outline"),
        ("Drag a box", "Paste the outline that fits it"),
        ("Right button", "Remove the segment"),
    ),
)


class SceneMode(QObject):
    wording = WORDING
    waiting = ""

    def __init__(
        self,
        app: AppState,
        canvas: Canvas,
        commands: Commands,
        notices: Notices,
        settings: QSettings,
    ) -> None:
        super().__init__(canvas)
        self._app, self._editor = app, app.editor
        self._canvas, self._notices = canvas, notices
        self.library = library = SceneModelLibrary(app, notices, settings)
        self.controls = replace(CONTROLS, models=library.models)
        self.colours = colours = ClassColours(app)
        self.live = live = LiveScene(app)
        self.edits = edits = SceneEdits(app.editor, live, colours)
        self.overlay = SceneOverlay(app, canvas, live, colours)
        self.cards: CardArtist = LabelMapCards(colours)
        self._jobs = app.jobs
        self._prelabelling = Prelabelling(app, library, commands.review, notices)
        self._learning = Learning(app, library, self._prelabelling, notices)
        self.tool_options = ClassChoice(app.workspace, live)
        self.tool = SegmentTool(live, colours, edits, notices, lambda: self.tool_options.wanted)
        self._make_actions()
        self._editor.suggesters[TASK.kind] = lambda document: SceneObject(id=document.next_id())
        canvas.bystanders.append(self.overlay.paint_among_masks)
        canvas.control_clicked.connect(self._select_at)

    def activate(self) -> None:
        self._canvas.overlay = self.overlay
        self.tool_actions[0].trigger()
        self._canvas.redraw_all()

    def hint(self) -> str:
        if self._editor.item is None:
            return "Press N to let EMBR label the scene, around any objects that it has."
        if self.live.problem is None:
            return "Finding the photo’s segments…"
        return ""

    def card_choices(self, card: int) -> Mapping[str, Callable[[], None]]:
        return {}

    def demo(self) -> Demo:
        def furnish(document: Document) -> Document:
            draft = document.model_copy(update={"status": "draft"})
            return draft.with_object(SceneObject(id=document.next_id()))

        sample = scene_sample()
        return Demo(sample.path, furnish, sample.credit)

    def refine(self, entry: Entry) -> None:
        if (object_id := self.edits.make_object(entry)) is not None:
            self._editor.set_kind("mask")
            self._editor.select(object_id)

    def _make_actions(self) -> None:
        action, guard = partial(make_action, self), self._notices.guard
        use = partial(self._canvas.set_tool, self.tool)
        self.tool_actions = as_alternatives(
            [action("Paste", use, icon="paste", tip=self.tool.hint)]
        )
        self.option_actions: Sequence[QAction] = [
            action("Smaller outline", partial(self._canvas.step_tool, -1), "["),
            action("Larger outline", partial(self._canvas.step_tool, 1), "]"),
            action("Clear the pins and removals", self.edits.clear, "Ctrl+Backspace"),
        ]
        tip = "Shows in yellow where the candidates differ."
        self.view_actions: Sequence[QAction] = [
            as_switch(action("Disagreement", None, "U", icon="doubt", tip=tip), self._show_advice),
            as_switch(action("Names on the photo", None, "Shift+U"), self._show_advice, True),
        ]
        self.file_actions: Sequence[QAction] = [
            action("Save label map…", self._ask_to_save, "Ctrl+Shift+S"),
            action("Load a pasting model…", self._ask_model),
        ]
        self.review_actions: Sequence[QAction] = [
            action(
                "Learn from accepted images",
                partial(guard, self._learning.start),
                "Ctrl+L",
                tip="Learns your classes, then pre-labels the photos that have no work on them.",
            ),
            action(
                "Pre-label with the current model",
                partial(guard, self._prelabelling.start),
                tip="Gives each photo that has no work on it a draft, and a risk to queue it by.",
            ),
        ]
        self._editor.changed.connect(self._enable_actions)
        self._jobs.changed.connect(self._enable_actions)
        self._enable_actions()

    def _enable_actions(self) -> None:
        self.file_actions[0].setEnabled(self._editor.session is not None)
        for action in self.review_actions:
            action.setEnabled(not any(map(self._jobs.find, (LEARNING, PRELABELLING))))

    def _show_advice(self, _: bool) -> None:
        overlay = self.overlay
        overlay.shows_doubt, overlay.shows_names = (each.isChecked() for each in self.view_actions)
        self._canvas.redraw_overlay()

    def _ask_to_save(self) -> None:
        if session := self._editor.session:
            folder = session.path.parent if self._app.workspace.store else Path.home()
            suggestion = folder / f"{session.path.stem}-labels.png"
            if path := dialogs.ask_to_save(self._canvas, "Save label map", suggestion, dialogs.PNG):
                save = partial(save_label_map, self._app, self._notices, self.library.model, path)
                self._notices.guard(save)

    def _ask_model(self) -> None:
        folder = self._app.workspace.folder if self._app.workspace.store else Path.home()
        title = "Load a pasting model"
        if path := dialogs.ask_file(self._canvas, title, folder, dialogs.PASTE_MODELS):
            self.library.load(path)

    def _select_at(self, point: QPointF) -> None:
        """Among masks, only an object can be selected, so a segment becomes one."""
        place, layout = (point.x(), point.y()), self.live.layout
        if self._editor.task is TASK:
            self.live.select_at(place)
        elif self._editor.kind == "mask" and layout and (entry := layout.at(*place)):
            self.refine(entry)
