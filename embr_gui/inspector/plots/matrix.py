"""The loss matrix, with the weights above it and the expected losses beside it."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from embr_gui.canvas.drawing import fill_rects
from embr_gui.canvas.pictures import as_picture, heat_colours
from embr_gui.inspector.plots.figure import LEFT, RIGHT, Align, Figure, candidate_name, count_ticks
from embr_gui.state.gallery import RISK_SCALES, GalleryState

WEIGHT_HEIGHT, RISK_WIDTH, KEY_WIDTH, GAP = 22, 36, 54, 3
MAX_CELLS = 500  # along a side: a screen shows no more


class LossMatrix(Figure):
    title = "Loss matrix"
    caption = "The loss of picking a row if a column is the truth"
    room = WEIGHT_HEIGHT + GAP, RISK_WIDTH + GAP + KEY_WIDTH

    def take(self, gallery: GalleryState) -> GalleryState:
        sequence = gallery.decision.sequence
        count, losses = len(sequence), gallery.candidates.losses
        shown = sequence[:: 1 + count // MAX_CELLS]
        self.losses = losses[np.ix_(shown, shown)]
        highest = self.losses.max()
        self._scale = next((scale for scale in RISK_SCALES if scale >= highest), 1.0)
        self.set_range((0.5, count + 0.5), (-count - 0.5, -0.5))
        ticks = count_ticks(count, "MAP")
        self.set_ticks("bottom", ticks)
        self.set_ticks("left", [(-place, text) for place, text in ticks])
        return gallery

    def legend(self) -> Sequence[tuple[str, str]]:
        return (self.theme.bar, "capped at α"), (self.theme.accent, "pick")

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        area, decision, theme = self.area, gallery.decision, self.theme
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.drawImage(area, as_picture(self._colours(self.losses, gallery)))
        count = len(decision.sequence)
        width, height = area.width() / count, area.height() / count
        depths = WEIGHT_HEIGHT * decision.weights / decision.weights.max()
        lengths = RISK_WIDTH * decision.risks / gallery.risk_scale

        def draw_bars(places: np.ndarray, above: str, beside: str) -> None:
            lefts = area.left() + np.flatnonzero(places) * width
            tops = area.top() + np.flatnonzero(places) * height
            fill_rects(painter, above, lefts, area.top() - GAP, max(width, 1), -depths[places])
            fill_rects(painter, beside, area.right() + GAP, tops, lengths[places], max(height, 1))

        draw_bars(decision.allowed, theme.good, theme.bar)
        for card, colour in self.marks(gallery):
            if colour != theme.good and (places := decision.sequence == card).any():
                draw_bars(places, colour, colour)
                row = QRectF(area.left(), area.top() + places.argmax() * height, 0, height)
                row.setRight(area.right() + GAP + RISK_WIDTH)
                painter.setPen(QPen(QColor(colour), 1))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(row.adjusted(0, -0.5, 0, 0.5))
        corner = QRectF(0, area.top() - GAP - WEIGHT_HEIGHT, area.left() - GAP, WEIGHT_HEIGHT - 6)
        self.write(painter, corner, RIGHT, "weight", theme.good)
        foot = QRectF(area.right() + GAP, area.top() - 18, RISK_WIDTH, 16)
        self.write(painter, foot, Align.AlignCenter, "E[loss]")
        self._draw_key(painter, gallery)

    def card_at(self, point: QPointF, gallery: GalleryState) -> int | None:
        row, column = self._cell(point, gallery)
        return gallery.card_of(column if row is None else row)

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        (row, column), decision = self._cell(point, gallery), gallery.decision
        if row is not None and column is not None:
            cards, alpha = decision.sequence, gallery.steering.alpha
            loss = gallery.candidates.losses[cards[row], cards[column]]
            capped = f", capped at {alpha:.1%}" if loss > alpha else ""
            return f"Picking {row + 1} if {column + 1} is the truth: loss {loss:.1%}{capped}"
        if row is not None:
            return f"{candidate_name(gallery, row)}: expected loss {decision.risks[row]:.1%}"
        if column is not None:
            return f"{candidate_name(gallery, column)}: weight {decision.weights[column]:.1%}"
        return ""

    def _cell(self, point: QPointF, gallery: GalleryState) -> tuple[int | None, int | None]:
        """On the bars along an edge, only one of the two is known."""
        if not self.area.adjusted(0, -self.room[0], RISK_WIDTH, 0).contains(point):
            return None, None
        place, indices = self.to_data(point), range(len(gallery.decision.sequence))
        row, column = round(-place.y()) - 1, round(place.x()) - 1
        return row if row in indices else None, column if column in indices else None

    def _colours(self, losses: np.ndarray, gallery: GalleryState) -> np.ndarray:
        colours = heat_colours(losses / self._scale)
        colours[losses > gallery.steering.alpha] = QColor(self.theme.bar).rgba()
        return colours

    def _draw_key(self, painter: QPainter, gallery: GalleryState) -> None:
        area, alpha = self.area, gallery.steering.alpha
        key = QRectF(self.width() - KEY_WIDTH + 8, area.top(), 8, area.height())
        steps = np.linspace(self._scale, 0, 256)[:, None]
        painter.drawImage(key, as_picture(self._colours(steps, gallery)))
        labels = {key.bottom() - 5: "0", key.top() + 5: f"{self._scale:.0%}"}
        if alpha < self._scale:
            cap = key.bottom() - alpha / self._scale * key.height()
            painter.setPen(QPen(QColor(self.theme.text), 2))
            painter.drawLine(QLineF(key.left() - 2, cap, key.right() + 2, cap))
            labels = {y: text for y, text in labels.items() if abs(y - cap) > 12} | {cap: "α"}
        for y, text in labels.items():
            colour = self.theme.text if text == "α" else ""
            self.write(painter, QRectF(key.right() + 4, y - 8, 30, 16), LEFT, text, colour)
