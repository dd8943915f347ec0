"""The tools that select, draw, reshape and split objects."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from embr_engine.project.objects import Point, ShapeForm, ShapeObject
from embr_engine.project.reshaping import Region, region_box, shift_within, shifted
from embr_engine.project.shapes import shape_rings
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import HALO, draw_box, draw_with_halo, round_pen
from embr_gui.canvas.tool import MIN_BOX, Tool
from embr_gui.canvas.view import View
from embr_gui.modes.masks.figures import draw_tags, polygon_of
from embr_gui.modes.masks.handles import (
    REACH,
    Handle,
    box_handles,
    handle_at,
    on_photo,
    oriented_corners,
    without_vertex,
)
from embr_gui.modes.masks.overlay import MaskOverlay
from embr_gui.modes.masks.shape_edits import ShapeEdits
from embr_gui.modes.masks.tools import is_shift_held
from embr_gui.state.editor import Editor
from embr_gui.widgets.theme import INSIDE, OUTSIDE, translucent

SLACK = 3.0  # on screen: a press that moves less is a click
FREEHAND_STEP = 12.0  # on screen, between the vertices that a drag leaves
HANDLE_SIDE = 7.0
MAX_FRAMES = 200  # of the objects that move along with the selected one
Cursor = Qt.CursorShape

_UNDO_TEXTS = {
    "corner": "Resize",
    "rotation": "Rotate",
    "vertex": "Move vertex",
    "new vertex": "Add vertex",
}
_HINTS: dict[ShapeForm, str] = {
    "box": "Drag a box, or click two corners. Y turns it into a mask.",
    "oriented_box": "Drag along one side, then click on the opposite side.",
    "polygon": "Click the corners. Enter or a double click ends, and Backspace takes one back.",
    "polyline": "Click along the line. Enter or a double click ends, and Backspace takes one back.",
    "point": "Click to place a point.",
}
_CLICKS: dict[ShapeForm, int] = {"point": 1, "box": 2, "oriented_box": 3}


@dataclass(frozen=True)
class ShapeContext:
    editor: Editor
    canvas: Canvas
    overlay: MaskOverlay
    edits: ShapeEdits


@dataclass
class _Drag:
    start: Point
    follow: Callable[[Point], None]
    finish: Callable[[Point], None]
    click: Callable[[], None]  # in place of the other two, if the pointer never moves
    end: Point | None = None


class _HandleTool(Tool):
    """Shows the selected shape's handles, and lets them be dragged. One drag is one undo step."""

    adds_vertices = False

    def __init__(self, context: ShapeContext) -> None:
        self._editor, self._canvas = context.editor, context.canvas
        self._overlay, self._edits = context.overlay, context.edits
        self._drag: _Drag | None = None

    def drag(self, point: QPointF, view: View) -> None:
        place = point.x(), point.y()
        if (drag := self._drag) and (drag.end or math.dist(place, drag.start) * view.zoom > SLACK):
            drag.end = place
            drag.follow(place)

    def release(self) -> None:
        if drag := self._drag:
            self._drag = None
            drag.finish(drag.end) if drag.end else drag.click()
            self._overlay.show_draft(None)

    def cancel(self) -> bool:
        drag, self._drag = self._drag, None
        if drag:
            self._overlay.show_draft(None)
        return drag is not None

    def backspace(self, pointer: QPointF | None, view: View) -> Callable[[], object] | None:
        item, handle = self._shape, self._handle_at(pointer, view)
        if item and handle and handle.role == "vertex" and item.form != "point":
            fewer = without_vertex(item, handle.place) or item
            return partial(self._edits.replace, "Delete vertex", item, fewer)
        return None

    def cursor_at(self, point: QPointF, view: View) -> Qt.CursorShape:
        return Cursor.PointingHandCursor if self._handle_at(point, view) else self.cursor

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        item = self._overlay.draft or self._shape
        if not isinstance(item, ShapeObject) or item.form == "point" or self._shape is None:
            return
        handles, half = box_handles(item, view), QPointF(HANDLE_SIDE, HANDLE_SIDE) / 2
        places = [handle.place for handle in handles[:-1]] or [p for r in item.parts for p in r]
        if handles:
            stalk = view.to_screen(*handles[-1].place)
            foot = view.to_screen(*shape_rings(item)[0][2:].mean(axis=0))
            draw_with_halo(painter, "white", 1, lambda: painter.drawLine(foot, stalk))
        painter.setPen(round_pen(HALO, 1))
        painter.setBrush(QColor("white"))
        if handles:
            painter.drawEllipse(stalk, 4.5, 4.5)
        sight, last = QRectF(0, 0, view.width, view.height), None
        for place in view.transform.map(polygon_of(places)).toList():
            # Of a dense outline's handles, only as many as leave the outline to be seen.
            is_apart = last is None or (place - last).manhattanLength() > HANDLE_SIDE
            if is_apart and sight.contains(place):
                painter.drawRect(QRectF((last := place) - half, place + half))
        if handle := self._handle_at(pointer, view):
            centre = view.to_screen(*handle.place)
            painter.setBrush(QColor(INSIDE))
            painter.drawEllipse(centre, 6, 6)
            for arm in (QPointF(3, 0), QPointF(0, 3)) if handle.role == "new vertex" else ():
                painter.drawLine(centre - arm, centre + arm)

    @property
    def _shape(self) -> ShapeObject | None:
        """The one that has handles."""
        item = self._editor.item_of(ShapeObject)
        is_shown = item and not item.hidden and self._canvas.shows_overlay
        return item if is_shown and len(self._editor.selection) == 1 else None

    def _handle_at(self, point: QPointF | None, view: View) -> Handle | None:
        if point is None or self._drag or (item := self._shape) is None:
            return None
        return handle_at(item, (point.x(), point.y()), view, self.adds_vertices)

    def _grab(self, point: QPointF, view: View, click: Callable[[], None]) -> bool:
        """Whether there is a handle here."""
        if (handle := self._handle_at(point, view)) is None or (item := self._shape) is None:
            return False
        x, y = handle.place[0] - point.x(), handle.place[1] - point.y()

        def reshaped(place: Point) -> ShapeObject:
            return handle.dragged_to((place[0] + x, place[1] + y))

        def finish(place: Point) -> None:
            self._edits.replace(_UNDO_TEXTS[handle.role], item, reshaped(place))

        start = point.x(), point.y()
        click = partial(finish, start) if handle.role == "new vertex" else click
        self._drag = _Drag(start, lambda to: self._overlay.show_draft(reshaped(to)), finish, click)
        return True

    def _delete_vertex(self, point: QPointF, view: View) -> None:
        if delete := self.backspace(point, view):
            delete()


