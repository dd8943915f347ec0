"""EMBR replaces or removes only a file that it wrote, and that nobody has changed since.

    with Outputs(out, "segment", planned) as outputs:  # refuses before any work
        save_mask(planned[0], mask)                    # checked again, and recorded
        outputs.remove_stale()

Inside the block, ``open_atomically`` follows the rule for each planned file, on any thread.
The folder's record has a line for each file, with its digest and the job that wrote it. The line
is appended before the file takes its place, so a killed run is not blocked by its own file.
"""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from embr_engine.base import files, fingerprints
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, sweep_temporary_files, write_atomically

RECORD_NAME = ".embr-outputs"
RECORD_VERSION = 1
WINDOW_JOB = "window"  # any other job is named after its command
CARDS_SUFFIX = ".cards"  # of the folder that holds the alternatives to one result
_RECORD_LOCK, _RUN_LOCK = ".embr-outputs.lock", ".embr-run.lock"
_LOCK_SECONDS = 30
_MAX_FILES_NAMED = 5

Content = bytes | Path  # the bytes, or a file that has them


class OutputConflictError(EmbrError):
    """A file is in the way that EMBR may not replace."""


@dataclass(frozen=True)
class Written:
    job: str
    digests: tuple[str, ...]  # two while one version is taking the place of another


