"""Values in the order that the candidates were found."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from embr_engine.decision.steering import Steering
from embr_gui.canvas.drawing import round_pen
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.plots.figure import Figure, candidate_name, count_ticks, draw_dot
from embr_gui.jobs.solver import SearchResult
from embr_gui.panels.card import Grades, lineage
from embr_gui.state.gallery import GalleryState

NO_TRUTH = "Choose a ground truth under “Truth”, above, to see how accurate the candidates are."


class ByIndex(Figure):
    """Candidate i stands at i + 1."""

    room = 4, 16
    first_tick = "MAP"
    count = 1

    def frame(self, count: int, values: np.ndarray, least_span: float) -> None:
        low, high = float(values.min()), float(values.max())
        margin = max(high - low, least_span) * 0.06
        self.count = count
        self.set_range((0.5, count + 0.5), (low - margin, max(high, low + least_span) + margin))
        self.set_ticks("bottom", count_ticks(count, self.first_tick))

    def index_at(self, point: QPointF) -> int | None:
        index = round(self.to_data(point).x()) - 1
        return index if self.area.contains(point) and 0 <= index < self.count else None

    def draw_line(
        self, painter: QPainter, values: np.ndarray, pen: QPen, places: np.ndarray | None = None
    ) -> np.ndarray:
        points = self.to_pixels(np.arange(len(values)) + 1 if places is None else places, values)
        painter.setPen(pen)
        # As separate lines: stroking one long, jagged path takes many times as long.
        painter.drawLines([QLineF(*ends) for ends in np.hstack([points[:-1], points[1:]]).tolist()])
        return points


class _OfCandidates(ByIndex):
    reading = ""  # a format for one value

    def values_of(self, gallery: GalleryState) -> np.ndarray:
        raise NotImplementedError

    def take(self, gallery: GalleryState) -> GalleryState | None:
        self.values = self.values_of(gallery)
        self.frame(len(self.values), self.values, 0.01)
        return gallery

    def legend(self) -> Sequence[tuple[str, str]]:
        oracle = [(self.theme.good, "oracle")] if self.context.grades_of(self.gallery) else []
        return [*oracle, (self.theme.accent, "pick")]

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        theme, sequence = self.theme, gallery.decision.sequence
        points = self.draw_line(painter, self.values, QPen(QColor(theme.bar), 1))
        painter.setPen(round_pen(theme.muted, 5 if len(points) < 90 else 3))
        painter.drawPoints([QPointF(x, y) for x, y in points.tolist()])
        for card, colour in self.marks(gallery):
            for x, y in points[sequence == card].tolist():
                draw_dot(painter, QPointF(x, y), 5, colour, theme.window)

    def card_at(self, point: QPointF, gallery: GalleryState) -> int | None:
        return gallery.card_of(self.index_at(point))

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        if (index := self.index_at(point)) is None:
            return ""
        return f"{candidate_name(gallery, index)}: {self.reading.format(self.values[index])}"


class Scores(_OfCandidates):
    title = "Score"
    caption = "Each score minus the MAP’s"
    reading = "{:+.4g} from the MAP’s score"

    def values_of(self, gallery: GalleryState) -> np.ndarray:
        scores = gallery.candidates.scores[: len(gallery.decision.sequence)]
        return scores - scores[0]


class Distances(_OfCandidates):
    title = "Distance from the MAP"
    caption = "Loss (%) if the MAP is the truth"
    reading = "{:.1f}% from the MAP"

    def values_of(self, gallery: GalleryState) -> np.ndarray:
        return 100 * gallery.candidates.losses[gallery.decision.sequence, 0]


class Reach(_OfCandidates):
    """Only a generator that is given a distance k has this to show."""

    title = "Distance reached"
    caption = "Distance (%) to the nearest earlier one"

    def __init__(self, context: InspectorContext) -> None:
        super().__init__(context)
        self.hide()

    def take(self, gallery: GalleryState) -> GalleryState | None:
        if gallery.search_result.candidates.distances is None:
            self.hide()
            return None
        self.show()
        self.values = self.values_of(gallery)
        self._wanted = 100 * gallery.search_result.search_key[1]
        self.frame(len(self.values), np.append(self.values, self._wanted), 0.01)
        return gallery

    def values_of(self, gallery: GalleryState) -> np.ndarray:
        distances = gallery.candidates.distances
        assert distances is not None
        return 100 * np.nan_to_num(distances[: len(gallery.decision.sequence)])

    def legend(self) -> Sequence[tuple[str, str]]:
        return ((self.theme.warning, "k"),)

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        y = self.to_pixels(np.array(1), np.array(self._wanted))[1]
        painter.setPen(QPen(QColor(self.theme.warning), 1.5, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(self.area.left(), y, self.area.right(), y))
        super().draw(painter, gallery)

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        index, strengths = self.index_at(point), gallery.candidates.strengths
        if not index or index >= gallery.found or strengths is None:
            return ""
        return f"Candidate {index + 1}: {self.values[index]:.1f}% with λ {strengths[index]:.3g}"


class AccuracyCurves(ByIndex):
    title = "True accuracy against M"
    first_tick = "1"

    def __init__(self, context: InspectorContext) -> None:
        super().__init__(context)
        self.curves: dict[str, np.ndarray] = {}  # in percent

    def take(self, gallery: GalleryState) -> GalleryState | None:
        candidates, grader = gallery.search_result.candidates, self.context.grader
        if (grades := grader.grades) is None or self.context.grades_of(gallery) is None:
            self.placeholder = (grader.obstacle or "Grading…") if grader.source else NO_TRUTH
            return self.gallery if grader.source and not grader.obstacle else None
        steering = replace(gallery.steering, candidates=1)
        grade = partial(accuracy_by_count, gallery.search_result, steering, grades)
        question = gallery.search_result, steering, grades
        self.latest.ask(question, lambda job: (gallery, grade(job.checkpoint)))
        if self.latest.result is None or lineage(self.latest.result[0]) != lineage(gallery):
            return self.gallery
        picks = self.latest.result[1][: len(candidates)]  # it may be of a longer list
        sequence = candidates.sequence[: len(picks)]
        if sequence.max() >= len(grades.accuracies):
            return self.gallery
        accuracies = 100 * grades.accuracies
        self.curves = {
            "MAP": np.full(len(picks), accuracies[0]),
            "oracle": np.maximum.accumulate(accuracies[sequence]),
            gallery.pick_name: 100 * picks,
        }
        self.caption = f"{grades.measure} in percent, on this photo alone. Click to set M"
        self.frame(len(picks), np.stack(list(self.curves.values())), 2)
        return gallery

    def legend(self) -> Sequence[tuple[str, str]]:
        colours = self.theme.muted, self.theme.good, self.theme.accent
        return list(zip(colours, self.curves, strict=True))

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        index, area = min(len(gallery.decision.sequence), self.count) - 1, self.area
        x = self.to_pixels(np.array(index + 1), np.array(0))[0]
        painter.setPen(QPen(QColor(self.theme.bar), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        for colour, name in self.legend():
            points = self.draw_line(painter, self.curves[name], round_pen(colour, 2.2))
            draw_dot(painter, QPointF(*points[index]), 4.5, colour, self.theme.window)

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        if (index := self.index_at(point)) is None:
            return ""
        values = ", ".join(f"{name} {curve[index]:.1f}" for name, curve in self.curves.items())
        return f"M = {index + 1}: {values}"

    def click(self, point: QPointF, gallery: GalleryState, is_drag: bool) -> None:
        if (index := self.index_at(point)) is not None:
            self.context.steer(candidates=index + 1)


def accuracy_by_count(
    search_result: SearchResult, steering: Steering, grades: Grades, checkpoint: Callable[[], None]
) -> np.ndarray:
    """That of the pick at M = 1, 2, …, as far as the candidates are graded."""
    accuracies = []
    for count, last in enumerate(search_result.candidates.sequence, 1):
        if last >= len(grades.accuracies):
            break
        checkpoint()
        gallery = GalleryState.of(search_result, replace(steering, candidates=count))
        accuracies.append((grades.covering(gallery) or grades).accuracies[gallery.pick])
    return np.array(accuracies)
