"""``embr train``"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from embr_engine.cli.batch import console, progress_bar
from embr_engine.cli.pairing import refuse_to_overwrite
from embr_engine.errors import EmbrError
from embr_engine.files import naming_failures
from embr_engine.formats.exchange import counted
from embr_engine.pose.model_file import save_pose_model

if TYPE_CHECKING:
    from embr_engine.pose.training.trainer import PoseTrainer
    from embr_engine.pose.training.views import Patch

_SECONDS_BETWEEN_SAVES = 60

train_app = typer.Typer(no_args_is_help=True, help="Train a model of your own.")


@train_app.command("pose")
def train_pose_command(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            help="PARSE's labels.mat, LSP's joints.mat, a COCO keypoints file, "
            "or a folder of photos with accepted poses.",
        ),
    ],
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="MODEL.npz", help="The model file to write.")
    ],
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A COCO file's photos, if not in or below its folder."),
    ] = None,
    negatives: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Photos without people.")
    ] = None,
    upright: Annotated[
        bool, typer.Option("--upright", help="Leave out people who lean more than 45°.")
    ] = False,
    views: Annotated[
        int | None,
        typer.Option(min=12, max=200_000, help="How many varied copies of the people to learn."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, max=1000, help="Passes over the views.")] = 3,
    planes: Annotated[
        int, typer.Option(min=1, max=50, help="Diverse cutting planes for each view and round.")
    ] = 4,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the views and their order.")] = 0,
) -> None:
    """Train a pose model for `embr pose --model`.

    After an interruption, run the same command again to go on from where it stopped.
    """
    # Imported late, so that help is quick.
    from embr_engine.pose.training.sources import read_people, read_scenery
    from embr_engine.pose.training.trainer import PoseTrainer, TrainingPlan, usual_views

    if out.is_dir():
        raise EmbrError(f"{out} is a folder. Give -o the name of a model file, such as pose.npz.")
    checkpoint = out.with_name(f"{out.name}.unfinished")
    refuse_to_overwrite(data, [out, checkpoint])
    with naming_failures("make the folder", out.parent):
        out.parent.mkdir(parents=True, exist_ok=True)

    sources = []
    for path in data:
        with progress_bar("Reading people") as advance:
            patches, notes = read_people(path, images, upright, advance)
        console.print(f"{path}: {len(patches):,} to train on", *notes, sep="\n  ")
        sources.append(patches)
    scenery: list[Patch] = []
    if negatives is None:
        console.print("Without --negatives, upturned close-ups of the people serve as scenery.")
    else:
        with progress_bar("Reading negatives") as advance:
            scenery, notes = read_scenery(negatives, advance)
        console.print(f"{negatives}: {counted(len(scenery), 'negative')}", *notes, sep="\n  ")

    plan = TrainingPlan(views=views or usual_views(sources), planes=planes, seed=seed)
    trainer = PoseTrainer(sources, scenery, plan)
    if checkpoint.exists():
        trainer.resume(checkpoint)
        console.print(f"Resuming from {checkpoint}")
    _run(trainer, rounds, checkpoint)
    save_pose_model(out, trainer.model)
    checkpoint.unlink()
    console.print(f"Wrote {out}")


def _run(trainer: "PoseTrainer", rounds: int, checkpoint: Path) -> None:
    total = rounds * trainer.batches_a_round
    trainer.save(checkpoint)  # a place that cannot be written shows now, not after an hour
    saved_at = time.monotonic()
    try:
        with progress_bar("Training") as advance:
            while trainer.batches_done < total:
                advance(trainer.batches_done, total)
                result = trainer.advance()
                if result or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    trainer.save(checkpoint)
                    saved_at = time.monotonic()
                if result:
                    console.print(
                        f"Round {trainer.batches_done // trainer.batches_a_round} of {rounds}: "
                        f"objective {result.objective:.3f}, lower bound {result.lower_bound:.3f}"
                    )
            advance(total, total)
    except KeyboardInterrupt:
        console.print(f"Stopped. Run the same command again to go on from {checkpoint}.")
        raise
