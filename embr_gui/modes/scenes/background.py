"""Long work that goes on, one step after another, while the user labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.networks.cues import DeepCues
from embr_engine.project.store import Store
from embr_gui.commands.folder_jobs import FolderJobs
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState

POLL_MS = 100


@dataclass
class Run:
    """A worker sets ``progress`` and the window polls it, however often it changes."""

    store: Store
    stopped: Callable[[], None]  # says what is left of it
    progress: tuple[str, int, int] = ("Starting", 0, 0)  # the stage, done, total

    def report(self, job: Job, stage: str, done: int, total: int) -> None:
        job.checkpoint()
        self.progress = stage, done, total


class Background(QObject):
    """One run at a time. It waits while a whole-folder job has the documents."""

    changed = Signal()

    def __init__(self, app: AppState, jobs: FolderJobs) -> None:
        super().__init__(app)
        self.run: Run | None = None
        self._app, self._jobs = app, jobs
        self._next: Callable[[], None] | None = None
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        app.workspace.classes_changed.connect(self._stop_if_left)

    def begin(self, stopped: Callable[[], None]) -> Run:
        store = self._app.workspace.store
        if store is None:
            raise EmbrError("Open a folder first.")
        if not store.is_writable or self._app.autosave.failures:
            raise EmbrError("This folder’s annotations cannot be saved at present.")
        self.end()
        self.run = Run(store, stopped)
        self._timer.start()
        self.changed.emit()
        return self.run

    def when_saved(self, do: Callable[[], None]) -> None:
        """Once every edit so far is on disk."""
        run = self.run
        self._app.when_settled(lambda: self._proceed(do) if self.run is run else None)

    def step(
        self, work: Callable[[Job], Any], cues: DeepCues | None, deliver: Callable[[Any], None]
    ) -> None:
        def hear(result: Any) -> None:
            self._proceed(partial(deliver, result))

        if cues is None:
            self._app.workers.learner.submit(self, work, hear, self.fail)
        else:
            self._app.encoder.run_errand(self, work, hear, self.fail)

    def end(self) -> None:
        self.run = self._next = None
        self._timer.stop()
        self._app.workers.learner.cancel(self)
        self._app.encoder.cancel_errand(self)
        self.changed.emit()

    def stop(self) -> None:
        if run := self.run:
            self.end()
            run.stopped()

    def fail(self, error: Exception) -> None:
        self.end()
        self._app.failed.emit(error)

    def _proceed(self, do: Callable[[], None]) -> None:
        self._next = do
        self._poll()

    def _poll(self) -> None:
        if self._next and not self._jobs.is_running:
            do, self._next = self._next, None
            do()
        self.changed.emit()

    def _stop_if_left(self) -> None:
        if self.run and self.run.store is not self._app.workspace.store:
            self.end()
