"""Doing a batch here, in worker processes or on a cluster, so that no dead worker loses it.

An errand runs in this process, and does all the reading and writing. It hands the slow part, a
picklable job, to the ``compute`` that it is given. So a worker needs none of our files.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from embr_engine.base.errors import EmbrError

WORKER_DIED = "its worker process died at every attempt, perhaps for lack of memory."
_ATTEMPTS = 3
_DEEP_WORKER_BYTES = 3e9  # with both networks loaded
_ERRANDS_WORTH_A_PROCESS = 4  # each takes a second to start, though side by side with the others


Result = TypeVar("Result")
Job = Callable[[], Any]
Compute = Callable[[Job], Any]


class WorkersLostError(EmbrError):
    """No job can be done any more, so the batch stops."""


@dataclass(frozen=True, kw_only=True)
class Workers:
    jobs: int | None = 1  # processes; None is one a core, as far as that pays and fits
    scheduler: str | None = None  # a Dask scheduler's address, to use instead
    deep: bool = False  # each worker will load the networks
    say: Callable[[str], None] = lambda message: None

    def attempt(
        self, errands: Sequence[Callable[[Compute], Result]]
    ) -> Generator[tuple[int, Result | EmbrError], None, None]:
        """Each errand's index and its result or error, as they finish. Close it to stop them."""
        if self.scheduler is not None:
            from embr_engine.base.cluster import connect

            yield from _side_by_side(errands, connect(self.scheduler, self.jobs, self.say))
        elif (count := self._process_count(len(errands))) > 1:
            yield from _side_by_side(errands, _processes(count))
        else:
            for index, errand in enumerate(errands):
                yield index, _outcome(errand, lambda job: job())

    @property
    def stay_here(self) -> bool:
        """Then a job need not be picklable."""
        return self.scheduler is None and self.jobs == 1

    def _process_count(self, errands: int) -> int:
        if self.jobs is not None:
            return min(self.jobs, errands)
        count = min(core_count(), errands // _ERRANDS_WORTH_A_PROCESS)
        return min(count, _room_for_networks()) if self.deep and count > 1 else count


@contextmanager
def naming(photo: Path) -> Iterator[None]:
    """Around ``compute``: a job has only pixels, so its error cannot say which photo it was."""
    try:
        yield
    except WorkersLostError:
        raise
    except EmbrError as error:
        raise EmbrError(f"{photo}: {error}") from error
    except MemoryError:
        raise EmbrError(f"{photo}: there is not enough memory for this photo.") from None


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _room_for_networks() -> int:
    import psutil

    from embr_engine.networks.loading import device

    if device().type != "cpu":  # each process would hold its own copy of the networks there
        return 1
    return int(psutil.virtual_memory().available // _DEEP_WORKER_BYTES)


def _outcome(errand: Callable[[Compute], Result], compute: Compute) -> Result | EmbrError:
    try:
        return errand(compute)
    except WorkersLostError:
        raise
    except EmbrError as error:
        return error


def _side_by_side(
    errands: Sequence[Callable[[Compute], Result]],
    workers: AbstractContextManager[tuple[Compute, int]],
) -> Iterator[tuple[int, Result | EmbrError]]:
    threads = None
    try:
        with workers as (compute, width):
            threads = ThreadPoolExecutor(width)
            try:
                waiting = {threads.submit(_outcome, e, compute): n for n, e in enumerate(errands)}
                for finished in as_completed(waiting):
                    yield waiting.pop(finished), finished.result()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
    finally:
        # With the workers gone, the errands in hand end at once.
        if threads is not None:
            threads.shutdown()


@contextmanager
def _processes(count: int) -> Iterator[tuple[Compute, int]]:
    """One process for each calling thread, so that a death is laid to the right job."""
    context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
    own, lock, ended = threading.local(), threading.Lock(), threading.Event()
    started, threads = [], max(core_count() // count, 1)

    def start() -> Connection:
        ours, theirs = context.Pipe()
        with lock, theirs:
            if ended.is_set():
                raise WorkersLostError("The batch was stopped.")
            started.append(context.Process(target=_serve, args=(theirs, threads), daemon=True))
            started[-1].start()
        return ours

    def compute(job: Job) -> Any:
        for _ in range(_ATTEMPTS):
            own.pipe = getattr(own, "pipe", None) or start()
            try:
                own.pipe.send(job)
                error, result = own.pipe.recv()
            except (EOFError, OSError):
                own.pipe = None
                continue
            if error is not None:
                raise error
            return result
        raise EmbrError(WORKER_DIED)

    try:
        yield compute, count
    finally:
        with lock:
            ended.set()
        for process in started:
            process.kill()
            process.join()


def _serve(pipe: Connection, threads: int) -> None:
    """Ends when the pipe does, so a killed command leaves no workers behind."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the command's to handle
    threadpool_limits(threads)
    for library in ("OMP", "OPENBLAS", "MKL"):  # for those that are yet to load, such as torch
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    with suppress(EOFError, OSError):
        while True:
            job = pipe.recv()
            answer: tuple[Exception | None, Any]
            try:
                answer = None, job()
            except Exception as error:
                answer = error, None
            pipe.send(answer)


OnProgress = Callable[[int, int], None]
"""Called with the cases done and the cases in all. It may raise, to cancel."""
