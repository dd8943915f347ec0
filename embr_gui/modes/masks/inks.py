"""Drawing marks and pointers on a photo, so that they show on any background."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPolygonF

from embr_engine.project.marks import Ink, Mark, Patch, Point, Polygon
from embr_gui.canvas.drawing import HALO, round_pen
from embr_gui.canvas.raster import Raster, render_mask
from embr_gui.canvas.view import View
from embr_gui.widgets.theme import INSIDE, OUTSIDE, translucent

INK_COLOURS: dict[Ink, str] = {
    "object": INSIDE,
    "exact_in": INSIDE,
    "background": OUTSIDE,
    "exact_out": OUTSIDE,
    "erase": "#ffffff",
}


def brush_width(radius: float, view: View) -> float:
    """On screen, as the stroke will be rasterised."""
    return (2 * int(radius) + 1) * view.zoom


def on_screen(points: Iterable[Point], view: View) -> QPolygonF:
    """The centres of the pixels that hold these points."""
    return view.transform.map(QPolygonF([QPointF(x // 1 + 0.5, y // 1 + 0.5) for x, y in points]))


def draw_line(painter: QPainter, line: QPolygonF, colour: QColor | str, width: float) -> None:
    painter.setPen(round_pen(colour, width))
    if line.boundingRect().isNull():
        painter.drawPoint(line.at(0))
    else:
        painter.drawPolyline(line)


def draw_sign(painter: QPainter, centre: QPointF, is_inside: bool) -> None:
    """A disc with a plus or a minus."""
    painter.setPen(round_pen(HALO, 1.2))
    painter.setBrush(QColor(INSIDE if is_inside else OUTSIDE))
    painter.drawEllipse(centre, 8, 8)
    painter.setPen(round_pen(HALO, 2))
    for arm in (QPointF(4, 0), QPointF(0, 4))[: 1 + is_inside]:
        painter.drawLine(centre - arm, centre + arm)


def draw_marks(layer: QImage, view: View, marks: Sequence[Mark], shows_exact: bool) -> None:
    """Exact marks show in the mask itself, so they are drawn only when asked for, and faintly."""
    with QPainter(layer) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setClipRect(view.photo_rect)
        for mark in marks:
            is_hint = mark.ink in ("object", "background")
            colour = QColor(INK_COLOURS[mark.ink])
            if isinstance(mark, Patch):
                painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
                ink = INK_COLOURS[mark.ink]
                if patch := render_mask(view, Raster.of(mark.pixels), ink, 1, ink):
                    painter.drawImage(*patch)
                continue
            # Not blended: a later mark replaces an earlier one, as it does for the solver.
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Source)
            if not is_hint:
                colour.setAlphaF(0.45 if shows_exact and mark.ink != "erase" else 0)
            line = on_screen(mark.points, view)
            if isinstance(mark, Polygon):
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(colour)
                painter.drawPolygon(line)
                continue
            width = max(brush_width(mark.radius, view), 2)
            if is_hint:
                draw_line(painter, line, translucent(HALO, 0.75), width + 2)
            draw_line(painter, line, colour, width + (2.5 if mark.ink == "erase" else 0))
