"""What all plots share: a heading, axes, the link to the gallery, and the empty state."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QSizePolicy

from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.page import Latest
from embr_gui.state.gallery import RIVAL, GalleryState
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Theme

HEADING_HEIGHT = 42
MARGIN = 10
AXIS_WIDTH, AXIS_HEIGHT = 46, 20
Align = Qt.AlignmentFlag
LEFT, RIGHT = Align.AlignVCenter | Align.AlignLeft, Align.AlignVCenter | Align.AlignRight


class Figure(pg.GraphicsView):
    """pyqtgraph draws the axes, and ``draw`` the data, in pixels.

    Its own scatter and bar items take several frames to follow 200 changing weights, and its
    PlotItem, with menus that are not needed here, takes more than a frame to make.
    """

    export_wanted = Signal(object)  # itself
    title = ""
    caption = ""  # how to read it
    axes: tuple[str, ...] = ("left", "bottom")
    room = 0, MARGIN  # above and to the right of the data

    def __init__(self, context: InspectorContext) -> None:
        super().__init__()
        self.context = context
        self.gallery: GalleryState | None = None  # the one that is drawn, which may be a moment old
        self.placeholder = ""
        self.latest: Latest[Any] = Latest(context.workers.bench, self.refresh)  # for slow sums
        self._readout = ""
        self._box = pg.ViewBox(enableMouse=False, enableMenu=False)
        self._axes = {side: pg.AxisItem(side, linkView=self._box) for side in self.axes}
        self._ticks: dict[str, list] = {}
        grid = pg.GraphicsLayout()
        grid.setSpacing(0)
        grid.setContentsMargins(0, HEADING_HEIGHT + self.room[0], self.room[1], 4)
        grid.addItem(self._box, 0, 1)
        for side, axis in self._axes.items():
            axis.setStyle(tickFont=sized_font(self.font(), 11), tickLength=3, maxTickLevel=0)
            axis.setStyle(hideOverlappingLabels=False)
            if side == "left":
                axis.setWidth(AXIS_WIDTH)
                grid.addItem(axis, 0, 0)
            else:
                axis.setHeight(AXIS_HEIGHT)
                grid.addItem(axis, 1, 1)
        self.setCentralItem(grid)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setMinimumWidth(1)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)  # data follow axes
        self.setAccessibleName(self.title)
        self._painted_for: Theme | None = None

    def take(self, gallery: GalleryState) -> GalleryState | None:
        """Get ready to draw. Returns the gallery to draw, or None after setting ``placeholder``."""
        return gallery

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        raise NotImplementedError

    def card_at(self, point: QPointF, gallery: GalleryState) -> int | None:
        return None

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        """What replaces the caption while the pointer is here."""
        return ""

    def click(self, point: QPointF, gallery: GalleryState, is_drag: bool) -> None:
        if not is_drag:
            self.context.choose(self.card_at(point, gallery))

    def legend(self) -> Sequence[tuple[str, str]]:
        """Colours and their meanings."""
        return ()

    def rest(self) -> None:
        """Drop any work in hand: the plot is out of sight, or has nothing to show."""
        self.latest.forget()
        self.gallery = None

    @property
    def theme(self) -> Theme:
        return self.context.themes.current

    @property
    def area(self) -> QRectF:
        """Where the data are, in pixels."""
        return self._box.mapRectToScene(self._box.rect())

    def refresh(self) -> None:
        gallery = self.context.search.gallery
        if self.theme is not self._painted_for:
            self._apply_theme()
        if gallery is None:
            self.rest()
            self.gallery, self.placeholder = None, self.context.why_no_candidates()
        elif gallery.is_complete or len(gallery.search_result.candidates) > 1:
            # A search publishes its first candidate alone, and that is no reason to redraw.
            self.placeholder = ""
            self.gallery = self.take(gallery)
        for axis in self._axes.values():
            axis.setOpacity(float(self.gallery is not None))
        self.viewport().update()

    def paint_on(self, painter: QPainter) -> None:
        self._readout = ""
        self.render(painter, QRectF(self.rect()), self.rect())

    def _apply_theme(self) -> None:
        self._painted_for = self.theme
        self.setBackground(self.theme.window)
        for axis in self._axes.values():
            axis.setPen(self.theme.line)
            axis.setTextPen(self.theme.muted)

    def set_range(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        if [list(x), list(y)] != self._box.viewRange():
            self._box.setRange(xRange=x, yRange=y, padding=0)

    def set_ticks(self, side: str, ticks: Sequence[tuple[float, str]]) -> None:
        if list(ticks) != self._ticks.get(side):  # an axis is slow to lay out again
            self._ticks[side] = list(ticks)
            self._axes[side].setTicks([list(ticks)])

    def to_pixels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """N×2"""
        (left, right), (bottom, top) = self._box.viewRange()
        area = self.area
        across = area.left() + (x - left) / (right - left) * area.width()
        return np.stack([across, area.bottom() - (y - bottom) / (top - bottom) * area.height()], -1)

    def to_data(self, point: QPointF) -> QPointF:
        return self._box.mapSceneToView(point)

    def marks(self, gallery: GalleryState) -> Iterator[tuple[int, str]]:
        """The cards to point out, each with its colour, the most important last."""
        theme, grades = self.theme, self.context.grades_of(gallery)
        for card, colour in (
            (grades.oracle(gallery) if grades else None, theme.good),
            (gallery.pick, theme.accent),
            (gallery.chosen, theme.choice),
            (self.context.search.hovered if self.context.is_current(gallery) else None, theme.text),
        ):
            if card is not None:
                yield card, colour

    def write(
        self, painter: QPainter, area: QRectF, flags: int, text: str, colour: str = ""
    ) -> None:
        painter.setFont(sized_font(self.font(), 11))
        painter.setPen(QColor(colour or self.theme.muted))
        painter.drawText(area, flags | Qt.TextFlag.TextDontClip, text)

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if self.gallery:
            self.draw(painter, self.gallery)
        else:
            painter.setFont(self.font())
            painter.setPen(QColor(self.theme.muted))
            room = self.rect().adjusted(24, HEADING_HEIGHT // 2, -24, 0)
            painter.drawText(room, Align.AlignCenter | Qt.TextFlag.TextWordWrap, self.placeholder)
        painter.restore()
        self._draw_heading(painter)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (gallery := self._live_gallery()) is None:
            return
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.click(event.position(), gallery, is_drag=True)
        else:
            self.context.hover(self.card_at(event.position(), gallery))
        self._read_out(self.describe(event.position(), gallery))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (gallery := self._live_gallery()):
            self.click(event.position(), gallery, is_drag=False)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton and self.gallery:
            self.export_wanted.emit(self)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def leaveEvent(self, event: QEvent) -> None:
        self.context.hover(None)
        self._read_out("")

    def _live_gallery(self) -> GalleryState | None:
        """The mouse must not act on cards that the gallery no longer has."""
        gallery = self.gallery
        return gallery if gallery and self.context.is_current(gallery) else None

    def _read_out(self, text: str) -> None:
        if text != self._readout:
            self._readout = text
            self.viewport().update()

    def _draw_heading(self, painter: QPainter) -> None:
        line = QRectF(MARGIN, 3, self.width() - 2 * MARGIN, 18)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(sized_font(self.font(), 13, bold=True))
        painter.setPen(QColor(self.theme.text))
        painter.drawText(line, LEFT, self.title)
        if self.gallery is None:
            return
        taken = line.left() + painter.fontMetrics().horizontalAdvance(self.title)
        painter.setFont(sized_font(self.font(), 11))
        metrics, rest = painter.fontMetrics(), QRectF(line)
        for colour, meaning in reversed(self.legend()):
            left = rest.right() - metrics.horizontalAdvance(meaning) - 8
            if left - 10 > taken:
                self.write(painter, rest, RIGHT, meaning)
                draw_dot(painter, QPointF(left, rest.center().y()), 4, colour)
                rest.setRight(left - 13)
        text = self._readout or self.caption
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, round(line.width()))
        colour = self.theme.text if self._readout else ""
        self.write(painter, line.translated(0, 17), LEFT, text, colour)


def draw_dot(
    painter: QPainter, centre: QPointF, radius: float, fill: str | QColor, rim: str = ""
) -> None:
    painter.setPen(QPen(QColor(rim), 1) if rim else Qt.PenStyle.NoPen)
    painter.setBrush(QColor(fill))
    painter.drawEllipse(centre, radius, radius)


def count_ticks(count: int, first: str) -> list[tuple[float, str]]:
    """For an axis of candidates, numbered from 1."""
    step = next(step for step in (1, 2, 5, 10, 25, 50, 500) if count <= 5 * step)
    return [(1, first), *((tick, str(tick)) for tick in range(max(step, 2), count + 1, step))]


def candidate_name(gallery: GalleryState, index: int) -> str:
    if index < gallery.found:
        return f"Candidate {index + 1}"
    return RIVAL if gallery.decision.sequence[index] == gallery.rival else "The consensus"
