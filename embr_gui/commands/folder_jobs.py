"""Long work on a whole folder, one job at a time, with progress."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState

Progress = Callable[[int, int], None]
Work = Callable[[Progress, Callable[[], bool]], Any]  # gets its progress and cancelled hooks
REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class _Reached:
    done: int
    total: int


class FolderJobs(QObject):
    started = Signal(str)
    advanced = Signal(int, int)
    ended = Signal()

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.is_running = False
        self.waits_for: list[Callable[[], bool]] = []  # each says whether it has yet to write
        self._app = app
        self._must_stop = False

    def run(self, title: str, work: Work, done: Callable[[Any], None]) -> None:
        """Start once all edits are on disk. ``done`` gets the result, or None on failure."""
        self.is_running, self._must_stop = True, False
        self.started.emit(title)
        self._begin(work, done)

    def stop(self) -> None:
        self._must_stop = True

    def _begin(self, work: Work, done: Callable[[Any], None]) -> None:
        if not self._app.is_settled or any(owes() for owes in self.waits_for):
            QTimer.singleShot(15, self, partial(self._begin, work, done))
            return
        hear, fail = partial(self._hear, done), partial(self._fail, done)
        self._app.workers.folder.submit("job", partial(self._work, work), hear, fail, rank=-1)

    def _work(self, work: Work, job: Job) -> Any:
        due = 0.0

        def progress(done: int, total: int) -> None:
            nonlocal due
            job.checkpoint()
            if time.monotonic() > due:
                due = time.monotonic() + REPORT_SECONDS
                job.publish(_Reached(done, total))

        return work(progress, lambda: self._must_stop)

    def _hear(self, done: Callable[[Any], None], report: Any) -> None:
        if isinstance(report, _Reached):
            self.advanced.emit(report.done, report.total)
        else:
            self.is_running = False
            self.ended.emit()
            done(report)

    def _fail(self, done: Callable[[Any], None], error: Exception) -> None:
        self._hear(done, None)
        self._app.failed.emit(error)
