"""The brushes, the polygon and answering in or out, and how their marks are drawn."""

import math
from collections.abc import Callable, Iterable, Sequence

from PySide6.QtCore import QPointF, Qt, QTimer
from PySide6.QtGui import QColor, QGuiApplication, QImage, QPainter, QPolygonF

from embr_engine.project.marks import Ink, Mark, Patch, Point, Polygon, Stroke
from embr_gui.canvas.drawing import HALO, draw_with_halo, round_pen
from embr_gui.canvas.raster import Raster, render_mask
from embr_gui.canvas.tool import Tool
from embr_gui.canvas.view import View
from embr_gui.widgets.theme import INSIDE, OUTSIDE, translucent

INK_COLOURS: dict[Ink, str] = {
    "object": INSIDE,
    "exact_in": INSIDE,
    "background": OUTSIDE,
    "exact_out": OUTSIDE,
    "erase": "#ffffff",
}

MIN_MOVE = 2.0  # on screen, between the points of a stroke
GRAB_DISTANCE = 9.0
REST_MS = 20  # longer than a moving pointer takes between two reports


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


def is_shift_held() -> bool:
    return bool(QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ShiftModifier)


class Brush(Tool):
    """Its size is in screen pixels, so zooming in makes it finer.

    ``finish`` lets go of the selected object, so that a stroke with Shift starts the next.
    ``expect`` gets the stroke so far whenever the pointer rests, and None when it goes on.
    """

    def __init__(
        self,
        hint: str,
        inks: tuple[Ink, Ink],
        size: Callable[[], int],
        commit: Callable[[Stroke], None],
        finish: Callable[[], None] | None = None,
        expect: Callable[[Stroke | None], None] = lambda _: None,
    ) -> None:
        self.hint = hint
        self._inks, self._size, self._commit, self._finish = inks, size, commit, finish
        self._points: list[Point] = []
        self._ink, self._radius, self._touches_photo = inks[0], 1.0, False
        self._expect = expect
        self._rest = QTimer(singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._rest.timeout.connect(self._tell_of_rest)  # a lambda would keep the window for ever

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        if self._finish and is_left and is_shift_held():
            self._finish()
        self._ink, self._radius = self._inks[not is_left], self._radius_in(view)
        self._points = [_rounded(point)]
        self._touches_photo = _is_on_photo(point, view, self._radius)
        self._rest.start(0)  # most presses are clicks

    def drag(self, point: QPointF, view: View) -> None:
        place = _rounded(point)
        if self._points and math.dist(place, self._points[-1]) * view.zoom >= MIN_MOVE:
            self._points.append(place)
            self._touches_photo |= _is_on_photo(point, view, self._radius)
            self._expect(None)
            self._rest.start(REST_MS)

    def release(self) -> None:
        stroke, self._points = self._stroke(), []
        if stroke:
            self._commit(stroke)
        self.cancel()

    def cancel(self) -> bool:
        points, self._points = self._points, []
        self._rest.stop()
        self._expect(None)
        return bool(points)

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        if self._points:
            colour = translucent(INK_COLOURS[self._ink], 0.5 if self._ink == "erase" else 0.85)
            draw_line(
                painter, on_screen(self._points, view), colour, brush_width(self._radius, view)
            )
        if pointer is not None:
            centre = on_screen([_rounded(pointer)], view).at(0)
            radius = brush_width(self._radius_in(view), view) / 2
            draw_with_halo(
                painter, "#ffffff", 1, lambda: painter.drawEllipse(centre, radius, radius)
            )

    def _tell_of_rest(self) -> None:
        self._expect(self._stroke())

    def _stroke(self) -> Stroke | None:
        if not (self._points and self._touches_photo):
            return None
        return Stroke(ink=self._ink, points=tuple(self._points), radius=self._radius)

    def _radius_in(self, view: View) -> float:
        return max(round(self._size() / 2 / view.zoom, 2), 0.5)


class PolygonTool(Tool):
    hint = "Click the corners: left adds the area, right cuts it out. Enter or a double click ends."

    def __init__(self, commit: Callable[[Polygon], None]) -> None:
        self._commit = commit
        self._points: list[Point] = []
        self._ink: Ink = "exact_in"

    @property
    def has_corners(self) -> bool:
        return bool(self._points)

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        if not self._points:
            self._ink = "exact_in" if is_left else "exact_out"
        if len(self._points) >= 3 and self._is_near(0, point, view):
            self.confirm()
        else:
            self._points.append(_rounded(point))

    def double_click(self, point: QPointF, is_left: bool, view: View) -> None:
        if len(self._points) >= 3:
            self.confirm()

    def confirm(self) -> bool:
        points = tuple(self._points)
        if len(points) >= 3:
            self.cancel()
            self._commit(Polygon(ink=self._ink, points=points))
        return bool(points)

    def take_back(self) -> bool:
        return bool(self._points and self._points.pop())

    def backspace(self, pointer: QPointF | None, view: View) -> Callable[[], object] | None:
        return self.take_back if self._points else None

    def cancel(self) -> bool:
        points, self._points = self._points, []
        return bool(points)

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        if not self._points:
            return
        loose = [] if pointer is None else [_rounded(pointer)]
        outline, colour = on_screen(self._points + loose, view), INK_COLOURS[self._ink]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(translucent(colour, 0.3))
        painter.drawPolygon(outline)

        def draw() -> None:
            painter.drawPolyline(outline)
            for index in range(len(self._points)):
                radius = 2 if index else 5
                painter.drawEllipse(outline.at(index), radius, radius)

        draw_with_halo(painter, colour, 1.5, draw)

    def _is_near(self, index: int, point: QPointF, view: View) -> bool:
        return math.dist(self._points[index], _rounded(point)) * view.zoom < GRAB_DISTANCE


class AnswerTool(Tool):
    hint = "Yellow is disputed. Left click says “in”, right click “out”, and the gallery narrows."
    cursor = Qt.CursorShape.PointingHandCursor
    repeats = False

    def __init__(self, commit: Callable[[tuple[float, float, bool]], None]) -> None:
        self._commit = commit

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        if _is_on_photo(point, view, 0):
            self._commit((*_rounded(point), is_left))


def _rounded(point: QPointF) -> Point:
    """Down to a tenth, which keeps documents small and the point in its pixel."""
    return math.floor(point.x() * 10) / 10, math.floor(point.y() * 10) / 10


def _is_on_photo(point: QPointF, view: View, reach: float) -> bool:
    return (
        -reach <= point.x() < view.photo_width + reach
        and -reach <= point.y() < view.photo_height + reach
    )
