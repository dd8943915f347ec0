"""Between a track and the ordinary poses that stand for it in its frames' documents."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.document import Document
from embr_engine.project.objects import Points, PoseObject
from embr_engine.tasks.poses.model import PoseModel
from embr_engine.tasks.poses.task import is_from_behind
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.members import with_new_member, without_member
from embr_engine.tracking.track_file import Person

_SAME_PERSON = 1.5  # the median joint's distance, in units of PCK's tolerance


@dataclass(frozen=True, eq=False)
class Placing:
    """What the track has for one frame."""

    pose: np.ndarray  # J×2, with the model's left and right
    from_behind: bool
    risk: float
    frame: FrameCandidates
    is_present: bool  # if not, the frame is to have no pose

    def points(self, skeleton: Skeleton) -> Points:
        own = self.frame.skeleton
        pose = self.pose[own.mirror_order] if self.from_behind else self.pose
        points = [None if np.isnan(x) else (x, y) for x, y in pose.round(1).tolist()]
        places = own.places_of(skeleton.joints)
        return tuple(None if place is None else points[place] for place in places)


class Keyframe(NamedTuple):
    pose: np.ndarray  # with the model's left and right
    from_behind: bool


def tracked_pose(document: Document, number: int) -> PoseObject | None:
    return next((item for item in document.poses if item.track == number), None)


def is_keyframe(item: PoseObject) -> bool:
    """Pinned, chosen, accepted or imported: the track must pass through it."""
    return bool(item.pins) or item.state == "fixed"


def keyframe_of(item: PoseObject, skeleton: Skeleton = PoseModel.skeleton) -> Keyframe:
    pose, from_behind = skeleton.arrange(item.labelled), is_from_behind(item)
    return Keyframe(pose[skeleton.mirror_order] if from_behind else pose, from_behind)


def with_tracked(document: Document, number: int, person: Person, placing: Placing) -> Document:
    """With a pose of the track. One that stands there already, and is in no track, joins it."""
    if tracked_pose(document, number) or not placing.is_present:
        return document
    skeleton = placing.frame.skeleton
    found = np.array([point or (np.nan,) * 2 for point in placing.points(skeleton)])
    for item in document.poses:
        if item.track is None and _is_same_person(item, found, skeleton):
            return document.with_object(item.model_copy(update={"track": number}))
    item = PoseObject.blank(document.next_id(), person.label, person.colour, person.skeleton)
    return with_new_member(document, item.model_copy(update={"track": number}))


def with_placing(document: Document, number: int, placing: Placing) -> Document:
    """The very same document, unless it has a pose that follows the track and stands elsewhere."""
    item = tracked_pose(document, number)
    if item is None or not item.follows_track:
        return document
    if not placing.is_present:
        return without_track(document, number)
    # A joint that the candidates lack, such as a renamed one, keeps its place.
    known = placing.frame.skeleton.places_of(item.skeleton.joints)
    moves = zip(known, item.points, placing.points(item.skeleton), strict=True)
    changes = {
        "source": "model",
        "points": tuple(before if place is None else after for place, before, after in moves),
        "swapped": placing.from_behind != (is_from_behind(item) != item.swapped),
        "box": placing.frame.box or (0, 0, document.width, document.height),
        "risk": round(placing.risk, 4),
        "cues": "deep" if placing.frame.is_deep else "classic",
    }
    placed = item.model_copy(update=changes)
    return document if placed == item else document.with_object(placed)


def without_track(document: Document, number: int) -> Document:
    if (item := tracked_pose(document, number)) is None:
        return document
    is_marked = item.start or item.attributes or set(item.visibility) != {"visible"}
    return without_member(document, item, bool(is_marked) or not item.follows_track)


def _is_same_person(item: PoseObject, found: np.ndarray, skeleton: Skeleton) -> bool:
    pose = skeleton.arrange(item.labelled)
    for errors in (joint_errors(pose, found), joint_errors(pose[skeleton.mirror_order], found)):
        if (errors <= _SAME_PERSON).sum() > (~np.isnan(errors)).sum() / 2:
            return True
    return False
