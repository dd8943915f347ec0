"""Drawing a skeleton over the photo, in the skeleton's dialog."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from embr_gui.canvas.drawing import HALO, TAG_HEIGHT, draw_pill, draw_with_halo, round_pen
from embr_gui.canvas.tool import Tool
from embr_gui.canvas.view import View
from embr_gui.modes.poses.draft import Draft
from embr_gui.modes.poses.figures import HANDLE_RADIUS, SIDE_COLOURS, from_canvas, on_screen
from embr_gui.widgets.text import sized_font

REACH, MIN_DRAG = 9.0, 4.0  # on screen
MAX_NAMED = 60  # with more joints, only the selected one and the one under the pointer are named


class BoardTool(Tool):
    """``change`` gets the new draft, and the joint to select."""

    hint = (
        "Click each joint on one example and type its name. Drag from joint to joint to join "
        "them or part them, and with the right button from a left joint to its right one."
    )

    def __init__(self, change: Callable[[Draft, int], None]) -> None:
        self.draft, self.selected = Draft(), -1
        self._change = change
        self._view: View | None = None  # while a button is held
        self._from: int | None = None
        self._start = self._end = QPointF()
        self._is_left = True

    def press(self, point: QPointF, is_left: bool, view: View) -> None:
        self._view, self._is_left, self._start, self._end = view, is_left, point, point
        self._from = self._joint_at(point, view)

    def drag(self, point: QPointF, view: View) -> None:
        self._end = point

    def release(self) -> None:
        view, start, draft = self._view, self._from, self.draft
        if view is None:
            return
        self._view, end = None, self._joint_at(self._end, view)
        is_dragged = QLineF(self._start, self._end).length() * view.zoom >= MIN_DRAG
        if start is None:
            if self._is_left:
                self._change(draft.with_joint(from_canvas(self._end), True), len(draft.joints))
        elif end is not None and end != start:
            join = draft.with_limb_toggled if self._is_left else draft.with_pair
            self._change(join(start, end), end)
        elif is_dragged and self._is_left:
            moved = draft.changed(start, place=from_canvas(self._end), is_on_photo=True)
            self._change(moved, start)
        else:
            self._change(draft, start)

    def cancel(self) -> bool:
        view, self._view = self._view, None
        return view is not None

    def paint(self, painter: QPainter, view: View, pointer: QPointF | None) -> None:
        draft = self.draft
        places = [on_screen(joint.place, view) for joint in draft.joints]
        lines = [QLineF(places[start], places[end]) for start, end in draft.limbs]
        if self._view and self._from is not None:
            lines.append(QLineF(places[self._from], view.transform.map(self._end)))
        draw_with_halo(painter, SIDE_COLOURS["middle"], 2, lambda: painter.drawLines(lines))
        colours = [SIDE_COLOURS["middle"]] * len(places)
        for left, right in draft.pairs:
            colours[left], colours[right] = SIDE_COLOURS["left"], SIDE_COLOURS["right"]
        marked = {self.selected, None if pointer is None else self._joint_at(pointer, view)}
        named = [joint for joint in marked if joint is not None and 0 <= joint < len(places)]
        others = [at for at in range(len(places)) if at not in named and len(places) <= MAX_NAMED]
        taken = [QRectF(place.x() - 6, place.y() - 6, 12, 12) for place in places]
        painter.setFont(sized_font(painter.font(), 11))
        for joint in [*named, *others]:
            name = draft.joints[joint].name
            areas = _beside(places[joint], painter.fontMetrics().horizontalAdvance(name) + 12)
            areas.sort(key=lambda area: not QRectF(0, 0, view.width, view.height).contains(area))
            free = [area for area in areas if not any(map(area.intersects, taken))]
            if free or joint in named:
                taken.append((free or areas)[0])
                draw_pill(painter, taken[-1], name, colours[joint])
        for joint, place in enumerate(places):
            painter.setPen(round_pen(HALO, 1.4))
            painter.setBrush(QColor(colours[joint]))
            painter.drawEllipse(place, HANDLE_RADIUS, HANDLE_RADIUS)
            if joint in marked:
                draw_with_halo(
                    painter, "#ffffff", 1.2, partial(painter.drawEllipse, place, REACH, REACH)
                )

    def _joint_at(self, point: QPointF, view: View) -> int | None:
        place = view.transform.map(point)
        gaps = [QLineF(on_screen(joint.place, view), place).length() for joint in self.draft.joints]
        return gaps.index(min(gaps)) if gaps and min(gaps) <= REACH else None


def _beside(place: QPointF, width: float) -> list[QRectF]:
    """Where a joint's name may stand: to its right or left, above it or below."""
    across, down = REACH + 1 + width / 2, REACH + 1 + TAG_HEIGHT / 2
    tag = QRectF(place.x() - width / 2, place.y() - TAG_HEIGHT / 2, width, TAG_HEIGHT)
    return [tag.translated(*way) for way in ((across, 0), (-across, 0), (0, -down), (0, down))]
