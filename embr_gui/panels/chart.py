"""Every candidate's risk (upwards) and weight (downwards), in the order they were found."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QMouseEvent

from embr_gui.look.text import sized_font
from embr_gui.look.theme import Themes, translucent
from embr_gui.state.explorer import Board, Explorer

WEIGHT_DEPTH = 0.55  # of the lower half, where the upper one is 1
WEIGHT_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
AXIS_WIDTH = 46


class RiskChart(pg.PlotWidget):
    def __init__(self, themes: Themes, explorer: Explorer) -> None:
        super().__init__(enableMenu=False)
        self._themes, self._explorer = themes, explorer
        self._scales: tuple[int, float, float] | None = None
        self.risks, self.weights, self.pick, self.chosen, self.hovered = self._bars = [
            pg.BarGraphItem(x=[], height=[], width=1, pen=pg.mkPen(None)) for _ in range(5)
        ]
        plot = self.getPlotItem()
        for bars in self._bars:
            plot.addItem(bars, ignoreBounds=True)
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.layout.setContentsMargins(0, 4, 12, 0)
        plot.getAxis("left").setWidth(AXIS_WIDTH)
        plot.getAxis("bottom").setHeight(18)
        for side in ("left", "bottom"):
            plot.getAxis(side).setStyle(
                tickFont=sized_font(self.font(), 10), tickLength=0, hideOverlappingLabels=False
            )
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(80)
        self.setAccessibleName("Risk and weight of each candidate")
        self._connections = (
            (themes.changed, self._apply_theme),
            (explorer.changed, self.refresh),
            (explorer.hover_changed, self._show_hover),
        )
        for signal, slot in self._connections:
            signal.connect(slot)
        self._set_scales(50, 1, 1)
        self._apply_theme()

    def sizeHint(self) -> QSize:
        return QSize(300, 100)

    def legend(self) -> list[tuple[str, str]]:
        theme = self._themes.current
        return [(theme.bar, "risk ↑"), (theme.good, "weight ↓"), (theme.accent, "pick")]

    def shut_down(self) -> None:
        """A plot that is still open when Python exits can crash it."""
        if self.getPlotItem() is not None:
            for signal, slot in self._connections:
                signal.disconnect(slot)
            self.close()

    def refresh(self) -> None:
        board = self._explorer.board
        if board is None:
            for bars in self._bars:
                bars.hide()
            return
        decision = board.decision
        heaviest = decision.weights.max()
        weight_scale = next((scale for scale in WEIGHT_SCALES if scale >= heaviest), 1.0)
        self._set_scales(board.steering.candidates, board.risk_scale, weight_scale)
        depths = -WEIGHT_DEPTH / weight_scale * decision.weights
        _show_bars(self.weights, decision.allowed, depths)
        _show_bars(self.risks, decision.allowed, decision.risks / board.risk_scale)
        _show_card(self.pick, board, board.pick)
        _show_card(self.chosen, board, board.chosen)
        self._show_hover()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._explorer.hover(self._card_at(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self._card_at(event)
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self._explorer.choose(card)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """The scene saw no press, so it must see no release."""

    def leaveEvent(self, event: QEvent) -> None:
        self._explorer.hover(None)

    def _card_at(self, event: QMouseEvent) -> int | None:
        board = self._explorer.board
        scene_point = self.mapToScene(event.position().toPoint())
        index = round(self.getPlotItem().getViewBox().mapSceneToView(scene_point).x()) - 1
        if board and 0 <= index < len(board.decision.sequence) and board.decision.allowed[index]:
            return int(board.decision.sequence[index])
        return None

    def _show_hover(self) -> None:
        if board := self._explorer.board:
            _show_card(self.hovered, board, self._explorer.hovered)

    def _set_scales(self, count: int, risk: float, weight: float) -> None:
        if (count, risk, weight) == self._scales:
            return
        self._scales = count, risk, weight
        plot = self.getPlotItem()
        plot.setRange(xRange=(0.4, count + 0.6), yRange=(-WEIGHT_DEPTH - 0.05, 1.05), padding=0)
        plot.getAxis("left").setTicks(
            [[(1, f"{risk:.0%}"), (0, "0"), (-WEIGHT_DEPTH, f"{weight:.0%}")]]
        )
        plot.getAxis("bottom").setTicks([[(count, str(count)), (1, "MAP")]])

    def _apply_theme(self) -> None:
        theme = self._themes.current
        self.setBackground(theme.window)
        for side in ("left", "bottom"):
            axis = self.getPlotItem().getAxis(side)
            axis.setPen(pg.mkPen(None))
            axis.setTextPen(theme.muted)
        colours = theme.bar, translucent(theme.good, 0.8), theme.accent, theme.choice, theme.text
        for bars, colour in zip(self._bars, colours, strict=True):
            bars.setOpts(brush=pg.mkBrush(colour))
        self.refresh()


def _show_card(bars: pg.BarGraphItem, board: Board, card: int | None) -> None:
    heights = board.decision.risks / board.risk_scale
    _show_bars(bars, board.decision.sequence == card, np.maximum(heights, 0.04))


def _show_bars(bars: pg.BarGraphItem, is_shown: np.ndarray, heights: np.ndarray) -> None:
    indices = np.flatnonzero(is_shown)
    bars.setVisible(len(indices) > 0)
    if len(indices):
        bars.setOpts(x=indices + 1, height=heights[indices], width=0.75 if len(heights) < 90 else 1)
