"""A few large cards that differ in what is meant, or else all the candidates as small ones."""

import math
from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QListView, QMenu, QStyledItemDelegate, QStyleOptionViewItem

from embr_engine.decision.cards import DEFAULT_CARDS
from embr_engine.decision.risk import Group
from embr_gui.panels.card import (
    CAPTION_HEIGHT,
    CardPainter,
    CardSet,
    Grades,
    card_size,
    describe_stored,
)
from embr_gui.panels.mode import CardArtist, GalleryMode
from embr_gui.state.search import SearchController
from embr_gui.state.stored_cards import StoredCards
from embr_gui.widgets.actions import as_switch, make_action
from embr_gui.widgets.controls import Index, Notches, PanelList, Rows, drop_down, text_button
from embr_gui.widgets.theme import Themes

NARROWEST_CARD = 112
RIGHT_MARGIN = 6
LOWEST_CARD = 96  # of the few: below that, they scroll
TALLEST_PICTURE = 1.5  # over the artist's own proportions

BY_ACCURACY = "By truth"
# For the few and for all. With a bar "as needed", Qt wraps the cards as if it were there.
SCROLL_BARS = Qt.ScrollBarPolicy.ScrollBarAlwaysOff, Qt.ScrollBarPolicy.ScrollBarAlwaysOn
NO_DOUBT = "EMBR sees no real alternative."


