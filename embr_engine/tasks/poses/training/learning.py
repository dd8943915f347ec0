"""From labelled people to a pose model. A run that was stopped goes on from its checkpoint."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from embr_engine.base.outputs import Outputs
from embr_engine.base.progress import Progress, in_stage, no_progress
from embr_engine.base.wording import counted
from embr_engine.tasks.poses.defaults import CLASSIC_ROUNDS, DEEP_ROUNDS, DEFAULT_PLANES
from embr_engine.tasks.poses.model_file import save_pose_model
from embr_engine.tasks.poses.training.deep_views import usual_deep_views, wide_patch
from embr_engine.tasks.poses.training.sources import read_people, read_scenery
from embr_engine.tasks.poses.training.trainer import PoseTrainer, TrainingPlan, usual_views
from embr_engine.tasks.poses.training.views import TrainingPatch, person_patch
from embr_engine.tasks.task import Model

if TYPE_CHECKING:
    from embr_engine.tasks.poses.training.head_trainer import HeadTrainer

TORCH_ADVICE = (
    "Training a deep pose model needs PyTorch, which the extra embr[train] brings. "
    'In a clone of EMBR, run: pip install ".[train]"'
)
_SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True, kw_only=True)
class PoseTraining:
    """The flags of ``embr train pose``. None is the default for the kind of cues."""

    data: Sequence[Path]
    images: Path | None = None
    negatives: Path | None = None
    upright: bool = False
    views: int | None = None
    rounds: int | None = None
    planes: int | None = None
    seed: int = 0


def can_train_deep() -> bool:
    return find_spec("torch") is not None


def learn_pose_model(
    training: PoseTraining,
    like: Model,
    out: Path,
    output: Outputs,
    checkpoint: Path,
    progress: Progress = no_progress,
    say: Callable[[str], None] = lambda line: None,
) -> None:
    """Write a model for the cues of ``like`` to ``out``. It takes hours, so ``say`` hears news."""
    cues, views, seed = like.cues, training.views, training.seed
    say(f"Training with deep cues, on {cues.dino}" if cues else "Training with classic cues")
    sources, reading = [], in_stage(progress, "Reading people")
    for path in training.data:
        cut_out = wide_patch if cues else person_patch
        people, notes = read_people(path, training.images, training.upright, reading, cut_out)
        say("\n  ".join([f"{path}: {len(people):,} to train on", *notes]))
        sources.append(people)
    scenery: list[TrainingPatch] = []
    if training.negatives:
        scenery, notes = read_scenery(training.negatives, in_stage(progress, "Reading negatives"))
        say("\n  ".join([f"{training.negatives}: {counted(len(scenery), 'negative')}", *notes]))
    elif cues:
        say("Without --negatives, the model may take scenery for people.")
    else:
        say("Without --negatives, upturned close-ups of the people serve as scenery.")

    trainer: PoseTrainer | HeadTrainer
    rounds = training.rounds or (DEEP_ROUNDS if cues else CLASSIC_ROUNDS)
    if cues is None:
        planes = training.planes or DEFAULT_PLANES
        plan = TrainingPlan(views=views or usual_views(sources), planes=planes, seed=seed)
        trainer = PoseTrainer(sources, scenery, plan)
    else:
        from embr_engine.tasks.poses.training import head_trainer

        head = head_trainer.HeadPlan(
            cues=cues, views=views or usual_deep_views(sources), rounds=rounds, seed=seed
        )
        features = out.with_name(f"{out.name}.features")
        trainer = head_trainer.HeadTrainer(sources, scenery, head, features)
    if checkpoint.exists():
        trainer.resume(checkpoint)
        say(f"Resuming from {checkpoint}")
    trainer.save(checkpoint)  # a place that cannot be written shows now, not after an hour
    try:
        if not isinstance(trainer, PoseTrainer):
            trainer.features.complete(in_stage(progress, "Encoding views"))
        _train(trainer, rounds, checkpoint, in_stage(progress, "Training"), say)
    except KeyboardInterrupt:
        say(f"Stopped. Run the same command again to go on from {checkpoint}.")
        raise
    with output:
        save_pose_model(out, trainer.model)
    checkpoint.unlink()
    if not isinstance(trainer, PoseTrainer):
        trainer.features.discard()


def _train(
    trainer: "PoseTrainer | HeadTrainer",
    rounds: int,
    checkpoint: Path,
    progress: Progress,
    say: Callable[[str], None],
) -> None:
    total, saved_at = rounds * trainer.batches_a_round, time.monotonic()
    while trainer.batches_done < total:
        progress(trainer.batches_done, total)
        result = trainer.advance()
        if result or time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
            trainer.save(checkpoint)
            saved_at = time.monotonic()
        if result:
            say(f"Round {trainer.batches_done // trainer.batches_a_round} of {rounds}: {result}")
    progress(total, total)
