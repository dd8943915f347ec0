"""``embr segment``, ``pose``, ``paste`` and ``track``, and the command of any other task."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from embr_engine.api.tracking import track, track_poses
from embr_engine.base.errors import EmbrError
from embr_engine.cli import options
from embr_engine.cli.console import console, finish, progress_bar
from embr_engine.cli.models import CueFlags, ScribbleFlags, named_model
from embr_engine.cli.options import WorkerFlags, parse_box
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.cards import check_card_count
from embr_engine.folder.batch import BatchPlan, plan_batch, solve_batch
from embr_engine.imaging.video import FrameRange
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.masks.batch import MaskJob
from embr_engine.tasks.masks.task import MASKS
from embr_engine.tasks.photo_job import PhotoJob
from embr_engine.tasks.poses.batch import PoseJob
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.task import Model, Task
from embr_engine.tracking.defaults import (
    DEFAULT_SMOOTHNESS,
    check_length,
    check_smoothness,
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
    if chosen.parameters.image_sides_only:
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
    model: options.PoseModelFile = None,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Follow objects' masks, or people's poses, through a video or a folder of frames.

    With --mask, writes OUT/masks/<stem>.png, indexed by object, and OUT/report.json.
    A run that was stopped goes on where it was.

    Without, writes OUT/keypoints.json (COCO), OUT/report.json, and a video's frames to
    OUT/NAME.frames. A frame without the person has no pose. --box forces one on the first only.
    """
    if mask:
        if box or model or steering_flags != SteeringFlags():
            raise EmbrError("--box, --model and the steering flags are for poses, not for --mask.")
        with progress_bar() as progress:
            result = track(
                source,
                out,
                mask=mask,
                first=first,
                last=last,
                every=every,
                smoothness=smoothness,
                cues=DeepCues(sam=cue_flags.sam) if cue_flags.sam else cue_flags.cues,
                progress=progress,
            )
        finish(result.lines, result.problems)
        return
    from embr_engine.folder.tracking import plan_track  # late, so that help is quick

    check_smoothness(smoothness)
    frames = FrameRange(first, last, every)
    usual, boxes = steering_flags.check(POSES), [parse_box(each) for each in box or ()]
    with progress_bar() as progress:
        plan = plan_track(source, out, boxes, steering_flags.files_and(model), progress, frames)
    check_length(len(plan.frames), steering_flags.candidates or 1)
    chosen = cue_flags.resolve(named_model(POSES, model), usual)
    steering, workers = steering_flags.resolve(chosen, frame_steering), worker_flags.resolve(chosen)
    if chosen.parameters.image_sides_only:
        console.print("Left and right assume that the person faces the camera.")
    with progress_bar() as progress:
        result = track_poses(plan, chosen, steering, smoothness, workers, progress)
    finish(result.lines, result.problems)
