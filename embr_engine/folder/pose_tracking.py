"""Following the poses of people or animals through a video or a folder of frames."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.outputs import Outputs
from embr_engine.base.progress import Progress, in_stage, no_progress
from embr_engine.base.wording import counted
from embr_engine.base.workers import Workers
from embr_engine.decision.presets import steering_flags
from embr_engine.decision.steering import Steering
from embr_engine.folder.batch import BatchResult
from embr_engine.folder.frame_search import FrameFinder
from embr_engine.folder.frames import FrameSource, has_photos, open_frames
from embr_engine.folder.report import write_report
from embr_engine.folder.track_journal import JournalledFollower, TrackJournal
from embr_engine.imaging.skeleton import Box
from embr_engine.imaging.video import FrameRange, frames_folder, unpack_video
from embr_engine.networks.loading import fingerprint
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tasks.photo_job import REPORT_NAME, Entry
from embr_engine.tasks.poses.batch import (
    KEYPOINTS_NAME,
    box_on,
    listed_joints,
    named_skeletons,
    nobody_entry,
    write_keypoints,
)
from embr_engine.tasks.poses.guessing import animals_of_all_classes
from embr_engine.tasks.poses.model import LearnedModel
from embr_engine.tasks.poses.task import POSES, box_within
from embr_engine.tasks.task import Model
from embr_engine.tracking.defaults import check_length
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.people import Found, People
from embr_engine.tracking.track import Track


@dataclass(frozen=True)
class PoseTrackPlan:
    source: Path
    taken: FrameRange
    frames: FrameSource
    is_video: bool
    boxes: list[Box]  # around each person in the first frame; none for a search all over
    outputs: Outputs
    saves_frames: bool  # a video's, as the JPEGs that the keypoints name


class _ReadFrame(NamedTuple):
    name: str
    number: int  # among those that are taken, from 0
    second: float | None
    shape: tuple[int, int]


def plan_pose_track(
    source: Path, out: Path, boxes: Sequence[Box], taken: FrameRange, saves_frames: bool
) -> PoseTrackPlan:
    """Refuses what it can before a network is downloaded."""
    planned = [out / KEYPOINTS_NAME, out / REPORT_NAME]
    refuse_to_overwrite([source], planned)
    # Another video's track is another job's result, and so is not replaced.
    outputs = Outputs(out, f"track {source.resolve()}", planned)
    outputs.check()
    frames, is_video = open_frames(source, taken), not has_photos(source)
    saves_frames &= is_video
    if saves_frames and (folder := frames_folder(source, out, taken)).exists():
        unpack_video(source, folder)  # which refuses another video's frames
    if boxes:
        with closing(frames.read()) as reading:
            if isinstance(image := next(reading).image, EmbrError):
                raise image
        boxes = [box_on(box, image.shape, "the first frame") for box in boxes]
    return PoseTrackPlan(source, taken, frames, is_video, list(boxes), outputs, saves_frames)


def track_poses(
    plan: PoseTrackPlan,
    model: Model,
    steering: Steering,
    smoothness: float,
    sam: str | None,
    workers: Workers,
    progress: Progress = no_progress,
) -> tuple[BatchResult, list[Entry]]:
    """And the report's entries. ``sam`` is the network that tells people apart."""
    out, follower = plan.outputs.folder, _TrackFollower(plan, model, steering, sam)
    with plan.outputs:
        if not (plan.boxes or follower.learned or workers.stay_here):
            follower.finders[0].search_ahead(plan.frames, workers, progress)
        read, failures = _follow(plan, follower, steering, progress)
        if not read:
            return BatchResult(failures=failures), []
        people = list(follower.entries(read, smoothness))
        shared = named_skeletons(model.parameters)
        entries = [
            of_frame[0] | shared | ({"people": list(of_frame)} if len(people) > 1 else {})
            for of_frame in zip(*people, strict=True)
        ]
        write_keypoints(out / KEYPOINTS_NAME, entries, POSES.default_model.skeleton)
        settings = model.describe() | steering_flags(steering)
        settings |= {"smoothness": smoothness, "box": plan.boxes[0] if plan.boxes else None}
        write_report(out, "track", settings, images=entries, failures=failures)
        if plan.saves_frames:
            _save_frames(plan, read[-1].number, progress)
    made = counted(len(entries), "frame")
    what = "a track" if len(people) == 1 else f"{len(people)} tracks"
    lines = [f"Wrote {what} of {made} to {out}, with {model.cue_kind} cues."]
    if empty := sum(not any(one["joints"] for one in all_) for all_ in zip(*people, strict=True)):
        lines.append(f"Found nobody on {counted(empty, 'frame')}, so no pose is there.")
    return BatchResult(lines, failures), entries


