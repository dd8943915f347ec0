"""One card of the gallery: the mode's picture, badges, and a caption with a bar."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QPainter, QPen, QPixmap

from embr_engine.base.wording import counted
from embr_engine.decision.risk import Group
from embr_engine.project.objects import StoredCard
from embr_engine.project.review import risk_in_words
from embr_gui.canvas.drawing import HALO
from embr_gui.panels.mode import CardArtist
from embr_gui.state.gallery import GalleryState, chance_in_words
from embr_gui.state.stored_cards import StoredCards
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Theme, translucent

CAPTION_HEIGHT = 27
GAP = 3
INSET = GAP + 6  # of the caption
EDGE = GAP + 3  # around the picture
BADGE_HEIGHT = 14
KEY_SIDE = 20
ROOMY_CARD = 160  # wide enough for the whole caption
FACES_KEPT = 120
CONSENSUS = "Consensus"
LEFT = Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight


def lineage(gallery: GalleryState) -> tuple:
    """Galleries of equal lineage give their cards the same numbers, apart from the added ones."""
    return gallery.search_result.problem, gallery.search_result.search_key


@dataclass(frozen=True, eq=False)
class Grades:
    lineage: tuple
    measure: str
    accuracies: np.ndarray  # of each distinct labelling, from 0 to 1
    rate: Callable[[np.ndarray], np.ndarray]  # gives those of other stacked labellings

    def covering(self, gallery: GalleryState | None) -> "Grades | None":
        """Those of this gallery's cards, if all that its generator found are graded."""
        if gallery is None or self.lineage != lineage(gallery):
            return None
        known = gallery.added.start
        if known > len(self.accuracies):
            return None
        if not gallery.added:
            return self
        added = self.rate(gallery.candidates.labellings[known:])
        return replace(self, accuracies=np.append(self.accuracies[:known], added))

    def oracle(self, gallery: GalleryState) -> int:
        """The most accurate card. Of equals, the earliest."""
        cards = gallery.decision.sequence[gallery.decision.allowed]
        return int(cards[self.accuracies[cards].argmax()])

    def words(self, card: int) -> str:
        return f"{self.measure} {self.accuracies[card]:.1%}"


def badges(gallery: GalleryState, card: int) -> tuple[str, ...]:
    holders = {gallery.pick_name: gallery.pick, "MAP": 0, "Yours": gallery.chosen}
    holders[CONSENSUS] = gallery.consensus
    return tuple(name for name, holder in holders.items() if holder == card)


def describe_stored(card: StoredCard, number: int) -> str:
    return f"Card {number + 1}: {_reading(card).lower()}, {chance_in_words(card.chance)}."


def _reading(card: StoredCard) -> str:
    return counted(len(card.masks), "object") if card.masks else "Not there"


def card_size(width: int, artist: CardArtist) -> QSize:
    return QSize(width, round(width * artist.tallness) + CAPTION_HEIGHT)


@dataclass(frozen=True, eq=False)
class CardSet:
    """A gallery's cards, and all that decides how they look."""

    gallery: GalleryState
    artist: CardArtist
    grades: Grades | None = None
    is_few: bool = False  # the cards that were chosen as a set, and not all the candidates

    @cached_property
    def oracle(self) -> int | None:
        return self.grades.oracle(self.gallery) if self.grades else None


