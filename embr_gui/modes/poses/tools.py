"""Placing and dragging joints, dragging boxes, and taking a limb from another candidate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from embr_engine.imaging.pose_measures import PCK_SHARE, pose_size
from embr_engine.project.objects import Box, PoseObject
from embr_gui.canvas.drawing import draw_tag, draw_with_halo
from embr_gui.canvas.tool import BoxTool, Tool
from embr_gui.canvas.view import View
from embr_gui.modes.poses.edits import PoseEdits, named_limbs
from embr_gui.modes.poses.figures import SIDE_COLOURS, from_canvas, handles, joint_name, on_screen
from embr_gui.modes.poses.live import LivePose, problem_of
from embr_gui.modes.poses.overlay import PoseOverlay
from embr_gui.modes.poses.placing import Placer, Target
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.theme import DOUBT

GRAB_DISTANCE = 12.0  # on screen, as are the next two
MIN_DRAG = 3.0
LIMB_REACH = 40.0
OFFERS_A_LIMB = 6

# The fields that the solver, and the tracker, may change while a joint is held.
_ANSWER = {
    "points",
    "turned",
    "risk",
    "state",
    "entropy",
    "accuracy",
    "outline_accuracy",
    "checked",
    "cues",
}
_PLACING = {"box", "swapped", "track", "source"}


def nearest_joint(
    poses: Iterable[PoseObject], point: QPointF, view: View, favourite: int | None
) -> tuple[PoseObject, int] | None:
    """Of the first pose that has a handle within reach of this point on the photo.

    Joints often lie on one another, and then the favourite is taken.
    """
    place = view.transform.map(point)
    for pose in poses:
        distances = {joint: QLineF(at, place).length() for joint, at in handles(pose, view).items()}
        if distances and min(distances.values()) <= GRAB_DISTANCE:
            return pose, min(distances, key=lambda joint: (distances[joint], joint != favourite))
    return None


class JointTool(Tool):
    hint = (
        "Drag a joint to pin it, or a box around a person. Right click a joint: hidden, unlabelled."
    )
    cursor = Qt.CursorShape.ArrowCursor

    def __init__(
        self,
        editor: Editor,
        live: LivePose,
        edits: PoseEdits,
        placer: Placer,
        overlay: PoseOverlay,
        add_person: Callable[[Box], None],
    ) -> None:
        self._editor, self._live, self._edits, self._overlay = editor, live, edits, overlay
        self._boxing = BoxTool("", lambda box: add_person(box) if box else None)
        self._placer = placer
        self._placing: tuple[QPointF, bool] | None = None  # where, and whether by the left button
        self._joint: int | None = None
        self._pressed_at = QPointF()
        self._pins_on_click = False
        self._pose_at_press: PoseObject | None = None
        editor.changed.connect(self._cancel_if_overtaken)

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        """While a pose is half placed, a click places its next joint even on another's handle."""
        target, found = self._placer.target, self._under(point, view)
        is_half_placed = target is not None and not target.is_new
        self._pressed_at = point
        if found and target and is_half_placed and found[0].id != target.pose.id:
            found = None
        if target and (found is None or (is_half_placed and is_left)):
            self._placing = point, is_left
        if found is None:
            if target is None or self._placer.has_model(target.pose):
                self._boxing.press(point, is_left, view)
            return
        pose, joint = found
        was_selected = self._editor.item is not None and self._editor.item.id == pose.id
        self._editor.select(pose.id)
        if is_left:
            self._joint = joint
            self._pose_at_press = self._editor.item_of(PoseObject)
            self._pins_on_click = was_selected and self._placer.has_model(pose)
        elif pose.points[joint]:
            self._edits.cycle_visibility(joint)

    def drag(self, point: QPointF, view: View) -> None:
        self._boxing.drag(point, view)
        is_far = QLineF(point, self._pressed_at).length() * view.zoom >= MIN_DRAG
        if self._placing and is_far:
            target = self._placer.target
            is_adjusting = (
                self._joint is None and target and not self._placer.has_model(target.pose)
            )
            self._placing = (point, self._placing[1]) if is_adjusting else None
        if self._joint is not None and (is_far or self._live.dragged):
            self._live.drag(self._joint, from_canvas(point))

    def release(self) -> None:
        joint, self._joint, placing, self._placing = self._joint, None, self._placing, None
        if placing:
            self._boxing.cancel()
            self._placer.place(from_canvas(placing[0]), "visible" if placing[1] else "hidden")
        elif joint is None:
            self._boxing.release()
        elif self._live.dragged:
            self._edits.end_drag(joint)
        elif self._pins_on_click:
            self._edits.toggle_pin(joint)

    def cancel(self) -> bool:
        joint, self._joint, placing, self._placing = self._joint, None, self._placing, None
        if joint is not None:
            self._live.end_drag()
        was_chosen = self._placer.forget_choice()
        return self._boxing.cancel() or joint is not None or placing is not None or was_chosen

    def backspace(self, pointer: QPointF | None, view: View) -> Callable[[], object] | None:
        last = self._placer.last_placed()
        return partial(self._placer.take_back, last) if last else None

    def cursor_at(self, point: QPointF, view: View) -> Qt.CursorShape:
        return Qt.CursorShape.CrossCursor if self._target_at(point, view) else self.cursor

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        self._boxing.paint(painter, view, pointer)
        if (
            pointer is not None
            and not self._live.dragged
            and (target := self._target_at(pointer, view))
        ):
            _draw_prompt(painter, view, target, view.transform.map(pointer))
            return
        if self._live.dragged and self._joint is not None:
            found: tuple[PoseObject, int] | None = self._live.dragged, self._joint
        else:
            found = None if pointer is None else self._under(pointer, view)
        if found and (place := handles(found[0], view).get(found[1])) is not None:
            pose, joint = found
            states = [pose.visibility[joint]] * (pose.visibility[joint] != "visible")
            words = ", ".join(
                [joint_name(pose, joint), *states, *["pinned"] * (joint in pose.pins)]
            )
            draw_with_halo(painter, "#ffffff", 1.2, lambda: painter.drawEllipse(place, 11, 11))
            draw_tag(painter, view, place, words, "#ffffff", is_above=True)

    def _target_at(self, point: QPointF, view: View) -> Target | None:
        target = self._placer.target
        return None if target and target.is_new and self._under(point, view) else target

    def _under(self, point: QPointF, view: View) -> tuple[PoseObject, int] | None:
        pose, document = self._live.pose, self._editor.document
        if document is None:
            return None
        others = [item for item in reversed(document.poses) if not pose or item.id != pose.id]
        shown = (item for item in (pose, *others) if item and not item.hidden)
        advice = self._overlay.drawing.advice
        return nearest_joint(shown, point, view, advice.worst if advice else None)

    def _cancel_if_overtaken(self) -> None:
        """A key changed the pose in mid-drag, and letting go would undo that."""
        if self._joint is None:
            return
        before, now = self._pose_at_press, self._editor.item_of(PoseObject)
        unasked = _ANSWER | _PLACING if now and now.follows_track else _ANSWER
        if not (before and now) or before.model_dump(exclude=unasked) != now.model_dump(
            exclude=unasked
        ):
            self.cancel()


