"""What pinning, boxing and swapping do to the document."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import cast

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, PoseObject, Source, Visibility, box_around_points
from embr_engine.tasks.poses.task import MIN_BOX, box_within, can_solve
from embr_gui.commands.objects import ObjectCommands
from embr_gui.jobs.requests import NO_OVERRIDES
from embr_gui.modes.poses.figures import joint_name
from embr_gui.modes.poses.live import LivePose
from embr_gui.state.editor import Editor

NEXT_VISIBILITY: dict[Visibility, Visibility] = {
    "visible": "hidden",
    "hidden": "unlabelled",
    "unlabelled": "visible",
}
LIMBS = {
    f"{side} {limb}": tuple(f"{side}_{joint}" for joint in joints)
    for limb, joints in (("arm", ("shoulder", "elbow", "wrist")), ("leg", ("hip", "knee", "ankle")))
    for side in ("left", "right")
} | {"head": ("neck", "head_top")}


def named_limbs(skeleton: Skeleton) -> dict[str, tuple[str, ...]]:
    """A person's five. Of another skeleton, each limb, and each joint that none reaches."""
    if skeleton.is_human:
        return LIMBS
    reached = {joint for limb in skeleton.limbs for joint in limb}
    lone = ((joint, joint) for joint in range(len(skeleton.joints)) if joint not in reached)
    limbs = [tuple(skeleton.joints[joint] for joint in limb) for limb in (*skeleton.limbs, *lone)]
    return {" and ".join(dict.fromkeys(names)).replace("_", " "): names for names in limbs}


def is_by_hand(item: PoseObject) -> bool:
    """Placed joint by joint, or about to be. Its box is then just the one around its joints."""
    is_settled = item.state == "fixed" or not any(item.points)
    return (
        is_settled and not item.start and item.box == box_around_points(filter(None, item.points))
    )


