"""Benchmarks as processes: alone if they measure time, and otherwise one a core."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks import revision
from benchmarks.blocks import MARKER, Block, note
from benchmarks.hardware import describe_machine
from embr_engine.base.errors import EmbrError
from embr_engine.base.workers import core_count

THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
CACHE_GIGABYTES = "20"  # so that every encoding lasts until the next benchmark wants it
POLL_SECONDS = 0.05
LAST_LINES = 8  # of a failed benchmark's messages


def is_timed(block: Block) -> bool:
    """All are, but the soak, the parts named "memory", and ``accuracy``'s not named "speed"."""
    words = re.split(r"[. ]", block.command)
    if block.module == "soak" or "memory" in words:
        return False
    return words[0] != "accuracy" or "speed" in words


def expected_seconds(blocks: Sequence[Block]) -> float:
    shared = [block.seconds for block in blocks if not is_timed(block)]
    alone = sum(block.seconds for block in blocks if is_timed(block))
    return alone + max([sum(shared) / core_count(), *shared])


class Run:
    def __init__(self, root: Path, block: Block) -> None:
        self.block, self._root, self._commit = block, root, revision.head(root)
        self._is_committed = revision.is_unchanged(root, block.module, self._commit)
        # A timed benchmark takes the cores as it would for a user, whatever this shell has set.
        settings = {name: text for name, text in os.environ.items() if name not in THREAD_LIMITS}
        settings |= {} if is_timed(block) else dict.fromkeys(THREAD_LIMITS, "1")
        settings.setdefault("EMBR_CACHE_GB", CACHE_GIGABYTES)
        name, *arguments = shlex.split(block.command)
        self._printed, self._said = (tempfile.TemporaryFile() for _ in range(2))  # noqa: SIM115
        self._start = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, "-X", "utf8", "-m", f"benchmarks.{name}", *arguments],
            cwd=root,
            env=settings,
            stdin=subprocess.DEVNULL,
            stdout=self._printed,
            stderr=self._said,
            process_group=0,
        )

    def content(self) -> str:
        """Once it has ended: its tables, and their note."""
        seconds = time.perf_counter() - self._start
        for file in self._printed, self._said:
            file.seek(0)
        tables, said = (
            file.read().decode(errors="replace") for file in (self._printed, self._said)
        )
        if self.process.returncode:
            ending = f"it ended with status {self.process.returncode}"
            raise EmbrError("\n    ".join([ending, *said.splitlines()[-LAST_LINES:]]))
        if not (tables := tables.strip()).startswith("|") or MARKER.search(tables):
            raise EmbrError(f"it printed something other than tables: {tables[:200]!r}")
        source, module = self._commit, self.block.module
        if not (self._is_committed and revision.is_unchanged(self._root, module, source)):
            source += " with changes"
        machine = ("" if is_timed(self.block) else "one core of ") + describe_machine()
        return f"{tables}\n\n{note(self.block.command, source, seconds, machine)}"

    def close(self) -> None:
        """Ends the commands and workers that it started, too."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._printed.close()
        self._said.close()


def run_all(root: Path, blocks: Iterable[Block]) -> Generator[Run, None, None]:
    """Each run as it ends. Closing this stops the others.

    The longest of those that share the machine go first, so that no core idles at their end.
    Then come the timed ones, from the shortest, so that a run cut short has done the most.
    """
    waiting = sorted(
        blocks, key=lambda b: (True, b.seconds) if is_timed(b) else (False, -b.seconds)
    )
    running: list[Run] = []
    try:
        while waiting or running:
            for block in list(waiting):
                if _may_start(block, [run.block for run in running]):
                    print(f"Started {block.command}", file=sys.stderr, flush=True)
                    waiting.remove(block)
                    running.append(Run(root, block))
            time.sleep(POLL_SECONDS)
            for run in [run for run in running if run.process.poll() is not None]:
                yield run
                run.close()
                running.remove(run)
    finally:
        for run in running:
            run.close()


def _may_start(block: Block, running: Sequence[Block]) -> bool:
    """The parts of one module take turns, since a later one finds the first one's work cached."""
    if any(is_timed(block) or is_timed(other) or other.module == block.module for other in running):
        return False
    return len(running) < core_count()
