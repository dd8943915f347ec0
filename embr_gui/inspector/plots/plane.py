"""Which candidate wins at each T and α."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.picking import weighed_scores
from embr_engine.decision.picks import PICKS
from embr_engine.decision.risk import TIE_TOLERANCE, softmax_weights
from embr_gui.canvas.drawing import HALO, draw_with_halo
from embr_gui.canvas.pictures import as_picture
from embr_gui.inspector.page import Latest
from embr_gui.inspector.plots.figure import Align, Figure
from embr_gui.jobs.worker import Job
from embr_gui.panels.card import lineage
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.scales import STEPS, LogScale

COLUMN_STEP, ROW_STEP = 10, 25  # slider positions to a cell
LETTER_WIDTH = 6.5
CAPTION = "Each region is one candidate. Click to set T and α"
WITHOUT_CONSENSUS = "Each region is one candidate (no consensus)"
MAP_COLOUR = "#b9c0cb"
# Paul Tol's "light" scheme, on which dark words can be read.
COLOURS = ("#77aadd", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#ee8866", "#bbcc33", "#aaaa00")


@dataclass(frozen=True, eq=False)
class Plane:
    gallery: GalleryState
    temperatures: list[float]
    alphas: list[float]
    cards: np.ndarray  # the winner for each α and T
    colours: np.ndarray
    middles: dict[int, tuple[int, int, int]]  # of each card's region: row, column, cells across


class WinnerPlane(Figure):
    title = "The winner at each T (across) and α (up)"
    room = 2, 16

    latest: Latest[Plane]

    def take(self, gallery: GalleryState) -> GalleryState | None:
        across, up = self._scales = list(map(self.context.sliders.scale, ("temperature", "alpha")))
        rule = gallery.steering.pick, gallery.steering.reranker
        question = lineage(gallery), gallery.decision.allowed.tobytes(), rule
        self.caption = (
            WITHOUT_CONSENSUS if gallery.found < len(gallery.decision.sequence) else CAPTION
        )
        self.latest.ask(question, lambda job: _survey(gallery, across, up, job))
        if self.latest.result is None:
            return None
        self.plane = self.latest.result
        self.set_range(*((-step / 2, STEPS + step / 2) for step in (COLUMN_STEP, ROW_STEP)))
        decades = _decades(across, 110)
        decades = decades[:: 1 + sum(len(text) + 1 for _, text in decades) * 9 // self.width()]
        self.set_ticks("bottom", [(0, "T = 0"), *decades, (STEPS, "∞")])
        self.set_ticks("left", [(0, f"{up.low:g}"), *_decades(up, 60), (STEPS, "α = 1")])
        return gallery if lineage(gallery) == lineage(self.plane.gallery) else self.plane.gallery

    def legend(self) -> Sequence[tuple[str, str]]:
        return ((MAP_COLOUR, "MAP"),)

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        plane, area, hovered = self.plane, self.area, self.context.search.hovered
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.drawImage(area, as_picture(plane.colours[::-1]))
        if hovered in plane.middles and self.context.is_current(gallery):
            veil = np.where(
                plane.cards == hovered, 0, QColor(self.theme.window).rgba() & 0x90FFFFFF
            )
            painter.drawImage(area, as_picture(veil[::-1]))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw_names(painter, gallery)
        across, up = self._scales
        place = across.position(gallery.steering.temperature), up.position(gallery.steering.alpha)
        centre = QPointF(*self.to_pixels(*map(np.array, place)))
        draw_with_halo(painter, "#ffffff", 2.2, lambda: painter.drawEllipse(centre, 6, 6))

    def card_at(self, point: QPointF, gallery: GalleryState) -> int | None:
        return int(self.plane.cards[self._cell(point)]) if self.area.contains(point) else None

    def describe(self, point: QPointF, gallery: GalleryState) -> str:
        if not self.area.contains(point):
            return ""
        plane, (row, column) = self.plane, self._cell(point)
        where = f"T = {plane.temperatures[column]:g}, α = {plane.alphas[row]:g}".replace("inf", "∞")
        card = int(plane.cards[row, column])
        return f"{where}: {'candidate ' if card else 'the '}{self._name(card, gallery)} wins"

    def click(self, point: QPointF, gallery: GalleryState, is_drag: bool) -> None:
        if is_drag or self.area.contains(point):
            row, column = self._cell(point)
            self.context.hover(None)
            self.context.steer(
                temperature=self.plane.temperatures[column], alpha=self.plane.alphas[row]
            )

    def _cell(self, point: QPointF) -> tuple[int, int]:
        x, y = np.clip(self.to_data(point).toTuple(), 0, STEPS).tolist()
        return round(y / ROW_STEP), round(x / COLUMN_STEP)

    def _name(self, card: int, gallery: GalleryState) -> str:
        first = int(np.argmax(self.plane.gallery.decision.sequence == card))
        grades = self.context.grader.grades if self.context.grades_of(gallery) else None
        is_graded = grades is not None and card < len(grades.accuracies)
        accuracy = f" ({grades.accuracies[card]:.1%})" if grades and is_graded else ""
        return f"{first + 1 if card else 'MAP'}{accuracy}"

    def _draw_names(self, painter: QPainter, gallery: GalleryState) -> None:
        cell_width = self.area.width() / len(self.plane.temperatures)
        middles = sorted(self.plane.middles.items(), key=lambda item: -item[1][2])
        taken: list[QRectF] = []
        for card, (row, column, cells) in middles:
            x, y = self.to_pixels(np.array(column * COLUMN_STEP), np.array(row * ROW_STEP))
            whole = self._name(card, gallery)
            for name in (whole, whole.partition(" ")[0]):
                tag = QRectF(x - LETTER_WIDTH * len(name) / 2, y - 6, LETTER_WIDTH * len(name), 12)
                tag.moveRight(min(tag.right(), self.area.right()))
                if tag.width() <= cells * cell_width and not any(map(tag.intersects, taken)):
                    self.write(painter, tag, Align.AlignCenter, name, HALO)
                    taken.append(tag)
                    break


def _decades(scale: LogScale, clearance: int) -> list[tuple[float, str]]:
    """Ticks at 1, 3, 10, 30, … that keep clear of the two ends."""
    powers = range(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)))
    values = (digit * 10.0**power for power in powers for digit in (1, 3))
    ticks = ((scale.position(value), f"{value:g}") for value in values)
    return [tick for tick in ticks if clearance < tick[0] < STEPS - clearance]


def _survey(gallery: GalleryState, across: LogScale, up: LogScale, job: Job) -> Plane:
    from scipy.ndimage import distance_transform_edt

    temperatures = [across.value(place) for place in range(0, STEPS + 1, COLUMN_STEP)]
    alphas = [up.value(place) for place in range(0, STEPS + 1, ROW_STEP)]
    problem, candidates = gallery.search_result.problem, gallery.search_result.candidates
    if PICKS[gallery.steering.pick].takes == "safest":
        candidates = replace(
            candidates, scores=weighed_scores(problem, candidates, gallery.steering)
        )
        allowed = gallery.decision.allowed[: gallery.found]
        cards = winners(candidates, allowed, temperatures, alphas, job.checkpoint)
    else:
        cards = np.full((len(alphas), len(temperatures)), gallery.pick)
    colours, middles = np.zeros(cards.shape, np.uint32), {}
    for rank, card in enumerate(np.unique(cards).tolist()):
        job.checkpoint()
        region = cards == card
        colours[region] = QColor(COLOURS[(rank - 1) % len(COLOURS)] if card else MAP_COLOUR).rgba()
        depths = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
        # Along a band many cells are equally deep, and the name belongs in the middle one.
        deepest = np.argwhere(depths == depths.max())
        row, column = deepest[len(deepest) // 2].tolist()
        middles[card] = row, column, int(region[row].sum()) if depths.max() >= 2 else 0
    return Plane(gallery, temperatures, alphas, cards, colours, middles)


def winners(
    candidates: Candidates,
    allowed: np.ndarray,
    temperatures: Sequence[float],
    alphas: Sequence[float],
    checkpoint: Callable[[], None],
) -> np.ndarray:
    """The card that ``decide`` picks at each α (rows) and T, with a flag for each candidate."""
    cards = candidates.sequence[: len(allowed)][allowed]
    scores = candidates.scores[: len(allowed)][allowed]
    weights = np.stack([softmax_weights(scores, each) for each in temperatures], axis=1)
    losses, rows = candidates.losses[np.ix_(cards, cards)], []
    for alpha in alphas:
        checkpoint()
        risks = np.minimum(losses, alpha) @ weights
        rows.append(cards[(risks <= risks.min(axis=0) + TIE_TOLERANCE).argmax(axis=0)])
    return np.stack(rows)
