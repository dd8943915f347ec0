"""What every command that works through many files shares. All of it writes to stderr."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, TaskID
from rich.progress import Progress as Bars

from embr_engine.base.progress import Progress

# File names are users' text: never markup, and never broken across lines.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(action: str = "") -> Iterator[Progress]:
    """Each stage gets a bar, and ``action`` names the work that gives no stage."""
    stages: dict[str, TaskID] = {}
    with Bars(*Bars.get_default_columns(), MofNCompleteColumn(), console=console) as bars:

        def show(done: int = 0, total: int = 0, stage: str = "") -> None:
            if total:
                if (stage := stage or action) not in stages:
                    stages[stage] = bars.add_task(stage)
                bars.update(stages[stage], completed=done, total=total)

        yield show


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        console.print(line)


def finish(lines: Iterable[str], failures: Sequence[str] = ()) -> None:
    """List the files that failed, last of all, and exit non-zero if there are any."""
    print_lines(lines)
    if failures:
        print_lines([f"{len(failures):,} failed:", *(f"  {each}" for each in failures)])
        raise typer.Exit(1)
