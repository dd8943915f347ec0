"""Placing a pose by hand, joint after joint. How far it has come is told by the pose itself."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from PySide6.QtCore import QObject, Signal

from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.objects import Point, PoseObject, Visibility
from embr_engine.tasks.poses.task import PoseModelFile
from embr_engine.tasks.task import Model
from embr_gui.commands.objects import ObjectCommands
from embr_gui.modes.poses.edits import PoseEdits, is_by_hand
from embr_gui.modes.poses.figures import joint_name
from embr_gui.state.editor import Editor

SKIP_KEY = "Q"


class Target(NamedTuple):
    """What the next click places."""

    pose: PoseObject
    joint: int
    is_new: bool = False  # the pose is not on the photo yet


def solved_skeleton(item: PoseObject, model: Model) -> Skeleton | None:
    """That of the model for its class. None while there is none."""
    if not isinstance(model, PoseModelFile):
        return None
    is_learned = model.learned and model.learned.for_class(item.label, item.skeleton)
    return model.skeleton_for(item) if is_learned or item.skeleton.is_human else None


class Placer(QObject):
    changed = Signal()  # by choosing a joint, which is no edit

    def __init__(self, editor: Editor, objects: ObjectCommands, edits: PoseEdits) -> None:
        super().__init__(editor)
        self._editor, self._objects, self._edits = editor, objects, edits
        self._chosen: int | None = None
        editor.switched.connect(self.forget_choice)

    @property
    def next_pose(self) -> PoseObject | None:
        """A blank one of the class that a new object gets."""
        document = self._editor.document
        if document is None or self._editor.kind != "pose":
            return None
        return cast(PoseObject, self._objects.fresh_object(document))

    def has_model(self, item: PoseObject) -> bool:
        return solved_skeleton(item, self._editor.model) is not None

    @property
    def target(self) -> Target | None:
        item = self._editor.item_of(PoseObject)
        if item and not (item.hidden or item.crowd):
            if self._chosen is not None and self._chosen < len(item.points):
                return Target(item, self._chosen)
            if waiting := self._waiting(item):
                return Target(item, waiting[0])
        fresh = self.next_pose
        return Target(fresh, 0, is_new=True) if fresh and not self.has_model(fresh) else None

    def choose(self, joint: int) -> None:
        """The selected pose's, out of turn."""
        self._chosen = joint
        self.changed.emit()

    def forget_choice(self) -> bool:
        chosen, self._chosen = self._chosen, None
        if chosen is not None:
            self.changed.emit()
        return chosen is not None

    def place(self, point: Point, visibility: Visibility = "visible") -> None:
        if target := self.target:
            self._set("Place", target, point, visibility)

    def skip(self) -> None:
        if target := self.target:
            self._set("Skip", target, None, "unlabelled")

    def add(self, places: Sequence[Point | None]) -> None:
        if pose := self.next_pose:
            self._edits.store_by_hand(
                "Place a pose", pose.model_copy(update={"points": (*places,)})
            )

    def last_placed(self) -> Target | None:
        """The joint before the next, while a pose is half placed."""
        target = self.target
        if target and target.joint and self._chosen is None and is_by_hand(target.pose):
            return Target(target.pose, target.joint - 1)
        return None

    def take_back(self, target: Target) -> None:
        self._set("Take back", target, None, "visible")

    def _waiting(self, item: PoseObject) -> list[int]:
        """A model's pose waits only for joints that were added to its skeleton since."""
        joints = zip(item.points, item.visibility, strict=True)
        empty = [
            at for at, (point, seen) in enumerate(joints) if not point and seen != "unlabelled"
        ]
        solved = solved_skeleton(item, self._editor.model)
        if solved is None or is_by_hand(item):
            return empty
        places = solved.places_of(item.skeleton.joints)
        return [] if item.skeleton.is_human else [at for at in empty if places[at] is None]

    def _set(self, verb: str, target: Target, point: Point | None, seen: Visibility) -> None:
        self.forget_choice()
        pose, joint, _ = target
        text = f"{verb} the {joint_name(pose, joint)}"
        by_hand = is_by_hand(pose) or not self.has_model(pose)
        pose = pose if by_hand else self._edits.shown or pose
        points, visibility = list(pose.points), list(pose.visibility)
        points[joint], visibility[joint] = point, seen
        pins = {*pose.pins, joint} if point and not by_hand else {*pose.pins} - {joint}
        changes = {"points": (*points,), "visibility": (*visibility,), "pins": (*sorted(pins),)}
        pose = pose.model_copy(update=changes)
        (self._edits.store_by_hand if by_hand else self._edits.store)(text, pose)
