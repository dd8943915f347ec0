"""``embr prelabel`` and ``embr audit``"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from embr_engine.api.folder import open_folder
from embr_engine.base.files import save_file
from embr_engine.base.tables import as_text, csv_bytes
from embr_engine.cli import options
from embr_engine.cli.console import finish, progress_bar
from embr_engine.cli.models import CueFlags
from embr_engine.cli.options import WorkerFlags

SHOWN_SUSPECTS = 20
_COLUMNS = "photo", "object", "class", "fault", "risk", "left", "top", "right", "bottom"


@options.with_flag_groups
def prelabel_command(
    *,
    folder: options.Folder,
    annotations: options.Annotations = None,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Learn from the accepted photos, and label those that nobody has worked on, as drafts.

    A run that was stopped goes on where it was. Accept more photos and run it again to do better.
    """
    opened, cues = open_folder(folder, annotations), cue_flags.fetched() or "classic"
    with progress_bar() as progress:
        outcome = opened.prelabel(cues=cues, **asdict(worker_flags), progress=progress)
    finish(outcome.lines, outcome.problems)


@options.with_flag_groups
def audit_command(
    *,
    folder: options.Folder,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Also rank every label in this CSV."),
    ] = None,
    annotations: options.Annotations = None,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Rank the folder's labels by how likely each is wrong. It changes none of them.

    Each photo is judged by a model that learned from other photos. The window offers the fixes.
    """
    output = out and options.checked_output(out, "audit", "audit.csv")
    opened, cues = open_folder(folder, annotations), cue_flags.fetched() or "classic"
    with progress_bar() as progress:
        outcome = opened.audit(cues=cues, **asdict(worker_flags), progress=progress)
    if out and output:
        rows = (
            (as_text(each.photo), each.id, as_text(each.label), each.fault, each.risk, *each.box)
            for each in outcome.ranked
        )
        with output:
            save_file(out, csv_bytes(_COLUMNS, rows))
    for each in outcome.suspects[:SHOWN_SUSPECTS]:
        number = "" if each.id is None else f" #{each.id}"
        typer.echo(f"{each.risk:4.0%}  {each.fault:14}  {each.photo}{number}  {each.label}")
    finish(outcome.lines, outcome.problems)
