"""The one runner of long jobs: learning, tuning, pre-labelling, tracking, import and export."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled, Progress
from embr_gui.jobs.worker import Job, Precedence, Worker

POLL_MS = 50
PRELABELLING = "Pre-labelling"  # the title of a job that other parts look for


class NetworkStatus(Protocol):
    @property
    def is_enabled(self) -> bool: ...

    @property
    def has_networks(self) -> bool: ...


class LongJob:
    """A series of steps. Each runs on a worker, and delivers its result on the GUI thread."""

    def __init__(
        self, runner: "JobRunner", title: str, worker: Worker, on_stop: Callable[[], None] | None
    ) -> None:
        self.title, self.on_stop = title, on_stop
        self.progress = title, 0, 0  # stage, done, total: any thread sets it, and the window polls
        self.uses_networks = False  # in the present step
        self._runner, self._worker = runner, worker
        self._on_error: Callable[[Exception], None] = self.fail
        self._held: tuple[Callable[[], bool], Callable[[], None]] | None = None

    @property
    def is_running(self) -> bool:
        return self in self._runner.running

    def step(
        self,
        work: Callable[[Job], Any],
        deliver: Callable[[Any], None],
        on_error: Callable[[Exception], None] | None = None,
        *,
        uses_networks: bool = False,
        after_saves: bool = False,
    ) -> None:
        """Replaces the step under way. Without ``on_error``, an error ends the job.

        ``after_saves`` is for work that reads documents: it starts once every edit is on disk.
        """
        runner, self._on_error = self._runner, on_error or self.fail
        self.uses_networks = uses_networks

        def may_start() -> bool:
            has_networks = not uses_networks or runner.networks.has_networks
            return has_networks and (not after_saves or runner.is_settled())

        def hand_over(callback: Callable[[Any], None], value: Any) -> None:
            self.when(lambda: True, partial(callback, value))

        hear, fail = partial(hand_over, deliver), partial(hand_over, self._on_error)
        self._worker.cancel(self)
        self.when(may_start, partial(self._worker.submit, self, work, hear, fail, -1))

    def report(self, job: Job, done: int = 0, total: int = 0, stage: str = "") -> None:
        """With its first argument bound, this is the ``Progress`` for the work of a step."""
        job.checkpoint()
        if total or stage:
            self.progress = stage or self.title, done, total

    def when(self, condition: Callable[[], bool], do: Callable[[], None]) -> None:
        """Go on once ``condition`` holds and no other job owns the documents."""
        self._held = condition, do
        self._proceed()

    def end(self) -> None:
        """At once and in silence: nothing more is delivered."""
        if self.is_running:
            self._held = None
            self._worker.cancel(self)
            self._runner.remove(self)

    def stop(self) -> None:
        """At the user's request. A modal job ends only when its work has returned."""
        if self.is_running:
            if self is not self._runner.modal:
                self.end()
            if self.on_stop:
                self.on_stop()

    def fail(self, error: Exception) -> None:
        self.end()
        self._runner.failed.emit(error)

    def poll(self) -> None:
        if self.is_running and self.uses_networks and not self._runner.networks.is_enabled:
            self._worker.cancel(self)
            self.uses_networks = False
            error = EmbrError(f"{self.title} needs deep cues, which were switched off.")
            self.when(lambda: True, partial(self._on_error, error))
        else:
            self._proceed()

    def _proceed(self) -> None:
        may_act = self.is_running and self._runner.modal in (None, self)
        if may_act and self._held and self._held[0]():
            (_, do), self._held = self._held, None
            do()


class JobRunner(QObject):
    """A background job has a thread while it runs, so that none waits for another's end.

    A modal job owns the documents: it starts once all edits are saved, and until it has ended no
    background job starts a step or delivers a result.
    """

    changed = Signal()  # a job has started or ended
    advanced = Signal()  # time to show the progress again
    modal_started = Signal(str)
    modal_ended = Signal()
    failed = Signal(object)

    def __init__(
        self,
        parent: QObject,
        folder_worker: Worker,
        yields_to: Sequence[Precedence],
        networks: NetworkStatus,
        is_settled: Callable[[], bool],
    ) -> None:
        super().__init__(parent)
        self.running: list[LongJob] = []
        self.modal: LongJob | None = None
        self.unsaved_checks: list[Callable[[], bool]] = []  # a modal job waits while any is true
        self.networks, self.is_settled = networks, is_settled
        self._folder_worker, self._yields_to = folder_worker, yields_to
        self._workers: dict[LongJob, Worker] = {}  # until the thread has ended
        self._is_shut_down = False
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)

    def when_settled(self, callback: Callable[[], object]) -> None:
        if self.is_settled():
            callback()
        else:
            QTimer.singleShot(15, self, lambda: self.when_settled(callback))

    def find(self, title: str) -> LongJob | None:
        return next((job for job in self.running if job.title == title), None)

    def start(self, title: str, on_stop: Callable[[], None] | None = None) -> LongJob:
        """A background job, in place of any of that title. Give it its first step."""
        self.end(title)
        worker = Worker(self, "job", self._yields_to)
        if self._is_shut_down:  # a timer may still ask, and nobody would wait for the thread
            worker.ask_to_stop()
        job = LongJob(self, title, worker, on_stop)
        self._workers[job] = worker
        self._add(job)
        return job

    def run_modal(
        self, title: str, work: Callable[[Progress], Any], done: Callable[[Any], None]
    ) -> None:
        """``done`` gets the result: None after an error, or if ``Cancelled`` ended the work.

        Does nothing while another modal job runs.
        """
        if self.modal:
            return
        is_stopped = False

        def stop() -> None:
            nonlocal is_stopped
            is_stopped = True

        def run(handle: Job) -> Any:
            def progress(done: int = 0, total: int = 0, stage: str = "") -> None:
                if is_stopped:
                    raise Cancelled
                job.report(handle, done, total, stage)

            with suppress(Cancelled):
                return work(progress)

        def finish(result: Any) -> None:
            job.end()
            done(result)

        def fail(error: Exception) -> None:
            finish(None)
            self.failed.emit(error)

        job = self.modal = LongJob(self, title, self._folder_worker, stop)
        self._add(job)
        self.modal_started.emit(title)
        job.when(self._is_all_saved, partial(job.step, run, finish, fail))

    def end(self, title: str) -> None:
        if job := self.find(title):
            job.end()

    def end_background_jobs(self) -> None:
        for job in list(self._workers):
            job.end()

    def remove(self, job: LongJob) -> None:
        """For ``LongJob.end`` alone."""
        self.running.remove(job)
        if job is self.modal:
            self.modal = None
            self.modal_ended.emit()
        else:
            self._workers[job].ask_to_stop()
        self.changed.emit()

    def shut_down(self) -> None:
        self._is_shut_down = True
        self.end_background_jobs()
        for worker in self._workers.values():
            worker.stop()

    def _is_all_saved(self) -> bool:
        return self.is_settled() and not any(check() for check in self.unsaved_checks)

    def _add(self, job: LongJob) -> None:
        self.running.append(job)
        self._timer.start()
        self.changed.emit()

    def _poll(self) -> None:
        for job in list(self.running):
            job.poll()
        for job, worker in list(self._workers.items()):
            if not (job.is_running or worker.is_alive):
                self._workers.pop(job).deleteLater()
        if not (self.running or self._workers):
            self._timer.stop()
        self.advanced.emit()
