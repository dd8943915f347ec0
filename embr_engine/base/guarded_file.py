"""A stored file that several windows and commands may want to change at once."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_bounded
from embr_engine.base.record import UnreadableError

MAX_MEGABYTES = 100
_LOCK_SECONDS = 5


def can_write_in(folder: Path) -> bool:
    """Tries it, in the nearest folder above if this one is yet to be made.

    On Windows ``os.access`` ignores a folder's permissions. ``tempfile`` relies on it there, and
    so takes a refusal for a name that is in use, and tries up to ``TMP_MAX`` others.
    """
    folder = folder.absolute()
    nearest = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)
    probe = nearest / f".embr-{secrets.token_hex(8)}.tmp"
    try:
        probe.touch(exist_ok=False)
    except OSError:
        return False
    with suppress(OSError):
        probe.unlink()
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of the file's folder, which the system frees if the process dies."""
    with naming_failures("save", path):
        (folder := path.parent).mkdir(parents=True, exist_ok=True)
        try:
            with _lock_of(folder, os.getpid()).acquire(timeout=_LOCK_SECONDS):
                yield
        except Timeout as error:
            raise EmbrError(f"Cannot save {path}: another EMBR is busy writing there.") from error


@lru_cache(maxsize=16)  # making one costs as much as taking it
def _lock_of(folder: Path, process: int) -> BaseFileLock:
    """Each thread takes it for itself. A forked process may not use its parent's."""
    return FileLock(folder / ".lock")


def read_if_present(path: Path) -> bytes | None:
    with naming_failures("read", path):
        try:
            return read_bounded(path, MAX_MEGABYTES)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except EmbrError as error:
            raise UnreadableError(str(error)) from error


def fingerprint(data: bytes | None) -> bytes | None:
    return None if data is None else hashlib.sha256(data).digest()


def free_name_beside(path: Path, reason: str) -> Path:
    """Such as ``a.jpg.conflict-20260131-142501.json``. Call it with the lock held."""
    stem = f"{path.stem}.{reason}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (f"{stem}-{number}.json" if number > 1 else f"{stem}.json" for number in count(1))
    return next(free for name in names if not (free := path.with_name(name)).exists())
