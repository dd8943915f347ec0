"""The ``embr`` command."""

import atexit
import gc
import logging
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from embr_engine.base.errors import EmbrError
from embr_engine.base.streams import prepare_streams
from embr_engine.base.version import VERSION

# Each command's module, and its function or Typer there. Any other task gets ``task_command``.
COMMANDS = {
    "segment": ("solve", "segment_command"),
    "pose": ("solve", "pose_command"),
    "track": ("solve", "track_command"),
    "tune": ("experiment", "tune_command"),
    "evaluate": ("experiment", "evaluate_command"),
    "select": ("select", "select_command"),
    "train": ("train", "train_app"),
    "import": ("exchange", "import_command"),
    "export": ("exchange", "export_command"),
    "prelabel": ("prelabel", "prelabel_command"),
    "audit": ("prelabel", "audit_command"),
    "fetch": ("models", "fetch_command"),
}


def _tasks() -> dict[str, Any]:
    from embr_engine.tasks.registry import TASKS

    return TASKS


def _command(name: str) -> Any:
    if name in COMMANDS:
        module, attribute = COMMANDS[name]
        return getattr(import_module(f"embr_engine.cli.{module}"), attribute)
    from embr_engine.cli.solve import task_command

    return task_command(_tasks()[name])


class _Commands(TyperGroup):
    """Imports only the command that runs, so that none waits for the others' libraries."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*_tasks(), *COMMANDS]))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        holder = typer.Typer(rich_markup_mode=None)
        # For a mistyped name, Typer suggests the nearest of the commands that it has.
        is_known = cmd_name in COMMANDS or cmd_name in _tasks()
        for name in [cmd_name] if is_known else self.list_commands(ctx):
            command = _command(name)
            if isinstance(command, typer.Typer):
                holder.add_typer(command, name=name)
            else:
                holder.command(name)(command)
        self.commands.update(typer.main.get_group(holder).commands)
        return self.commands.get(cmd_name)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"embr {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Make diverse candidate labels and pick the least risky. The window is embr-gui."""


class _Warnings(logging.Handler):
    """Prints each of the engine's warnings once, though a command may list a folder twice."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from embr_engine.cli.console import console

        if (message := record.getMessage()) not in self._printed:
            self._printed.add(message)
            console.print(message)


def main() -> None:
    prepare_streams()
    logging.getLogger("embr").handlers = [_Warnings()]
    atexit.register(gc.freeze)  # a last collection of the libraries' objects only delays the exit
    try:
        app(prog_name="embr")
    except (EmbrError, OSError, MemoryError) as error:
        from embr_engine.cli.console import console

        cause = "There is not enough memory." if isinstance(error, MemoryError) else error
        console.print(f"Error: {cause}")
        sys.exit(1)
