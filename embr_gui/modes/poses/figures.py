"""Drawing a skeleton on the canvas and on a card, and where its handles are."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF, QTransform

from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import Side, Skeleton
from embr_engine.project.objects import Point, PoseObject
from embr_gui.canvas.drawing import HALO, draw_with_halo, round_pen
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.view import View
from embr_gui.modes.poses.live import problem_of
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.theme import DOUBT, INSIDE, OUTSIDE, translucent

SIDE_COLOURS: dict[Side, str] = {"left": OUTSIDE, "right": INSIDE, "middle": "#f4f6f8"}
HANDLE_RADIUS = 5.0
EDGE = 9  # a handle that waits at the canvas's edge stands this far in

MARGIN = 1.1  # the picture over the joints' extent
BORDER = 0.1  # of their longer side, added to both
DOT = 3  # on a card, a joint is so much wider than a limb
NOTICEABLE = 0.5  # of the distance at which a joint counts as wrong


def joint_name(item: PoseObject, joint: int) -> str:
    return item.skeleton.joints[joint].replace("_", " ")


def on_screen(point: Sequence[float], view: View) -> QPointF:
    """A pose's points count pixel centres, and the canvas counts pixel corners."""
    return view.to_screen(point[0] + 0.5, point[1] + 0.5)


def from_canvas(point: QPointF) -> Point:
    return round(point.x() - 0.5, 2), round(point.y() - 0.5, 2)


def handles(item: PoseObject, view: View) -> dict[int, QPointF]:
    """On screen. A joint outside the photo never leaves the canvas, so it can always be grabbed."""
    places = {}
    for joint, point in enumerate(item.points):
        if point:
            place = places[joint] = on_screen(point, view)
            if not view.photo_rect.contains(place):
                place.setX(min(max(place.x(), EDGE), view.width - EDGE))
                place.setY(min(max(place.y(), EDGE), view.height - EDGE))
    return places


def limb_colours(skeleton: Skeleton) -> list[str]:
    sides = skeleton.sides
    ends = ({sides[start], sides[end]} - {"middle"} for start, end in skeleton.limbs)
    return [SIDE_COLOURS[each.pop() if len(each) == 1 else "middle"] for each in ends]


def draw_bystander(painter: QPainter, view: View, item: PoseObject) -> None:
    """A person who is not selected: thin, and in the object's own colour."""
    lines = list(_lines(item, view).values())
    dots = [on_screen(point, view) for point in item.labelled.values()]

    def draw() -> None:
        painter.drawLines(lines)
        for dot in dots:
            painter.drawEllipse(dot, 1.5, 1.5)

    draw_with_halo(painter, item.colour, 1.5, draw)


def draw_figure(painter: QPainter, view: View, item: PoseObject) -> None:
    lines, colours = _lines(item, view), limb_colours(item.skeleton)
    painter.setPen(round_pen(translucent(HALO, 0.7), 5))
    painter.drawLines(list(lines.values()))
    for limb, line in lines.items():
        pen = round_pen(colours[limb], 2.8)
        if any(item.visibility[end] == "hidden" for end in item.skeleton.limbs[limb]):
            pen.setDashPattern([1.5, 2.2])
        painter.setPen(pen)
        painter.drawLine(line)
    sides = item.skeleton.sides
    for joint, place in handles(item, view).items():
        _draw_handle(painter, view, item, joint, place, SIDE_COLOURS[sides[joint]])


def _lines(item: PoseObject, view: View) -> dict[int, QLineF]:
    """The limbs that have both ends labelled."""
    labelled = item.labelled
    points = [labelled.get(name) for name in item.skeleton.joints]
    return {
        limb: QLineF(on_screen(first, view), on_screen(second, view))
        for limb, (start, end) in enumerate(item.skeleton.limbs)
        if (first := points[start]) and (second := points[end])
    }


