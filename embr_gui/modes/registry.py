"""The modes, the switch between them, and which one each folder was last in."""

from collections.abc import Hashable
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from embr_engine.formats.exchange import Report
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.all import Commands
from embr_gui.modes.listed import task as listed_task
from embr_gui.modes.listed.mode import ListedMode
from embr_gui.modes.masks import task as mask_task
from embr_gui.modes.masks.mode import MaskMode
from embr_gui.modes.memory import FolderMemory
from embr_gui.modes.poses import task as pose_task
from embr_gui.modes.poses.mode import PoseMode
from embr_gui.modes.scenes import task as scene_task
from embr_gui.modes.scenes.mode import SceneMode
from embr_gui.panels.mode import Mode
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes

CONTROLS = (mask_task.CONTROLS, pose_task.CONTROLS, scene_task.CONTROLS, listed_task.CONTROLS)


class Modes(QObject):
    changed = Signal()

    def __init__(
        self,
        app: AppState,
        canvas: Canvas,
        commands: Commands,
        notices: Notices,
        themes: Themes,
        settings: QSettings,
    ) -> None:
        super().__init__(canvas)
        self._app, self._opener, self._editor = app, commands.opener, app.editor
        self._memory = FolderMemory(settings)
        self._is_set = False  # on the command line, which outranks the first folder's memory
        self._recalled: Path | None = None  # until a folder's memory is read, it must not change
        self.poses = PoseMode(app, canvas, commands, notices, themes)
        self.masks = MaskMode(app, canvas, commands.objects, notices, settings)
        self.scenes = SceneMode(app, canvas, commands, notices, settings)
        self.listed = ListedMode(app, canvas, commands.opener, notices)
        self.all: list[Mode] = [self.masks, self.poses, self.scenes, self.listed]
        self.listed.replaced.connect(self._activate)
        self._editor.mode_changed.connect(self._activate)
        self._editor.model_changed.connect(self._remember)
        commands.opener.opened.connect(self._recall)
        commands.exchange.reported.connect(self._follow_import)
        self.current.activate()

    @property
    def current(self) -> Mode:
        return next(mode for mode in self.all if mode.controls.task is self._editor.task)

    def choose(self, mode: Mode) -> None:
        """Each mode has a sample of its own, but a scene's objects are refined where they are."""
        if mode is not self.current:
            document = self._editor.document
            is_sample = document and self._app.workspace.store is None
            if document and document.scene and document.masks and mode is not self.poses:
                is_sample = False
            if is_sample:
                self._editor.open(None)
            self._editor.set_kind(mode.controls.task.kind)
            if is_sample:
                self.open_sample()

    def preset(self, kind: str, model: Hashable = None) -> None:
        self._is_set = True
        self._editor.set_kind(kind)
        if model and self.current is self.scenes:
            self.scenes.library.preset(model)
        elif model:
            self._editor.set_model(model, is_recalled=True)

    def open_sample(self) -> None:
        if self.current is self.listed:
            self._editor.open(None)
            self._editor.set_kind(self.masks.controls.task.kind)
        demo = self.current.demo()
        self._opener.open_sample(demo.path, demo.furnish)

    def _activate(self) -> None:
        self.current.activate()
        self._remember()
        self.changed.emit()

    def _remember(self) -> None:
        if self._app.workspace.store and self._app.workspace.folder == self._recalled:
            model = self._editor.model
            file = model.path if isinstance(model, pose_task.ModelFile) else None
            self._memory.note(self._app.workspace.folder, self._editor.kind, file)

    def _recall(self) -> None:
        """A folder with no memory opens in the mode of the photo's objects."""
        workspace, editor = self._app.workspace, self._editor
        was_set, self._is_set, self._recalled = self._is_set, False, workspace.folder
        if workspace.store and not was_set:
            kind, file = self._memory.of(workspace.folder)
            if not kind and editor.document and editor.document.objects and not editor.objects:
                kind = editor.document.objects[-1].kind
            if not kind and self.current is self.listed:
                kind = self.masks.controls.task.kind
            if any(kind == mode.controls.task.kind for mode in self.all):
                editor.set_kind(kind)
            if file and self.current is self.poses:
                self.poses.errands.load_model(Path(file), is_recalled=True)
                return
        self._remember()

    def _follow_import(self, report: Report) -> None:
        """Show what has arrived."""
        if report.action == "Imported" and report.objects:
            if report.poses in (0, report.objects):
                self._editor.set_kind("pose" if report.poses else "mask")
            if report.poses:
                self.poses.comparison.start()