class CardPainter:
    """A slider changes every risk but few pictures, so all but the caption is kept as a face."""

    def __init__(self, font: QFont) -> None:
        self._font = sized_font(font, 11)
        self._large_font = sized_font(font, 12)
        self._bold_font = sized_font(font, 12, bold=True)
        self._badge_font = sized_font(font, 10, bold=True)
        self._faces: dict[tuple, QPixmap] = {}
        self._frames: dict[tuple, QPixmap] = {}
        self._faces_of: tuple = ()

    def paint(
        self,
        painter: QPainter,
        area: QRect,
        theme: Theme,
        deck: CardSet,
        group: Group,
        is_hovered: bool = False,
    ) -> None:
        gallery, card, ratio = deck.gallery, group.labelling, painter.device().devicePixelRatioF()
        face = self._face(area.size(), ratio, theme, deck, card, is_hovered)
        painter.drawPixmap(area.topLeft(), face)
        bar = _bar(area.size()).translated(area.topLeft())
        words = QRect(bar.x(), bar.y() - 16, bar.width(), 16)
        if deck.is_few:
            self._caption_card(painter, area, words, bar, theme, gallery, card)
            return
        colour = _emphasis(theme, badges(gallery, card)) or theme.bar
        _fill_bar(painter, bar, group.risk / gallery.risk_scale, QBrush(QColor(colour)))
        painter.setFont(self._font)
        painter.setPen(theme.text)
        painter.drawText(words, LEFT, f"loss {group.risk:.1%}")
        if group.count > 1:
            painter.drawText(words, RIGHT, f"×{group.count}")

    def paint_stored(
        self,
        painter: QPainter,
        area: QRect,
        theme: Theme,
        stored: StoredCards,
        number: int,
        draw: Callable[[QPainter, QRectF, int], None],
    ) -> None:
        card, ratio = stored.cards[number], painter.device().devicePixelRatioF()
        names = ("EMBR",) * (number == 0) + ("Yours",) * (number == stored.chosen)
        face = _frame(area.size(), ratio, theme, _emphasis(theme, names), number == stored.hovered)
        picture = QRectF(QPointF(), area.size()).adjusted(EDGE, EDGE, -EDGE, -GAP - CAPTION_HEIGHT)
        with QPainter(face) as on_face:
            draw(on_face, picture, number)
            on_face.setFont(self._badge_font)
            _draw_badges(on_face, picture, theme, names)
            if len(card.masks) != 1:
                on_face.setFont(self._bold_font)
                _draw_grade(on_face, picture, theme, _reading(card), is_oracle=False)
        painter.drawPixmap(area.topLeft(), face)
        bar, is_roomy = _bar(area.size()).translated(area.topLeft()), area.width() >= ROOMY_CARD
        words, chance = QRect(bar.x(), bar.y() - 16, bar.width(), 16), chance_in_words(card.chance)
        self._draw_key(painter, area, number + 1)
        painter.setPen(theme.text)
        painter.drawText(words, LEFT, chance if is_roomy else chance.split()[0])
        if card.masks:
            painter.setFont(self._large_font if is_roomy else self._font)
            painter.setPen(theme.muted)
            painter.drawText(words, RIGHT, f"loss {card.risk:.0%}")
            _fill_bar(painter, bar, card.risk, QBrush(QColor(theme.bar)))

    def _draw_key(self, painter: QPainter, area: QRect, number: int) -> None:
        key = QRectF(area.right() + 1 - EDGE - KEY_SIDE, area.top() + EDGE, KEY_SIDE, KEY_SIDE)
        painter.setFont(self._bold_font)
        _fill_badge(painter, key, str(number), translucent(HALO, 0.8), "#ffffff")

    def _caption_card(
        self,
        painter: QPainter,
        area: QRect,
        words: QRect,
        bar: QRect,
        theme: Theme,
        gallery: GalleryState,
        labelling: int,
    ) -> None:
        """Its key, its chance, and its risk if it is the one meant."""
        card, is_roomy = gallery.cards[labelling], area.width() >= ROOMY_CARD
        self._draw_key(painter, area, list(gallery.cards).index(labelling) + 1)
        if not gallery.is_complete:
            return
        painter.setPen(theme.text)
        chance = chance_in_words(card.chance)
        painter.drawText(words, LEFT, chance if is_roomy else chance.split()[0])
        accuracy = gallery.rating_if_meant(labelling).accuracy
        painter.setFont(self._large_font if is_roomy else self._font)
        painter.setPen(theme.muted if accuracy is None else theme.text)
        painter.drawText(words, RIGHT, risk_in_words(accuracy))
        if accuracy is None:  # hatched, since the candidates may all be wrong together
            hatching = QBrush(QColor(theme.muted), Qt.BrushStyle.Dense4Pattern)
            _fill_bar(painter, bar, card.risk, hatching)
        else:
            _fill_bar(painter, bar, 1 - accuracy, QBrush(QColor(theme.warning)))

    def _face(
        self, size: QSize, ratio: float, theme: Theme, deck: CardSet, card: int, is_hovered: bool
    ) -> QPixmap:
        gallery = deck.gallery
        source = lineage(gallery), size, ratio, theme
        if source != self._faces_of or len(self._faces) > FACES_KEPT:
            self._frames = self._frames if source[1:] == self._faces_of[1:] else {}
            self._faces_of, self._faces = source, {}
        names, is_oracle = badges(gallery, card), card == deck.oracle
        if deck.is_few:
            names = tuple(name for name in names if name not in ("MAP", CONSENSUS))
        grade = deck.grades.words(card) if deck.grades else ""
        cards = gallery.identity(card), gallery.identity(gallery.pick)
        key = cards, names, is_hovered, grade, is_oracle
        if key not in self._faces:
            look = _emphasis(theme, names), is_hovered
            if look not in self._frames:
                self._frames[look] = _frame(size, ratio, theme, *look)
            face = self._faces[key] = self._frames[look].copy()
            with QPainter(face) as painter:
                picture = QRectF(QPointF(), size).adjusted(EDGE, EDGE, -EDGE, -GAP - CAPTION_HEIGHT)
                deck.artist.draw(painter, picture, gallery, card)
                painter.setFont(self._badge_font)
                _draw_badges(painter, picture, theme, names)
                if grade:
                    _draw_grade(painter, picture, theme, grade, is_oracle)
        return self._faces[key]


