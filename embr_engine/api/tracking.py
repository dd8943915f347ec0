"""Following objects through a video. Each job imports its own code, so that none waits for all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from embr_engine.api.outcome import Outcome
from embr_engine.api.settings import Cues, networks_of, workers_for
from embr_engine.base.errors import EmbrError, check_choice
from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Progress, no_progress
from embr_engine.decision.steering import Steering
from embr_engine.imaging.skeleton import checked_box
from embr_engine.imaging.video import FrameRange
from embr_engine.networks.cues import DeepCues, kind_of
from embr_engine.networks.weights import fetch_weights
from embr_engine.project.classes import PERSON_CLASS
from embr_engine.tasks.photo_job import Entry
from embr_engine.tasks.poses.task import POSES
from embr_engine.tracking.defaults import (
    DEFAULT_SMOOTHNESS,
    check_length,
    check_smoothness,
    frame_steering,
)

if TYPE_CHECKING:
    from embr_engine.folder.batch import BatchResult


@dataclass(frozen=True, kw_only=True, repr=False)
class Tracked(Outcome):
    """A frame is given by its name, or by its place in ``frames``."""

    joints: tuple[str, ...] = ()  # of poses: those of each class in turn
    _out: Path = Path()
    _entries: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def _of(
        cls, out: Path, result: "BatchResult", entries: list[Entry], joints: tuple[str, ...] = ()
    ) -> Self:
        named = {entry["file"]: entry for entry in entries}
        said = {"lines": result.lines, "problems": result.failures}
        return cls(**said, joints=joints, _out=out.absolute(), _entries=named)

    @property
    def frames(self) -> list[str]:
        return list(self._entries)

    @property
    def risks(self) -> np.ndarray:
        """Of each frame's riskiest object. NaN where no pose was found."""
        people = map(_people_of, self._entries.values())
        return np.array([np.fmax.reduce([_or_nan(p["risk"]) for p in each]) for each in people])

    @property
    def labels(self) -> list[str]:
        """The class of each track of poses."""
        first = next(iter(self._entries.values()), None) if self.joints else None
        return [each.get("label", PERSON_CLASS) for each in _people_of(first)] if first else []

    def masks(self, frame: str | int) -> np.ndarray:
        """H×W uint8, indexed by object, read from the output folder."""
        from PIL import Image

        if self.joints:
            raise EmbrError("Poses were followed, so there are no masks. Give mask= to get them.")
        path = self._out / self._entry(frame)["mask"]
        with naming_failures("read", path), Image.open(path) as picture:
            return np.array(picture)

    def poses(self, frame: str | int) -> np.ndarray:
        """Tracks × joints × (x, y), in the order of the boxes. NaN for what is not there."""
        if not self.joints:
            raise EmbrError("Masks were followed, so there are no poses.")
        entry, poses = self._entry(frame), []
        for each in _people_of(entry):
            names = entry["skeletons"][each["label"]]["joints"] if "label" in each else self.joints
            points = dict(zip(names, each["joints"] or (), strict=False))
            poses.append([points.get(joint) or (np.nan, np.nan) for joint in self.joints])
        return np.array(poses, float)

    def _entry(self, frame: str | int) -> Entry:
        try:
            return self._entries[frame if isinstance(frame, str) else self.frames[frame]]
        except LookupError:
            raise EmbrError(f"The {len(self._entries):,} frames have no frame {frame!r}.") from None


def track(
    source: Path | str,
    out: Path | str,
    *,
    mask: Path | str | np.ndarray | None = None,
    boxes: Iterable[Sequence[float]] = (),
    first: int = 1,
    last: int | None = None,
    every: int = 1,
    smoothness: float = DEFAULT_SMOOTHNESS,
    cues: Cues = None,
    model: Path | str | None = None,
    steering: Steering | None = None,
    save_frames: bool = False,
    jobs: int | None = 1,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Tracked:
    """Follow the objects of the first frame's ``mask``, or else poses, and write to ``out``."""
    check_smoothness(smoothness)
    source, out, frames = Path(source), Path(out), FrameRange(first, last, every)
    advice = "Each of boxes is (left, top, right, bottom) in pixels"
    corners = [checked_box(box, f"{advice}, not {box!r}.") for box in boxes]
    if mask is not None:
        if corners or model or steering or save_frames:
            raise EmbrError("boxes, model, steering and save_frames are for poses, not for a mask.")
        given = mask if isinstance(mask, np.ndarray) else Path(mask)
        return _track_masks(source, given, out, frames, smoothness, cues, progress)
    from embr_engine.folder.pose_tracking import plan_pose_track, track_poses

    chosen = POSES.default_model if model is None else POSES.load_model(model)
    networks = networks_of(cues or chosen.default_cues)
    if chosen.trained_for not in (None, kind_of(networks)):
        raise EmbrError(f"{model} works with {chosen.trained_for} cues only, so leave out cues.")
    chosen = chosen.with_cues(networks)
    steering = steering or frame_steering(deep=chosen.is_deep)
    check_choice("loss", steering.loss, POSES.losses)
    workers = workers_for(chosen, jobs, scheduler)
    plan = plan_pose_track(source, out, corners, frames, save_frames)
    check_length(len(plan.frames.stems), steering.candidates)
    sam = networks.sam if networks else None
    for network in filter(None, (*chosen.networks.values(), sam)):
        _fetch(network, progress)
    result, entries = track_poses(plan, chosen, steering, smoothness, sam, workers, progress)
    classes = chosen.parameters.classes
    joints = dict.fromkeys(joint for each in classes for joint in each.skeleton.joints)
    return Tracked._of(out, result, entries, tuple(joints))


def _track_masks(
    source: Path,
    mask: Path | np.ndarray,
    out: Path,
    frames: FrameRange,
    smoothness: float,
    cues: Cues,
    progress: Progress,
) -> Tracked:
    from embr_engine.folder.mask_tracking import plan_mask_track, track_masks

    if (networks := networks_of(cues or DeepCues())) is None:
        raise EmbrError("Masks are followed by SAM 2, so leave out --cues classic.")
    plan = plan_mask_track(source, mask, out, frames)
    _fetch(networks.sam, progress)
    return Tracked._of(out, *track_masks(plan, networks.sam, smoothness, progress))


def _fetch(network: str, progress: Progress) -> None:
    fetch_weights(network, lambda done, total: progress(done, total, f"Downloading {network}"))


def _people_of(entry: Entry) -> list[Entry]:
    people: list[Entry] = entry.get("people", [entry])
    return people


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value
