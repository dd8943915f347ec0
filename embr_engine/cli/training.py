"""What ``embr tune`` and the ``embr train`` commands share."""

import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress, TaskID

from embr_engine.cli.batch import console
from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures

_MOST_NOTES = 12
_SUFFIXES = {"scribble": "json", "pose": "npz", "paste": "npz"}


def refuse_to_replace(out: Path, kind: str) -> None:
    """Only an empty file or a model of the same kind may make way for a new one."""
    if out.is_dir():
        example = f"{kind}.{_SUFFIXES[kind]}"
        raise EmbrError(f"{out} is a folder. Give -o the name of a model file, such as {example}.")
    with naming_failures("read", out):
        if out.exists() and out.stat().st_size and not _has(out, f"embr_{kind}_model_version"):
            raise EmbrError(f"{out} is no model of this kind, and would be lost. Use another -o.")


def refuse_to_replace_settings(out: Path, noun: str, load: Callable[[Path], object]) -> None:
    """Only an empty file, or one that ``load`` can read, may make way for a new one."""
    if out.is_dir():
        raise EmbrError(f"{out} is a folder. Give -o a file's name, such as {out / noun}.json.")
    if out.exists() and out.stat().st_size:
        try:
            load(out)
        except EmbrError as error:
            raise EmbrError(f"{out} is no {noun}, and would be lost. Use another -o.") from error


def _has(path: Path, version_field: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{version_field}.npy" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError):
        with path.open("rb") as file:
            return f'"{version_field}"'.encode() in file.read(4096)


def check_writable(out: Path) -> None:
    """So that a place that cannot be written shows now, and not after an hour."""
    with naming_failures("write", out):
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()


@contextmanager
def stage_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function to call with (stage, done, total). Each stage gets a bar."""
    stages: dict[str, TaskID] = {}
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console) as bars:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield show


def print_notes(notes: Sequence[str]) -> None:
    for note in notes[:_MOST_NOTES]:
        console.print(f"  {note}")
    if len(notes) > _MOST_NOTES:
        console.print(f"  And {len(notes) - _MOST_NOTES:,} more.")
