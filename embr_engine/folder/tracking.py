"""Following people's poses through a video or a folder of frames."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import refuse_to_overwrite
from embr_engine.base.outputs import Outputs
from embr_engine.base.progress import Progress, in_stage, no_progress
from embr_engine.base.wording import counted
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.decision.presets import steering_flags
from embr_engine.decision.steering import Steering
from embr_engine.folder.batch import BatchResult
from embr_engine.folder.frames import frames_in, has_photos, refuse_photo, stamp_of
from embr_engine.folder.report import write_report
from embr_engine.folder.track_journal import JournalledFollower, TrackJournal
from embr_engine.imaging.clips import photo_digest
from embr_engine.imaging.image import load_image
from embr_engine.imaging.skeleton import Box
from embr_engine.imaging.video import (
    ALL_FRAMES,
    FrameRange,
    frame_times,
    frames_folder,
    unpack_video,
)
from embr_engine.networks.loading import fingerprint
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import REPORT_NAME, Entry
from embr_engine.tasks.poses.batch import (
    KEYPOINTS_NAME,
    box_on,
    listed_joints,
    nobody_entry,
    write_keypoints,
)
from embr_engine.tasks.poses.model import LearnedModel, PoseModel
from embr_engine.tasks.poses.task import box_within
from embr_engine.tasks.task import Model
from embr_engine.tracking.defaults import check_length
from embr_engine.tracking.frame import FrameCandidates, search_frame
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.people import People, outliner
from embr_engine.tracking.track import Solution, Track


@dataclass(frozen=True)
class TrackPlan:
    folder: Path
    frames: list[Path]
    boxes: list[Box]  # around each person in the first frame; none for a search all over
    outputs: Outputs


def plan_track(
    source: Path,
    out: Path,
    boxes: Sequence[Box] = (),
    settings_files: Iterable[Path] = (),
    progress: Progress = no_progress,
    taken: FrameRange = ALL_FRAMES,
) -> TrackPlan:
    """Unpacks a video into ``out``, and refuses what it can before a model is downloaded."""
    planned = [out / KEYPOINTS_NAME, out / REPORT_NAME]
    refuse_to_overwrite([source, *settings_files], planned)
    # Another video's track is another job's result, and so is not replaced.
    outputs = Outputs(out, f"track {source.resolve()}", planned)
    outputs.check()
    is_listed = has_photos(source)
    folder = source if is_listed else _unpacked(source, out, taken, progress)
    frames = frames_in(folder, taken if is_listed else ALL_FRAMES)
    within = [box_on(box, frames[0], "the first frame") for box in boxes]
    return TrackPlan(folder, frames, within, outputs)


def track_frames(
    plan: TrackPlan,
    model: Model,
    steering: Steering,
    smoothness: float,
    workers: Workers,
    progress: Progress = no_progress,
) -> tuple[BatchResult, list[Entry]]:
    """And the report's entries."""
    check_length(len(plan.frames), steering.candidates)
    out, finder = plan.outputs.folder, FrameFinder(model, steering)
    plan = replace(plan, boxes=plan.boxes or _animals_on(plan.frames[0], model.parameters))
    with plan.outputs:
        if not plan.boxes:
            finder.search_ahead(plan.frames, workers, progress)
        tracks, failures = _follow(plan, finder, model, progress)
        if not tracks[0]:
            return BatchResult(failures=failures), []
        times = frame_times(plan.folder)
        people = [_entries(track, track.solve(smoothness), finder, times) for track in tracks]
        entries = list(map(partial(_of_all, model.parameters), *people))
        write_keypoints(out / KEYPOINTS_NAME, entries, model.parameters.skeleton)
        settings = model.describe() | steering_flags(steering)
        settings |= {"smoothness": smoothness, "box": plan.boxes[0] if plan.boxes else None}
        write_report(out, "track", settings, images=entries, failures=failures)
    made = counted(len(entries), "frame")
    what = "a track" if len(tracks) == 1 else f"{len(tracks)} tracks"
    lines = [f"Wrote {what} of {made} to {out}, with {model.cue_kind} cues."]
    if empty := sum(
        all(one["joints"] is None for one in all_) for all_ in zip(*people, strict=True)
    ):
        lines.append(f"Found nobody on {counted(empty, 'frame')}, so no pose is there.")
    return BatchResult(lines, failures), entries


