"""Jobs on a Dask cluster. Its scheduler gives the jobs of a dead worker to the others."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from embr_engine.base.errors import EmbrError
from embr_engine.base.version import VERSION
from embr_engine.base.workers import WORKER_DIED, Compute, Job, WorkersLostError

INSTALL_ADVICE = (
    "--scheduler needs the optional extra embr[cluster]. "
    'In a clone of EMBR, run: pip install ".[cluster]"'
)
CONNECT_SECONDS = 10.0
_MIN_IN_FLIGHT = 8  # leaves work for the workers that join later


def require_cluster_extra() -> None:
    if find_spec("distributed") is None:
        raise EmbrError(INSTALL_ADVICE)


@contextmanager
def connect(
    address: str, in_flight: int | None, say: Callable[[str], None]
) -> Iterator[tuple[Compute, int]]:
    """A way to compute a job there, and how many jobs to keep under way."""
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
