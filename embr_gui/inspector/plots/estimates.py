"""The plots of the Estimates page: entropy and log Z as M grows, and reliability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from embr_engine.decision.calibration import calibration_error, calibration_for
from embr_engine.decision.estimates import Estimates, estimate
from embr_engine.project.objects import OBJECT_KINDS
from embr_engine.tasks.answers import allowed_labellings
from embr_gui.canvas.drawing import round_pen
from embr_gui.inspector.page import Latest
from embr_gui.inspector.plots.figure import LEFT, RIGHT, Figure, draw_dot
from embr_gui.inspector.plots.series import ByIndex
from embr_gui.jobs.worker import Job
from embr_gui.state.gallery import GalleryState

MAX_COUNTS = 24

UNCALIBRATED = "Accuracy is estimated only for the built-in models, with the default settings."
UNTESTED = "This calibration has not been measured on unseen photos."
REACH = 12  # pixels from a dot


@dataclass(frozen=True, eq=False)
class Growth:
    gallery: GalleryState
    counts: np.ndarray  # of candidates; the last is all that the gallery weighs
    estimates: list[Estimates]


class _AgainstCount(ByIndex):
    first_tick = "1"

    latest: Latest[Growth]

    def read(self, estimates: Estimates) -> Sequence[float]:
        """A value for each curve."""
        raise NotImplementedError

    def in_words(self, estimates: Estimates) -> str:
        raise NotImplementedError

    def take(self, gallery: GalleryState) -> GalleryState | None:
        self.latest.ask(gallery.decision, lambda job: _grow(gallery, job))
        if self.latest.result is None:
            return None
        self.growth = growth = self.latest.result
        self.curves = np.array(list(map(self.read, growth.estimates))).T
        if not np.isfinite(self.curves).all():
            self.placeholder = "This has no finite value at T = 0. Raise T to see it."
            return None
        self.caption = self.in_words(growth.estimates[-1])
        self.frame(int(growth.counts[-1]), self.curves, 0.1)
        return growth.gallery

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        for curve, colour in zip(self.curves, (self.theme.accent, self.theme.muted), strict=False):
            points = self.draw_line(painter, curve, round_pen(colour, 2), self.growth.counts)
            draw_dot(painter, QPointF(*points[-1]), 4.5, colour, self.theme.window)

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        if (index := self.index_at(point)) is None:
            return ""
        place = int(np.abs(self.growth.counts - index - 1).argmin())
        return f"M = {self.growth.counts[place]}: {self.in_words(self.growth.estimates[place])}"


class Entropy(_AgainstCount):
    title = "Entropy against M"

    def read(self, estimates: Estimates) -> Sequence[float]:
        return estimates.likeness_entropy, estimates.entropy

    def in_words(self, estimates: Estimates) -> str:
        return f"{estimates.entropy:.2f} nats; near copies merged, {estimates.likeness_entropy:.2f}"

    def legend(self) -> Sequence[tuple[str, str]]:
        return ((self.theme.accent, "merged"),)


class Partition(_AgainstCount):
    title = "Partition function against M"

    def read(self, estimates: Estimates) -> Sequence[float]:
        return (estimates.log_partition,)

    def in_words(self, estimates: Estimates) -> str:
        bound = estimates.log_partition
        if abs(bound) < 1e9:
            bound = math.floor(100 * bound) / 100  # rounding up would promise too much
        return f"log Z ≥ {bound:.10g}, from {estimates.samples} distinct".replace("-", "−")


def _grow(gallery: GalleryState, job: Job) -> Growth:
    candidates, decision, estimates = gallery.candidates, gallery.decision, []
    allowed, first = allowed_labellings(candidates, decision), int(decision.allowed.argmax()) + 1
    counts = np.unique(np.geomspace(first, gallery.found, MAX_COUNTS).round().astype(int))
    for count in counts.tolist():
        job.checkpoint()
        estimates.append(estimate(candidates, gallery.steering.temperature, count, allowed))
    return Growth(gallery, counts, estimates)


class Reliability(Figure):
    title = "Reliability"
    room = 4, 16

    def take(self, gallery: GalleryState) -> GalleryState | None:
        calibration = calibration_for(gallery.search_result.problem, gallery.steering)
        if calibration is None or not calibration.reliability:
            self.placeholder = UNTESTED if calibration else UNCALIBRATED
            return None
        self.bins = np.array(calibration.reliability)
        accuracy = gallery.rating.accuracy
        self.expected = self.bins[0, 0] if accuracy is None else accuracy  # drawn only if rated
        error, count = calibration_error(calibration.reliability), self.bins[:, 2].sum()
        measure = OBJECT_KINDS[gallery.search_result.problem_key.task.kind].measure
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
        if gallery.rating.accuracy is not None:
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
