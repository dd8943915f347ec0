"""Following masks through a video or a folder of frames, of any length.

Each frame's own pick is written at once. At the end Viterbi's path replaces those that differ.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, refuse_to_overwrite, save_file
from embr_engine.base.outputs import Outputs
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.wording import counted
from embr_engine.folder.batch import BatchResult
from embr_engine.folder.frames import FrameSource, open_frames
from embr_engine.folder.report import write_report
from embr_engine.folder.track_journal import FoundFrame, TrackJournal
from embr_engine.formats.object_map import load_object_map, object_map_bytes, split_map
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.video import ALL_FRAMES, FrameRange
from embr_engine.networks.loading import fingerprint
from embr_engine.networks.sam_video import SamVideo
from embr_engine.tasks.photo_job import REPORT_NAME, Entry
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import (
    MaskCandidates,
    MaskLink,
    MaskPlacing,
    choose_masks,
    without_overlaps,
)

MASKS_FOLDER = "masks"


@dataclass(frozen=True)
class MaskTrackPlan:
    source: FrameSource
    frames: FrameRange
    first: dict[int, PixelMask]  # the objects on the first frame, by number
    outputs: Outputs


def plan_mask_track(
    source: Path, first_mask: Path | np.ndarray, out: Path, frames: FrameRange = ALL_FRAMES
) -> MaskTrackPlan:
    """Refuses what it can before a network is downloaded."""
    inputs = [first_mask] if isinstance(first_mask, Path) else []
    opened = open_frames(source, frames, apart_from=inputs)
    with closing(opened.read()) as reading:
        if isinstance(image := next(reading).image, EmbrError):
            raise image
    first = _objects_in(first_mask, (image.shape[0], image.shape[1]))
    for stem, count in Counter(opened.stems).items():
        if count > 1:
            raise EmbrError(f"{count} frames in {source} are called {stem}. Rename all but one.")
    planned = [out / REPORT_NAME, *(_mask_path(out, stem) for stem in opened.stems)]
    refuse_to_overwrite([*inputs, *opened.files], planned)
    # Another video's masks are another job's result, and so are not replaced.
    outputs = Outputs(out, f"track {source.resolve()} --mask", planned)
    outputs.check()
    return MaskTrackPlan(opened, frames, first, outputs)


def track_masks(
    plan: MaskTrackPlan, network: str, smoothness: float, progress: Progress = no_progress
) -> tuple[BatchResult, list[Entry]]:
    """And the report's entries."""
    out, lines, broken = plan.outputs.folder, [], []
    journal = TrackJournal(out, fingerprint(network), plan.source.fingerprint(), plan.first)
    with plan.outputs:
        with naming_failures("make the folder", out / MASKS_FOLDER):
            (out / MASKS_FOLDER).mkdir(exist_ok=True)
        memory = journal.resume()
        if journal.count:
            lines.append(f"Kept {counted(journal.count, 'frame')} of an earlier run.")
        if not journal.is_complete:
            follower = MaskFollower(SamVideo.load(network))
            follower = follower.restored(memory) if memory else follower
            broken = _follow(plan, follower, journal, progress)
        failures = [frame.failure for frame in journal if frame.failure] + broken
        entries = list(_settle(plan, journal, smoothness, progress))
        settings = {"cues": "deep", "sam": network, "smoothness": smoothness, **asdict(plan.frames)}
        write_report(
            out, "track", settings, objects=[*plan.first], images=entries, failures=failures
        )
        current = {out / entry["mask"] for entry in entries}
        plan.outputs.remove_stale(current.__contains__)
    made = f"{counted(len(plan.first), 'object')} through {counted(len(entries), 'frame')}"
    lines.append(f"Followed {made}, and wrote the masks to {out / MASKS_FOLDER}.")
    if empty := sum(not any(each["area"] for each in entry["objects"]) for entry in entries):
        lines.append(f"Found nothing on {counted(empty, 'frame')}, so those masks are all zero.")
    return BatchResult(lines, failures), entries


def _objects_in(mask: Path | np.ndarray, shape: tuple[int, int]) -> dict[int, PixelMask]:
    is_file = isinstance(mask, Path)
    objects = load_object_map(mask, shape) if isinstance(mask, Path) else split_map(mask, shape)
    if not objects:
        name = mask if is_file else "The mask"
        raise EmbrError(f"{name} marks no object. Paint each with a number from 1 to 254.")
    return objects


def _follow(
    plan: MaskTrackPlan, follower: MaskFollower, journal: TrackJournal, progress: Progress
) -> list[str]:
    """A frame that fails is left out. Returns why the video broke off, if it did."""
    total = len(plan.source.stems)
    with closing(plan.source.read(journal.count)) as frames:
        while True:
            progress(journal.count, total and max(total, journal.count), "Following the objects")
            try:
                name, stem, second, image = next(frames)
            except StopIteration:
                journal.complete()
                return []
            except EmbrError as error:
                return [f"{error} The {counted(journal.count, 'frame')} before that are done."]
            found = FoundFrame(name=name, stem=stem, second=second)
            if isinstance(image, EmbrError):
                found.failure = str(image)
            else:
                if journal.count:
                    found.objects, follower = follower.step(image)
                else:
                    follower = follower.shown(image, plan.first)
                    found.objects = {n: MaskCandidates.given(m) for n, m in plan.first.items()}
                found.shape = image.shape[0], image.shape[1]
                _write(plan, found, {number: each.pick for number, each in found.objects.items()})
            journal.add(found, follower.to_arrays())


def _settle(
    plan: MaskTrackPlan, journal: TrackJournal, smoothness: float, progress: Progress
) -> Iterator[Entry]:
    links: dict[int, list[MaskLink]] = {number: [] for number in plan.first}
    for index, frame in enumerate(journal):
        for number, candidates in frame.objects.items():
            links[number].append(MaskLink.of(candidates, is_keyframe=index == 0))
    paths = [choose_masks(chain, smoothness) for chain in links.values()]
    frames = (frame for frame in journal if not frame.failure)
    for done, (frame, *choices) in enumerate(zip(frames, *paths, strict=True), 1):
        placings = _write(plan, frame, dict(zip(links, choices, strict=True)))
        yield {
            "file": frame.name,
            "mask": f"{MASKS_FOLDER}/{frame.stem}.png",
            "time": frame.second,
            "width": frame.shape[1],
            "height": frame.shape[0],
            "risk": max(placing.risk for placing in placings.values()),
            "objects": [_described(*item) for item in placings.items()],
        }
        progress(done, journal.count, "Choosing the path")


def _write(
    plan: MaskTrackPlan, frame: FoundFrame, choices: Mapping[int, int]
) -> dict[int, MaskPlacing]:
    placings = without_overlaps({n: MaskPlacing.of(frame.objects[n], choices[n]) for n in choices})
    content = object_map_bytes({n: placing.mask for n, placing in placings.items()}, frame.shape)
    plan.outputs.plan(path := _mask_path(plan.outputs.folder, frame.stem))
    with naming_failures("read", path):
        is_written = path.is_file() and path.read_bytes() == content
    if not is_written:
        save_file(path, content)
    return placings


def _described(number: int, placing: MaskPlacing) -> Entry:
    mask = placing.mask
    box = [mask.left, mask.top, mask.left + mask.width, mask.top + mask.height]
    return {
        "id": number,
        "risk": placing.risk,
        "area": mask.area,
        "box": box if mask.area else None,
    }


def _mask_path(out: Path, stem: str) -> Path:
    return out / MASKS_FOLDER / f"{stem}.png"
