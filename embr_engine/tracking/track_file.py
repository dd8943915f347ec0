"""``track-N.npz``: a track's candidates, so that it can be solved again on another day.

The poses and the mends are in the frames' documents. All that is here can be searched again.
"""

import io
import re
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from embr_engine.base.files import naming_failures, open_atomically, read_bounded
from embr_engine.base.npz import unpack_arrays
from embr_engine.base.record import Colour, Record, UnreadableError, parse_stored
from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_engine.imaging.video import MAX_FRAMES
from embr_engine.project.objects import FARTHEST, Box
from embr_engine.project.store import Store
from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS, MAX_CANDIDATES, MAX_SMOOTHNESS
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.motion import KEPT_SIDE, Motion
from embr_engine.tracking.track import Track

_MAX_MEGABYTES = 200
_STEM = re.compile(r"track-([1-9][0-9]{0,8})")


class Person(Record):
    """Whom a track follows, and how."""

    label: str
    colour: Colour
    skeleton: Skeleton
    from_behind: bool = False  # until a mend says otherwise
    smoothness: float = Field(default=DEFAULT_SMOOTHNESS, ge=0, le=MAX_SMOOTHNESS)


class _Entry(Record):
    poses: int = Field(ge=1, le=MAX_CANDIDATES)
    box: Box | None
    cues: Literal["classic", "deep"]
    has_motion: bool  # from the frame before
    presence: float = Field(default=0, allow_inf_nan=False)  # version 1 has a person on every frame


class _Header(Record):
    version: Literal[1, 2] = 2
    person: Person
    skeleton: Skeleton = BODY  # of the candidates, which is the model's
    frames: tuple[_Entry, ...] = Field(min_length=1, max_length=MAX_FRAMES)


def track_path(store: Store, directory: str, number: int) -> Path:
    """``directory`` is what its frames' keys start with: empty, or ending in a slash."""
    return store.document_path(f"{directory}track-{number}").with_suffix(".npz")


def stored_tracks(store: Store, directory: str, suffix: str = ".npz") -> list[int]:
    paths = track_path(store, directory, 1).parent.glob(f"track-*{suffix}")
    return sorted(int(match[1]) for path in paths if (match := _STEM.fullmatch(path.stem)))


def save_track(path: Path, track: Track, person: Person) -> None:
    frames, motions = track.frames, [link.motion for link in track.links if link]
    entries = tuple(
        _Entry(
            poses=len(frame.poses),
            box=frame.box,
            cues="deep" if frame.is_deep else "classic",
            has_motion=link is not None,
            presence=frame.presence,
        )
        for frame, link in zip(frames, [None, *track.links], strict=True)
    )
    header = _Header(person=person, skeleton=track.skeleton, frames=entries)
    with naming_failures("save", path), open_atomically(path) as file:
        np.savez(
            file,
            header=np.frombuffer(header.model_dump_json().encode(), np.uint8),
            names=np.array(track.names),  # not in the header: a file's name need not be Unicode
            poses=np.concatenate([frame.poses for frame in frames]),
            costs=np.concatenate([frame.costs for frame in frames]),
            risks=np.concatenate([frame.risks for frame in frames]),
            regions=np.array([motion.region for motion in motions]),
            shifts=np.array([motion.shifts for motion in motions]),
        )


def load_track(path: Path) -> tuple[Track, Person]:
    with naming_failures("read", path):
        content = io.BytesIO(read_bounded(path, _MAX_MEGABYTES))
    try:
        arrays = unpack_arrays(content, _MAX_MEGABYTES)
        header = parse_stored(_Header, arrays["header"].tobytes(), path)
        return _assembled(header, arrays), header.person
    except (ValueError, TypeError, KeyError, StopIteration) as error:
        raise UnreadableError(f"{path} is damaged ({error}).") from error


def _assembled(header: _Header, arrays: dict[str, np.ndarray]) -> Track:
    ends = np.cumsum([entry.poses for entry in header.frames])
    poses = arrays["poses"].reshape(ends[-1], len(header.skeleton.joints), 2)
    costs, risks = (arrays[name].reshape(ends[-1]) for name in ("costs", "risks"))
    regions = arrays["regions"].astype(np.float32).reshape(-1, 2, 2)
    shifts = arrays["shifts"].reshape(len(regions), 2, KEPT_SIDE, KEPT_SIDE)
    names, places = arrays["names"], (poses[~np.isnan(poses)], regions, shifts)
    checks = (
        names.ndim == 1 and names.dtype.kind == "U" and len(set(names)) == len(names),
        all((np.abs(each.astype(float)) <= FARTHEST / 100).all() for each in places),
        not np.isnan(poses).all(axis=(1, 2)).any(),
        (np.abs(costs) <= 2).all() and (np.abs(risks - 0.5) <= 0.5).all(),
        (regions[:, 1] - regions[:, 0] >= 1).all(),
    )
    if not all(checks):
        raise ValueError("it holds values that no track has")
    track, motions = Track(), map(Motion, regions, shifts)
    for name, entry, end in zip(names.tolist(), header.frames, ends, strict=True):
        own = slice(end - entry.poses, end)
        is_deep = entry.cues == "deep"
        frame = FrameCandidates(
            poses[own], costs[own], risks[own], entry.box, is_deep, entry.presence, header.skeleton
        )
        track.append(name, frame, next(motions) if entry.has_motion else None)
    return track
