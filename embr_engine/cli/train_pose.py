"""``embr train pose``"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.wording import counted
from embr_engine.cli import options
from embr_engine.cli.console import console, progress_bar
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.training import check_writable, checked_output
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.model_file import save_pose_model

if TYPE_CHECKING:
    import numpy as np

    from embr_engine.tasks.poses.training.head_trainer import HeadTrainer
    from embr_engine.tasks.poses.training.trainer import PoseTrainer
    from embr_engine.tasks.poses.training.views import TrainingPatch

_SECONDS_BETWEEN_SAVES = 60
_CLASSIC_ROUNDS, _DEEP_ROUNDS = 3, 8
_PLANES = 4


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
    rounds: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1000,
            help=f"Passes over the views: {_CLASSIC_ROUNDS}, or {_DEEP_ROUNDS} with deep cues.",
        ),
    ] = None,
    planes: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=50,
            help=f"Classic cues: diverse cutting planes a view and round, usually {_PLANES}.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the views and their order.")] = 0,
    cues: options.Cues = None,
    dino: options.Dino = None,
) -> None:
    """Train a pose model for `embr pose --model`.

    After an interruption, run the same command again to go on from where it stopped.
    """
    # Imported late, so that help is quick.
    from embr_engine.tasks.poses.training.deep_views import usual_deep_views, wide_patch
    from embr_engine.tasks.poses.training.head_trainer import HeadPlan, HeadTrainer
    from embr_engine.tasks.poses.training.trainer import PoseTrainer, TrainingPlan, usual_views
    from embr_engine.tasks.poses.training.views import person_patch

    checkpoint = out.parent / f"{out.name}.unfinished"
    refuse_to_overwrite([path for path in data if path.is_file()], [out, checkpoint])
    output = checked_output(out, "train pose", "pose.npz")
    deep = _choose_cues(CueFlags(cues=cues, dino=dino), planes)
    check_writable(out)

    cut_out = wide_patch if deep else person_patch
    sources = [_read_people(path, images, upright, cut_out) for path in data]
    scenery = _read_scenery(negatives, deep)
    trainer: PoseTrainer | HeadTrainer
    if deep is None:
        rounds, views = rounds or _CLASSIC_ROUNDS, views or usual_views(sources)
        plan = TrainingPlan(views=views, planes=planes or _PLANES, seed=seed)
        trainer = PoseTrainer(sources, scenery, plan)
    else:
        rounds, views = rounds or _DEEP_ROUNDS, views or usual_deep_views(sources)
        head_plan = HeadPlan(cues=deep, views=views, rounds=rounds, seed=seed)
        trainer = HeadTrainer(sources, scenery, head_plan, out.with_name(f"{out.name}.features"))
    if checkpoint.exists():
        trainer.resume(checkpoint)
        console.print(f"Resuming from {checkpoint}")
    trainer.save(checkpoint)  # a place that cannot be written shows now, not after an hour
    try:
        if isinstance(trainer, HeadTrainer):
            with progress_bar("Encoding views") as advance:
                trainer.features.complete(advance)
        _run(trainer, rounds, checkpoint)
    except KeyboardInterrupt:
        console.print(f"Stopped. Run the same command again to go on from {checkpoint}.")
        raise
    with output:
        save_pose_model(out, trainer.model)
    checkpoint.unlink()
    if isinstance(trainer, HeadTrainer):
        trainer.features.discard()
    console.print(f"Wrote {out}")


def _choose_cues(flags: CueFlags, planes: int | None) -> DeepCues | None:
    if planes and flags.asked == "deep":
        raise EmbrError("--planes is for classic cues: a deep model has no cutting planes.")
    cues = flags.resolve("pose", "classic" if planes else None)
    console.print(
        f"Training with deep cues, on {cues.dino}" if cues else "Training with classic cues"
    )
    return cues


def _read_people(
    path: Path,
    images: Path | None,
    upright: bool,
    cut_out: "Callable[[np.ndarray, np.ndarray], TrainingPatch]",
) -> list["TrainingPatch"]:
    from embr_engine.tasks.poses.training.sources import read_people

    with progress_bar("Reading people") as advance:
        patches, notes = read_people(path, images, upright, advance, cut_out)
    console.print(f"{path}: {len(patches):,} to train on", *notes, sep="\n  ")
    return patches


def _read_scenery(negatives: Path | None, cues: DeepCues | None) -> list["TrainingPatch"]:
    from embr_engine.tasks.poses.training.sources import read_scenery

    if negatives is None:
        console.print(
            "Without --negatives, the model may take scenery for people."
            if cues
            else "Without --negatives, upturned close-ups of the people serve as scenery."
        )
        return []
    with progress_bar("Reading negatives") as advance:
        scenery, notes = read_scenery(negatives, advance)
    console.print(f"{negatives}: {counted(len(scenery), 'negative')}", *notes, sep="\n  ")
    return scenery


def _run(trainer: "PoseTrainer | HeadTrainer", rounds: int, checkpoint: Path) -> None:
    total, saved_at = rounds * trainer.batches_a_round, time.monotonic()
    with progress_bar("Training") as advance:
        while trainer.batches_done < total:
            advance(trainer.batches_done, total)
            result = trainer.advance()
            if result or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                trainer.save(checkpoint)
                saved_at = time.monotonic()
            if result:
                finished = trainer.batches_done // trainer.batches_a_round
                console.print(f"Round {finished} of {rounds}: {result}")
        advance(total, total)
