"""What every command that works through many files shares. All of it writes to stderr."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

# File names are users' text: never markup, and never broken across lines.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress_bar(action: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with (done, total)."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console) as bar:
        task = bar.add_task(action, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def exit_on_failures(failures: Sequence[str]) -> None:
    """List the files that failed, last of all, and exit non-zero if there are any."""
    if failures:
        console.print(f"{len(failures)} failed:")
        for failure in failures:
            console.print(f"  {failure}")
        raise typer.Exit(1)