class PoseEdits:
    """A pose that follows the pick is solved again after each. A fixed one changes only there."""

    def __init__(self, editor: Editor, objects: ObjectCommands, live: LivePose) -> None:
        self._editor, self._objects, self._live = editor, objects, live

    @property
    def shown(self) -> PoseObject | None:
        return self._live.pose

    def boxed(
        self,
        document: Document,
        box: Box | None = None,
        source: Source = "person",
        like: PoseObject | None = None,
    ) -> PoseObject:
        """A new one to be solved, in this box or anywhere in the photo.

        ``like`` is a blank pose of its class, if that is not the one that a new object gets.
        """
        item = like or cast(PoseObject, self._objects.fresh_object(document))
        item = item.model_copy(update={"id": document.next_id()})
        return self._in_box(item, box or (0, 0, document.width, document.height), document, source)

    def end_drag(self, joint: int) -> None:
        if pose := self._live.end_drag():
            if item := self._editor.item_of(PoseObject):  # a track may have reached it meanwhile
                pose = pose.model_copy(update={"track": item.track})
            self.store(f"Move the {joint_name(pose, joint)}", pose)

    def toggle_pin(self, joint: int) -> None:
        if pose := self._live.pose:
            text = f"{'Unpin' if joint in pose.pins else 'Pin'} the {joint_name(pose, joint)}"
            self.store(
                text, pose.model_copy(update={"pins": tuple(sorted({*pose.pins} ^ {joint}))})
            )

    def unpin_all(self) -> None:
        if (pose := self._live.pose) and pose.pins:
            self.store("Unpin all joints", pose.model_copy(update={"pins": ()}))

    def swap_sides(self) -> None:
        if pose := self._live.pose:
            self.store("Swap left and right", pose.with_sides_swapped())

    def cycle_visibility(self, joint: int) -> None:
        """The solver does not care, so nothing moves."""
        document, item = self._editor.document, self._editor.item_of(PoseObject)
        if document and item:
            states = list(item.visibility)
            states[joint] = NEXT_VISIBILITY[states[joint]]
            changed = item.model_copy(update={"visibility": tuple(states)})
            text = f"Mark the {joint_name(item, joint)} {states[joint]}"
            self._editor.edit(text, document.with_object(changed))

    def take_limb(self, limb: str, card: int) -> None:
        """Pin the limb's joints where that candidate has them."""
        pose, donor = self._live.pose, self._live.as_card(card)
        if pose and donor:
            names = named_limbs(pose.skeleton)[limb]
            joints = [joint for joint in pose.skeleton.places_of(names) if joint is not None]
            if places := {joint: point for joint in joints if (point := donor.points[joint])}:
                self.store(f"Take the {limb}", pose.with_pins(places))

    def add_people(
        self,
        text: str,
        boxes: Sequence[Box],
        source: Source = "person",
        likes: Sequence[PoseObject] = (),
    ) -> None:
        """A selected pose that has no box of its own and no work on it makes way for the first.

        ``likes`` has a blank pose of each one's class, as for ``boxed``.
        """
        document, item = self._editor.document, self._editor.item_of(PoseObject)
        if document is None:
            return
        for box in boxes:
            _check_size(box, document)
        people: list[PoseObject] = []
        for box, like in zip_longest(boxes, likes):
            person = self.boxed(document, box, source, like)
            if item and not people and self.is_placeholder(item):
                spare = person.model_copy(update={"id": item.id}) if like else item
                person = self._in_box(spare, box, document, source)
            document = document.with_object(person)
            people.append(person)
        self._editor.edit(
            text, document, select=people[0].id, overrides=NO_OVERRIDES, by_model=source == "model"
        )

    def is_placeholder(self, item: PoseObject) -> bool:
        document = self._editor.document
        assert document is not None
        is_unboxed = item.box in (None, (0, 0, document.width, document.height))
        return is_unboxed and not (item.pins or item.track) and item.state != "fixed"

    def set_box(self, box: Box) -> None:
        """Box the selected person again. Imported and placed joints stay where they are."""
        document, item = self._editor.document, self._editor.item_of(PoseObject)
        if document is None or item is None:
            self.add_people("Box a person", [box])
            return
        _check_size(box, document)
        if item.state == "fixed" and (item.start or is_by_hand(item)):
            item = item.model_copy(update={"box": box, "risk": None})
        else:
            item = self._in_box(item, box, document, "person")
        self._editor.edit("Change the box", document.with_object(item), overrides=NO_OVERRIDES)

    def store(self, text: str, pose: PoseObject) -> None:
        editor = self._editor
        assert editor.document is not None
        if is_by_hand(editor.document.find_pose(pose.id)):
            self.store_by_hand(text, pose)
            return
        if editor.follows_pick and can_solve(pose, editor.document.shape, editor.model):
            pose = pose.model_copy(update={"state": "pending"})
        else:
            is_unmoved = pose.points == editor.document.find_pose(pose.id).points
            risk = pose.risk if is_unmoved else None
            pose = pose.model_copy(update={"state": "fixed", "risk": risk})
        editor.edit(text, editor.document.with_object(pose), overrides=NO_OVERRIDES)

    def store_by_hand(self, text: str, pose: PoseObject) -> None:
        """No solve moves it. It may be new to the photo, and goes if all its joints are skipped."""
        editor, document = self._editor, self._editor.document
        assert document is not None
        before = editor.find(pose.id)
        changes: dict[str, object] = {"state": "fixed", "risk": None}
        if not isinstance(before, PoseObject) or is_by_hand(before):
            changes["box"] = box_around_points(filter(None, pose.points))
        pose = pose.model_copy(update=changes)
        if not can_solve(pose, document.shape, editor.model):
            pose = pose.model_copy(update={"pins": ()})
        if set(pose.visibility) == {"unlabelled"} and not any(pose.points):
            if before:
                editor.edit(text, document.without_object(pose.id))
        else:
            editor.edit(text, document.with_object(pose), select=pose.id, overrides=NO_OVERRIDES)

    def _in_box(self, item: PoseObject, box: Box, document: Document, source: Source) -> PoseObject:
        item = item.model_copy(update={"box": box, "hidden": False, "source": source})
        if not can_solve(item, document.shape, self._editor.model):
            return item
        points = tuple(
            point if joint in item.pins or item.start else None
            for joint, point in enumerate(item.points)
        )
        return item.model_copy(update={"points": points, "state": "pending", "risk": None})


def _check_size(box: Box, document: Document) -> None:
    if box_within(box, document.shape) is None:
        raise EmbrError(f"That box is too small: it must be {MIN_BOX} pixels long or more.")
