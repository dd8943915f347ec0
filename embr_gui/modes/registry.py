"""The modes, the switch between them, and which one each folder was last in."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Qt, Signal

from embr_engine.project.document import Document
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.all import Commands
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.listed import task as listed_task
from embr_gui.modes.listed.mode import ListedMode
from embr_gui.modes.masks import task as mask_task
from embr_gui.modes.masks.mode import MaskMode
from embr_gui.modes.memory import FolderMemory
from embr_gui.modes.poses import task as pose_task
from embr_gui.modes.poses.mode import PoseMode
from embr_gui.modes.scenes import task as scene_task
from embr_gui.modes.scenes.mode import SceneMode
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes

CONTROLS = (mask_task.CONTROLS, pose_task.CONTROLS, scene_task.CONTROLS, listed_task.CONTROLS)


class Modes(QObject):
    changed = Signal()
    hint_changed = Signal()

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
        self._notices = notices
        self._memory = FolderMemory(settings)
        self._is_set = False  # on the command line, which outranks the first folder's memory
        self._recalled: Path | None = None  # until a folder's memory is read, it must not change
        context = ModeContext(app, canvas, commands, notices, themes, settings)
        self.masks, self.poses = MaskMode(context), PoseMode(context)
        self.scenes, self.listed = SceneMode(context), ListedMode(context)
        self.all: list[Mode] = [self.masks, self.poses, self.scenes, self.listed]
        for mode in self.all:
            mode.replaced.connect(self._activate)
            mode.hint_changed.connect(self.hint_changed)
        self._editor.mode_changed.connect(self._activate)
        self._editor.model_changed.connect(self._remember)
        commands.opener.opened.connect(self._recall)
        self.current.activate()

    @property
    def current(self) -> Mode:
        return next(mode for mode in self.all if mode.is_current)

    @property
    def credits(self) -> str:
        """For the samples' photos."""
        return " ".join(dict.fromkeys(mode.sample.credit for mode in self.all))

    def choose(self, mode: Mode) -> None:
        """Each mode has a sample of its own, but one with objects of both modes stays open."""
        if mode is not self.current:
            document, kind = self._editor.document, mode.controls.task.kind
            kinds = {item.kind for item in document.objects} if document else set()
            is_sample = document and self._app.workspace.store is None
            swaps_sample = is_sample and not {kind, self._editor.kind} <= kinds
            if swaps_sample:
                self._editor.open(None)
            self._editor.set_kind(kind)
            if swaps_sample:
                self.open_sample()

    def preset(self, kind: str, model: Hashable = None) -> None:
        self._is_set = True
        self._editor.set_kind(kind)
        if isinstance(model, Path):  # loaded last, to outrank the folder's own
            load = partial(self.masks.library.load, model, is_recalled=True)
            once = Qt.ConnectionType.SingleShotConnection
            self._opener.opened.connect(lambda: self._notices.guard(load), once)
        elif model and self.current is self.scenes:
            self.scenes.library.preset(model)
        elif model:
            self._editor.set_model(model, is_recalled=True)

    def ask_candidates_file(self) -> None:
        self.listed.ask_file()

    def open_sample(self) -> None:
        if not self.current.is_editable:
            self._editor.open(None)
            self._editor.set_kind(self.all[0].controls.task.kind)
        mode = self.current

        def furnish(document: Document) -> Document:
            return mode.sample_objects(document).model_copy(update={"status": "draft"})

        self._opener.open_sample(mode.sample.path, furnish)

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