def _draw_prompt(painter: QPainter, view: View, target: Target, place: QPointF) -> None:
    """The joint's name at the pointer, and the limbs that it would complete."""
    pose, joint, is_new = target
    colour = SIDE_COLOURS[pose.skeleton.sides[joint]]
    ends = (pose.points[sum(limb) - joint] for limb in pose.skeleton.limbs if joint in limb)
    lines = [QLineF(on_screen(end, view), place) for end in ends if end]
    painter.setOpacity(0.6)
    draw_with_halo(painter, colour, 1, lambda: painter.drawLines(lines))
    painter.setOpacity(1)
    words = f"new {pose.label}: " * is_new + joint_name(pose, joint)
    draw_tag(painter, view, place, words, colour, is_above=True)


@dataclass(frozen=True, eq=False)
class LimbOffer:
    """One candidate's limb."""

    limb: str
    card: int
    number: int  # the candidate's, as the status bar gives it
    joints: np.ndarray


def limbs_of(gallery: GalleryState) -> dict[str, list[int]]:
    """The limbs that both the model and the pose have, with their joints in the model."""
    problem = problem_of(gallery)
    pick = problem.body.joints(gallery.labelling(gallery.pick))
    held, named = problem.body.skeleton.places_of, named_limbs(problem.item.skeleton)
    limbs = {limb: [at for at in held(names) if at is not None] for limb, names in named.items()}
    return {
        limb: places
        for limb, places in limbs.items()
        if len(places) == len(named[limb]) and set(places) <= set(problem.body_places)
        if not np.isnan(pick[places]).any()
    }