def _draw_handle(
    painter: QPainter, view: View, item: PoseObject, joint: int, place: QPointF, colour: str
) -> None:
    """Visible is filled, hidden is hollow and unlabelled is a cross. A pin adds a square."""
    radius, visibility, point = HANDLE_RADIUS, item.visibility[joint], item.points[joint]
    if joint in item.pins:
        frame = QRectF(place.x() - 8, place.y() - 8, 16, 16)
        draw_with_halo(painter, "#ffffff", 1.5, lambda: painter.drawRoundedRect(frame, 2, 2))
    if visibility == "unlabelled":
        arms = [QLineF(place - arm, place + arm) for arm in (QPointF(4, 4), QPointF(4, -4))]
        draw_with_halo(painter, "#aab2be", 1.5, lambda: painter.drawLines(arms))
        return
    is_hollow = visibility == "hidden"
    painter.setPen(round_pen(colour, 2) if is_hollow else round_pen(HALO, 1.4))
    painter.setBrush(QColor(HALO if is_hollow else colour))
    if point and (onward := QLineF(place, on_screen(point, view))).length() > 1:
        onward.setLength(1.6 * radius)
        ahead, aside = onward.p2() - place, (onward.normalVector().p2() - place) * 0.8
        corners = [place + ahead, place - ahead / 2 + aside, place - ahead / 2 - aside]
        painter.drawPolygon(QPolygonF(corners), Qt.FillRule.OddEvenFill)
    else:
        painter.drawEllipse(place, radius, radius)


def differing_limbs(
    pose: np.ndarray, pick: np.ndarray, limbs: Sequence[tuple[int, int]]
) -> np.ndarray:
    """A flag for each limb."""
    return (joint_errors(pose, pick) > NOTICEABLE)[np.array(limbs)].any(axis=1)


class PoseCards:
    legend: Sequence[tuple[str, str]] = ((DOUBT, "differs"),)
    tallness = 0.95

    def draw(self, painter: QPainter, target: QRectF, gallery: GalleryState, card: int) -> None:
        problem = problem_of(gallery)
        body, pyramid = problem.body, gallery.search_result.pyramid
        pose, pick = (body.joints(gallery.labelling(each)) for each in (card, gallery.pick))
        skeleton = problem.item.skeleton  # its limbs may have been redrawn since the learning
        skeleton = body.skeleton if skeleton.joints != body.skeleton.joints else skeleton
        draw_pose(painter, target, pyramid, pose, pick, card == gallery.pick, skeleton)


def draw_pose(
    painter: QPainter,
    target: QRectF,
    pyramid: Pyramid,
    pose: np.ndarray,
    pick: np.ndarray,
    is_pick: bool,
    skeleton: Skeleton,
) -> None:
    if not (skeleton.limbs and skeleton.is_human):  # its limbs may not reach or tell every joint
        dots = tuple((joint, joint) for joint in range(len(pose)))
        skeleton = skeleton.model_copy(update={"limbs": (*skeleton.limbs, *dots)})
    pose, pick, limbs = pose + 0.5, pick + 0.5, skeleton.limbs
    placing = _placing(np.concatenate([pose, pick]), target, (pyramid.width, pyramid.height))
    source = placing.inverted()[0].mapRect(target) & QRectF(0, 0, pyramid.width, pyramid.height)
    painter.save()
    painter.setClipRect(target)
    painter.fillRect(target, HALO)
    pyramid.draw(painter, placing.mapRect(source), source)
    painter.fillRect(target, translucent(HALO, 0.2 if is_pick else 0.5))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if is_pick:
        pens = [round_pen(colour, 2) for colour in limb_colours(skeleton)]
    else:
        same, other = round_pen(translucent("#ffffff", 0.75), 1.2), round_pen(DOUBT, 2.6)
        pens = [other if differs else same for differs in differing_limbs(pose, pick, limbs)]
    pens = [
        round_pen(pen.color(), pen.widthF() + DOT * (start == end))
        for (start, end), pen in zip(limbs, pens, strict=True)
    ]
    for limb, pen in sorted(zip(limbs, pens, strict=True), key=lambda p: p[1].widthF()):
        if not np.isnan(ends := pose[list(limb)]).any():
            line = placing.map(QLineF(*ends.ravel().tolist()))
            for each in (round_pen(translucent(HALO, 0.6), pen.widthF() + 1.6), pen):
                painter.setPen(each)
                if line.isNull():
                    painter.drawPoint(line.p1())
                else:
                    painter.drawLine(line)
    painter.restore()


def _placing(points: np.ndarray, target: QRectF, photo_size: tuple[int, int]) -> QTransform:
    """From the photo to a card that holds these points, and little that is not photo."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room = np.array([target.width(), target.height()])
    scale = float(min(room / (MARGIN * (high - low) + BORDER * max(high - low) + 1)))
    first, last = np.minimum(low, 0), np.maximum(high, photo_size)
    reach = np.minimum(room / scale, last - first) / 2
    centre = np.clip((low + high) / 2, first + reach, last - reach)
    shift = target.center() - QPointF(*(scale * centre).tolist())
    return QTransform(scale, 0, 0, scale, shift.x(), shift.y())
