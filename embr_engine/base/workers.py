"""Doing a batch here, in worker processes or on a cluster, so that no dead worker loses it.

Each item of a batch runs in this process, and does all the reading and writing. It hands the slow
part, a picklable job, to the ``compute`` that it is given. So a worker needs none of our files.
"""

import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.version import VERSION

WORKER_DIED = "its worker process died at every attempt, perhaps for lack of memory."
_ATTEMPTS = 3
_ITEMS_WORTH_A_PROCESS = 4  # each takes a second to start, though side by side with the others
INSTALL_ADVICE = (
    "--scheduler needs the optional extra embr[cluster]. "
    'In a clone of EMBR, run: pip install ".[cluster]"'
)
CONNECT_SECONDS = 10.0
_MIN_IN_FLIGHT = 8  # leaves work for the workers that join later

Result = TypeVar("Result")
Job = Callable[[], Any]
Compute = Callable[[Job], Any]


class WorkersLostError(EmbrError):
    """No job can be done any more, so the batch stops."""


@dataclass(frozen=True, kw_only=True)
class Workers:
    jobs: int | None = 1  # processes; None is one a core, as far as that pays and fits
    scheduler: str | None = None  # a Dask scheduler's address, to use instead
    room: Callable[[], int] | None = None  # how many processes fit in memory; slow to ask
    say: Callable[[str], None] = lambda message: None

    def attempt(
        self, items: Sequence[Callable[[Compute], Result]]
    ) -> Generator[tuple[int, Result | EmbrError], None, None]:
        """Each item's index and its result or error, as they finish. Close it to stop them."""
        if self.scheduler is not None:
            yield from _side_by_side(items, connect(self.scheduler, self.jobs, self.say))
        elif (count := self._process_count(len(items))) > 1:
            yield from _side_by_side(items, _processes(count))
        else:
            for index, item in enumerate(items):
                yield index, _outcome(item, lambda job: job())

    def collect(
        self, items: Sequence[Callable[[Compute], Result]], progress: Progress
    ) -> tuple[dict[int, Result], list[str]]:
        """The results by their items' indices, in order, and the messages of those that failed."""
        outcomes: dict[int, Result | EmbrError] = {}
        progress(0, len(items))
        with closing(self.attempt(items)) as attempts:
            for index, outcome in attempts:
                outcomes[index] = outcome
                progress(len(outcomes), len(items))
        ordered = sorted(outcomes.items())
        results = {index: each for index, each in ordered if not isinstance(each, EmbrError)}
        return results, [str(each) for _, each in ordered if isinstance(each, EmbrError)]

    @property
    def stay_here(self) -> bool:
        """Then a job need not be picklable."""
        return self.scheduler is None and self.jobs == 1

    def _process_count(self, items: int) -> int:
        if self.jobs is not None:
            return min(self.jobs, items)
        count = min(core_count(), items // _ITEMS_WORTH_A_PROCESS)
        return min(count, self.room()) if self.room and count > 1 else count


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


def _outcome(item: Callable[[Compute], Result], compute: Compute) -> Result | EmbrError:
    try:
        return item(compute)
    except WorkersLostError:
        raise
    except EmbrError as error:
        return error


def _side_by_side(
    items: Sequence[Callable[[Compute], Result]],
    workers: AbstractContextManager[tuple[Compute, int]],
) -> Iterator[tuple[int, Result | EmbrError]]:
    threads = None
    try:
        with workers as (compute, width):
            threads = ThreadPoolExecutor(width)
            try:
                waiting = {threads.submit(_outcome, e, compute): n for n, e in enumerate(items)}
                for finished in as_completed(waiting):
                    yield waiting.pop(finished), finished.result()
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
    finally:
        # With the workers gone, the items in hand end at once.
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
    for library in (
        "OMP",
        "OPENBLAS",
        "MKL",
    ):  # for the networks, and what is yet to load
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


def require_cluster_extra() -> None:
    if find_spec("distributed") is None:
        raise EmbrError(INSTALL_ADVICE)


@contextmanager
def connect(
    address: str, in_flight: int | None, say: Callable[[str], None]
) -> Iterator[tuple[Compute, int]]:
    """A way to compute a job on a Dask cluster, and how many jobs to keep under way."""
    require_cluster_extra()
    import dask
    from distributed import Client

    # Each job carries its photo and model, which must outlive any one worker.
    settings = {
        "distributed.admin.large-graph-warning-threshold": "1TB",
        "distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s",
    }
    with dask.config.set(settings):
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise WorkersLostError(
                f"No Dask scheduler answers at {address} ({str(error).rstrip('.')}). "
                "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
            ) from error
        with client:
            threads = sum(client.nthreads().values())
            if not threads:
                say(f"Waiting for a worker to join. Start one with: dask worker {address}")
            in_flight = in_flight or max(2 * threads, _MIN_IN_FLIGHT)
            yield partial(_compute, client, address), in_flight


def _compute(client: Any, address: str, job: Job) -> Any:
    from distributed import KilledWorker

    pickled = pickle.dumps(job)
    try:
        error, result = client.submit(_run, VERSION, pickled, pure=False).result()
    except KilledWorker as death:
        raise EmbrError(WORKER_DIED) from death
    except (Exception, CancelledError) as fault:
        if isinstance(fault, CancelledError | OSError) or client.status != "running":
            raise WorkersLostError(f"The scheduler at {address} has gone.") from fault
        raise WorkersLostError(
            f"The cluster at {address} cannot run EMBR ({str(fault).rstrip('.')}). "
            f"Install EMBR {VERSION} on its scheduler and on every worker."
        ) from fault
    if error is not None:
        raise error
    return result


def _run(version: str, pickled: bytes) -> tuple[Exception | None, Any]:
    """The job's own error comes back as a value, so that it is not taken for the cluster's."""
    if version != VERSION:
        raise RuntimeError(f"a worker has EMBR {VERSION}")
    job = pickle.loads(pickled)
    try:
        return None, job()
    except Exception as error:
        return error, None
