"""``embr import`` and ``embr export``"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from embr_engine.api.folder import open_folder
from embr_engine.cli.console import finish, progress_bar
from embr_engine.cli.options import Annotations, Folder, Out

# Spelled out, as loading the formats would slow every command's start.
_FORMATS_HELP = (
    "One of coco, labelme, yolo, yolo-boxes, yolo-obb, voc, voc-xml, coco-panoptic, isat, "
    "label-studio, label-studio-min, instance-png, instance-tiff, binary-png, csv, davis, mot; "
    "or for poses, coco-keypoints, yolo-pose, deeplabcut, sleap; or for people in COCO's 17 "
    "joints, coco-keypoints-17, yolo-pose-17."
)


def import_command(
    folder: Folder,
    source: Annotated[
        Path,
        typer.Option(
            "--from",
            metavar="FILE|DIR",
            help="An annotation file, a YOLO data set's YAML file, or a folder.",
        ),
    ],
    existing: Annotated[
        Literal["skip", "add", "replace"],
        typer.Option(help="What to do with a photo that has other work. Replacing keeps a copy."),
    ] = "skip",
    accept: Annotated[
        bool, typer.Option("--accept", help="Mark the photos as accepted, not as drafts.")
    ] = False,
    annotations: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep this folder's annotations here from now on, not beside the photos.",
        ),
    ] = None,
) -> None:
    """Import another tool's labels, such as COCO, YOLO, labelme or VOC, or a model's results."""
    with progress_bar("Importing") as progress:
        outcome = open_folder(folder, annotations).import_labels(
            source, existing=existing, accept=accept, progress=progress
        )
    finish(outcome.lines, outcome.problems)


def export_command(
    folder: Folder,
    out: Out,
    format_name: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help=_FORMATS_HELP)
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
    val: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="For YOLO: how many photos without a split go to validation, as 0.2 or 20%.",
            show_default="20%",
        ),
    ] = None,
    annotations: Annotations = None,
) -> None:
    """Export what people made, accepted or imported, for training or for another tool."""
    from embr_engine.formats.registry import WRITERS

    if accepted_only and include_unreviewed:
        raise typer.BadParameter("Give --accepted-only or --include-unreviewed, not both.")
    if (format_name := format_name.lower()) not in WRITERS:
        raise typer.BadParameter(f"--format should be one of {', '.join(WRITERS)}.")
    if val is not None and not WRITERS[format_name].needs_splits:
        raise typer.BadParameter(f"--val is for the YOLO formats, and not for {format_name}.")
    share = None if val is None else _share(val)
    with progress_bar("Exporting") as progress:
        outcome = open_folder(folder, annotations).export(
            out,
            format_name,
            accepted_only=accepted_only,
            include_unreviewed=include_unreviewed,
            val=share,
            progress=progress,
        )
    finish(outcome.lines, outcome.problems)


def _share(text: str) -> float:
    """From 0.2, 20% or 20."""
    with suppress(ValueError):
        number = float(text.removesuffix("%"))
        share = number / 100 if text.endswith("%") or number > 1 else number
        if 0 <= share < 1:
            return share
    raise typer.BadParameter(f"--val is {text}. Give a share from 0 to below 100%, as 0.2 or 20%.")