class SelectTool(_HandleTool):
    hint = (
        "Click an object, and drag it or its handles. Shift+click or a dragged frame takes several."
    )
    cursor = Cursor.ArrowCursor
    adds_vertices = True
    repeats = False

    def __init__(self, context: ShapeContext) -> None:
        super().__init__(context)
        self._frames: list[tuple[float, float, float, float]] = []

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        editor, start = self._editor, (point.x(), point.y())
        adds = is_shift_held()
        self._frames = []
        if not is_left:
            self._delete_vertex(point, view)
        elif adds or not self._grab(point, view, lambda: None):
            figure = self._overlay.layer.at(point, view)
            if figure and not adds:
                self._take(figure.item, start)
                return
            click = partial(editor.toggle_selected, figure.item.id) if figure else editor.deselect
            self._drag = _Drag(
                start,
                partial(self._frame, start),
                partial(self._select_framed, adds),
                (lambda: None) if adds and not figure else click,
            )

    def cursor_at(self, point: QPointF, view: View) -> Qt.CursorShape:
        if self._handle_at(point, view):
            return Cursor.PointingHandCursor
        figure = self._overlay.layer.at(point, view)
        is_movable = figure and self._editor.is_selected(figure.item.id)
        return Cursor.SizeAllCursor if is_movable else self.cursor

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        if self._drag:
            for frame in self._frames:
                draw_box(painter, view, frame)
        elif pointer is not None and self._canvas.shows_overlay:
            figure = self._overlay.layer.at(pointer, view)
            is_other = figure and not self._editor.is_selected(figure.item.id)
            if figure and is_other and not self._handle_at(pointer, view):
                if isinstance(figure.item, ShapeObject):
                    figure.draw(painter, view, 0, is_selected=True)
                draw_tags(painter, view, [figure])
        super().paint(painter, view, pointer)

    def _take(self, item: Region, start: Point) -> None:
        """A mask moves only once it is selected, as that costs it its strokes."""
        editor, was_selected = self._editor, self._editor.is_selected(item.id)
        if not was_selected:
            editor.select(item.id)
        if not (was_selected or isinstance(item, ShapeObject)) or not (document := editor.document):
            return
        items, first = cast(list[Region], editor.selection), cast(Region, editor.item)
        others = [
            box for each in items[:MAX_FRAMES] if each is not first and (box := region_box(each))
        ]
        limits = [shift_within(items, (far, far), document.shape) for far in (-1e9, 1e9)]
        has_mask = any(not isinstance(each, ShapeObject) for each in items)

        def shift_to(place: Point) -> Point:
            x, y = (
                min(max(round(to - origin, 0 if has_mask else 2), least), most)
                for to, origin, least, most in zip(place, start, *limits, strict=True)
            )
            return x, y

        def follow(place: Point) -> None:
            x, y = shift_to(place)
            self._frames = [(box[0] + x, box[1] + y, box[2] + x, box[3] + y) for box in others]
            self._overlay.show_draft(shifted(first, (x, y)))

        click = partial(editor.select, item.id)
        self._drag = _Drag(start, follow, lambda place: self._edits.move(shift_to(place)), click)

    def _frame(self, start: Point, end: Point) -> None:
        (left, right), (top, bottom) = map(sorted, zip(start, end, strict=True))
        self._frames = [(left, top, right, bottom)]

    def _select_framed(self, adds: bool, _: Point) -> None:
        editor = self._editor
        ids = [item.id for item in (editor.item, *editor.selection) if item] if adds else []
        ids += [figure.item.id for figure in self._overlay.layer.within(self._frames[0])]
        editor.select(*ids) if ids else editor.deselect()


