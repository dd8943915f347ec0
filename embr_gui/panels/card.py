"""One card of the gallery: the mode's picture, badges, and the risk bar."""

from collections.abc import Callable

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from embr_engine.decision.risk import Group
from embr_gui.look.text import sized_font
from embr_gui.look.theme import Theme
from embr_gui.modes.base import Mode
from embr_gui.panels.parts import PanelList
from embr_gui.panels.rows import Index, Rows
from embr_gui.state.explorer import Board, Explorer

CAPTION_HEIGHT = 27
GAP = 3
INSET = GAP + 6  # of the caption
FACES_KEPT = 120
LEFT = Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight


def badges(board: Board, card: int) -> tuple[str, ...]:
    holders = {"EMBR": board.pick, "MAP": 0, "Yours": board.chosen}
    return tuple(name for name, holder in holders.items() if holder == card)


class CardDelegate(QStyledItemDelegate):
    """A slider changes every risk but few pictures, so all but the caption is kept as a face."""

    def __init__(
        self, view: PanelList, explorer: Explorer, cards: Rows[Group], mode: Callable[[], Mode]
    ) -> None:
        super().__init__(view)
        self._view, self._explorer, self._cards, self._mode = view, explorer, cards, mode
        self._caption_font = sized_font(view.font(), 11)
        self._faces: dict[tuple, QPixmap] = {}
        self._faces_of: object = None

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        board, group = self._explorer.board, self._cards.rows[index.row()]
        if board is None:
            return
        theme, area = self._view.themes.current, option.rect
        names = badges(board, group.labelling)
        painter.drawPixmap(area.topLeft(), self._face(board, group.labelling, names, area.size()))
        x, y, width = area.x() + INSET, area.y(), area.width() - 2 * INSET
        bar = _bar(area.size())
        colour = _emphasis(theme, names) or theme.bar
        painter.fillRect(x, y + bar.y(), round(width * group.risk / board.risk_scale), 4, colour)
        painter.setFont(self._caption_font)
        painter.setPen(theme.text)
        words = QRect(x, y + bar.y() - 16, width, 16)
        painter.drawText(words, LEFT, f"risk {group.risk:.1%}")
        if group.count > 1:
            painter.drawText(words, RIGHT, f"×{group.count}")

    def _face(self, board: Board, card: int, names: tuple[str, ...], size: QSize) -> QPixmap:
        theme, ratio = self._view.themes.current, self._view.devicePixelRatioF()
        source = board.findings.problem, board.findings.search_key, size, ratio, theme
        if source != self._faces_of or len(self._faces) > FACES_KEPT:
            self._faces_of, self._faces = source, {}
        is_hovered = card == self._explorer.hovered
        key = card, board.pick, names, is_hovered
        if key not in self._faces:
            face = self._faces[key] = QPixmap(size * ratio)
            face.setDevicePixelRatio(ratio)
            face.fill(theme.window)
            with QPainter(face) as painter:
                picture = _draw_frame(painter, size, theme, _emphasis(theme, names), is_hovered)
                self._mode().cards.draw(painter, picture, board, card)
                painter.setFont(sized_font(self._caption_font, 10, bold=True))
                _draw_badges(painter, picture, theme, names)
        return self._faces[key]


def _bar(size: QSize) -> QRect:
    return QRect(INSET, size.height() - GAP - 9, size.width() - 2 * INSET, 4)


def _emphasis(theme: Theme, names: tuple[str, ...]) -> str | None:
    return theme.choice if "Yours" in names else theme.accent if "EMBR" in names else None


def _draw_frame(
    painter: QPainter, size: QSize, theme: Theme, emphasis: str | None, is_hovered: bool
) -> QRectF:
    """Returns the room left for the picture."""
    frame = QRectF(0, 0, size.width(), size.height()).adjusted(GAP, GAP, -GAP, -GAP)
    edge = emphasis or (theme.muted if is_hovered else theme.line)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(edge), 2 if emphasis or is_hovered else 1))
    painter.setBrush(QColor(theme.hover if is_hovered else theme.raised))
    painter.drawRoundedRect(frame.adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.fillRect(_bar(size), theme.line)
    return frame.adjusted(3, 3, -3, -CAPTION_HEIGHT)


def _draw_badges(painter: QPainter, picture: QRectF, theme: Theme, names: tuple[str, ...]) -> None:
    left = picture.left()
    painter.setPen(theme.on_accent)
    for name in names:
        badge = QRectF(left, picture.top(), painter.fontMetrics().horizontalAdvance(name) + 7, 14)
        painter.fillRect(badge, _emphasis(theme, (name,)) or theme.text)
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, name)
        left = badge.right()
