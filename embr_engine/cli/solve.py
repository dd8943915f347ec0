"""``embr segment``, ``pose``, ``paste`` and ``track``, and the command of any other task."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from embr_engine.api.tracking import track
from embr_engine.base.errors import EmbrError
from embr_engine.cli import options
from embr_engine.cli.console import console, finish, progress_bar
from embr_engine.cli.models import CueFlags, ScribbleFlags, advising, named_model
from embr_engine.cli.options import WorkerFlags, parse_box
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.cards import check_card_count
from embr_engine.folder.batch import BatchPlan, plan_batch, solve_batch
from embr_engine.tasks.masks.batch import MaskJob
from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.photo_job import PhotoJob
from embr_engine.tasks.poses.batch import PoseJob
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.task import Model, Task
from embr_engine.tracking.defaults import (
    DEFAULT_SMOOTHNESS,
    frame_steering,
)


@options.with_flag_groups
def segment_command(
    *,
    images: options.Images,
    scribbles: Annotated[
        Path, typer.Option(metavar="PNG|DIR", help="0 unmarked, 1 object, 2 background.")
    ],
    out: options.Out,
    model: Annotated[
        str,
        typer.Option(
            metavar="default|paper|FILE",
            help="The paper's uses colour and texture only. A file is from `embr train segment`.",
        ),
    ] = "default",
    cards: Annotated[
        int | None,
        typer.Option(
            metavar="K",
            help="Also write up to K alternatives, the pick first, to OUT/<stem>.cards.",
        ),
    ] = None,
    scribble_flags: ScribbleFlags,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Segment photos from their scribbles, paired by stem.

    Writes OUT/<stem>.png (0 and 255) and OUT/report.json. Losses: iou (default), hamming, zero-one.
    """
    usual = steering_flags.check(MASKS)
    if cards is not None:
        check_card_count(cards)
    batch = plan_batch(MaskJob(scribbles, cards or 0), images, out, steering_flags.files_and(model))
    chosen = cue_flags.resolve(scribble_flags.applied_to(MASKS.load_model(model)), usual)
    _solve(batch, chosen, steering_flags, worker_flags)


@options.with_flag_groups
def pose_command(
    *,
    images: options.Images,
    out: options.Out,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="L,T,R,B",
            help="A person is in this box of each photo: give a pose even if none is seen.",
        ),
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Find every person on each photo, not just the surest.")
    ] = False,
    joints: Annotated[
        Literal["14", "17"],
        typer.Option(help="The layout of people in keypoints.json: the model's, or COCO's."),
    ] = "14",
    model: options.PoseModelFile = None,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Find the pose of one person in each photo, or of all. Where nobody is there, there is none.

    Writes OUT/keypoints.json (COCO) and OUT/report.json. Losses: pck (default), pcp, zero-one.
    """
    usual = steering_flags.check(POSES)
    if everyone and box is not None:
        raise EmbrError("Give --box for one person, or --all for everyone, not both.")
    job = PoseJob(None if box is None else parse_box(box), everyone, joints == "17")
    batch = plan_batch(job, images, out, steering_flags.files_and(model))
    chosen = cue_flags.resolve(named_model(POSES, model), usual)
    if chosen.parameters.image_sides_only and not (job.as_coco and chosen.is_deep):
        console.print("Left and right assume that each person faces the camera.")
    _solve(batch, chosen, steering_flags, worker_flags)


def task_command(task: Task) -> Callable[..., None]:
    """For a task that has no flags of its own."""
    job = task.photo_job() or PhotoJob()

    def command(
        *,
        images: options.Images,
        out: options.Out,
        model: Annotated[
            Path | None, typer.Option(metavar="FILE", help=f"From `embr train {task.name}`.")
        ] = None,
        cue_flags: CueFlags,
        steering_flags: SteeringFlags,
        worker_flags: WorkerFlags,
    ) -> None:
        usual = steering_flags.check(task)
        batch = plan_batch(job, images, out, steering_flags.files_and(model))
        chosen = cue_flags.resolve(named_model(task, model), usual)
        _solve(batch, chosen, steering_flags, worker_flags)

    usual, *others = task.losses
    command.__doc__ = f"{job.explanation} Losses: {', '.join([f'{usual} (default)', *others])}."
    return options.with_flag_groups(command)


def _solve(
    batch: BatchPlan, model: Model, steering_flags: SteeringFlags, worker_flags: WorkerFlags
) -> None:
    steering, workers = steering_flags.resolve(model), worker_flags.resolve(model)
    with progress_bar() as progress:
        result = solve_batch(batch, model, steering, workers, progress)
    finish(result.lines, result.failures)


@options.with_flag_groups
def track_command(
    *,
    source: Annotated[
        Path,
        typer.Argument(metavar="VIDEO|DIR", help="A video, a TIFF stack, or a folder of frames."),
    ],
    out: options.Out,
    mask: Annotated[
        Path | None,
        typer.Option(
            metavar="PNG", help="The first frame's objects: binary, or indexed by object."
        ),
    ] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="L,T,R,B", help="Around a person in the first frame. May be repeated."
        ),
    ] = None,
    first: Annotated[
        int, typer.Option(metavar="N", help="Begin at this frame; 1 is the first.")
    ] = 1,
    last: Annotated[int | None, typer.Option(metavar="N", help="End at this frame.")] = None,
    every: Annotated[int, typer.Option(metavar="N", help="Take every N-th frame.")] = 1,
    smoothness: Annotated[
        float, typer.Option(help="The price of a jump; at 0 each frame has its own pick.")
    ] = DEFAULT_SMOOTHNESS,
    frames: Annotated[
        bool, typer.Option(help="Save a video's frames as the JPEGs that keypoints.json names.")
    ] = True,
    model: options.PoseModelFile = None,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Follow objects' masks, or people's poses, through a video or a folder of frames.

    With --mask, writes OUT/masks/<stem>.png, indexed by object, and OUT/report.json.
    A run that was stopped goes on where it was.

    Without, writes OUT/keypoints.json (COCO), OUT/report.json, and a video's frames to
    OUT/NAME.frames. A track keeps to one person, and a frame without them has no pose.
    --box forces one on the first frame only.
    """
    run = partial(track, source, out, first=first, last=last, every=every, smoothness=smoothness)
    if mask:
        if box or model or steering_flags != SteeringFlags():
            raise EmbrError("--box, --model and the steering flags are for poses, not for --mask.")
        run = partial(run, mask=mask, cues=cue_flags.networks(cue_flags.asked or "deep"))
        advice: AbstractContextManager[None] = nullcontext()
    else:
        usual, boxes = steering_flags.check(POSES), [parse_box(each) for each in box or ()]
        chosen = cue_flags.applied_to(named_model(POSES, model), usual)
        run = partial(
            run,
            boxes=boxes,
            model=model,
            cues=cue_flags.networks(chosen.cue_kind),
            steering=steering_flags.resolve(chosen, frame_steering),
            save_frames=frames,
            jobs=worker_flags.jobs,
            scheduler=worker_flags.scheduler,
        )
        advice = advising(chosen)
        if chosen.parameters.image_sides_only:
            console.print("Left and right assume that the person faces the camera.")
    with progress_bar() as progress, advice:
        result = run(progress=progress)
    finish(result.lines, result.problems)
