"""A mask or a shape as the canvas draws it, and as the pointer finds it."""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF, qGray

from embr_engine.imaging.pixel_mask import parse_runs
from embr_engine.project.objects import MaskObject, Point, ShapeObject
from embr_engine.project.reshaping import Region, region_box
from embr_engine.project.shapes import AREA_FORMS, as_points, shape_area, shape_rings
from embr_gui.canvas.drawing import HALO, round_pen
from embr_gui.canvas.raster import Raster, render_mask
from embr_gui.canvas.view import View
from embr_gui.modes.masks.handles import nearest_on_edges
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import translucent

POINT_RADIUS = 4.0  # on screen, as are the next three
MARGIN = 8  # that a figure's outline may reach past its box
TAG_HEIGHT = 15
MAX_TAG_WIDTH = 140
BOX_FILL = 0.35  # of a polygon's opacity: a box is mostly not its object
# By id, since neighbours are mostly labelled in turn. The hue, which tells the class, hardly moves.
SHADES = (0, 0), (0.01, 0.2), (-0.01, -0.16), (-0.015, 0.1), (0.015, -0.08)


@lru_cache(maxsize=1024)
def _shade(colour: str, number: int) -> str:
    base, (hue, lightness) = QColor(colour), SHADES[number]
    lightness = min(max(base.lightnessF() + lightness, 0.1), 0.92)
    hue = (max(base.hslHueF(), 0) + hue) % 1
    return QColor.fromHslF(hue, base.hslSaturationF(), lightness).name() if number else colour


def _is_dark(colour: str) -> bool:
    return qGray(QColor(colour).rgb()) < 120


def look_of(item: Region) -> tuple:
    """All that decides how it is drawn."""
    geometry = item.mask if isinstance(item, MaskObject) else (item.form, item.parts)
    return item.id, item.label, item.colour, geometry


