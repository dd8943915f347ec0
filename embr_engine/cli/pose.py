"""``embr pose``"""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.wording import counted
from embr_engine.base.workers import Compute, naming
from embr_engine.cli import options
from embr_engine.cli.console import console
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.methods import pose_method
from embr_engine.cli.options import WorkerFlags, box_on, parse_box
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.steering import Steering
from embr_engine.folder.batch import Item, PhotoBatch
from embr_engine.folder.keypoints import (
    KEYPOINTS_NAME,
    count_empty,
    listed_joints,
    nobody_entry,
    write_keypoints,
)
from embr_engine.folder.report import REPORT_NAME, Entry, decided
from embr_engine.formats.pairing import images_in
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import Box
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.task import prepare_box
from embr_engine.tasks.registry import POSES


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
    model: options.PoseModelFile = None,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Find the pose of one person in each photo. Where nobody is there, there is none.

    Writes OUT/keypoints.json (COCO) and OUT/report.json. Losses: pck (default), pcp, zero-one.
    """
    default_cues = steering_flags.check(POSES)
    given = None if box is None else parse_box(box)
    photos = images_in(images)
    inputs = [*photos, model, *steering_flags.files]
    refuse_to_overwrite(filter(None, inputs), [out / KEYPOINTS_NAME, out / REPORT_NAME])

    method = pose_method(model, cue_flags, default_cues)
    steering = steering_flags.resolve(method)
    if method.model.image_sides_only:
        console.print("Left and right assume that each person faces the camera.")
    errand = partial(_pose_file, method.model, steering, given)
    PhotoBatch(
        method=method,
        model_file=model,
        steering=steering,
        workers=worker_flags.resolve(method),
        out=out,
        action="Finding poses",
        product="result",
        sum_up=partial(_sum_up, out / KEYPOINTS_NAME),
        options={"box": given} if given else {},
        summaries=[out / KEYPOINTS_NAME],
    ).run([Item((photo,), None, partial(errand, photo)) for photo in photos])


def _sum_up(path: Path, entries: list[Entry]) -> None:
    write_keypoints(path, entries)
    if empty := count_empty(entries):
        console.print(
            f"Found nobody on {counted(empty, 'photo')}, so no pose is there. --box forces one."
        )


def _pose_file(
    model: PoseModel, steering: Steering, box: Box | None, photo: Path, compute: Compute
) -> Entry:
    box = box and box_on(box, photo, str(photo))
    job = partial(_find_pose, model, steering, box, load_image(photo))
    with naming(photo):
        return compute(job)


def _find_pose(model: PoseModel, steering: Steering, box: Box | None, image: np.ndarray) -> Entry:
    # Imported late, so that help and refusals are quick.
    from embr_engine.tasks.poses.problem import build_pose_problem

    problem = build_pose_problem(prepare_box(image, model, box))
    if problem.presence < 0 and box is None:
        return nobody_entry(image.shape[1], image.shape[0])
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    # Without rivals the gain is 1 everywhere, so the MAP goes by the model's own confidence.
    is_map = steering.pick == "map" or len(found.labellings) == 1 or steering.temperature == 0
    score = (1 + math.tanh(found.scores[decision.pick])) / 2 if is_map else 1 - decision.risk
    return {
        "width": image.shape[1],
        "height": image.shape[0],
        "person_found": problem.presence >= 0,
        "score": score,
        "joints": listed_joints(problem.joints(found[decision.pick])),
        **decided(problem, steering, found, decision),
    }
