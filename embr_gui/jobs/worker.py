"""A thread that runs jobs, of which the latest in each slot wins."""

import threading
import time
import traceback
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal, Slot

from embr_engine.base.errors import EmbrError
from embr_engine.base.interruption import interruptible
from embr_engine.base.precedence import give_way

POLL_SECONDS = 0.01


class Interrupted(BaseException):
    """Unwinds a job that must stop. Not an Exception, so that no error handler swallows it."""


@dataclass(frozen=True)
class Precedence:
    """More urgent work on another thread, for which jobs wait at their checkpoints."""

    is_busy: Callable[[], bool]
    max_seconds: float  # if it never rests, they go on beside it after this long


@dataclass(eq=False)
class Job:
    """The running job's own handle, to report through and to ask whether to go on."""

    worker: "Worker"
    slot: Hashable
    run: Callable[["Job"], Any]
    deliver: Callable[[Any], None] | None
    fail: Callable[[Exception], None]
    rank: int
    is_cancelled: bool = False
    must_give_way: bool = False
    waits_for_screen: bool = True

    def checkpoint(self) -> None:
        self.pause()
        if self.is_cancelled or self.must_give_way:
            raise Interrupted

    def pause(self) -> None:
        """Wait for whatever is more urgent. Unlike a checkpoint, this never raises."""
        if self.waits_for_screen:
            give_way()
        while not self.is_cancelled and self.worker.must_wait():
            time.sleep(POLL_SECONDS)

    def publish(self, result: Any) -> None:
        """Deliver a result before the last."""
        self.worker.reported.emit((self, self.deliver, result, False))


class Worker(QObject):
    """Runs one job at a time, lowest rank first, and calls back on the GUI thread.

    A job that is cancelled, or replaced in its slot, delivers nothing more, not even results that
    were already on their way. A job of lower rank interrupts the running one, which starts again
    later. The thread starts with the first job.
    """

    reported = Signal(object)
    failed = Signal(object)

    def __init__(self, parent: QObject, name: str, yields_to: Sequence[Precedence] = ()) -> None:
        super().__init__(parent)
        self.yields_to = yields_to
        self._deadlines: dict[Precedence, float] = {}
        self._unfinished: dict[Hashable, Job] = {}  # belongs to the GUI thread
        self._queue: list[Job] = []
        self._running: Job | None = None
        self._is_stopped = False
        self._condition = threading.Condition()
        self.reported.connect(self._call_back, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._serve, name=f"embr-{name}", daemon=True)

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_idle(self) -> bool:
        return not self._unfinished

    @property
    def is_working(self) -> bool:
        """Unlike ``is_idle``, this does not wait for the GUI thread, so any thread may ask."""
        return not self._is_stopped and (self._running is not None or bool(self._queue))

    def must_wait(self) -> bool:
        now = time.monotonic()
        self._deadlines = {
            other: self._deadlines.get(other, now + other.max_seconds)
            for other in self.yields_to
            if other.is_busy()
        }
        return any(now < deadline for deadline in self._deadlines.values())

    def submit(
        self,
        slot: Hashable,
        run: Callable[[Job], Any],
        deliver: Callable[[Any], None] | None = None,
        fail: Callable[[Exception], None] | None = None,
        rank: int = 0,
    ) -> None:
        self.cancel(slot)
        if self._is_stopped:
            return
        job = self._unfinished[slot] = Job(self, slot, run, deliver, fail or self.failed.emit, rank)
        with self._condition:
            self._queue.append(job)
            if self._running and self._running.rank > rank:
                self._running.must_give_way = True
            self._condition.notify()
        if not self.is_alive:
            self._thread.start()

    def cancel(self, slot: Hashable) -> None:
        if job := self._unfinished.pop(slot, None):
            job.is_cancelled = True

    def ask_to_stop(self) -> None:
        """Cancel everything, and take no more jobs."""
        for slot in list(self._unfinished):
            self.cancel(slot)
        with self._condition:
            self._is_stopped = True
            self._condition.notify()

    def stop(self) -> None:
        """Wait for the running job to notice, too."""
        self.ask_to_stop()
        if self.is_alive:
            self._thread.join()

    def _serve(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._condition:
            self._running = None
            self._condition.wait_for(lambda: self._queue or self._is_stopped)
            if self._is_stopped:
                return False
            job = self._running = min(self._queue, key=lambda job: job.rank)
            self._queue.remove(job)
            job.must_give_way = False
        if job.is_cancelled:
            return True
        try:
            self.reported.emit((job, job.deliver, self._run(job), True))
        except Interrupted:
            with self._condition:
                self._queue.insert(0, job)
        except Exception as error:
            if not isinstance(error, EmbrError | OSError):
                traceback.print_exc()
            self.reported.emit((job, job.fail, error, True))
        return True

    def _run(self, job: Job) -> Any:
        if not self.yields_to:
            return job.run(job)
        job.checkpoint()
        with interruptible(job.checkpoint):  # between a network's layers too
            return job.run(job)

    @Slot(object)
    def _call_back(self, report: tuple[Job, Callable[[Any], None] | None, Any, bool]) -> None:
        job, callback, value, is_last = report
        if job.is_cancelled:
            return
        if is_last:
            del self._unfinished[job.slot]
        if callback:
            callback(value)


class Threads(QObject):
    """The window's threads. Nothing quick shares one with something slow that cannot yield."""

    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.solver = Worker(self, "solver")
        self.encoder = Worker(self, "encoder")  # the networks
        self.display = Worker(self, "display")  # the photo on show, and its overlays
        self.prefetch = Worker(self, "prefetch")  # compiling, imports and the next photos
        self.saver = Worker(self, "saver")  # documents
        self.pictures = Worker(self, "pictures")  # other files, which may be large
        self.folder = Worker(self, "folder")  # opening, modal jobs, thumbnails, summaries
        self.bench = Worker(self, "bench")  # the inspector's sums
        self._all = self.findChildren(Worker)
        for worker in self._all:
            worker.failed.connect(self.failed)

    @property
    def are_idle(self) -> bool:
        """But for the encoder, which nothing waits for."""
        return all(worker.is_idle for worker in self._all if worker is not self.encoder)

    def stop(self) -> None:
        for worker in self._all:
            worker.ask_to_stop()
        for worker in self._all:
            worker.stop()
