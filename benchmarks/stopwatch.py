"""Time and peak memory: of a call, of named stages, and of a whole command."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

GIGABYTES_IN_A_UNIT = 1e-9 if sys.platform == "darwin" else 1024e-9  # of ru_maxrss


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the resident peak of the largest process


class Stopwatch:
    """``with watch("stage"):`` adds one time to ``watch.seconds["stage"]``."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage].append(time.perf_counter() - start)


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peak_gigabytes() -> float:
    """Resident, since the process began."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * GIGABYTES_IN_A_UNIT


def run_embr(*arguments: object) -> Cost:
    """From start to exit. On Linux the peak is never below this process's own."""
    command = [sys.executable, "-m", "embr_engine", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as said:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            said.seek(0)
            raise RuntimeError(f"embr {arguments[0]} failed:\n{said.read()}")
    return Cost(seconds, usage.ru_maxrss * GIGABYTES_IN_A_UNIT)
