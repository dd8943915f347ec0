"""Lines, boxes and pointers that show on any photo."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from embr_gui.canvas.view import View
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import DOUBT, translucent

HALO = "#10141a"
TAG_HEIGHT = 18


def round_pen(colour: QColor | str, width: float) -> QPen:
    cap, join = Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
    return QPen(QColor(colour), width, Qt.PenStyle.SolidLine, cap, join)


def draw_with_halo(painter: QPainter, colour: str, width: float, draw: Callable[[], None]) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (round_pen(translucent(HALO, 0.7), width + 2), round_pen(colour, width)):
        painter.setPen(pen)
        draw()


def draw_box(painter: QPainter, view: View, box: tuple[float, float, float, float]) -> None:
    frame = QRectF(view.to_screen(*box[:2]), view.to_screen(*box[2:]))
    draw_with_halo(painter, "#ffffff", 1.2, lambda: painter.drawRect(frame))


def draw_marker(painter: QPainter, view: View, centre: QPointF, words: str) -> None:
    def draw() -> None:
        painter.drawEllipse(centre, 9, 9)
        for arm in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(centre + arm * 6, centre + arm * 14)

    draw_with_halo(painter, DOUBT, 2, draw)
    draw_tag(painter, view, centre, words, DOUBT)


def draw_tag(
    painter: QPainter, view: View, centre: QPointF, words: str, colour: str, is_above: bool = False
) -> None:
    """Words below or above a point, kept within the canvas."""
    painter.setFont(sized_font(painter.font(), 11))
    width = painter.fontMetrics().horizontalAdvance(words) + 12
    left = max(min(centre.x() - width / 2, view.width - width), 0)
    tag = QRectF(left, centre.y() + TAG_HEIGHT, width, TAG_HEIGHT)
    if tag.bottom() > view.height or (is_above and centre.y() > 2 * TAG_HEIGHT):
        tag.moveBottom(centre.y() - TAG_HEIGHT)
    draw_pill(painter, tag, words, colour)


def draw_pill(painter: QPainter, area: QRectF, words: str, colour: str) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(translucent(HALO, 0.75))
    painter.drawRoundedRect(area, 9, 9)
    painter.setPen(QColor(colour))
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter, words)


def fill_rects(painter: QPainter, colour: QColor | str, *columns: ArrayLike) -> None:
    """The columns are the lefts, tops, widths and heights."""
    sides = np.stack(np.broadcast_arrays(*columns)).tolist()
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRects(list(map(QRectF, *sides)))
