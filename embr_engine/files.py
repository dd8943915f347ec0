"""Reading files within bounds, and writing them so that a crash leaves the old or the new."""

import json
import os
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from embr_engine.errors import EmbrError


@contextmanager
def open_atomically(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` when the block ends without an error."""
    # Hidden, and short whatever the target's name. tempfile's would be private to the user.
    temporary = path.parent / f".embr-{secrets.token_hex(8)}.tmp"
    file = temporary.open("xb")
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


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
        raise EmbrError(f"Cannot {action} {path}: {error.strerror or error}.") from error


def read_bounded(path: Path, most_megabytes: int) -> bytes:
    """A file's content, unless it is past the limit. Raises OSError as reading does."""
    megabytes = path.stat().st_size / 1e6
    if megabytes > most_megabytes:
        raise EmbrError(f"{path} is {megabytes:,.0f} MB, past the limit of {most_megabytes} MB.")
    return path.read_bytes()


def read_text(path: Path, most_megabytes: int) -> str:
    with naming_failures("read", path):
        data = read_bounded(path, most_megabytes)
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
        data = read_bounded(path, most_megabytes=1)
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
