"""Every candidate's risk (upwards) and weight (downwards), in the order they were found."""

from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QSizePolicy

from embr_engine.decision.steering import MAX_CANDIDATES
from embr_gui.canvas.drawing import fill_rects
from embr_gui.panels.card import RIGHT
from embr_gui.state.search import SearchController
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Themes, translucent

WEIGHT_DEPTH = 0.55  # of the lower half, where the upper one is 1
WEIGHT_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
AXIS_WIDTH, AXIS_HEIGHT = 46, 18


class Series(NamedTuple):
    colour: QColor
    is_shown: np.ndarray  # for each candidate
    heights: np.ndarray


class RiskChart(pg.PlotWidget):
    def __init__(self, themes: Themes, search: SearchController) -> None:
        super().__init__(enableMenu=False)
        self._themes, self._search = themes, search
        self._scales: tuple[int, float, float] | None = None
        self.bars = _Bars()
        plot = self.getPlotItem()
        plot.addItem(self.bars, ignoreBounds=True)
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showAxes(False)
        plot.layout.setContentsMargins(AXIS_WIDTH, 4, 12, AXIS_HEIGHT)
        self._font = sized_font(self.font(), 10)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setAccessibleName("Risk and weight of each candidate")
        self._connections = (
            (themes.changed, self._apply_theme),
            (search.changed, self.refresh),
            (search.hover_changed, self.refresh),
        )
        for signal, slot in self._connections:
            signal.connect(slot)
        self._set_scales(50, 1, 1)
        self._apply_theme()

    def shut_down(self) -> None:
        """A plot that is still open when Python exits can crash it."""
        for signal, slot in self._connections:
            signal.disconnect(slot)
        self.close()

    def refresh(self) -> None:
        gallery, theme = self._search.gallery, self._themes.current
        # A search publishes its first candidate alone, and that is no reason for new axes.
        if gallery is None or not (gallery.is_complete or len(gallery.decision.sequence) > 1):
            self.bars.show_series([])
            return
        decision = gallery.decision
        heaviest = decision.weights.max()
        weight_scale = next((scale for scale in WEIGHT_SCALES if scale >= heaviest), 1.0)
        self._set_scales(gallery.steering.candidates, gallery.risk_scale, weight_scale)
        risks = decision.risks / gallery.risk_scale
        depths = -WEIGHT_DEPTH / weight_scale * decision.weights
        series = [
            Series(QColor(theme.bar), decision.allowed, risks),
            Series(QColor(theme.good), decision.allowed, depths),
        ]
        for colour, card in (
            (theme.accent, gallery.pick),
            (theme.choice, gallery.chosen),
            (theme.text, self._search.hovered),
        ):
            if card is not None:
                # The least risk is the shortest bar, so a pale band behind it points it out.
                is_marked, pale = decision.sequence == card, translucent(colour, 0.16)
                series[:0] = [Series(pale, is_marked, np.full(len(risks), end)) for end in (2, -1)]
                series.append(Series(QColor(colour), is_marked, risks))
        self.bars.show_series(series)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._search.hover(self._card_at(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self._card_at(event)
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self._search.choose(card)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """The scene saw no press, so it must see no release."""

    def leaveEvent(self, event: QEvent) -> None:
        self._search.hover(None)

    def _card_at(self, event: QMouseEvent) -> int | None:
        gallery = self._search.gallery
        scene_point = self.mapToScene(event.position().toPoint())
        index = round(self.getPlotItem().getViewBox().mapSceneToView(scene_point).x()) - 1
        if (
            gallery
            and 0 <= index < len(gallery.decision.sequence)
            and gallery.decision.allowed[index]
        ):
            return int(gallery.decision.sequence[index])
        return None

    def _set_scales(self, count: int, risk: float, weight: float) -> None:
        if (count, risk, weight) == self._scales:
            return
        if self._scales is None or count != self._scales[0]:
            box = self.getPlotItem().getViewBox()
            box.setRange(xRange=(0.4, count + 0.6), yRange=(-WEIGHT_DEPTH - 0.05, 1.05), padding=0)
        self._scales = count, risk, weight
        self.viewport().update()

    def drawForeground(self, painter: QPainter, rect: QRectF | QRect) -> None:
        """The five labels. Axes would take several milliseconds each time that one changed."""
        assert self._scales is not None
        (count, risk, weight), box = self._scales, self.getPlotItem().getViewBox()
        painter.setFont(self._font)
        painter.setPen(self._themes.current.muted)
        for height, text in ((1, f"{risk:.0%}"), (0, "0"), (-WEIGHT_DEPTH, f"{weight:.0%}")):
            y = box.mapViewToScene(QPointF(0, height)).y()
            painter.drawText(QRectF(0, y - 7, AXIS_WIDTH - 5, 14), RIGHT, text)
        for place, text in ({count: str(count)} | {1: "MAP"}).items():
            x = box.mapViewToScene(QPointF(place, 0)).x()
            area = QRectF(x - 20, self.height() - AXIS_HEIGHT, 40, AXIS_HEIGHT)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)

    def _apply_theme(self) -> None:
        self.setBackground(self._themes.current.window)
        self.refresh()


class _Bars(pg.GraphicsObject):
    """Candidate i's bar stands at i + 1. Five BarGraphItems took over half of a frame."""

    def __init__(self) -> None:
        super().__init__()
        self._series: list[Series] = []

    def show_series(self, series: list[Series]) -> None:
        self._series = series
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(0, -1, MAX_CANDIDATES + 1, 3)

    def paint(self, painter: QPainter, *_: object) -> None:
        for colour, is_shown, heights in self._series:
            width, indices = 0.75 if len(heights) < 90 else 1, np.flatnonzero(is_shown)
            fill_rects(painter, colour, indices + 1 - width / 2, 0, width, heights[indices])
