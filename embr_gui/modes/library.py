"""The models that each task offers, and which mode and models a folder was last worked on with."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal

from embr_engine.project.store import Store
from embr_engine.tasks.task import Model, Task
from embr_gui.jobs.worker import Job, Worker
from embr_gui.state.editor import Editor
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.notices import Notices
from embr_gui.widgets.text import plain_menu_text

MAX_FOLDERS = 200
TOPIC = "model"
EARLIER_SETTINGS = {"segment": "scribble-models", "pose": "modes"}  # where older versions kept it


class FolderMemory:
    """A word and a file's path for each of the latest folders. Either may be empty."""

    def __init__(self, settings: QSettings, name: str) -> None:
        self._settings, self._name = settings, name

    def of(self, folder: Path) -> tuple[str, str]:
        word, file = self._read().get(str(folder), ("", ""))
        return word, file

    def note(self, folder: Path, word: str, file: Path | None = None) -> None:
        others = [entry for entry in self._read().items() if entry[0] != str(folder)]
        entries = [*others, (str(folder), (word, str(file or "")))][-MAX_FOLDERS:]
        self._settings.setValue(self._name, json.dumps(dict(entries)))

    def _read(self) -> dict[str, tuple[str, str]]:
        try:
            return dict(json.loads(str(self._settings.value(self._name, "{}"))))
        except (ValueError, TypeError):
            return {}


class ModelLibrary(QObject):
    """A folder's learned model is used unless the user has chosen another for that folder."""

    changed = Signal()

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        worker: Worker,
        notices: Notices,
        settings: QSettings,
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._worker = editor, workspace, worker
        self._notices, self._settings = notices, settings
        self._store: Store | None = None
        self._checks: dict[Task, Callable[[Model], str]] = {}
        self._learned: dict[Task, Model | None] = {}
        self._files: dict[Task, dict[str, Model]] = {}  # by title
        self._noted: dict[Task, tuple[str, Path | None]] = {}
        self._preset: Task | None = None
        # This comes before a folder's first photo is opened.
        workspace.store_changed.connect(self._recall_all)
        editor.model_changed.connect(self._remember)
        editor.model_changed.connect(self.changed)

    def add(self, task: Task, check: Callable[[Model], str]) -> None:
        """``check`` runs on a worker. It raises, or gives what to tell the user of a model."""
        self._checks[task], self._files[task] = check, {}

    def models_of(self, task: Task) -> dict[str, Model]:
        """By their titles in a menu. The one in use is always among them."""
        learned, model = self._learned.get(task), self._model(task)
        models = task.models | ({str(learned): learned} if learned else {})
        models |= self._files.get(task, {})
        return models if model in models.values() else models | {"Adjusted": model}

    def preset(self, model: Model) -> None:
        """From the command line, which outranks the first folder's memory."""
        self._preset = model.task
        self._list_file(model)
        self._editor.set_model(model, is_recalled=True)

    def load(self, task: Task, path: Path, is_recalled: bool = False) -> None:
        """The model in use stays if the file turns out not to be one."""

        def read(job: Job) -> tuple[Model, str]:
            model = task.load_model(path)
            return model, self._checks[task](model)

        self._worker.submit((self, task), read, partial(self._use_file, is_recalled))

    def learned(self, task: Task) -> Model | None:
        return self._learned.get(task)

    def use_learned(self, task: Task, store: Store, is_recalled: bool = False) -> None:
        """The folder's model as it is now, which may be gone. A recalled one re-solves nothing."""
        if store is self._store and ((learned := task.learned_model(store)) or self.learned(task)):
            self._learned[task] = learned
            if self._model(task).path:  # a file that the user chose stays in use
                self.changed.emit()
            else:
                if learned is None:  # that is no choice of the built-in model, to be remembered
                    self._noted[task] = self._origin(task.default_model)
                self._editor.set_model(learned or task.default_model, is_recalled)

    def _model(self, task: Task) -> Model:
        return self._editor.settings[task.kind].model

    def _memory(self, task: Task) -> FolderMemory:
        return FolderMemory(self._settings, f"{task.name}-models")

    def _origin(self, model: Model) -> tuple[str, Path | None]:
        """An adjusted model has the origin, and the name, of the one that it was made from."""
        if model.path:
            return "file", model.path
        learned = self._learned.get(model.task)
        return "learned" if learned and str(model) == str(learned) else "shipped", None

    def _remember(self) -> None:
        for task, noted in self._noted.items():
            if self._store and (origin := self._origin(self._model(task))) != noted:
                self._noted[task] = origin
                self._memory(task).note(self._store.folder, *origin)

    def _recall_all(self) -> None:
        if self._workspace.store is not self._store:
            left_folder, self._store, self._noted = bool(self._store), self._workspace.store, {}
            for task in self._checks:
                self._worker.cancel((self, task))
                self._recall(task, left_folder)
            self._preset = None
            self._remember()
            self.changed.emit()

    def _recall(self, task: Task, left_folder: bool) -> None:
        """A model that came with the last folder goes with it. Any other is carried over."""
        store, model = self._store, self._model(task)
        was_folders = left_folder and self._origin(model)[0] != "shipped"
        learned = self._learned[task] = task.learned_model(store) if store else None
        if task is self._preset:
            self._noted[task] = "", None
            return
        origin, file = self._remembered(task, store.folder) if store else ("", "")
        if learned and origin != "shipped":
            model = learned
        elif was_folders or file:
            model = task.default_model
        if not model.path:
            self._files[task] = {}
        self._editor.set_model(model, is_recalled=True)
        self._noted[task] = ("", None) if model.path else self._origin(model)
        if file:
            self.load(task, Path(file), is_recalled=True)
        elif model is learned:
            check, fail = self._checks[task], partial(self._fall_back, task)
            self._worker.submit((self, task), lambda _: check(model), fail=fail)

    def _remembered(self, task: Task, folder: Path) -> tuple[str, str]:
        origin, file = self._memory(task).of(folder)
        if not origin and (name := EARLIER_SETTINGS.get(task.name)):
            _, file = FolderMemory(self._settings, name).of(folder)
            if file:
                self._memory(task).note(folder, "file", Path(file))
        return origin, file

    def _list_file(self, model: Model) -> None:
        self._files[model.task][plain_menu_text(str(model))] = model

    def _use_file(self, is_recalled: bool, loaded: tuple[Model, str]) -> None:
        (model, remark), editor = loaded, self._editor
        self._list_file(model)
        editor.set_model(model, is_recalled)
        if model.task is not editor.task:
            return
        if model.needs_networks and not (editor.depths.cues or is_recalled):
            editor.set_cues(editor.depths.networks, is_asked_for=True)
        text = f"Using {model}. {remark}".strip()
        if model.trained_for not in (None, editor.wanted_model.cue_kind):
            text += f" Its learned weights apply only with {model.trained_for} cues."
            if model.needs_networks:
                text = f"{model} needs deep cues. Until you switch, the built-in model is used."
        self._notices.show_news(text, topic=TOPIC)

    def _fall_back(self, task: Task, error: Exception) -> None:
        self._noted[task] = self._origin(task.default_model)
        self._editor.set_model(task.default_model, is_recalled=True)
        self._notices.show_error(f"{error} The built-in model is used instead.", topic=TOPIC)