class DrawTool(_HandleTool):
    """Draws one shape after another. The last keeps its handles meanwhile."""

    def __init__(self, context: ShapeContext, form: ShapeForm) -> None:
        super().__init__(context)
        self.hint, self._form = _HINTS[form], form
        self._points: list[Point] = []
        self._held: Point | None = None  # where the pointer is, while a press draws

    @property
    def has_corners(self) -> bool:
        return bool(self._points)

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        place = on_photo((point.x(), point.y()), view)
        if not is_left:
            self._delete_vertex(point, view)
        elif self._points or not self._grab(point, view, partial(self._start_at_handle, place)):
            self._add(place, view)
            self._held = place if self._points else None

    def drag(self, point: QPointF, view: View) -> None:
        super().drag(point, view)
        if self._held and self._points:
            self._held = place = on_photo((point.x(), point.y()), view)
            is_far = math.dist(place, self._points[-1]) * view.zoom >= FREEHAND_STEP
            if is_far and self._form not in _CLICKS:
                self._points.append(place)

    def release(self) -> None:
        super().release()
        held, self._held, view = self._held, None, self._canvas.view
        if held and self._points and math.dist(held, self._points[-1]) * view.zoom > 2 * SLACK:
            self._add(held, view)

    def double_click(self, point: QPointF, is_left: bool, view: View) -> None:
        """Quick clicks in different places are two clicks."""
        if not self._points:
            return
        is_again = math.dist((point.x(), point.y()), self._points[-1]) * view.zoom <= 2 * SLACK
        self.confirm() if is_again else self.press(point, is_left, view)

    def confirm(self) -> bool:
        points, fewest = self._points, {"polygon": 3, "polyline": 2}.get(self._form, math.inf)
        if len(set(points)) >= fewest:
            self._finish(points)
        return bool(points)

    def take_back(self) -> bool:
        return super().cancel() or bool(self._points and self._points.pop())

    def cancel(self) -> bool:
        points, self._points, self._held = self._points, [], None
        return super().cancel() or bool(points)

    def backspace(self, pointer: QPointF | None, view: View) -> Callable[[], object] | None:
        return self.take_back if self._points else super().backspace(pointer, view)

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        is_free = pointer is not None and not (self._drag or self._handle_at(pointer, view))
        if pointer is not None and is_free and self._form == "box":
            _draw_guides(painter, view, view.transform.map(pointer))
        if not self._points:
            super().paint(painter, view, pointer)
            return
        loose = [] if pointer is None else [on_photo((pointer.x(), pointer.y()), view)]
        outline = view.transform.map(polygon_of(self._outline([*self._points, *loose])))
        if self._form != "polyline":
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(translucent(INSIDE, 0.2))
            painter.drawPolygon(outline)

        def draw() -> None:
            painter.drawPolygon(outline) if self._form in _CLICKS else painter.drawPolyline(outline)
            for index, place in enumerate(self._points):
                radius = 5 if index == 0 and self._form == "polygon" else 2
                painter.drawEllipse(view.to_screen(*place), radius, radius)

        draw_with_halo(painter, "white", 1.5, draw)

    def _handle_at(self, point: QPointF | None, view: View) -> Handle | None:
        return None if self._points else super()._handle_at(point, view)

    def _start_at_handle(self, place: Point) -> None:
        """Neighbours share corners."""
        if self._form != "point":
            self._points.append(place)

    def _add(self, place: Point, view: View) -> None:
        points = self._points
        is_closing = len(points) >= 3 and math.dist(place, points[0]) * view.zoom <= REACH
        if self._form == "polygon" and is_closing:
            self.confirm()
        elif not points or math.dist(place, points[-1]) * view.zoom > SLACK:
            points.append(place)
            if len(points) == _CLICKS.get(self._form):
                corners = self._outline(points)
                sides = [math.dist(corners[0], corner) for corner in corners[1::2]]
                if min(sides, default=math.inf) * view.zoom < MIN_BOX:
                    self.cancel()
                else:
                    self._finish(corners[::2] if self._form == "box" else corners)

    def _outline(self, points: list[Point]) -> list[Point]:
        if self._form == "box" and len(points) > 1:
            (left, right), (top, bottom) = map(sorted, zip(*points[:2], strict=True))
            return [(left, top), (right, top), (right, bottom), (left, bottom)]
        if self._form == "oriented_box" and len(points) > 2:
            return list(oriented_corners(*points[:3]))
        return points

    def _finish(self, points: list[Point]) -> None:
        self.cancel()
        self._edits.add(self._form, points)