class CardGrid(PanelList):
    def __init__(self, themes: Themes, name: str) -> None:
        super().__init__(themes, name)
        self.deck: CardSet | None = None
        self.cards = Rows[Group](self, self._describe)
        self._painter = CardPainter(self.font())
        self.setModel(self.cards)
        self.setItemDelegate(_CardDelegate(self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setViewportMargins(7, 0, 0, 0)

    @property
    def columns(self) -> int:
        most = max(self.viewport().width() // NARROWEST_CARD, 1)
        artist, is_few = self._look
        if not (artist and is_few):
            return most
        tallness = artist.tallness

        def picture_width(columns: int) -> float:
            cell = self._cell(columns)
            return min(cell.width(), (cell.height() - CAPTION_HEIGHT) / tallness)

        return max(range(1, min(most, DEFAULT_CARDS) + 1), key=picture_width)

    @property
    def hovered(self) -> int | None:
        return None

    @property
    def _look(self) -> tuple[CardArtist | None, bool]:
        """Who draws the cards, and whether they are the few large ones."""
        return (self.deck.artist, self.deck.is_few) if self.deck else (None, False)

    def paint_card(self, painter: QPainter, area: QRect, group: Group) -> None:
        if self.deck:
            is_hovered = group.labelling == self.hovered
            self._painter.paint(painter, area, self.themes.current, self.deck, group, is_hovered)

    def show_cards(self, deck: CardSet | None, groups: Sequence[Group]) -> None:
        self.deck = deck
        self.size_cards()
        self.cards.show(groups)
        self.viewport().update()

    def size_cards(self) -> None:
        artist, is_few = self._look
        if artist:
            cell = self._cell(self.columns)
            size = card_size(cell.width(), artist)
            if is_few:
                tallest = round(TALLEST_PICTURE * (size.height() - CAPTION_HEIGHT)) + CAPTION_HEIGHT
                size.setHeight(max(min(cell.height(), tallest), LOWEST_CARD))
            if size != self.gridSize():
                self.setGridSize(size)

    def card_at(self, point: QPoint) -> int | None:
        index = self.indexAt(point)
        return self.cards.rows[index.row()].labelling if index.isValid() else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.size_cards()
        super().resizeEvent(event)

    def _cell(self, columns: int) -> QSize:
        """With room for a whole set, so that no card moves when their number changes."""
        room, rows = self.viewport().size(), math.ceil(DEFAULT_CARDS / columns)
        return QSize((room.width() - RIGHT_MARGIN) // columns, (room.height() - 2) // rows)

    def _describe(self, group: Group) -> str:
        if self.deck is None:
            return ""
        gallery = self.deck.gallery
        return (
            gallery.describe_card(group.labelling) if self.deck.is_few else gallery.describe(group)
        )


class _CardDelegate(QStyledItemDelegate):
    def __init__(self, grid: CardGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._grid.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        self._grid.paint_card(painter, option.rect, self._grid.cards.rows[index.row()])


class Gallery(CardGrid):
    def __init__(
        self, themes: Themes, search: SearchController, mode: Callable[[], GalleryMode]
    ) -> None:
        self.search, self._stored = search, search.stored
        super().__init__(themes, "Candidates")
        self.order = drop_down("Sort the candidates", ["By loss", "By order"])
        self.shows_all = as_switch(
            make_action(self, "Show all the candidates", None, "0"), self._switch
        )
        self.switch = text_button("", self.shows_all.toggle)
        self._notches = Notches()
        self.is_read_only = False
        self._mode = mode
        self._grades: Grades | None = None
        self.setMouseTracking(True)
        self.setMinimumSize(2 * NARROWEST_CARD + 20, 120)
        self.order.currentIndexChanged.connect(self.refresh)
        search.changed.connect(self.refresh)
        search.hover_changed.connect(self._show_hover)
        self._stored.changed.connect(self.refresh)
        self._stored.hover_changed.connect(self._show_hover)
        self._switch(False)

    @property
    def hovered(self) -> int | None:
        return self.search.hovered

    @property
    def _look(self) -> tuple[CardArtist | None, bool]:
        return (self._mode().cards, True) if self._stored.cards else super()._look

    @property
    def _source(self) -> SearchController | StoredCards:
        return self._stored if self._stored.cards else self.search

    def paint_card(self, painter: QPainter, area: QRect, group: Group) -> None:
        if self._stored.cards:
            theme, draw = self.themes.current, self._mode().draw_stored_card
            self._painter.paint_stored(painter, area, theme, self._stored, group.labelling, draw)
        else:
            super().paint_card(painter, area, group)

    def _describe(self, group: Group) -> str:
        if cards := self._stored.cards:
            return describe_stored(cards[group.labelling], group.labelling)
        return super()._describe(group)

    def show_grades(self, grades: Grades | None, has_truth: bool) -> None:
        self._grades, row = grades, self.order.findText(BY_ACCURACY)
        if has_truth and row < 0:
            self.order.addItem(BY_ACCURACY)
        elif not has_truth and row >= 0:
            if self.order.currentIndex() == row:
                self.order.setCurrentIndex(0)
            self.order.removeItem(row)
        self.refresh()

    def invite(self) -> None:
        mode, earlier = self._mode(), self.placeholder
        self.placeholder = "" if self.is_read_only else mode.invitation
        if self.search.is_searching:
            self.placeholder = mode.waiting or "Finding candidates…"
        if self.placeholder != earlier and not self.cards.rows:
            self.viewport().update()

    def refresh(self) -> None:
        gallery, mode = self.search.gallery, self._mode()
        self.invite()
        grades = self._grades.covering(gallery) if self._grades else None
        is_few = not self.shows_all.isChecked()
        self.deck = deck = CardSet(gallery, mode.cards, grades, is_few) if gallery else None
        if stored := self._stored.cards:
            self.show_cards(None, [Group(n, n, 1, c.chance, c.risk) for n, c in enumerate(stored)])
        elif gallery and is_few:
            groups = {group.labelling: group for group in gallery.groups}
            self.show_cards(deck, [groups[labelling] for labelling in gallery.cards])
        else:
            self.show_cards(deck, self.all_in_order())
        self.switch.setEnabled(not stored and (gallery is not None or not is_few))
        self.switch.setText("Show all" if is_few else "Back to cards")
        self.switch.setToolTip("Every candidate (0)" if is_few else "The few that differ (0)")

    def choose_number(self, number: int) -> None:
        """The card that has this key, from 1."""
        if self._stored.cards:
            self._stored.choose(number - 1)
        elif (gallery := self.search.gallery) and number <= len(gallery.cards):
            self.search.choose(list(gallery.cards)[number - 1])

    def step(self, offset: int) -> None:
        """Choose the card this many places from the one in use, or the last on the way."""
        if cards := self._stored.cards:
            start = self._stored.chosen or 0
            if (row := min(max(start + offset, 0), len(cards) - 1)) != start:
                self._stored.choose(row)
        elif gallery := self.search.gallery:
            start = self.row_of(gallery.pick if gallery.chosen is None else gallery.chosen)
            if (row := min(max(start + offset, 0), len(self.cards.rows) - 1)) != start:
                self.search.choose(self.cards.rows[row].labelling)
                self.scrollTo(self.cards.index(row))

    def row_of(self, card: int) -> int:
        return [group.labelling for group in self.cards.rows].index(card)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        deck = self.deck
        if deck and deck.is_few and deck.gallery.is_complete and len(self.cards.rows) == 1:
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.themes.current.muted)
                below = self.viewport().rect().adjusted(4, self.gridSize().height() + 6, 0, 0)
                painter.drawText(below, Qt.TextFlag.TextWordWrap, NO_DOUBT)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.shows_all.isChecked() or self.verticalScrollBar().maximum():
            super().wheelEvent(event)
        else:
            self.step(-self._notches.of(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._source.hover(self.card_at(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self.card_at(event.position().toPoint())
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self._source.choose(card)
        elif card is not None and event.button() == Qt.MouseButton.RightButton:
            self._offer_choices(card, event.globalPosition().toPoint())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self._source.hover(None)
        # A tooltip would cover the cards beside it: the status bar describes the hovered one.
        return event.type() == QEvent.Type.ToolTip or super().viewportEvent(event)

    def all_in_order(self) -> list[Group]:
        if (deck := self.deck) is None:
            return []
        gallery, order, pick = deck.gallery, self.order.currentText(), deck.gallery.pick
        if order == "By order":
            return gallery.groups
        if order == BY_ACCURACY and (grades := deck.grades):
            return sorted(gallery.groups, key=lambda group: -grades.accuracies[group.labelling])
        # The pick may tie with others within rounding, and still comes first.
        return sorted(gallery.groups, key=lambda group: (group.labelling != pick, group.risk))

    def _switch(self, shows_all: bool) -> None:
        self.search.hover(None)
        self.order.setVisible(shows_all)
        self.setVerticalScrollBarPolicy(SCROLL_BARS[shows_all])
        self.refresh()

    def _offer_choices(self, card: int, place: QPoint) -> None:
        if choices := self._mode().card_choices(card):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions([make_action(menu, title, do) for title, do in choices.items()])
            menu.popup(place)

    def _show_hover(self) -> None:
        is_listed = any(group.labelling == self.hovered for group in self.cards.rows)
        if is_listed and self.search.hovered is not None and not self.underMouse():
            self.scrollTo(self.cards.index(self.row_of(self.search.hovered)))
        self.viewport().update()
