"""The pasting models that the open folder offers, and which one it was last worked on with."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings

from embr_engine.project.store import Store
from embr_gui.modes.memory import FolderMemory
from embr_gui.modes.scenes.models import SHIPPED, SceneModel
from embr_gui.modes.scenes.task import TASK
from embr_gui.state.app_state import AppState
from embr_gui.widgets.notices import Notices

TOPIC = "model"


class SceneModelLibrary(QObject):
    """A folder's learned model is used unless the user has chosen another for that folder."""

    def __init__(self, app: AppState, notices: Notices, settings: QSettings) -> None:
        super().__init__(app)
        self.models: dict[str, Hashable] = {str(SHIPPED): SHIPPED}  # by title
        self._app, self._editor, self._notices = app, app.editor, notices
        self._memory = FolderMemory(settings, "paste-models")
        self._store: Store | None = None
        self._noted = SHIPPED
        self._is_preset = False
        # This comes before a folder's first photo is opened, and so before anything is solved.
        app.workspace.classes_changed.connect(self._recall)
        self._editor.model_changed.connect(self._remember)

    @property
    def model(self) -> SceneModel:
        model = self._editor.settings[TASK.kind].model
        assert isinstance(model, SceneModel)
        return model

    def preset(self, model: Hashable) -> None:
        """From the command line, which outranks the first folder's memory."""
        self._is_preset = True
        self._editor.set_model(model, TASK.kind, is_recalled=True)

    def load(self, path: Path, is_recalled: bool = False) -> None:
        """The model in use stays if the file turns out not to be one."""
        use = partial(self._use_file, is_recalled)
        self._app.workers.pictures.submit(self, lambda _: SceneModel.read(path), use)

    def use_learned(self, store: Store) -> None:
        if store is self._store and (learned := self._list(store)):
            self._use(learned, is_recalled=False)

    def _list(self, store: Store | None) -> SceneModel | None:
        learned = SceneModel.learned_in(store) if store else None
        self.models.clear()
        self.models.update({str(model): model for model in (SHIPPED, learned) if model})
        return learned

    def _recall(self) -> None:
        store = self._app.workspace.store
        if store is self._store:
            return
        self._store, worker = store, self._app.workers.pictures
        worker.cancel(self)
        learned = self._list(store)
        was_preset, self._is_preset = self._is_preset, False
        if was_preset:
            self._remember()
            return
        origin, file = self._memory.of(store.folder) if store else ("", "")
        model = self._noted = learned if learned and origin != SHIPPED.origin else SHIPPED
        self._use(model, is_recalled=True)
        if file:
            self.load(Path(file), is_recalled=True)
        elif model is learned:
            worker.submit(self, lambda _: model.classes(), fail=self._fall_back)

    def _remember(self) -> None:
        model = self.model
        if self._store and model != self._noted:
            self._noted = model
            file = (model.classic or model.deep) if model.origin == "file" else None
            self._memory.note(self._store.folder, model.origin, file)

    def _use(self, model: SceneModel, is_recalled: bool) -> None:
        is_out_of_sight = self._editor.task is not TASK
        self._editor.set_model(model, TASK.kind, is_recalled or is_out_of_sight)

    def _use_file(self, is_recalled: bool, model: SceneModel) -> None:
        self._use(model, is_recalled)
        if self._editor.task is not TASK:
            return
        if model.is_deep_only and self._editor.wanted_cues is None:
            self._editor.set_cues(self._editor.depths.networks, is_asked_for=not is_recalled)
        self._notices.show_news(f"Using {model}.", topic=TOPIC)

    def _fall_back(self, error: Exception) -> None:
        self._noted = SHIPPED
        self._use(SHIPPED, is_recalled=True)
        self._notices.show_error(f"{error} The built-in model is used instead.", topic=TOPIC)
