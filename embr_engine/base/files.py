"""Reading files within bounds, and writing them so that a crash leaves the old or the new."""

import errno
import json
import os
import re
import secrets
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from embr_engine.base.errors import EmbrError

if sys.platform != "win32":
    import fcntl

# For each file that ``outputs`` has planned, what moves a finished temporary file into its place.
guards: dict[Path, Callable[[Path, Path], None]] = {}

_TEMPORARY_NAME = re.compile(r"\.embr-[0-9a-f]+\.tmp")
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS
_WRITING_ACTIONS = "write", "save", "make"
_swept: set[Path] = set()


class UnwritableError(EmbrError):
    """The disk is full or the folder is read-only. The next write would fail too, so stop."""


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` when the block ends without an error."""
    if (folder := path.parent) not in _swept:  # once, or a batch would cost the square of its files
        _swept.add(folder)
        sweep_temporary_files(folder)
    temporary, file = _new_temporary_file(folder)
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which cannot rename an open file
                file.close()
            guards.get(path.absolute(), os.replace)(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _new_temporary_file(folder: Path) -> tuple[Path, BinaryIO]:
    """It is locked while it is open, which tells a sweep that its writer lives."""
    while True:
        # Hidden, and short whatever the target's name. tempfile's would be private to the user.
        path = folder / f".embr-{secrets.token_hex(8)}.tmp"
        file = path.open("xb")
        if sys.platform != "win32":
            with suppress(OSError):  # where nothing can be locked, nothing is swept
                fcntl.flock(file, fcntl.LOCK_EX)
        if path.exists():  # or a sweep came before the lock
            return path, file
        file.close()


def sweep_temporary_files(folder: Path) -> None:
    """Remove the temporary files that killed processes left in ``folder``."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _TEMPORARY_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                with suppress(OSError):
                    _remove_if_abandoned(Path(entry))


def _remove_if_abandoned(path: Path) -> None:
    if sys.platform == "win32":
        # An open file cannot be removed there. The minute covers the time from closing to renaming.
        if time.time() - path.stat().st_mtime > 60:
            path.unlink()
    else:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    """Replace ``path`` with ``data``, or raise OSError and leave it as it was."""
    with open_atomically(path) as file:
        file.write(data)


@contextmanager
def naming_failures(action: str, path: Path | str) -> Iterator[None]:
    """Turn an OSError into an EmbrError: "Cannot <action> <path>: <the system's reason>."."""
    try:
        yield
    except OSError as error:
        is_refused = isinstance(error, PermissionError) and action.startswith(_WRITING_ACTIONS)
        kind = UnwritableError if is_refused or error.errno in _NO_ROOM else EmbrError
        raise kind(f"Cannot {action} {path}: {error.strerror or error}.") from error


def save_file(path: Path, data: bytes) -> None:
    """As ``write_atomically``, but a failure is an EmbrError that names the file."""
    with naming_failures("write", path):
        write_atomically(path, data)


def read_bounded(path: Path, max_megabytes: int) -> bytes:
    """A file's content, unless it is past the limit. Raises OSError as reading does."""
    megabytes = path.stat().st_size / 1e6
    if megabytes > max_megabytes:
        raise EmbrError(f"{path} is {megabytes:,.0f} MB, past the limit of {max_megabytes} MB.")
    return path.read_bytes()


def read_text(path: Path, max_megabytes: int) -> str:
    with naming_failures("read", path):
        data = read_bounded(path, max_megabytes)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise EmbrError(f"{path} is not UTF-8 text. Save it again with that encoding.") from error
    if "\0" in text:
        raise EmbrError(f"{path} is not UTF-8 text, or is damaged: it holds zero bytes.")
    return text


def parse_json(text: str | bytes, object_hook: Callable[[dict], Any] | None = None) -> Any:
    """As ``json.loads``, which would drop the first of two fields of one name without a word.

    Raises ValueError, and no other kind.
    """

    def make_object(pairs: list[tuple[str, Any]]) -> Any:
        if len(fields := dict(pairs)) < len(pairs):
            ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
            raise ValueError(f"the field {name!r:.60} is given twice")
        return object_hook(fields) if object_hook else fields

    try:
        return json.loads(text, object_pairs_hook=make_object)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def read_settings_file(
    path: Path, noun: str, command: str, version_field: str, newest: int
) -> dict[str, Any]:
    """The other fields of a small JSON file that ``command`` writes, once its version is known."""
    with naming_failures("read", path):
        data = read_bounded(path, max_megabytes=1)
    try:
        fields = parse_json(data)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise EmbrError(f"{path} is not a {noun}, because it is not JSON: {error}.") from error
    except ValueError as error:
        raise EmbrError(f"The {noun} {path} is damaged: {error}.") from error
    try:
        is_newer = float(fields.pop(version_field)) > newest
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise EmbrError(f"{path} is not a {noun}. Give a file that `{command}` wrote.") from error
    if is_newer:
        raise EmbrError(f"{path} is a {noun} from a newer EMBR. Update EMBR to use it.")
    return fields


def refuse_to_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Compares the files themselves, so no link or other spelling of a path gets past."""
    input_of = {_identity(path): path for path in inputs if path.exists()}
    for output in outputs:
        if output.exists() and (source := input_of.get(_identity(output))):
            raise EmbrError(f"Writing {output} would overwrite the input {source}. Use another -o.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