def _fill_bar(painter: QPainter, bar: QRect, share: float, brush: QBrush) -> None:
    painter.fillRect(bar.x(), bar.y(), round(bar.width() * share), bar.height(), brush)


def _bar(size: QSize) -> QRect:
    return QRect(INSET, size.height() - GAP - 9, size.width() - 2 * INSET, 4)


def _emphasis(theme: Theme, names: tuple[str, ...]) -> str | None:
    if "Yours" in names:
        return theme.choice
    return theme.accent if "EMBR" in names or "Pick" in names else None


def _frame(
    size: QSize, ratio: float, theme: Theme, emphasis: str | None, is_hovered: bool
) -> QPixmap:
    """A card with no picture."""
    blank = QPixmap(size * ratio)
    blank.setDevicePixelRatio(ratio)
    blank.fill(theme.window)
    frame = QRectF(QPointF(), size).adjusted(GAP, GAP, -GAP, -GAP)
    edge = emphasis or (theme.muted if is_hovered else theme.line)
    with QPainter(blank) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(edge), 2 if emphasis or is_hovered else 1))
        painter.setBrush(QColor(theme.hover if is_hovered else theme.raised))
        painter.drawRoundedRect(frame.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.fillRect(_bar(size), theme.line)
    return blank


def _badge(painter: QPainter, words: str) -> QRectF:
    return QRectF(0, 0, painter.fontMetrics().horizontalAdvance(words) + 7, BADGE_HEIGHT)


def _fill_badge(painter: QPainter, badge: QRectF, words: str, fill: str | QColor, ink: str) -> None:
    painter.fillRect(badge, fill)
    painter.setPen(ink)
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, words)


def _draw_badges(painter: QPainter, picture: QRectF, theme: Theme, names: tuple[str, ...]) -> None:
    corner = picture.topLeft()
    for name in names:
        badge = _badge(painter, name).translated(corner)
        if badge.right() > picture.right():
            badge.moveTopLeft(QPointF(picture.left(), badge.bottom()))
        _fill_badge(painter, badge, name, _emphasis(theme, (name,)) or theme.text, theme.on_accent)
        corner = badge.topRight()


def _draw_grade(
    painter: QPainter, picture: QRectF, theme: Theme, words: str, is_oracle: bool
) -> None:
    grade = _badge(painter, words)
    grade.moveBottomRight(picture.bottomRight())
    _fill_badge(painter, grade, words, translucent(HALO, 0.8), "#ffffff")
    if is_oracle:
        badge = _badge(painter, "Oracle")
        badge.moveBottomRight(grade.topRight())
        _fill_badge(painter, badge, "Oracle", theme.good, theme.on_accent)