class SplitTool(Tool):
    hint = "Draw right across an object to split it."

    def __init__(self, commit: Callable[[list[Point]], None]) -> None:
        self._commit = commit
        self._points: list[Point] = []

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        self._points = [(point.x(), point.y())] if is_left else []

    def drag(self, point: QPointF, view: View) -> None:
        if self._points and (place := (point.x(), point.y())) != self._points[-1]:
            self._points.append(place)

    def release(self) -> None:
        points, self._points = self._points, []
        if len(points) > 1:
            self._commit(points)

    def cancel(self) -> bool:
        points, self._points = self._points, []
        return bool(points)

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        line = view.transform.map(polygon_of(self._points))
        draw_with_halo(painter, OUTSIDE, 2, lambda: painter.drawPolyline(line))


def _draw_guides(painter: QPainter, view: View, centre: QPointF) -> None:
    """Lines across the photo, by which a box's corner is lined up with the object's extremes."""
    area = view.visible_rect
    if area.contains(centre):
        x, y = centre.x() // 1 + 0.5, centre.y() // 1 + 0.5
        lines = [QLineF(area.left(), y, area.right(), y), QLineF(x, area.top(), x, area.bottom())]
        for shift, colour in (1, translucent(HALO, 0.4)), (0, translucent("white", 0.7)):
            painter.setPen(colour)
            painter.drawLines([line.translated(shift, shift) for line in lines])