class Figure:
    """It outlives the edits that leave its look as it is. Any thread may draw it."""

    def __init__(self, item: Region) -> None:
        self.item, self.box, self.is_shown = item, region_box(item), True

    @property
    def colour(self) -> str:
        """Its class's, in a shade that tells it from its neighbours."""
        return _shade(self.item.colour, (self.item.id - 1) % len(SHADES))

    @cached_property
    def area(self) -> float:
        item = self.item
        return shape_area(item) if isinstance(item, ShapeObject) else self._runs[1::2].sum()

    @cached_property
    def top(self) -> Point:
        """Its highest point, where its name goes."""
        item = self.item
        if isinstance(item, ShapeObject):
            return min((point for ring in self._rings for point in ring), key=lambda p: p[::-1])
        assert item.mask is not None
        columns, rows = np.divmod(self._runs.cumsum()[:-1:2], item.mask.height)
        highest = columns[rows == rows.min()] if len(rows) else [0]
        return item.mask.left + int(highest[len(highest) // 2]), item.mask.top

    def contains(self, x: float, y: float) -> bool:
        if isinstance(item := self.item, ShapeObject):
            rule = Qt.FillRule.OddEvenFill
            return any(area.containsPoint(QPointF(x, y), rule) for area in self._areas)
        mask = item.mask
        assert mask is not None
        column, row = int(x // 1) - mask.left, int(y // 1) - mask.top
        if not (0 <= column < mask.width and 0 <= row < mask.height):
            return False
        return bool(self._runs.cumsum().searchsorted(column * mask.height + row, "right") % 2)

    def distance(self, x: float, y: float) -> float:
        """To a shape's outline. A mask is found by its pixels alone."""
        if not isinstance(item := self.item, ShapeObject):
            return np.inf
        is_closed = item.form != "polyline"
        return min(nearest_on_edges(ring, (x, y), is_closed)[2] for ring in shape_rings(item))

    def draw(self, painter: QPainter, view: View, opacity: float, is_selected: bool) -> None:
        item, colour = self.item, self.item.colour if is_selected else self.colour
        rim = _shade(item.colour, 1) if _is_dark(item.colour) else item.colour
        if isinstance(item, MaskObject):
            assert item.mask is not None
            outline = "white" if is_selected else rim
            if picture := render_mask(view, Raster.of(item.mask), colour, opacity, outline):
                painter.drawImage(*picture)
            return
        if item.form == "point":
            painter.setPen(round_pen("white" if is_selected else HALO, 1.5))
            painter.setBrush(QColor(colour))
            radius = POINT_RADIUS + is_selected
            painter.drawEllipse(view.to_screen(*item.parts[0][0]), radius, radius)
            return
        transform = view.transform
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(translucent(colour, opacity * (1 if item.form == "polygon" else BOX_FILL)))
        for area in self._areas:
            painter.drawPolygon(transform.map(area))
        lines = [transform.map(line) for line in self._lines]
        is_line = item.form == "polyline"
        halo = "white" if is_selected and is_line else translucent(HALO, 0.5)
        core = "white" if is_selected and not is_line else rim
        for pen in round_pen(halo, 3.2 + is_line), round_pen(core, 1.8 + is_line / 2):
            pen.setJoinStyle(Qt.PenJoinStyle.BevelJoin)  # quicker than round ones
            painter.setPen(pen)
            for line in lines:
                painter.drawPolyline(line)

    def tag(self, painter: QPainter, view: View) -> tuple[QRectF, str]:
        """Where its class is written, and as much of it as fits."""
        metrics = painter.fontMetrics()
        words = " ".join(self.item.label.split())
        words = metrics.elidedText(words, Qt.TextElideMode.ElideRight, MAX_TAG_WIDTH)
        area = QRectF(0, 0, metrics.horizontalAdvance(words) + 8, TAG_HEIGHT)
        place, form = view.to_screen(*self.top), getattr(self.item, "form", "")
        if form == "box":
            area.moveBottomLeft(place - QPointF(1, 0))
        else:
            area.moveBottomLeft(place - QPointF(area.width() / 2, 8 if form == "point" else 4))
        area.moveLeft(round(max(min(area.left(), view.width - area.width()), 0)))
        area.moveTop(round(max(area.top(), 0)))
        return area, words

    @property
    def _runs(self) -> np.ndarray:
        assert isinstance(self.item, MaskObject) and self.item.mask is not None
        return parse_runs(self.item.mask.counts)

    @cached_property
    def _rings(self) -> Sequence[Sequence[Point]]:
        item = self.item
        assert isinstance(item, ShapeObject)
        return [as_points(*shape_rings(item))] if item.form == "box" else item.parts

    @cached_property
    def _areas(self) -> list[QPolygonF]:
        has_area = isinstance(self.item, ShapeObject) and self.item.form in AREA_FORMS
        return [polygon_of(ring) for ring in self._rings] if has_area else []

    @cached_property
    def _lines(self) -> list[QPolygonF]:
        if not self._areas:
            return [polygon_of(ring) for ring in self._rings]
        return [polygon_of(loop) for ring in self._rings for loop in _loops(ring)]


def polygon_of(points: Iterable[Point]) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in points])


def _loops(ring: Sequence[Point]) -> list[Sequence[Point]]:
    """Its closed outlines, without the bridges that lead to its holes."""
    path: dict[Point, None] = {}
    loops: list[Sequence[Point]] = []
    for point in (*ring, ring[0]):
        if point in path:
            loop = [point]
            while (last := path.popitem()[0]) != point:
                loop.append(last)
            if len(loop) > 2:
                loops.append([*loop, point])
        path[point] = None
    return loops or [ring]


def draw_tags(painter: QPainter, view: View, figures: Iterable[Figure]) -> None:
    """A name that would cover an earlier one is left out."""
    painter.setFont(sized_font(painter.font(), 11))
    taken: list[QRectF] = []
    for figure in figures:
        area, words = figure.tag(painter, view)
        if not any(map(area.intersects, taken)):
            taken.append(area)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(figure.item.colour))
            painter.drawRoundedRect(area, 2, 2)
            painter.setPen(QColor("white" if _is_dark(figure.item.colour) else HALO))
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, words)
