"""What ``embr tune`` and the ``embr train`` commands share."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress, TaskID

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.outputs import Outputs, output_file
from embr_engine.cli.console import console

_MAX_NOTES = 12


def checked_output(out: Path, command: str, example: str) -> Outputs:
    """Refuses now if ``out`` may not be replaced. Write it within the result's ``with`` block."""
    if out.is_dir():
        raise EmbrError(f"{out} is a folder. Give -o a file's name, such as {out / example}.")
    output = output_file(out, command)
    output.check()
    return output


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
    for note in notes[:_MAX_NOTES]:
        console.print(f"  {note}")
    if len(notes) > _MAX_NOTES:
        console.print(f"  And {len(notes) - _MAX_NOTES:,} more.")
