"""``embr export``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from embr_engine.cli.console import console, exit_on_failures, progress_bar
from embr_engine.cli.options import Out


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
    console.print(*report.lines(), sep="\n")
    exit_on_failures(report.problems)
