"""The candidates as cards, each with its risk."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QListView, QMenu, QStyledItemDelegate, QStyleOptionViewItem

from embr_engine.decision.risk import Group, by_variety
from embr_gui.panels.card import CardPainter, CardSet, Grades, card_size
from embr_gui.panels.mode import GalleryMode
from embr_gui.state.search import SearchController
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import Index, PanelList, Rows, drop_down
from embr_gui.widgets.theme import Themes

NARROWEST_CARD = 112

BY_ACCURACY = "By truth"


class CardGrid(PanelList):
    def __init__(self, themes: Themes, name: str) -> None:
        super().__init__(themes, name)
        self.deck: CardSet | None = None
        self.cards = Rows[Group](self, self._describe)
        self.setModel(self.cards)
        self.setItemDelegate(_CardDelegate(self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setViewportMargins(7, 0, 0, 0)

    @property
    def columns(self) -> int:
        return max(self.viewport().width() // NARROWEST_CARD, 1)

    @property
    def hovered(self) -> int | None:
        return None

    def show_cards(self, deck: CardSet | None, groups: Sequence[Group]) -> None:
        self.deck = deck
        self.size_cards()
        self.cards.show(groups)
        self.viewport().update()

    def size_cards(self) -> None:
        if self.deck:
            size = card_size((self.viewport().width() - 2) // self.columns, self.deck.artist)
            if size != self.gridSize():
                self.setGridSize(size)

    def card_at(self, point: QPoint) -> int | None:
        index = self.indexAt(point)
        return self.cards.rows[index.row()].labelling if index.isValid() else None

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.size_cards()
        super().resizeEvent(event)

    def _describe(self, group: Group) -> str:
        return self.deck.gallery.describe(group) if self.deck else ""


class _CardDelegate(QStyledItemDelegate):
    def __init__(self, grid: CardGrid) -> None:
        super().__init__(grid)
        self._grid, self._painter = grid, CardPainter(grid.font())

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._grid.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        grid, group = self._grid, self._grid.cards.rows[index.row()]
        if grid.deck:
            is_hovered = group.labelling == grid.hovered
            theme = grid.themes.current
            self._painter.paint(painter, option.rect, theme, grid.deck, group, is_hovered)


class Gallery(CardGrid):
    def __init__(
        self, themes: Themes, search: SearchController, mode: Callable[[], GalleryMode]
    ) -> None:
        super().__init__(themes, "Candidates")
        self.search = search
        self.order = drop_down("Sort the candidates", ["By risk", "By order", "By variety"])
        self.is_read_only = False
        self._mode = mode
        self._grades: Grades | None = None
        self.setMouseTracking(True)
        self.setMinimumSize(2 * NARROWEST_CARD + 20, 120)
        self.order.currentIndexChanged.connect(self.refresh)
        search.changed.connect(self.refresh)
        search.hover_changed.connect(self._show_hover)
        self.refresh()

    @property
    def hovered(self) -> int | None:
        return self.search.hovered

    def show_grades(self, grades: Grades | None, has_truth: bool) -> None:
        self._grades, row = grades, self.order.findText(BY_ACCURACY)
        if has_truth and row < 0:
            self.order.addItem(BY_ACCURACY)
        elif not has_truth and row >= 0:
            if self.order.currentIndex() == row:
                self.order.setCurrentIndex(0)
            self.order.removeItem(row)
        self.refresh()

    def refresh(self) -> None:
        gallery, mode = self.search.gallery, self._mode()
        self.placeholder = "" if self.is_read_only else mode.wording.invitation
        if self.search.is_searching:
            self.placeholder = mode.waiting or "Finding candidates…"
        grades = self._grades.covering(gallery) if self._grades else None
        deck = CardSet(gallery, mode.cards, grades) if gallery else None
        self.show_cards(deck, self._in_order(deck) if deck else [])

    def step(self, offset: int) -> None:
        """Choose the card this many places from the one in use."""
        if gallery := self.search.gallery:
            row = self.row_of(gallery.pick if gallery.chosen is None else gallery.chosen) + offset
            if 0 <= row < len(self.cards.rows):
                self.search.choose(self.cards.rows[row].labelling)
                self.scrollTo(self.cards.index(row))

    def row_of(self, card: int) -> int:
        return [group.labelling for group in self.cards.rows].index(card)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.search.hover(self.card_at(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self.card_at(event.position().toPoint())
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self.search.choose(card)
        elif card is not None and event.button() == Qt.MouseButton.RightButton:
            self._offer_choices(card, event.globalPosition().toPoint())

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.search.hover(None)
        # A tooltip would cover the cards beside it: the status bar describes the hovered one.
        return event.type() == QEvent.Type.ToolTip or super().viewportEvent(event)

    def _in_order(self, deck: CardSet) -> list[Group]:
        gallery, order, pick = deck.gallery, self.order.currentText(), deck.gallery.pick
        if order == "By order":
            return gallery.groups
        if order == BY_ACCURACY and (grades := deck.grades):
            return sorted(gallery.groups, key=lambda group: -grades.accuracies[group.labelling])
        # The pick may tie with others within rounding, and still comes first.
        groups = sorted(gallery.groups, key=lambda group: (group.labelling != pick, group.risk))
        if order == "By variety":
            return by_variety(groups, gallery.candidates.losses)
        return groups

    def _offer_choices(self, card: int, place: QPoint) -> None:
        if choices := self._mode().card_choices(card):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions([make_action(menu, title, do) for title, do in choices.items()])
            menu.popup(place)

    def _show_hover(self) -> None:
        if self.search.hovered is not None and not self.underMouse():
            self.scrollTo(self.cards.index(self.row_of(self.search.hovered)))
        self.viewport().update()
