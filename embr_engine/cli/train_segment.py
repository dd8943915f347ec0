"""``embr train segment``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from embr_engine.base.errors import check_choice
from embr_engine.base.wording import counted
from embr_engine.cli import options
from embr_engine.cli.console import console, exit_on_failures
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.experiment import DataFlags
from embr_engine.cli.methods import ScribbleFlags
from embr_engine.cli.options import WorkerFlags
from embr_engine.cli.training import check_writable, checked_output, stage_bars

if TYPE_CHECKING:
    from embr_engine.tasks.masks.training.learning import LearnedCrf

_METHODS = ("ssvm", "likelihood")


@options.with_flag_groups
def train_segment_command(
    *,
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A folder of photos with accepted masks, "
            "or a data set with the folders images, masks and scribbles.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="MODEL.json", help="The model file to write.")
    ],
    scribbles: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A data set's strokes, if elsewhere.")
    ] = None,
    method: Annotated[
        str, options.word_option("|".join(_METHODS), "A structured SVM, or maximum likelihood.")
    ] = _METHODS[0],
    planes: Annotated[
        int, typer.Option(metavar="M", min=1, max=50, help="Diverse masks an object and round.")
    ] = 10,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Use N objects, evenly spaced.")
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="default|paper|FILE", help="Whose settings to start from.")
    ] = "default",
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Learn the cue and edge weights from true masks, for `embr segment --model`.

    Each object's cues are cached: after an interruption, the same command goes on from there.
    """
    check_choice("method", method, _METHODS)
    output = checked_output(out, "train segment", "scribble.json")
    # Imported late, so that help and refusals are quick.
    from embr_engine.tasks.cases import spaced
    from embr_engine.tasks.masks.model import save_scribble_model
    from embr_engine.tasks.masks.training.learning import MAX_CASES, learn_model

    source = DataFlags(task="segment", data=data, scribbles=scribbles, limit=limit, model=model)
    start = source.method(scribble_flags, cue_flags, None)
    cases = source.cases(start)
    if len(cases) > MAX_CASES:
        console.print(f"Using {MAX_CASES:,} of the {len(cases):,} objects, evenly spaced.")
    check_writable(out)
    workers = worker_flags.resolve(start)
    with stage_bars() as show:
        learned = learn_model(start, spaced(cases, MAX_CASES), method, planes, workers, show)
    with output:
        save_scribble_model(out, learned.model)
    _report(learned, out)
    exit_on_failures(learned.failures)


def _report(learned: "LearnedCrf", out: Path) -> None:
    before, after = (round(100 * iou, 1) for iou in (learned.hand_set_iou, learned.learned_iou))
    console.print(
        f"Mean IoU on photos left out in turn: {after}, against {before} with the hand-set weights."
    )
    if after <= before:
        console.print("Learning gained nothing on this data: the hand-set weights do as well.")
    if learned.without_strokes:
        console.print(
            f"A box stood in for the strokes of {counted(learned.without_strokes, 'object')}. "
            "Weights learned from boxes suit boxes, and may do worse with strokes."
        )
    console.print(
        f"Wrote {out}: {counted(learned.objects, 'object')}, {counted(learned.rounds, 'round')}, "
        f"{learned.model.learned_on} cues"
    )