class Outputs:
    """The files that one run of ``job`` writes in and below ``folder``.

    ``known`` has the content of those planned files for which it is known beforehand. A file that
    holds the very bytes to be written is no conflict: it is left alone, and stays its owner's.
    A second ``exclusive`` run into the folder is refused while this one lasts.
    """

    def __init__(
        self,
        folder: Path,
        job: str,
        planned: Iterable[Path] = (),
        *,
        known: Mapping[Path, Content] | None = None,
        advice: str = "use another -o",
        exclusive: bool = True,
    ) -> None:
        self.folder, self._job, self._advice = folder, job, advice
        self._names = {path: path.relative_to(folder).as_posix() for path in planned}
        self._known, self._exclusive = known or {}, exclusive
        self._record: dict[str, Written] = {}
        self._settled: dict[str, Written] = {}  # what this run wrote
        self._kept: set[str] = set()
        self._mutex, self._held = threading.Lock(), ExitStack()
        self._locks = {
            name: FileLock(folder / name, thread_local=False) for name in (_RECORD_LOCK, _RUN_LOCK)
        }

    @property
    def record(self) -> Mapping[str, Written]:
        """The folder's, as of the last check and this run's writes."""
        return self._record

    def check(self) -> None:
        """Raise OutputConflictError if a planned file is in the way. Writes nothing."""
        self._record = read_record(self.folder)
        conflicts = []
        for path, name in self._names.items():
            reason = self._objection(name, found := _digest_at(path))
            if reason and (path not in self._known or found != _digest_of(self._known[path])):
                conflicts.append(f"{path} {reason}")
        if conflicts:
            raise self._refusal(conflicts)

    def __enter__(self) -> Self:
        with ExitStack() as held:
            # A refusal leaves no lock file in a stranger's folder.
            if is_first_run := not (self.folder / _RUN_LOCK).exists():
                self.check()
            with naming_failures("make the folder", self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
            if self._exclusive:
                held.enter_context(self._locked(_RUN_LOCK, seconds=0))
            if not is_first_run:
                self.check()
            names = [*self._names.values(), *self._record]
            for subfolder in {"", *(name.rpartition("/")[0] for name in names)}:
                sweep_temporary_files(self.folder / subfolder)
            held.callback(self._unguard)
            for path in self._names:
                self._guard(path)
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        with self._held, suppress(EmbrError):  # the appended lines are a whole record too
            if self._settled:
                self._compact()

    def plan(self, path: Path) -> None:
        """Inside the block: one more file, whose name was not known beforehand."""
        if path not in self._names:
            self._names[path] = path.relative_to(self.folder).as_posix()
            self._guard(path)

    def is_ours(self, path: Path) -> bool:
        """Whether this job wrote the file, and nobody has changed it since."""
        found = _digest_at(path)
        name = path.relative_to(self.folder).as_posix()
        return found is not None and name in self._record and not self._objection(name, found)

    def remove(self, path: Path) -> bool:
        """Remove the file if it is ours, and the folders that this empties. False if it stays."""
        if not self.is_ours(path):
            return not os.path.lexists(path)
        with naming_failures("remove", path):
            path.unlink()
        name = path.relative_to(self.folder)
        self._settled[name.as_posix()] = Written(self._job, ())
        with suppress(OSError):
            for parent in name.parents[:-1]:
                (self.folder / parent).rmdir()
        return True

    def remove_stale(self, keep: Callable[[Path], bool] = lambda path: False) -> list[Path]:
        """Remove what earlier runs of this job wrote, and this run has not, but for ``keep``'s.

        Returns the stale files that stay, because somebody changed them.
        """
        stale = [
            self.folder / name
            for name, written in self._record.items()
            if written.job == self._job and name not in self._settled and name not in self._kept
        ]
        return [path for path in stale if not (keep(path) or self.remove(path))]

    def _guard(self, path: Path) -> None:
        files.guards[path.absolute()] = partial(self._replace, self._names[path])

    def _unguard(self) -> None:
        for path in self._names:
            files.guards.pop(path.absolute(), None)

    def _objection(self, name: str, found: str | None) -> str | None:
        if found is None:
            return None
        if (written := self._record.get(name)) is None:
            # A script may name an empty file to be filled, as mktemp makes one.
            is_blank = not self._exclusive and found == _digest_of(b"")
            return None if is_blank else "is not recorded as written by EMBR"
        if found not in written.digests:
            return "was changed after EMBR wrote it"
        if written.job != self._job:
            maker = "EMBR’s window" if written.job == WINDOW_JOB else f"`embr {written.job}`"
            return f"is a result of {maker}"
        return None

    def _refusal(self, conflicts: list[str]) -> OutputConflictError:
        if len(conflicts) == 1:
            text = f"{conflicts[0]}, so it is not overwritten. Move or delete it"
        else:
            lines = conflicts[:_MAX_FILES_NAMED]
            if more := len(conflicts) - len(lines):
                lines.append(f"and {more:,} more")
            text = "\n  ".join([f"{len(conflicts):,} files are not overwritten:", *lines])
            text += "\nMove or delete them"
        text += f", or {self._advice}." if self._advice else "."
        if any(conflict.endswith("written by EMBR") for conflict in conflicts):
            text += " That goes for results of an earlier EMBR too, which recorded no digests."
        return OutputConflictError(text)

    def _replace(self, name: str, temporary: Path, path: Path) -> None:
        new = _digest_of(temporary)
        with self._mutex, self._locked(_RECORD_LOCK, _LOCK_SECONDS):
            if reason := self._objection(name, found := _digest_at(path)):
                if found != new:
                    raise self._refusal([f"{path} {reason}"])
                self._kept.add(name)
                return
            either = Written(self._job, (new,) if found is None else (found, new))
            with (self.folder / RECORD_NAME).open("ab") as record:
                record.write(_line(name, either))
            temporary.replace(path)
            self._record[name] = self._settled[name] = Written(self._job, (new,))

    def _compact(self) -> None:
        path = self.folder / RECORD_NAME
        with self._locked(_RECORD_LOCK, _LOCK_SECONDS), naming_failures("write", path):
            record = read_record(self.folder)  # with the lines of other runs
            for name, written in self._settled.items():
                if name in record and set(written.digests) <= set(record[name].digests):
                    record[name] = written
            lines = [_line(name, record[name]) for name in sorted(record) if record[name].digests]
            write_atomically(path, b"".join(lines))

    @contextmanager
    def _locked(self, name: str, seconds: float) -> Iterator[None]:
        """The system frees the lock if the process dies."""
        lock = self._locks[name]
        with naming_failures("write to", self.folder):
            try:
                lock.acquire(timeout=seconds)
            except Timeout as error:
                raise EmbrError(
                    f"Another EMBR is writing to {self.folder}. Wait for it to finish"
                    + (f", or {self._advice}." if self._advice else ".")
                ) from error
        try:
            yield
        finally:
            lock.release()


def output_file(path: Path, job: str, advice: str = "use another -o") -> Outputs:
    """The rule for one file, in a folder that other runs may be writing to as well."""
    return Outputs(path.parent, job, [path], advice=advice, exclusive=False)


def read_record(folder: Path) -> dict[str, Written]:
    """By POSIX path relative to ``folder``. A damaged line only fails to vouch for its file."""
    path, record = folder / RECORD_NAME, {}
    with (
        naming_failures("read", path),
        suppress(FileNotFoundError, NotADirectoryError),
        path.open("rb") as file,
    ):
        for line in file:
            is_newer = False
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                fields = json.loads(line)
                is_newer = fields["version"] > RECORD_VERSION
                if _stays_inside(name := fields["file"]):
                    record[name] = Written(str(fields["job"]), tuple(fields["sha256"]))
            if is_newer:
                raise EmbrError(f"{path} was written by a newer EMBR. Update EMBR to write there.")
    return record


def _line(name: str, written: Written) -> bytes:
    fields = {"version": RECORD_VERSION, "file": name, "job": written.job}
    # The line break comes first, to end a line that a kill cut short.
    return b"\n" + json.dumps(fields | {"sha256": written.digests}).encode()


def _stays_inside(name: str) -> bool:
    path = Path(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and "\0" not in name


def _digest_at(path: Path) -> str | None:
    """None if nothing is there. A link or a folder matches nothing, since EMBR wrote neither."""
    if not os.path.lexists(path):
        return None
    with naming_failures("read", path):
        return _digest_of(path) if path.is_file() and not path.is_symlink() else "no file"


def _digest_of(content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    return fingerprints.of_file(content)
