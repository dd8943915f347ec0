"""What DeepLabCut and SLEAP share: skeletons without a class, and tracks that have names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embr_engine.formats.keypoints import imported_pose
from embr_engine.formats.source import Source
from embr_engine.imaging.polygons import check_outline
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import LabelClass, palette_colour
from embr_engine.project.objects import NamedObject, PoseObject, box_around_points

ANIMAL_CLASS = "animal"
HIDDEN_NOTE = "Hidden joints written as visible, as the format has no flag for them"
_TRACK_NAME = "track name"  # in ``imported``: the track's number, a space and its name


def class_for(source: Source, skeleton: Skeleton, name: str = "") -> LabelClass:
    """Declare a class. Without a ``name`` it is the folder's class of these joints, if any."""
    known = [*source.classes, *(source.store.classes().classes if source.store else ())]
    others = {e.name for e in known if e.skeleton and e.skeleton.joints != skeleton.joints}
    alike = [e.name for e in known if e.skeleton and e.name not in others]
    wanted = name or next(iter(alike), ANIMAL_CLASS)
    names = (wanted, *(f"{wanted} {number}" for number in range(2, len(others) + 2)))
    free = next(each for each in names if each not in others)
    entry = LabelClass(name=free, colour=palette_colour(0), skeleton=skeleton)
    if entry not in source.classes:
        source.classes.append(entry)
    return entry


def animal_pose(
    entry: LabelClass,
    places: np.ndarray,
    is_seen: np.ndarray,
    shape: tuple[int, int],
    **fields: Any,
) -> PoseObject:
    """From J×2 places, NaN where there is none. A joint that is not seen is unlabelled."""
    assert entry.skeleton
    is_seen = is_seen & ~np.isnan(places).any(axis=1)
    if is_seen.any():
        check_outline(places[is_seen], shape)
    rows = np.column_stack([np.where(is_seen[:, None], places, 0), 2 * is_seen])
    box = box_around_points(places[is_seen].tolist())
    pose = imported_pose(entry.name, entry.skeleton, rows, box, **fields)
    seen = tuple("visible" if flag else "unlabelled" for flag in is_seen)
    return pose.model_copy(update={"visibility": seen})


def naming_track(track: int | None, name: str) -> dict[str, str]:
    """For ``imported``. It is no format's own, so that one's names reach the other."""
    return {_TRACK_NAME: f"{track} {name}"} if track else {}


def renumbered(item: NamedObject, track: int) -> NamedObject:
    """Its track keeps the name that it came with."""
    _, has_name, name = item.imported.get(_TRACK_NAME, "").partition(" ")
    imported = item.imported | naming_track(track if has_name else None, name)
    return item.model_copy(update={"track": track, "imported": imported})


class TrackNames:
    """The names that an export's tracks came with. A track's number counts within its folder."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, int], str] = {}

    def learn(self, key: str, poses: Sequence[PoseObject]) -> None:
        for pose in poses:
            number, _, name = pose.imported.get(_TRACK_NAME, "").partition(" ")
            if number.isdecimal():
                self._names.setdefault((key.rpartition("/")[0], int(number)), name)

    def of(self, key: str, track: int, stem: str) -> str:
        """A track without a name is called ``stem`` and its number."""
        return self._names.get((key.rpartition("/")[0], track), f"{stem}{track}")
