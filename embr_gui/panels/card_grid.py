"""Cards in rows that fill a panel's width."""

from collections.abc import Sequence

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import QPainter, QResizeEvent
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem

from embr_engine.decision.risk import Group
from embr_gui.panels.card import CardPainter, CardSet, card_size
from embr_gui.widgets.controls import PanelList
from embr_gui.widgets.rows import Index, Rows
from embr_gui.widgets.theme import Themes

NARROWEST_CARD = 112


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
