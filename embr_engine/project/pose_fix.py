"""What an audit proposes for a pose."""

from typing import Self

import numpy as np
from pydantic import model_validator

from embr_engine.base.record import Record
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import Points, PoseObject, box_around_points

_SAME_ANIMAL = 0.25  # of its extent: the median distance between the joints of two labels


class PoseFix(Record):
    skeleton: Skeleton
    before: Points  # the labelled joints; none for a missing animal
    after: Points  # none for a pose that should go

    @model_validator(mode="after")
    def _check_joints(self) -> Self:
        if not len(self.before) == len(self.after) == len(self.skeleton.joints):
            raise ValueError("a fix should have a point for each joint")
        return self

    @property
    def changed(self) -> list[str]:
        joints = zip(self.skeleton.joints, self.before, self.after, strict=True)
        return [name for name, before, after in joints if before != after]

    def holds(self, document: Document, object_id: int | None, label: str) -> bool:
        """False once its pose has been changed, or a missing animal has been labelled."""
        poses = [pose for pose in document.poses if pose.label == label]
        if object_id is None:
            return not any(map(self._is_near, poses))
        joints = zip(self.skeleton.joints, self.before, strict=True)
        before = self.skeleton, {name: point for name, point in joints if point}
        return any(p.id == object_id and (p.skeleton, p.labelled) == before for p in poses)

    def applied(
        self, document: Document, object_id: int | None, label: str, classes: ClassList
    ) -> Document:
        """The fix makes the pose a person's, and no solve moves it."""
        if object_id is None:
            skeleton = classes.skeleton_of(label) or self.skeleton
            places = self.skeleton.places_of(skeleton.joints)
            points = tuple(None if place is None else self.after[place] for place in places)
            item = PoseObject.blank(document.next_id(), label, classes.colour_of(label), skeleton)
            changes: dict[str, object] = {"box": box_around_points(filter(None, points))}
        elif not any(self.after):
            return document.without_object(object_id)
        else:
            item = document.find_pose(object_id)
            moves = list(zip(item.points, self.before, self.after, strict=True))
            points = tuple(now if before == after else after for now, before, after in moves)
            seen = [
                "visible" if after and flag == "unlabelled" else flag
                for after, flag in zip(self.after, item.visibility, strict=True)
            ]
            changes = {"visibility": tuple(seen), "pins": tuple(p for p in item.pins if points[p])}
            if item.box == box_around_points(filter(None, item.points)):  # it held the stray joint
                changes["box"] = box_around_points(filter(None, points))
        changes |= {"points": points, "state": "fixed", "source": "person", "risk": None}
        return document.with_object(item.model_copy(update=changes))

    def _is_near(self, pose: PoseObject) -> bool:
        ours = np.array([point or (np.nan, np.nan) for point in self.after])
        gaps = np.linalg.norm(self.skeleton.arrange(pose.labelled) - ours, axis=1)
        if np.isnan(gaps).all():
            return False
        extent = max((np.nanmax(ours, axis=0) - np.nanmin(ours, axis=0)).max(), 20)
        return bool(np.nanmedian(gaps) < _SAME_ANIMAL * extent)