class _TrackFollower:
    """All tracks. Those of one class step together, and so keep apart."""

    def __init__(
        self, plan: PoseTrackPlan, model: Model, steering: Steering, sam: str | None
    ) -> None:
        self.finders = FrameFinder.of_each_class(model, steering)
        self.learned = model.parameters if isinstance(model.parameters, LearnedModel) else None
        self._plan, self._sam = plan, sam
        self._tracks: dict[int, tuple[FrameFinder, Track]] = {}
        self._people: dict[FrameFinder, People] = {}
        self._is_first = True

    def step(self, name: str, image: np.ndarray) -> None:
        for finder, people in self._people.items():
            self._keep(name, finder, *people.step(image, partial(finder.find, name)))
        starts = dict(enumerate(self._starts(name, image), len(self._tracks) + 1))
        for finder in self.finders:
            if boxes := {number: box for number, (box, own) in starts.items() if own is finder}:
                sam = SamVideo.load(self._sam) if self._sam else None
                found, people = People.boxed(image, partial(finder.find, name), boxes, sam)
                if earlier := self._people.get(finder):
                    people = People({**earlier.followers, **people.followers})
                self._keep(name, finder, found, people)
        self._is_first = False

    def entries(self, read: Sequence[_ReadFrame], smoothness: float) -> Iterator[list[Entry]]:
        """Of each track, one for every frame."""
        tracks = self._tracks or {1: (self.finders[0], Track())}
        for number, (finder, track) in sorted(tracks.items()):
            own = {"track": number} | ({"label": finder.label} if self.learned else {})
            tracked = _tracked_fields(track, finder, smoothness) if track else {}
            yield [
                {"file": f"{name}.jpg" if self._plan.is_video else name}
                | nobody_entry(width, height)
                | {"time": second, "box": None, "own_pick": None}
                | tracked.get(name, {})
                | own
                for name, _, second, (height, width) in read
            ]

    def _keep(self, name: str, finder: FrameFinder, found: Found, people: People) -> None:
        for number, (frame, motion) in found.items():
            self._tracks.setdefault(number, (finder, Track()))[1].append(name, frame, motion)
        if self._sam and isinstance(masks := people.masks, MaskFollower):
            # So that a second run need not follow their masks again.
            inputs = fingerprint(self._sam), self._plan.frames.fingerprint(), name
            journal = TrackJournal(self._plan.outputs.folder, *inputs, *masks.to_arrays().values())
            people = replace(people, masks=JournalledFollower(masks, journal))
        self._people[finder] = people

    def _starts(self, name: str, image: np.ndarray) -> Sequence[tuple[Box | None, FrameFinder]]:
        """The tracks that begin on this frame. A box goes to the class that suits it best."""
        if self.learned and not self._plan.boxes:
            return self._new_animals(image, self.learned)
        if not self._is_first:
            return []
        boxes: list[Box | None] = [*self._plan.boxes] or [None]
        return [
            (box, max(self.finders, key=lambda each: each.find(name, image, box).presence))
            for box in boxes
        ]

    def _new_animals(self, image: np.ndarray, model: LearnedModel) -> list[tuple[Box, FrameFinder]]:
        """From the left: all of the first frame, and later as many as any labelled frame had."""
        followers = {
            finder: list(people.followers.values()) for finder, people in self._people.items()
        }
        room = {}
        for finder, each in zip(self.finders, model.classes, strict=True):
            own = followers.get(finder, [])
            if not any(one.is_waiting for one in own):  # or it may be that one, on its return
                room[finder] = np.inf if self._is_first else each.counts[1] - len(own)
        if max(room.values(), default=0) <= 0:
            return []
        finders, starts = {finder.model: finder for finder in self.finders}, []
        taken = [one for own in followers.values() for one in own if not one.is_waiting]
        for animal in animals_of_all_classes(image, model):
            finder, box = finders[animal.model], box_within(animal.box, image.shape[:2])
            if box and room.get(finder, 0) > 0 and not any(one.is_in(box) for one in taken):
                room[finder] -= 1
                starts.append((box, finder))
        return sorted(starts, key=lambda start: start[0])


def _follow(
    plan: PoseTrackPlan, follower: _TrackFollower, steering: Steering, progress: Progress
) -> tuple[list[_ReadFrame], list[str]]:
    """A frame that fails is left out, and its neighbours are joined."""
    read, failures, total = list[_ReadFrame](), list[str](), len(plan.frames.stems)
    with closing(plan.frames.read()) as frames:
        try:
            for number, (name, _, second, image) in enumerate(frames):
                check_length(number + 1, steering.candidates)  # not every video states its length
                try:
                    if isinstance(image, EmbrError):
                        raise image
                    follower.step(name, image)
                    read.append(_ReadFrame(name, number, second, (image.shape[0], image.shape[1])))
                except EmbrError as error:
                    failures.append(str(error))
                progress(number + 1, total and max(total, number + 1), "Following the poses")
        except EmbrError as error:
            failures.append(f"{error} The {counted(len(read), 'frame')} before that are done.")
    return read, failures


def _tracked_fields(track: Track, finder: FrameFinder, smoothness: float) -> dict[str, Entry]:
    """By the frame's name."""
    solution, fields = track.solve(smoothness), dict[str, Entry]()
    columns = track.names, track.frames, solution.choices, solution.poses, solution.present
    for name, frame, choice, pose, is_present in zip(*columns, strict=True):
        fields[name] = {"box": frame.box}
        if is_present:
            fields[name] |= finder.entry(name, frame, choice)
            fields[name] |= {"person_found": True, "joints": listed_joints(pose)}
    return fields


def _save_frames(plan: PoseTrackPlan, last: int, progress: Progress) -> None:
    """Up to the ``last`` that was followed, since the video may break off there."""
    taken = plan.taken
    folder = frames_folder(plan.source, plan.outputs.folder, taken)
    followed = replace(taken, last=taken.first + last * taken.every)
    unpack_video(plan.source, folder, in_stage(progress, "Saving the frames"), followed)
