"""Changing many stored files, all or none, even if the process dies.

The changes are first put in a ZIP file, which holds each file as it was and as it is to be. While
they are written, a copy of it lies beside the class list. Whoever finds that copy rolls them back.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.guarded_file import MAX_MEGABYTES
from embr_engine.base.progress import Cancelled, Progress, no_progress
from embr_engine.base.record import Record, UnreadableError, parse_stored
from embr_engine.project.reverting import reverted
from embr_engine.project.store import ConflictError, Store

JOURNAL_NAME = "unfinished-change.zip"
_CONTENTS = "contents.json"
_LOCK_SECONDS = 5


class FileChange(NamedTuple):
    key: str  # as for ``Store.read``
    before: bytes | None  # None: there is no such file
    after: bytes | None


class _Contents(Record):
    version: Literal[1] = 1
    keys: tuple[str, ...]  # percent-encoded; the Nth has the members N.before and N.after


class Journal:
    """It is kept in a nameless temporary file, so memory does not grow with the documents."""

    def __init__(self, changes: Iterable[FileChange]) -> None:
        self.keys: list[str] = []
        with naming_failures("write in", tempfile.gettempdir()):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the journal)
            with zipfile.ZipFile(self._file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for number, (key, before, after) in enumerate(changes):
                    self.keys.append(key)
                    for side, data in (("before", before), ("after", after)):
                        if data is not None:
                            archive.writestr(f"{number}.{side}", data)
                keys = tuple(quote(key, errors="surrogateescape") for key in self.keys)
                archive.writestr(_CONTENTS, _Contents(keys=keys).model_dump_json())

    def __del__(self) -> None:
        with suppress(AttributeError, OSError):
            self._file.close()

    def __iter__(self) -> Iterator[FileChange]:
        with zipfile.ZipFile(self._file) as archive:
            yield from _changes(archive, self.keys)

    def commit(self, store: Store, progress: Progress = no_progress) -> None:
        """Write every change, or raise and leave none. A file that changed meanwhile raises."""
        if not self.keys:
            return
        path = store.place_to_keep(JOURNAL_NAME)
        with _held(path):
            if path.exists():
                _roll_back(store, path)
            self._file.seek(0)
            with open_atomically(path) as file:
                shutil.copyfileobj(self._file, file)
            try:
                for done, change in enumerate(self):
                    progress(done, len(self.keys), "Saving")
                    store.rewrite(change.key, partial(_applied, change))
            except (Cancelled, EmbrError):
                _roll_back(store, path)
                raise
            path.unlink()


def roll_back_unfinished(store: Store, keys: Sequence[str]) -> list[str]:
    """Of this folder, those above it and those that hold its photos. Returns what to tell."""
    inner = {PurePath(folder) for folder in {key.rpartition("/")[0] for key in keys}}
    below = {store.folder / each for folder in inner for each in (folder, *folder.parents)}
    notes = []
    for folder in sorted({store.folder, *store.folder.parents, *below}):
        owner = store.of_folder(folder)
        if path := owner.find_kept(JOURNAL_NAME):
            with _held(path):
                if path.exists():  # or its writer was alive, and has finished
                    _roll_back(owner, path)
                    notes.append(
                        f"A change to many photos in {folder} was cut short, and is undone."
                    )
    return notes


def _applied(change: FileChange, now: bytes | None) -> bytes | None:
    if now != change.before:
        raise ConflictError(
            f"Nothing was changed, because {change.key} was edited elsewhere meanwhile. Try again."
        )
    return change.after


@contextmanager
def _held(path: Path) -> Iterator[None]:
    """The system frees the lock if the process dies, which tells a crash from work under way."""
    with naming_failures("save", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(path.with_name(".change.lock"), timeout=_LOCK_SECONDS):
                yield
        except Timeout as error:
            text = f"Another EMBR is changing the annotations in {path.parent}. Try again after it."
            raise EmbrError(text) from error


def _roll_back(store: Store, path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            # First, as a member whose name is damaged would pass for a file that did not exist.
            for entry in archive.infolist():
                _read(archive, entry)
            contents = parse_stored(_Contents, _member(archive, _CONTENTS) or b"", path)
            keys = [unquote(key, errors="surrogateescape") for key in contents.keys]
            if any(PurePath(key).anchor or ".." in PurePath(key).parts for key in keys):
                raise zipfile.BadZipFile("it names a file outside the folder")
            for key, before, after in _changes(archive, keys):
                with suppress(UnreadableError):  # damaged since; its photo reports that
                    found, now = store.read(key)
                    if now != before:
                        store.rewrite(key, partial(reverted, key, before, after, path=found))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise EmbrError(
            f"{path} is damaged ({error}), so a change that was cut short cannot be undone. "
            "Move that file away to open the annotations as they are."
        ) from error
    path.unlink()


def _changes(archive: zipfile.ZipFile, keys: Sequence[str]) -> Iterator[FileChange]:
    for number, key in enumerate(keys):
        yield FileChange(
            key, _member(archive, f"{number}.before"), _member(archive, f"{number}.after")
        )


def _member(archive: zipfile.ZipFile, name: str) -> bytes | None:
    try:
        return _read(archive, archive.getinfo(name))
    except KeyError:
        return None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.file_size > MAX_MEGABYTES * 1e6:
        raise zipfile.BadZipFile(f"{entry.filename} is past the limit of {MAX_MEGABYTES} MB")
    return archive.read(entry)
