"""``embr track``"""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.outputs import Outputs
from embr_engine.base.wording import counted
from embr_engine.cli import options
from embr_engine.cli.console import console, exit_on_failures, progress_bar
from embr_engine.cli.cues import CueFlags
from embr_engine.cli.methods import describe, pose_method
from embr_engine.cli.options import WorkerFlags, box_on, parse_box
from embr_engine.cli.steering import SteeringFlags
from embr_engine.decision.presets import steering_flags as flags_of
from embr_engine.folder.frame_finder import FrameFinder
from embr_engine.folder.keypoints import (
    KEYPOINTS_NAME,
    count_empty,
    listed_joints,
    nobody_entry,
    write_keypoints,
)
from embr_engine.folder.report import REPORT_NAME, Entry, write_report
from embr_engine.formats.pairing import images_in
from embr_engine.imaging.image import is_image_name, load_image
from embr_engine.imaging.skeleton import Box
from embr_engine.imaging.video import frame_times, frames_folder, unpack_video
from embr_engine.networks.cues import kind_of
from embr_engine.project.scan import natural_order
from embr_engine.tasks.registry import Method
from embr_engine.tracking.defaults import (
    DEFAULT_SMOOTHNESS,
    TRACKED_POSE,
    check_length,
    check_smoothness,
)
from embr_engine.tracking.following import Follower
from embr_engine.tracking.track import Solution, Track


@options.with_flag_groups
def track_command(
    *,
    source: Annotated[
        Path, typer.Argument(metavar="VIDEO|DIR", help="A video, or a folder of frames.")
    ],
    out: options.Out,
    box: Annotated[
        str | None,
        typer.Option(metavar="L,T,R,B", help="Around the person to follow, in the first frame."),
    ] = None,
    smoothness: Annotated[
        float, typer.Option(help="The price of a jump; at 0 each frame has its own pick.")
    ] = DEFAULT_SMOOTHNESS,
    model: options.PoseModelFile = None,
    cue_flags: CueFlags,
    steering_flags: SteeringFlags,
    worker_flags: WorkerFlags,
) -> None:
    """Follow one person's pose through a video or a folder of frames.

    A frame without the person has no pose. --box forces one on the first frame only.
    Writes OUT/keypoints.json (COCO) and OUT/report.json, and a video's frames to OUT/NAME.frames.
    """
    default_cues = steering_flags.check(TRACKED_POSE)
    check_smoothness(smoothness)
    start = None if box is None else parse_box(box)
    inputs = filter(None, [source, model, *steering_flags.files])
    planned = [out / KEYPOINTS_NAME, out / REPORT_NAME]
    refuse_to_overwrite(inputs, planned)
    # Another video's track is another job's result, and so is not replaced.
    outputs = Outputs(out, f"track {source.resolve()}", planned)
    outputs.check()
    folder = source if source.is_dir() else _unpacked(source, out)
    paths = sorted(images_in(folder), key=lambda path: natural_order(path.name))
    check_length(len(paths), steering_flags.candidates or 1)
    start = start and box_on(start, paths[0], "the first frame")

    method = pose_method(model, cue_flags, default_cues)
    steering = steering_flags.resolve(Method(TRACKED_POSE, method.model, method.cues))
    check_length(len(paths), steering.candidates)
    if method.model.image_sides_only:
        console.print("Left and right assume that the person faces the camera.")
    with outputs:
        finder = FrameFinder(method, steering)
        if start is None:
            finder.search_ahead(paths, worker_flags.resolve(method))
        track, failures = _follow(paths, start, finder)
        if track:
            entries = _entries(track, track.solve(smoothness), finder, frame_times(folder))
            write_keypoints(out / KEYPOINTS_NAME, entries)
            settings = describe(method, model) | flags_of(steering)
            settings |= {"smoothness": smoothness, "box": start}
            write_report(out, "track", settings, images=entries, failures=failures)
            made = counted(len(entries), "frame")
            console.print(f"Wrote a track of {made} to {out}, with {kind_of(method.cues)} cues.")
            if empty := count_empty(entries):
                console.print(f"Found nobody on {counted(empty, 'frame')}, so no pose is there.")
    exit_on_failures(failures)


def _follow(paths: Sequence[Path], box: Box | None, finder: FrameFinder) -> tuple[Track, list[str]]:
    """A frame that fails is left out, and its neighbours are joined."""
    track, failures, follower = Track(), [], None
    with progress_bar("Following the person") as advance:
        for done, path in enumerate(paths, 1):
            try:
                image, find = load_image(path), partial(finder.find, path)
                if follower is None:
                    frame, motion = find(image, box).forced() if box else find(image, None), None
                    follower = Follower.at(image, frame)
                else:
                    frame, motion, follower = follower.step(image, find)
                track.append(path.name, frame, motion)
            except EmbrError as error:
                failures.append(str(error))
            advance(done, len(paths))
    return track, failures


def _entries(
    track: Track, solution: Solution, finder: FrameFinder, times: dict[str, float]
) -> list[Entry]:
    entries = []
    for index, (name, choice) in enumerate(zip(track.names, solution.choices, strict=True)):
        box = track.frames[index].box
        found, place = finder.found[name, box], {"time": times.get(name), "box": box}
        alone, pick = json.loads(found["entry"].tobytes()), int(found["firsts"][choice])
        if not solution.present[index]:
            nobody = nobody_entry(alone["width"], alone["height"])
            entries.append({"file": name} | nobody | place | {"own_pick": None})
            continue
        tracked = {
            **place,
            "person_found": True,
            "score": 1 - alone["risks"][pick],
            "joints": listed_joints(solution.poses[index]),
            "pick": pick,
            "risk": alone["risks"][pick],
            "own_pick": alone["pick"],
            "expected_accuracy": None,  # it is calibrated for single photos
        }
        entries.append({"file": name} | alone | tracked)
    return entries


def _unpacked(video: Path, out: Path) -> Path:
    if is_image_name(video.name) and video.exists():
        raise EmbrError(f"{video} is one photo. Give the folder of frames, or use `embr pose`.")
    folder = frames_folder(video, out)
    with progress_bar("Unpacking the video") as advance:
        unpack_video(video, folder, advance)
    return folder
