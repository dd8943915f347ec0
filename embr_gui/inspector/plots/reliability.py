"""How far the expected accuracy held on photos that it was not fitted on."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from embr_engine.decision.calibration import calibration_error, calibration_for
from embr_engine.project.review import MEASURES
from embr_gui.canvas.drawing import round_pen
from embr_gui.inspector.plots.figure import LEFT, RIGHT, Figure, draw_dot
from embr_gui.state.gallery import GalleryState

UNCALIBRATED = "Risk is calibrated for the built-in models, with the sliders at their defaults."
UNTESTED = "This calibration has not been measured on unseen photos."
REACH = 12  # pixels from a dot


class Reliability(Figure):
    title = "Reliability"
    room = 4, 16

    def take(self, gallery: GalleryState) -> GalleryState | None:
        calibration = calibration_for(gallery.search_result.problem, gallery.steering)
        if calibration is None or not calibration.reliability:
            self.placeholder = UNTESTED if calibration else UNCALIBRATED
            return None
        self.bins = np.array(calibration.reliability)
        self.expected = float(calibration.accuracy(gallery.decision.expected_loss))
        error, count = calibration_error(calibration.reliability), self.bins[:, 2].sum()
        measure = MEASURES[gallery.search_result.problem_key.task.kind]
        self.caption = f"{measure} off by {error:.3f}, on {count:.0f} unseen cases"
        tenths = np.append(self.bins[:, :2], self.expected) * 10
        low, high = int(tenths.min()), min(int(tenths.max()) + 1, 10)
        low = min(low, high - 1)
        self.set_range((low / 10, high / 10), (low / 10, high / 10))
        steps = range(low, high + 1, 1 + (high - low) // 6)
        for side in self.axes:
            self.set_ticks(side, [(step / 10, f"{step / 10:g}") for step in steps])
        return gallery

    def legend(self) -> Sequence[tuple[str, str]]:
        return ((self.theme.accent, "this pick"),)

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        theme, area = self.theme, self.area
        painter.setPen(QPen(QColor(theme.bar), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(area.bottomLeft(), area.topRight()))
        if gallery.accuracy_words:
            x = self.to_pixels(np.array(self.expected), np.array(0))[0]
            painter.setPen(QPen(QColor(theme.accent), 1.5))
            painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        points = [QPointF(x, y) for x, y in self._dots().tolist()]
        painter.setPen(round_pen(theme.good, 1.5))
        painter.drawPolyline(points)
        for point in points:
            draw_dot(painter, point, 4.5, theme.good, theme.window)
        line = QRectF(area.left() + 5, area.top(), area.width() - 8, 14)
        self.write(painter, line, LEFT, "↑ measured")
        self.write(painter, line.translated(0, area.height() - 16), RIGHT, "expected →")

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        distances = np.hypot(*(self._dots() - point.toTuple()).T)
        if distances.min() > REACH:
            return ""
        expected, measured, count = self.bins[distances.argmin()]
        return f"{count:.0f} cases: expected {expected:.2f}, measured {measured:.2f}"

    def _dots(self) -> np.ndarray:
        return self.to_pixels(self.bins[:, 0], self.bins[:, 1])
