"""A stored file that several windows and commands may want to change at once."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, read_bounded
from embr_engine.base.record import UnreadableError

MAX_MEGABYTES = 100
_LOCK_SECONDS = 5


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock of the file's folder, which the system frees if the process dies."""
    with naming_failures("save", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(path.parent / ".lock", timeout=_LOCK_SECONDS):
                yield
        except Timeout as error:
            raise EmbrError(f"Cannot save {path}: another EMBR is busy writing there.") from error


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
