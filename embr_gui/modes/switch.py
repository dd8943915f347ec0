"""The switch between the modes, and which one each folder was last in."""

from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from embr_engine.project.document import Document
from embr_engine.tasks.task import Model, Task
from embr_gui.canvas.canvas import Canvas
from embr_gui.commands.all import Commands
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.library import FolderMemory, ModelLibrary
from embr_gui.modes.listed.mode import ListedMode
from embr_gui.modes.registry import MODES, mode_class
from embr_gui.state.app_state import AppState
from embr_gui.state.requesting import task_kind
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.theme import Themes


def window_tasks() -> list[Task]:
    """The first is the default."""
    return [*(mode_class(name).task for name in MODES), ListedMode.task]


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
        self._editor, self._workspace, self._opener = app.editor, app.workspace, commands.opener
        self._memory = FolderMemory(settings, "modes")
        self._is_set = False  # on the command line, which outranks the first folder's memory
        self._recalled: Path | None = None  # until a folder's memory is read, it must not change
        worker = app.workers.pictures
        self.library = ModelLibrary(app.editor, app.workspace, worker, notices, settings)
        context = ModeContext(app, canvas, commands, notices, themes, self.library)
        self.all: list[Mode] = [mode_class(name)(context) for name in MODES]
        self.all.append(viewer := ListedMode(context))
        self.ask_candidates_file = viewer.ask_file
        self._by_kind = {mode.task.kind: mode for mode in self.all}
        for mode in self.all:
            mode.replaced.connect(self._activate)
            mode.hint_changed.connect(self.hint_changed)
        self._editor.mode_changed.connect(self._activate)
        commands.opener.opened.connect(self._recall)
        self.current.activate()

    def __getitem__(self, kind: str) -> Mode:
        return self._by_kind[kind]

    @property
    def current(self) -> Mode:
        return self[self._editor.kind]

    @property
    def credits(self) -> str:
        """For the samples' photos."""
        return " ".join(dict.fromkeys(mode.sample.credit for mode in self.all))

    def choose(self, mode: Mode) -> None:
        """Each mode has a sample of its own, but one with objects of both modes stays open."""
        if mode is not self.current:
            document, kind = self._editor.document, mode.task.kind
            kinds = set(map(task_kind, document.objects)) if document else set()
            is_sample = document and self._workspace.store is None
            swaps_sample = is_sample and not {kind, self._editor.kind} <= kinds
            if swaps_sample:
                self._editor.open(None)
            self._editor.set_kind(kind)
            if swaps_sample:
                self.open_sample()

    def preset(self, kind: str, model: Model | None = None) -> None:
        self._is_set = True
        self._editor.set_kind(kind)
        if model:
            self.library.preset(model)

    def open_sample(self) -> None:
        if not self.current.is_editable:
            self._editor.open(None)
            self._editor.set_kind(self.all[0].task.kind)
        mode = self.current

        def furnish(document: Document) -> Document:
            return mode.sample_objects(document).model_copy(update={"status": "draft"})

        self._opener.open_sample(mode.sample.path, furnish)

    def _activate(self) -> None:
        self.current.activate()
        self._remember()
        self.changed.emit()

    def _remember(self) -> None:
        if self._workspace.store and self._workspace.folder == self._recalled:
            self._memory.note(self._workspace.folder, self._editor.kind)

    def _recall(self) -> None:
        """A folder with no memory opens in the mode of the photo's objects."""
        workspace, editor = self._workspace, self._editor
        was_set, self._is_set, self._recalled = self._is_set, False, workspace.folder
        if workspace.store and not was_set:
            kind, _ = self._memory.of(workspace.folder)
            if not kind and editor.document and editor.document.objects and not editor.objects:
                kind = task_kind(editor.document.objects[-1])
            if not kind and not self.current.is_editable:
                kind = self.all[0].task.kind
            if kind in self._by_kind:
                editor.set_kind(kind)
        self._remember()
