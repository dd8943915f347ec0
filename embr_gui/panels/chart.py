"""Every candidate's risk (upwards) and weight (downwards), in the order they were found."""

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QWidget

from embr_gui.canvas.drawing import fill_rects
from embr_gui.panels.card import RIGHT
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Themes, translucent

WEIGHT_DEPTH = 0.55  # of the lower half, where the upper one is 1
WEIGHT_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
AXIS_WIDTH, AXIS_HEIGHT = 46, 18


class RiskChart(QWidget):
    """Drawn by hand: pyqtgraph's bars and axes took over half of a frame to follow a slider."""

    def __init__(self, themes: Themes, search: SearchController) -> None:
        super().__init__()
        self._themes, self._search = themes, search
        self._scales = 50, 1.0, 1.0  # the number of bars, the highest risk and weight
        self.setMouseTracking(True)
        self.setAccessibleName("Risk and weight of each candidate")
        for signal in (themes.changed, search.changed, search.hover_changed):
            signal.connect(self.update)

    @property
    def transform(self) -> QTransform:
        """To pixels. Candidate i's bar stands at i + 1, and the highest risk is 1."""
        area = self._area
        across, up = area.width() / (self._scales[0] + 0.2), area.height() / (WEIGHT_DEPTH + 1.1)
        return QTransform(across, 0, 0, -up, area.left() - 0.4 * across, area.top() + 1.05 * up)

    def paintEvent(self, event: QPaintEvent) -> None:
        gallery = self._search.gallery
        with QPainter(self) as painter:
            # A search publishes its first candidate alone, and that is no reason for new axes.
            if gallery and (gallery.is_complete or len(gallery.decision.sequence) > 1):
                painter.save()
                self._draw_bars(painter, gallery)
                painter.restore()
            self._draw_labels(painter)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._search.hover(self._card_at(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self._card_at(event)
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self._search.choose(card)

    def leaveEvent(self, event: QEvent) -> None:
        self._search.hover(None)

    @property
    def _area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(AXIS_WIDTH, 4, -12, -AXIS_HEIGHT)

    def _card_at(self, event: QMouseEvent) -> int | None:
        index = round(self.transform.inverted()[0].map(event.position()).x()) - 1
        return gallery.card_of(index) if (gallery := self._search.gallery) else None

    def _draw_bars(self, painter: QPainter, gallery: GalleryState) -> None:
        decision, theme = gallery.decision, self._themes.current
        heaviest = decision.weights.max()
        weight_scale = next((scale for scale in WEIGHT_SCALES if scale >= heaviest), 1.0)
        self._scales = gallery.steering.candidates, gallery.risk_scale, weight_scale
        risks = decision.risks / gallery.risk_scale
        width = 0.75 if len(risks) < 90 else 1
        painter.setClipRect(self._area)
        painter.setTransform(self.transform, combine=True)

        def bars(colour: QColor | str, is_shown: np.ndarray, foot: int, heights: ArrayLike) -> None:
            fill_rects(
                painter, colour, np.flatnonzero(is_shown) + 1 - width / 2, foot, width, heights
            )

        cards = gallery.pick, gallery.chosen, self._search.hovered
        colours = theme.accent, theme.choice, theme.text
        marks = [(c, decision.sequence == card) for c, card in zip(colours, cards, strict=True)]
        # The least risk is the shortest bar, so a pale band behind it points it out.
        for colour, is_marked in reversed(marks):
            bars(translucent(colour, 0.16), is_marked, -1, 3)
        allowed = decision.allowed
        bars(theme.good, allowed, 0, -WEIGHT_DEPTH / weight_scale * decision.weights[allowed])
        for colour, is_shown in ((theme.bar, allowed), *marks):
            bars(colour, is_shown, 0, risks[is_shown])

    def _draw_labels(self, painter: QPainter) -> None:
        (count, risk, weight), transform = self._scales, self.transform
        painter.setFont(sized_font(self.font(), 10))
        painter.setPen(self._themes.current.muted)
        for height, text in ((1, f"{risk:.0%}"), (0, "0"), (-WEIGHT_DEPTH, f"{weight:.0%}")):
            y = transform.map(QPointF(0, height)).y()
            painter.drawText(QRectF(0, y - 7, AXIS_WIDTH - 5, 14), RIGHT, text)
        for place, text in ({count: str(count)} | {1: "MAP"}).items():
            x = transform.map(QPointF(place, 0)).x()
            area = QRectF(x - 20, self.height() - AXIS_HEIGHT, 40, AXIS_HEIGHT)
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)
