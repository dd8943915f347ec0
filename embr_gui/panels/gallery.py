"""The candidates as cards, each with its risk."""

from PySide6.QtCore import QEvent, QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem

from embr_engine.decision.risk import Group
from embr_gui.look.text import sized_font
from embr_gui.look.theme import Themes
from embr_gui.modes.base import CardArtist
from embr_gui.panels.parts import PanelList, drop_down
from embr_gui.panels.rows import Index, Rows
from embr_gui.state.explorer import Board, Explorer

NARROWEST_CARD = 112
CAPTION_HEIGHT = 27
GAP = 3
Align = Qt.AlignmentFlag


class Gallery(PanelList):
    def __init__(
        self, themes: Themes, explorer: Explorer, artist: CardArtist, invitation: str
    ) -> None:
        super().__init__(themes, "Candidates")
        self.explorer = explorer
        self.artist = artist
        self.cards = Rows[Group](self, _describe)
        self.order = drop_down("Sort the candidates", ["By risk", "By order"])
        self._invitation = invitation
        self.setModel(self.cards)
        self.setItemDelegate(_CardDelegate(self))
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
        if board and self.order.currentIndex() == 0:
            # The pick may tie with others within rounding, and still comes first.
            pick = board.pick
            groups = sorted(groups, key=lambda group: (group.labelling != pick, group.risk))
        self.placeholder = "Finding candidates…" if self.explorer.is_searching else self._invitation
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

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = (self.viewport().width() - 2) // self.columns
        self.setGridSize(QSize(width, round(width * 0.71) + CAPTION_HEIGHT))
        super().resizeEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.explorer.hover(self._card_at(event.position().toPoint()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        card = self._card_at(event.position().toPoint())
        if card is not None and event.button() == Qt.MouseButton.LeftButton:
            self.explorer.choose(card)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.explorer.hover(None)
        return super().viewportEvent(event)

    def _card_at(self, point: QPoint) -> int | None:
        index = self.indexAt(point)
        return self.cards.rows[index.row()].labelling if index.isValid() else None

    def _show_hover(self) -> None:
        if self.explorer.hovered is not None and not self.underMouse():
            self.scrollTo(self.cards.index(self.row_of(self.explorer.hovered)))
        self.viewport().update()


def badges(board: Board, card: int) -> list[str]:
    holders = {"EMBR": board.pick, "MAP": 0, "Yours": board.chosen}
    return [name for name, holder in holders.items() if holder == card]


def _describe(group: Group) -> str:
    repeats = f", found {group.count} times" if group.count > 1 else ""
    return (
        f"Candidate {group.first + 1}{repeats}\n"
        f"Risk {group.risk:.1%}: how far it is from the others, on average\n"
        f"Weight {group.weight:.1%}"
    )


class _CardDelegate(QStyledItemDelegate):
    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self._gallery = gallery
        self._caption_font = sized_font(gallery.font(), 11)
        self._badge_font = sized_font(gallery.font(), 10, bold=True)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._gallery.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        gallery, theme = self._gallery, self._gallery.themes.current
        board, group = gallery.explorer.board, gallery.cards.rows[index.row()]
        if board is None:
            return
        card = group.labelling
        names = badges(board, card)
        colours = {"Yours": theme.choice, "EMBR": theme.accent, "MAP": theme.text}
        emphasis = next((colours[name] for name in ("Yours", "EMBR") if name in names), None)
        is_hovered = card == gallery.explorer.hovered
        frame = QRectF(option.rect).adjusted(GAP, GAP, -GAP, -GAP)

        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        edge = emphasis or (theme.muted if is_hovered else theme.line)
        painter.setPen(QPen(QColor(edge), 2 if emphasis or is_hovered else 1))
        painter.setBrush(QColor(theme.hover if is_hovered else theme.raised))
        painter.drawRoundedRect(frame.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
        picture = frame.adjusted(3, 3, -3, -CAPTION_HEIGHT)
        gallery.artist.draw(painter, picture, board, card)
        caption = QRectF(frame.left() + 6, picture.bottom(), frame.width() - 12, CAPTION_HEIGHT)
        self._paint_caption(painter, caption, group, board.risk_scale, emphasis or theme.bar)
        painter.setFont(self._badge_font)
        corner = picture.topLeft()
        for name in names:
            width = painter.fontMetrics().horizontalAdvance(name) + 7
            badge = QRectF(corner.x(), corner.y(), width, 14)
            painter.fillRect(badge, QColor(colours[name]))
            painter.setPen(QColor(theme.on_accent))
            painter.drawText(badge, Align.AlignCenter, name)
            corner = badge.topRight()
        painter.restore()

    def _paint_caption(
        self, painter: QPainter, area: QRectF, group: Group, scale: float, colour: str
    ) -> None:
        theme = self._gallery.themes.current
        words = area.adjusted(0, 2, 0, -9)
        painter.setFont(self._caption_font)
        painter.setPen(QColor(theme.text))
        painter.drawText(words, Align.AlignVCenter, f"risk {group.risk:.1%}")
        if group.count > 1:
            painter.setPen(QColor(theme.muted))
            painter.drawText(words, Align.AlignVCenter | Align.AlignRight, f"×{group.count}")
        bar = QRectF(area.left(), area.bottom() - 9, area.width(), 4)
        painter.fillRect(bar, QColor(theme.line))
        bar.setWidth(area.width() * group.risk / scale)
        painter.fillRect(bar, QColor(colour))
