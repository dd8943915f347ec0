"""``embr train paste``"""

from pathlib import Path
from typing import Annotated

import typer

from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.wording import counted
from embr_engine.cli.console import console, progress_bar
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.options import with_flag_groups
from embr_engine.cli.training import check_writable, checked_output, print_notes, stage_bars
from embr_engine.networks.cues import kind_of


@with_flag_groups
def train_paste_command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            help="A VOC-style set, a COCO file, or a folder of photos with accepted objects.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="MODEL.npz", help="The model file to write.")
    ],
    cues: CueFlags,
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The photos, if they do not lie with their labels."),
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A list in a VOC set's ImageSets/Segmentation. It may be given several times. "
            "By default, all photos but those of the list test.",
        ),
    ] = None,
) -> None:
    """Train a model for `embr paste --model`, on whichever classes the data has.

    Each photo's features are cached: after an interruption, the same command goes on from there.
    """
    # Imported late, so that help is quick.
    from embr_engine.tasks.scenes.examples import ExampleSet, read_examples
    from embr_engine.tasks.scenes.learning import learn_scorer
    from embr_engine.tasks.scenes.scorer_file import save_scorer

    output = checked_output(out, "train paste", "paste.npz")
    examples = ExampleSet()
    for path in data:
        with progress_bar("Reading labels") as advance:
            found = read_examples(path, images, split or (), advance)
        console.print(f"{path}: {counted(len(found.examples), 'labelled photo')}")
        print_notes(found.notes)
        examples.examples += found.examples
        examples.declared += found.declared
    refuse_to_overwrite([*data, *(example.photo for example in examples.examples)], [out])
    check_writable(out)

    chosen = cues.resolve("paste")
    with stage_bars() as show:
        learned = learn_scorer(examples, chosen, show)
    with output:
        save_scorer(out, learned.scorer)
    print_notes(learned.notes)
    if learned.mean_iou is not None:
        console.print(f"Mean IoU on photos left out in turn: {100 * learned.mean_iou:.1f}")
    classes = len(learned.scorer.classes)
    console.print(f"Wrote {out}: {classes} class{'es' * (classes != 1)}, {kind_of(chosen)} cues")