def limb_offers(gallery: GalleryState) -> list[LimbOffer]:
    """For each limb, the least risky few that are far enough apart to be told apart."""
    poses = problem_of(gallery).body.joints(gallery.candidates.labellings)
    apart, offers = PCK_SHARE * pose_size(poses[gallery.pick]), []
    for limb, places in limbs_of(gallery).items():
        kept: list[LimbOffer] = []
        for group in sorted(gallery.groups, key=lambda group: group.risk):
            joints = poses[group.labelling, places]
            if all(np.linalg.norm(joints - each.joints, axis=1).max() > apart for each in kept):
                kept.append(LimbOffer(limb, group.labelling, group.first + 1, joints))
            if len(kept) == OFFERS_A_LIMB:
                break
        offers += kept
    return offers


def _draw_limb(painter: QPainter, line: QPolygonF) -> None:
    if line.first() == line.last():  # a joint that no limb reaches
        painter.drawEllipse(line.first(), 4, 4)
    else:
        painter.drawPolyline(line)


class LimbTool(Tool):
    hint = "The thin lines are other candidates’ limbs. Click one to take it and pin it."
    cursor = Qt.CursorShape.PointingHandCursor
    repeats = False

    def __init__(self, live: LivePose, edits: PoseEdits) -> None:
        self._live, self._edits = live, edits
        self._known: tuple[GalleryState | None, list[LimbOffer]] = None, []

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        if is_left and (offer := self._nearest(point, view)):
            self._edits.take_limb(offer.limb, offer.card)

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        def line(offer: LimbOffer) -> QPolygonF:
            return QPolygonF([on_screen(joint, view) for joint in offer.joints.tolist()])

        def draw_all() -> None:
            for offer in self._offers():
                _draw_limb(painter, line(offer))

        painter.setOpacity(0.7)
        draw_with_halo(painter, DOUBT, 1, draw_all)
        painter.setOpacity(1)
        if pointer is not None and (near := self._nearest(pointer, view)):
            draw_with_halo(painter, DOUBT, 3.5, lambda: _draw_limb(painter, line(near)))
            words = f"{near.limb} of candidate {near.number}"
            draw_tag(painter, view, view.transform.map(pointer), words, DOUBT, is_above=True)

    def _offers(self) -> list[LimbOffer]:
        if (gallery := self._live.gallery) is not self._known[0]:
            self._known = gallery, limb_offers(gallery) if gallery else []
        return self._known[1]

    def _nearest(self, point: QPointF, view: View) -> LimbOffer | None:
        if not (offers := self._offers()):
            return None
        starts, ends = (
            np.array([offer.joints[order] for offer in offers]) for order in ([0, -2], [1, -1])
        )
        along, towards = ends - starts, np.array(from_canvas(point)) - starts
        shares = (along * towards).sum(axis=2) / np.maximum((along * along).sum(axis=2), 1e-9)
        gaps = np.linalg.norm(towards - shares.clip(0, 1)[..., None] * along, axis=2).min(axis=1)
        return offers[int(gaps.argmin())] if gaps.min() * view.zoom <= LIMB_REACH else None
