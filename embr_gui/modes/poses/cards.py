"""A candidate pose as a small picture."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainter, QTransform

from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_gui.canvas.drawing import HALO, round_pen
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.modes.poses.figures import limb_colours
from embr_gui.modes.poses.live import problem_of
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.theme import DOUBT, translucent

MARGIN = 1.3  # the picture over the joints' extent
NOTICEABLE = 0.5  # of the distance at which a joint counts as wrong


def differing_limbs(
    pose: np.ndarray, pick: np.ndarray, limbs: Sequence[tuple[int, int]]
) -> np.ndarray:
    """A flag for each limb."""
    return (joint_errors(pose, pick) > NOTICEABLE)[np.array(limbs)].any(axis=1)


class PoseCards:
    legend: Sequence[tuple[str, str]] = ((DOUBT, "differs"),)
    tallness = 0.95

    def draw(self, painter: QPainter, target: QRectF, gallery: GalleryState, card: int) -> None:
        body, pyramid = problem_of(gallery).body, gallery.search_result.pyramid
        pose, pick = (body.joints(gallery.labelling(each)) for each in (card, gallery.pick))
        draw_pose(painter, target, pyramid, pose, pick, card == gallery.pick, BODY)


def draw_pose(
    painter: QPainter,
    target: QRectF,
    pyramid: Pyramid,
    pose: np.ndarray,
    pick: np.ndarray,
    is_pick: bool,
    skeleton: Skeleton,
) -> None:
    if not skeleton.limbs:  # each joint becomes a dot
        dots = tuple((joint, joint) for joint in range(len(pose)))
        skeleton = skeleton.model_copy(update={"limbs": dots})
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
    for limb, pen in sorted(zip(limbs, pens, strict=True), key=lambda p: p[1].widthF()):
        if not np.isnan(ends := pose[list(limb)]).any():
            line = placing.map(QLineF(*ends.ravel().tolist()))
            for each in (round_pen(translucent(HALO, 0.6), pen.widthF() + 1.6), pen):
                painter.setPen(each)
                painter.drawLine(line)
    painter.restore()


def _placing(points: np.ndarray, target: QRectF, photo_size: tuple[int, int]) -> QTransform:
    """From the photo to a card that holds these points, and little that is not photo."""
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room = np.array([target.width(), target.height()])
    scale = float(min(room / (MARGIN * (high - low) + 1)))
    first, last = np.minimum(low, 0), np.maximum(high, photo_size)
    reach = np.minimum(room / scale, last - first) / 2
    centre = np.clip((low + high) / 2, first + reach, last - reach)
    shift = target.center() - QPointF(*(scale * centre).tolist())
    return QTransform(scale, 0, 0, scale, shift.x(), shift.y())
