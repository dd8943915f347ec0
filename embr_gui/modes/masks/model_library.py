"""A learned scribble model, and which one each folder was last worked on with."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings

from embr_engine.networks.cues import kind_of
from embr_engine.project.store import Store
from embr_engine.tasks.masks.model import DEFAULT_MODEL, load_scribble_model
from embr_gui.modes.masks.task import CONTROLS
from embr_gui.modes.memory import FolderMemory
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.text import plain_menu_text

KIND = CONTROLS.task.kind


class MaskModelLibrary(QObject):
    def __init__(self, app: AppState, notices: Notices, settings: QSettings) -> None:
        super().__init__(app)
        self.models: dict[str, Hashable] = dict(CONTROLS.models)  # by title
        self._workspace, self._editor, self._notices = app.workspace, app.editor, notices
        self._memory = FolderMemory(settings, "scribble-models")
        self._store: Store | None = None
        self._files: dict[Hashable, Path] = {}  # by model
        self._is_recalling = False
        # This comes before a folder's first photo is opened, and so before anything is solved.
        app.workspace.classes_changed.connect(self._recall)
        self._editor.model_changed.connect(self._remember)

    def load(self, path: Path, is_recalled: bool = False) -> None:
        model, words = load_scribble_model(path), f"Using {path.name}."
        self._files[model] = path.absolute()
        self.models[plain_menu_text(path.name)] = model
        self._editor.set_model(model, KIND, is_recalled)
        self._remember()
        if model.learned_on != kind_of(self._editor.depths.cues):
            words += f" Its learned weights apply only with {model.learned_on} cues."
        self._notices.show_news(words, topic="model")

    @property
    def _file(self) -> Path | None:
        return self._files.get(self._editor.settings[KIND].model)

    def _remember(self) -> None:
        if self._store and not self._is_recalling and self._editor.kind == KIND:
            self._memory.note(self._store.folder, KIND, self._file)

    def _recall(self) -> None:
        if (store := self._workspace.store) is self._store:
            return
        was_folders, self._store, self._is_recalling = self._store and self._file, store, True
        if was_folders:
            self._editor.set_model(DEFAULT_MODEL, KIND, is_recalled=True)
        if store and (file := self._memory.of(store.folder)[1]):
            self._notices.guard(partial(self.load, Path(file), is_recalled=True))
        self._is_recalling = False
