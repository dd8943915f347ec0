"""The ``embr`` command."""

import sys
from typing import Annotated

import typer

from embr_engine.cli.batch import console
from embr_engine.cli.export import export_command
from embr_engine.cli.import_ import import_command
from embr_engine.cli.pose import pose_command
from embr_engine.cli.segment import segment_command
from embr_engine.cli.train import train_app
from embr_engine.errors import EmbrError
from embr_engine.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("segment")(segment_command)
app.command("pose")(pose_command)
app.add_typer(train_app, name="train")
app.command("import")(import_command)
app.command("export")(export_command)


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


def main() -> None:
    try:
        app(prog_name="embr")
    except (EmbrError, OSError) as error:
        console.print(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        console.print("Error: There is not enough memory.")
        sys.exit(1)