class FrameFinder:
    """Searches frames through the disk cache, so that a second run searches only what is new."""

    def __init__(self, model: Model, steering: Steering) -> None:
        self.found: dict[tuple[str, Box | None], Arrays] = {}  # by the frame's name, and the box
        self._model, self._steering = model.parameters, steering
        self._recipe = cache_key("track frames", model.fingerprint(), steering_flags(steering))

    def search_ahead(self, paths: Sequence[Path], workers: Workers, progress: Progress) -> None:
        """Whole frames do not depend on each other. One that fails is met again later."""
        searches = [partial(self._search, path, None) for path in paths]
        found, _ = workers.collect(searches, in_stage(progress, "Finding poses"))
        self.found |= {(paths[index].name, None): arrays for index, arrays in found.items()}

    def find(self, path: Path, image: np.ndarray, box: Box | None) -> FrameCandidates:
        if (path.name, box) not in self.found:
            self.found[path.name, box] = self._search(path, box, lambda job: job(), image)
        found = self.found[path.name, box]
        is_deep, presence = self._model.cues is not None, float(found["presence"])
        return FrameCandidates(
            found["poses"],
            found["costs"],
            found["risks"],
            box,
            is_deep,
            presence,
            self._model.skeleton,
        )

    def _search(
        self, path: Path, box: Box | None, compute: Compute, image: np.ndarray | None = None
    ) -> Arrays:
        def search() -> Arrays:
            pixels = load_image(path) if image is None else image
            with naming(path):
                return compute(partial(_searched, self._model, self._steering, pixels, box))

        return cached(cache_key(self._recipe, photo_digest(path), box), search)


def _searched(model: PoseModel, steering: Steering, image: np.ndarray, box: Box | None) -> Arrays:
    frame, problem, candidates, decision = search_frame(image, model, steering, box)
    size = {"width": image.shape[1], "height": image.shape[0]}
    entry = size | decided(problem, steering, candidates, decision)
    return {
        "poses": frame.poses,
        "costs": frame.costs,
        "risks": frame.risks,
        "presence": np.array(frame.presence),
        "firsts": np.unique(decision.sequence, return_index=True)[1],
        "entry": np.frombuffer(json.dumps(entry).encode(), np.uint8),
    }


def _follow(
    plan: TrackPlan, finder: FrameFinder, model: Model, progress: Progress
) -> tuple[list[Track], list[str]]:
    """A frame that fails is left out, and its neighbours are joined."""
    sam = outliner(model, plan.boxes)
    boxes: dict[int, Box | None] = dict(enumerate(plan.boxes or [None], 1))
    tracks, failures, people = {number: Track() for number in boxes}, [], None
    for done, path in enumerate(plan.frames, 1):
        try:
            image, find = load_image(path), partial(finder.find, path)
            if people is None:
                found, people = People.boxed(image, find, boxes, sam)
                people = _journalled(people, plan, model)
            else:
                found, people = people.step(image, find)
            for number, (frame, motion) in found.items():
                tracks[number].append(path.name, frame, motion)
        except EmbrError as error:
            failures.append(str(error))
        progress(done, len(plan.frames), "Following the person" if len(boxes) == 1 else "Following")
    return list(tracks.values()), failures


def _journalled(people: People, plan: TrackPlan, model: Model) -> People:
    """So that a second run need not follow their masks again."""
    if not isinstance(follower := people.masks, MaskFollower):
        return people
    inputs = fingerprint(model.parameters.cues.sam), *follower.to_arrays().values()
    journal = TrackJournal(plan.outputs.folder, *inputs, *map(stamp_of, plan.frames))
    return replace(people, masks=JournalledFollower(follower, journal))


def _animals_on(path: Path, model: PoseModel) -> list[Box]:
    """A learned model finds all that it was learned for, so each gets a track, from the left."""
    from embr_engine.tasks.poses.detection import find_people

    if isinstance(model, LearnedModel):
        with suppress(EmbrError):  # it is reported when its turn comes
            image = load_image(path)
            boxes = (box_within(each.box, image.shape[:2]) for each in find_people(image, model))
            return sorted(filter(None, boxes))
    return []


def _of_all(model: PoseModel, *entries: Entry) -> Entry:
    """The first person's entry. Of several, everybody's is under ``people``."""
    people, named = [each | {"track": number} for number, each in enumerate(entries, 1)], {}
    if isinstance(model, LearnedModel):
        people = [each | {"label": model.label} for each in people]
        named = {"skeletons": {model.label: model.skeleton.model_dump(mode="json")}}
    return people[0] | named | ({"people": people} if len(people) > 1 else {})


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


def _unpacked(video: Path, out: Path, taken: FrameRange, progress: Progress) -> Path:
    refuse_photo(video)
    folder = frames_folder(video, out, taken)
    unpack_video(video, folder, in_stage(progress, "Unpacking the video"), taken)
    return folder
