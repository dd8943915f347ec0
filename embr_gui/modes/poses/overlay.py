"""Skeletons and advice on the canvas."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PySide6.QtGui import QPainter, QPolygonF

from embr_engine.project.objects import Point, PoseObject
from embr_engine.tasks.poses.doubt import joint_doubt, label_disagreement
from embr_engine.tasks.poses.model import is_turned
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import HALO, draw_box, draw_marker, round_pen
from embr_gui.canvas.view import View
from embr_gui.modes.overlay import ModeOverlay
from embr_gui.modes.poses.edits import is_by_hand
from embr_gui.modes.poses.figures import (
    HANDLE_RADIUS,
    draw_bystander,
    draw_figure,
    handles,
    joint_name,
    on_screen,
)
from embr_gui.modes.poses.live import LivePose, problem_of
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController
from embr_gui.widgets.theme import DOUBT, translucent

DISPUTED = 0.5  # the weight of candidates that must be against a given label to point it out

BOX_OPACITY = 0.45
DISC_SHARE = 0.2  # of a joint's spread: at full size, the discs would hide the person
MAX_DISC = 36.0


@dataclass(frozen=True)
class Spread:
    radius: float  # in photo pixels
    chance_wrong: float
    alternatives: tuple[Point, ...]  # where the candidates put the joint


@dataclass(frozen=True)
class JointAdvice:
    spreads: dict[int, Spread]  # by the pose's own joints
    worst: int | None
    words: str


@lru_cache(maxsize=1)  # each step of a slider asks twice
def advise(gallery: GalleryState, item: PoseObject, follows_pick: bool) -> JointAdvice:
    """A pose that follows the pick is doubted where the candidates differ from each other.
    A fixed one is doubted where they differ from it."""
    problem, decision = problem_of(gallery), gallery.decision
    poses = problem.body.joints(gallery.candidates.labellings)
    # Which way it faces is a doubt about no joint in particular.
    poses[is_turned(gallery.candidates.labellings)] = poses[gallery.pick]
    doubt = joint_doubt(poses, decision)
    chances = doubt.chance_wrong
    if not follows_pick:
        sides_only = problem.model.image_sides_only
        verdict = label_disagreement(
            item.labelled,
            poses,
            decision,
            image_sides_only=sides_only,
            skeleton=problem.body.skeleton,
        )
        chances = np.nan_to_num(verdict.joints) if verdict else 0 * chances
    labelled, cards = item.labelled, [group.labelling for group in gallery.groups]
    spreads = {
        joint: Spread(
            float(doubt.spread[place]),
            float(chances[place]),
            tuple(set(map(tuple, poses[cards, place].tolist()))),
        )
        for joint, place in enumerate(problem.body_places)
        if place is not None
        and item.skeleton.joints[joint] in labelled
        and joint not in item.pins
        and not np.isnan(poses[0, place, 0])
    }
    least = 0 if follows_pick else DISPUTED
    suspects = [joint for joint, spread in spreads.items() if spread.chance_wrong > least]
    if not suspects:
        return JointAdvice(spreads, None, "")
    worst = max(suspects, key=lambda joint: (spreads[joint].chance_wrong, spreads[joint].radius))
    name = joint_name(item, worst)
    return JointAdvice(spreads, worst, f"check the {name}" if follows_pick else f"disputed: {name}")


@dataclass(frozen=True)
class PoseDrawing:
    pose: PoseObject | None = None  # the selected one
    others: tuple[PoseObject, ...] = ()
    advice: JointAdvice | None = None


class PoseOverlay(ModeOverlay[PoseDrawing]):
    drawing = PoseDrawing()
    shows_spread = shows_marker = True

    def __init__(
        self, editor: Editor, search: SearchController, canvas: Canvas, live: LivePose
    ) -> None:
        super().__init__(editor, search, canvas)
        self._live = live
        live.changed.connect(self.refresh)

    def refresh(self) -> None:
        others = self.drawing.others
        super().refresh()
        if self.drawing.others != others:
            self._canvas.redraw_all()

    def paint_backdrop(self, painter: QPainter, view: View) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for other in self.drawing.others:
            if not other.labelled:
                _draw_own_box(painter, view, other)
            draw_bystander(painter, view, other)

    def paint(self, painter: QPainter, view: View) -> None:
        pose, advice = self.drawing.pose, self.drawing.advice
        if pose is None:
            return
        _draw_own_box(painter, view, pose)
        if advice and self.shows_spread:
            self._draw_spreads(painter, view, pose, advice)
        draw_figure(painter, view, pose)
        if advice and advice.worst is not None and self.shows_marker:
            draw_marker(painter, view, handles(pose, view)[advice.worst], advice.words)

    def compose(self) -> PoseDrawing:
        editor, live, hovered = self._editor, self._live, self._search.hovered
        pose, gallery = live.pose, live.gallery
        if editor.kind != "pose" or editor.document is None:
            return PoseDrawing()
        shown = (item for item in editor.document.poses if not item.hidden)
        others = tuple(item for item in shown if pose is None or item.id != pose.id)
        if pose is None or pose.hidden:
            return PoseDrawing(None, others)
        if gallery and hovered is not None:
            return PoseDrawing(live.as_card(hovered), others)
        is_open = editor.document.status != "accepted" and live.dragged is None
        if (
            gallery
            and is_open
            and (gallery.is_complete or len(gallery.search_result.candidates) > 1)
        ):
            return PoseDrawing(pose, others, advise(gallery, pose, editor.follows_pick))
        return PoseDrawing(pose, others)

    def _draw_spreads(
        self, painter: QPainter, view: View, pose: PoseObject, advice: JointAdvice
    ) -> None:
        """A disc that grows with the candidates' scatter, and with the chance of being wrong."""
        for joint, spread in advice.spreads.items():
            if point := pose.points[joint]:
                strength = self._canvas.opacity * (0.5 + spread.chance_wrong)
                painter.setPen(round_pen(translucent(HALO, 0.3), 1))
                painter.setBrush(translucent(DOUBT, min(strength, 1)))
                radius = min(HANDLE_RADIUS + DISC_SHARE * spread.radius * view.zoom, MAX_DISC)
                painter.drawEllipse(on_screen(point, view), radius, radius)
        if advice.worst is not None:
            places = advice.spreads[advice.worst].alternatives
            dots = QPolygonF([on_screen(place, view) for place in places])
            for pen in (round_pen(translucent(HALO, 0.7), 5.5), round_pen(DOUBT, 3.5)):
                painter.setPen(pen)
                painter.drawPoints(dots)


def _draw_own_box(painter: QPainter, view: View, item: PoseObject) -> None:
    is_whole = item.box == (0, 0, view.photo_width, view.photo_height)
    if item.box and not (is_whole or is_by_hand(item)):
        painter.setOpacity(BOX_OPACITY)
        draw_box(painter, view, item.box)
        painter.setOpacity(1)
