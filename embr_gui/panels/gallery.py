"""The candidates as cards, each with its risk."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QPoint, QSize, Qt
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QListView, QMenu

from embr_engine.decision.risk import Group
from embr_engine.decision.variety import by_variety
from embr_gui.look.theme import Themes
from embr_gui.modes.base import Mode
from embr_gui.panels.card import CAPTION_HEIGHT, CardDelegate
from embr_gui.panels.parts import PanelList, drop_down
from embr_gui.panels.rows import Rows
from embr_gui.shell.actions import make_action
from embr_gui.state.explorer import Explorer

NARROWEST_CARD = 112


class Gallery(PanelList):
    def __init__(self, themes: Themes, explorer: Explorer, mode: Callable[[], Mode]) -> None:
        super().__init__(themes, "Candidates")
        self.explorer = explorer
        self.cards = Rows[Group](self, describe_card)
        self.order = drop_down("Sort the candidates", ["By risk", "By order", "By variety"])
        self._mode = mode
        self.setModel(self.cards)
        self.setItemDelegate(CardDelegate(self, explorer, self.cards, mode))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setViewportMargins(7, 0, 0, 0)
        self.setMouseTracking(True)
        self.setMinimumSize(2 * NARROWEST_CARD + 20, 120)
        self.order.currentIndexChanged.connect(self.refresh)
        explorer.changed.connect(self.refresh)
        explorer.hover_changed.connect(self._show_hover)
        self.refresh()

    @property
    def columns(self) -> int:
        return max(self.viewport().width() // NARROWEST_CARD, 1)

    def refresh(self) -> None:
        board = self.explorer.board
        groups = board.groups if board else []
        if board and self.order.currentText() != "By order":
            # The pick may tie with others within rounding, and still comes first.
            pick = board.pick
            groups = sorted(groups, key=lambda group: (group.labelling != pick, group.risk))
            if self.order.currentText() == "By variety":
                groups = by_variety(groups, board.findings.candidates.losses)
        self.placeholder = self._mode().wording.invitation
        if self.explorer.is_searching:
            self.placeholder = self._mode().waiting or "Finding candidates…"
        self.cards.show(groups)
        self.viewport().update()

    def step(self, offset: int) -> None:
        """Choose the card this many places from the one in use."""
        if board := self.explorer.board:
            row = self.row_of(board.pick if board.chosen is None else board.chosen) + offset
            if 0 <= row < len(self.cards.rows):
                self.explorer.choose(self.cards.rows[row].labelling)
                self.scrollTo(self.cards.index(row))

    def row_of(self, card: int) -> int:
        return [group.labelling for group in self.cards.rows].index(card)

    def size_cards(self) -> None:
        width = (self.viewport().width() - 2) // self.columns
        self.setGridSize(QSize(width, round(width * self._mode().cards.tallness) + CAPTION_HEIGHT))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.size_cards()
        super().resizeEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.explorer.hover(self._card_at(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self._card_at(event.position().toPoint())
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self.explorer.choose(card)
        elif card is not None and event.button() == Qt.MouseButton.RightButton:
            self._offer_choices(card, event.globalPosition().toPoint())

    def _offer_choices(self, card: int, place: QPoint) -> None:
        if choices := self._mode().card_choices(card):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions([make_action(menu, title, do) for title, do in choices.items()])
            menu.popup(place)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.explorer.hover(None)
        # A tooltip would cover the cards beside it: the status bar describes the hovered one.
        return event.type() == QEvent.Type.ToolTip or super().viewportEvent(event)

    def _card_at(self, point: QPoint) -> int | None:
        index = self.indexAt(point)
        return self.cards.rows[index.row()].labelling if index.isValid() else None

    def _show_hover(self) -> None:
        if self.explorer.hovered is not None and not self.underMouse():
            self.scrollTo(self.cards.index(self.row_of(self.explorer.hovered)))
        self.viewport().update()


def describe_card(group: Group) -> str:
    repeats = f", found {group.count} times" if group.count > 1 else ""
    return (
        f"Candidate {group.first + 1}{repeats}  ·  weight {group.weight:.1%}  ·  "
        f"risk {group.risk:.1%}: how far it is from the others, on average"
    )
