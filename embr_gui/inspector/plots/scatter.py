"""A map of the candidates, on which distance stands for loss."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from embr_gui.inspector.page import Latest
from embr_gui.inspector.plots.figure import LEFT, MARGIN, Align, Figure, draw_dot
from embr_gui.panels.card import lineage
from embr_gui.state.gallery import RISK_SCALES, GalleryState
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import translucent

MIN_RADIUS, FULL_RADIUS = 2.0, 30.0  # the second is that of all the weight
REACH = 6  # pixels past a dot's rim
INSET = 22
MAJORISATION_ROUNDS = 30


class CandidateMap(Figure):
    title = "Map of the candidates"
    caption = "Similar ones lie close. Size shows weight"
    axes = ()

    _places = np.zeros((0, 2))  # of the gallery that is drawn
    latest: Latest[tuple[GalleryState, np.ndarray]]

    def take(self, gallery: GalleryState) -> GalleryState | None:
        count = len(gallery.decision.labelling_weights)
        losses = gallery.candidates.losses[:count, :count]
        self.latest.ask(
            (_cards(gallery), count), lambda job: (gallery, lay_out(losses, job.checkpoint))
        )
        if self.latest.result is None:
            return None
        mapped, self._places = self.latest.result
        is_mapped = _cards(mapped) == _cards(gallery) and count <= len(self._places)
        return gallery if is_mapped else mapped

    def legend(self) -> Sequence[tuple[str, str]]:
        return ((self.theme.accent, "pick"),)

    def draw(self, painter: QPainter, gallery: GalleryState) -> None:
        theme, (centres, radii, scale) = self.theme, self.dots(gallery)
        points = [QPointF(x, y) for x, y in centres.tolist()]
        painter.setPen(QPen(QColor(theme.bar), 1))
        painter.setBrush(translucent(theme.bar, 0.35))
        for group in gallery.groups:
            painter.drawEllipse(points[group.labelling], *[radii[group.labelling]] * 2)
        marks = {0: theme.muted} | dict(self.marks(gallery))
        for card, colour in marks.items():
            if card < len(points):
                draw_dot(painter, points[card], max(radii[card], 4), colour, theme.window)
        self._draw_names(painter, gallery, points, radii)
        self._draw_ruler(painter, scale)

    def dots(self, gallery: GalleryState) -> tuple[np.ndarray, np.ndarray, float]:
        """Each card's centre and radius in pixels, and the pixels that stand for a loss of 1."""
        weights = gallery.decision.labelling_weights
        places = self._places[: len(weights)]
        area = self.area.adjusted(INSET + MARGIN, INSET, -INSET, -INSET)
        low, high = places.min(axis=0), places.max(axis=0)
        room = np.maximum([area.width(), area.height()], 1)
        scale = float(min(room / np.maximum(high - low, 1e-4)))
        centres = (places - (low + high) / 2) * scale + area.center().toTuple()
        return centres, np.maximum(FULL_RADIUS * np.sqrt(weights), MIN_RADIUS), scale

    def card_at(self, point: QPointF, gallery: GalleryState) -> int | None:
        centres, radii, _ = self.dots(gallery)
        cards = np.array([group.labelling for group in gallery.groups])
        distances = np.hypot(*(centres[cards] - point.toTuple()).T)
        distances[distances > radii[cards] + REACH] = np.inf
        return int(cards[distances.argmin()]) if np.isfinite(distances.min()) else None

    def _draw_names(
        self, painter: QPainter, gallery: GalleryState, points: list[QPointF], radii: np.ndarray
    ) -> None:
        theme, grades = self.theme, self.context.grades_of(gallery)
        names = [(gallery.pick_name, gallery.pick, theme.accent), ("MAP", 0, theme.text)]
        if gallery.consensus is not None:
            names.append(("Consensus", gallery.consensus, theme.text))
        if grades:
            names.append(("Oracle", grades.oracle(gallery), theme.good))
        painter.setFont(sized_font(self.font(), 11, bold=True))
        taken: list[QRectF] = []
        for name, card, colour in names:
            tag = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(name) + 6, 14)
            tag.moveCenter(points[card] - QPointF(0, max(radii[card], 4) + 9))
            if tag.top() < self.area.top() or any(tag.intersects(other) for other in taken):
                tag.moveTop(points[card].y() + max(radii[card], 4) + 2)
            while any(tag.intersects(other) for other in taken):
                tag.translate(0, 14)
            taken.append(tag)
            painter.fillRect(tag, translucent(theme.window, 0.75))
            painter.setPen(QColor(colour))
            painter.drawText(tag, Align.AlignCenter, name)

    def _draw_ruler(self, painter: QPainter, scale: float) -> None:
        lengths = (0.0001, 0.001, 0.005, *RISK_SCALES)
        if loss := max((each for each in lengths if each * scale < 90), default=0):
            y, end = self.height() - 12, MARGIN + loss * scale
            painter.setPen(QPen(QColor(self.theme.muted), 1))
            painter.drawLines([QLineF(MARGIN, y, end, y)])
            painter.drawLines([QLineF(x, y - 3, x, y + 3) for x in (MARGIN, end)])
            self.write(painter, QRectF(end + 5, y - 8, 90, 16), LEFT, f"{100 * loss:g}% loss")


def _cards(gallery: GalleryState) -> tuple:
    """Galleries for which this is equal can share a map."""
    return lineage(gallery), gallery.added, *map(gallery.identity, gallery.added)


def lay_out(losses: np.ndarray, checkpoint: Callable[[], None]) -> np.ndarray:
    """K×2 places whose distances come close to the losses: classical scaling, then SMACOF."""
    wanted, count = (losses + losses.T) / 2, len(losses)
    centring = np.eye(count) - 1 / count
    spreads, axes = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    places = np.zeros((count, 2))
    places[:, : min(count, 2)] = (axes * np.sqrt(spreads.clip(0)))[:, :-3:-1]
    for _ in range(MAJORISATION_ROUNDS):
        checkpoint()
        x, y = places.T
        distances = np.hypot(x[:, None] - x, y[:, None] - y)
        pulls = np.divide(wanted, distances, out=np.zeros_like(distances), where=distances > 1e-9)
        places = (pulls.sum(axis=1)[:, None] * places - pulls @ places) / count
    # An axis has no sign of its own. Fixing it keeps the map from flipping as a slider moves.
    return places * np.where(places[0] > 0, -1, 1)
