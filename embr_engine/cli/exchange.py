"""``embr import`` and ``embr export``"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from embr_engine.base.errors import EmbrError
from embr_engine.cli.console import console, exit_on_failures, finish, progress_bar
from embr_engine.cli.options import Out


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


def export_command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The folder of photos.")],
    out: Out,
    format_name: Annotated[
        Literal["coco", "voc", "labelme", "yolo", "coco-keypoints", "yolo-pose"],
        typer.Option(
            "--format", case_sensitive=False, help="The first four hold masks, the last two poses."
        ),
    ] = "coco",
    accepted_only: Annotated[
        bool, typer.Option("--accepted-only", help="Leave out drafts and flagged photos.")
    ] = False,
    include_unreviewed: Annotated[
        bool,
        typer.Option(
            "--include-unreviewed",
            help="Also export flagged photos, and machine labels that nobody has reviewed.",
        ),
    ] = False,
    annotations: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where the annotations are, if not beside the photos or remembered."
        ),
    ] = None,
) -> None:
    """Export what people made, accepted or imported, for training or for another tool."""
    from embr_engine.folder.exporting import export_annotations
    from embr_engine.project.store import Store

    if accepted_only and include_unreviewed:
        raise typer.BadParameter("Give --accepted-only or --include-unreviewed, not both.")
    store = Store(folder, annotations)
    with progress_bar("Exporting") as progress:
        report = export_annotations(
            store, format_name, out, accepted_only, progress, include_unreviewed=include_unreviewed
        )
    finish(report.lines(), report.problems)
