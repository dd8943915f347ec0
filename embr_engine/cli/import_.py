"""``embr import``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from embr_engine.base.errors import EmbrError
from embr_engine.cli.console import console, exit_on_failures, progress_bar


def import_command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The folder of photos.")],
    source: Annotated[
        Path,
        typer.Option("--from", metavar="FILE|DIR", help="An annotation file, or a folder of them."),
    ],
    existing: Annotated[
        Literal["skip", "add", "replace"],
        typer.Option(help="What to do with a photo that has other work. Replacing keeps a copy."),
    ] = "skip",
    annotations: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep this folder's annotations here from now on, not beside the photos.",
        ),
    ] = None,
) -> None:
    """Import COCO, labelme, VOC, YOLO or binary masks, or COCO or YOLO poses, as drafts."""
    from embr_engine.folder.importing import import_annotations
    from embr_engine.project.places import remember_place
    from embr_engine.project.store import Store

    store = Store(folder, annotations)
    if annotations is None and not store.is_writable:
        raise EmbrError(f"{folder} is read-only. Name another place with --annotations DIR.")
    if annotations is not None and folder.is_dir() and store.is_writable:
        remember_place(folder, annotations)
    with progress_bar("Importing") as progress:
        report = import_annotations(store, source, existing, progress)
    console.print(*report.lines(), sep="\n")
    if report.skipped:
        console.print("To import into skipped photos, use --existing add or --existing replace.")
    exit_on_failures(report.problems)
