"""Following objects through a video. Each job imports its own code, so that none waits for all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from embr_engine.api.outcome import Outcome
from embr_engine.api.settings import Cues, networks_of, workers_for
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.workers import Workers
from embr_engine.decision.steering import Steering
from embr_engine.imaging.skeleton import Box
from embr_engine.imaging.video import FrameRange
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import fetch_weights
from embr_engine.tasks.photo_job import Entry
from embr_engine.tasks.poses.task import POSES
from embr_engine.tasks.task import Model
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS, check_smoothness, frame_steering

if TYPE_CHECKING:
    from embr_engine.folder.batch import BatchResult
    from embr_engine.folder.tracking import TrackPlan


@dataclass(frozen=True, kw_only=True, repr=False)
class Tracked(Outcome):
    """A frame is given by its name, or by its place in ``frames``."""

    joints: tuple[str, ...] = ()  # of poses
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
        people = (entry.get("people", [entry]) for entry in self._entries.values())
        return np.array([np.fmax.reduce([_or_nan(p["risk"]) for p in each]) for each in people])

    def masks(self, frame: str | int) -> np.ndarray:
        """H×W uint8, indexed by object, read from the output folder."""
        from PIL import Image

        if self.joints:
            raise EmbrError("Poses were followed, so there are no masks. Give mask= to get them.")
        path = self._out / self._entry(frame)["mask"]
        with naming_failures("read", path), Image.open(path) as picture:
            return np.array(picture)

    def poses(self, frame: str | int) -> np.ndarray:
        """People × joints × (x, y), in the order of the boxes. NaN for what is not there."""
        if not self.joints:
            raise EmbrError("Masks were followed, so there are no poses.")
        entry, nobody = self._entry(frame), [None] * len(self.joints)
        people = (each["joints"] or nobody for each in entry.get("people", [entry]))
        return np.array([[point or (np.nan, np.nan) for point in pose] for pose in people], float)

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
    jobs: int | None = 1,
    progress: Progress = no_progress,
) -> Tracked:
    """Follow the objects of the first frame's ``mask``, or else poses, and write to ``out``."""
    check_smoothness(smoothness)
    source, out, frames = Path(source), Path(out), FrameRange(first, last, every)
    corners = list(map(_as_box, boxes))
    if mask is not None:
        if corners or model:
            raise EmbrError("boxes and model are for poses, not for a mask.")
        given = mask if isinstance(mask, np.ndarray) else Path(mask)
        return _track_masks(source, given, out, frames, smoothness, cues, progress)
    from embr_engine.folder.tracking import plan_track

    chosen = POSES.default_model if model is None else POSES.load_model(model)
    networks = networks_of(cues or chosen.default_cues)
    if chosen.trained_for not in (None, "deep" if networks else "classic"):
        raise EmbrError(f"{model} works with {chosen.trained_for} cues only, so leave out cues.")
    chosen = chosen.with_cues(networks)
    steering, workers = frame_steering(deep=chosen.is_deep), workers_for(chosen, jobs, None)
    plan = plan_track(source, out, corners, [Path(model)] if model else [], progress, frames)
    return track_poses(plan, chosen, steering, smoothness, workers, progress)


def track_poses(
    plan: "TrackPlan",
    model: Model,
    steering: Steering,
    smoothness: float,
    workers: Workers,
    progress: Progress,
) -> Tracked:
    from embr_engine.folder.tracking import track_frames

    for network in model.networks.values():
        _fetch(network, progress)
    if plan.boxes and (cues := model.parameters.cues):
        _fetch(cues.sam, progress)
    found = track_frames(plan, model, steering, smoothness, workers, progress)
    return Tracked._of(plan.outputs.folder, *found, model.parameters.skeleton.joints)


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


def _as_box(corners: Sequence[float]) -> Box:
    try:
        left, top, right, bottom = map(float, corners)
    except (TypeError, ValueError):
        left = top = right = bottom = np.nan
    if not (left < right and top < bottom and np.isfinite(right - left + bottom - top)):
        raise EmbrError(f"Each of boxes is (left, top, right, bottom) in pixels, not {corners!r}.")
    return left, top, right, bottom


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value
