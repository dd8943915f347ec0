"""What the distinct candidates say of the model's distribution, as M grows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from embr_engine.decision.estimates import Estimates, estimate
from embr_engine.tasks.answers import allowed_labellings
from embr_gui.canvas.drawing import round_pen
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.page import Latest
from embr_gui.inspector.plots.figure import draw_dot
from embr_gui.inspector.plots.series import ByIndex
from embr_gui.jobs.worker import Job
from embr_gui.state.gallery import GalleryState

MAX_COUNTS = 24


@dataclass(frozen=True, eq=False)
class Growth:
    gallery: GalleryState
    counts: np.ndarray  # of candidates; the last is all that the board weighs
    estimates: list[Estimates]


class _AgainstCount(ByIndex):
    first_tick = "1"

    def __init__(self, context: InspectorContext) -> None:
        super().__init__(context)
        self._growth: Latest[Growth] = Latest(context.workers.bench, self.refresh)

    def read(self, estimates: Estimates) -> Sequence[float]:
        """A value for each curve."""
        raise NotImplementedError

    def in_words(self, estimates: Estimates) -> str:
        raise NotImplementedError

    def take(self, gallery: GalleryState) -> GalleryState | None:
        self._growth.ask(gallery.decision, lambda job: _grow(gallery, job))
        if self._growth.result is None:
            return None
        self.growth = growth = self._growth.result
        self.curves = np.array(list(map(self.read, growth.estimates))).T
        if not np.isfinite(self.curves).all():
            self.placeholder = "It has no finite value at T = 0."
            return None
        self.caption = self.in_words(growth.estimates[-1])
        self.frame(int(growth.counts[-1]), self.curves, 0.1)
        return growth.gallery

    def rest(self) -> None:
        self._growth.forget()
        super().rest()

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
