"""A grid of objects' crops, of which many can be selected."""

from collections.abc import Sequence

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QRegion, QResizeEvent
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from embr_engine.folder.object_review import ListedObject
from embr_engine.project.review import loss_in_words
from embr_gui.prelabel.crops import SIDE, Crops
from embr_gui.state.app_state import AppState
from embr_gui.widgets.controls import ONE_LINE, Index, PanelList, Rows, draw_elided
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Themes, draw_icon

EDGE, CAPTION = 6, 18
CELL = QSize(SIDE + 2 * EDGE, SIDE + 2 * EDGE + CAPTION)
RISK_WIDTH = 32
RISKY = 0.5
Flag = QItemSelectionModel.SelectionFlag


class ObjectGrid(PanelList):
    def __init__(self, themes: Themes, app: AppState) -> None:
        super().__init__(themes, "Objects")
        self.objects = Rows[ListedObject](self, _describe)
        self.crops = Crops(self, app, self._in_sight, self.devicePixelRatioF)
        self.setModel(self.objects)
        self.setItemDelegate(_Delegate(self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setGridSize(CELL)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setSelectionRectVisible(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.crops.arrived.connect(self.viewport().update)

    @property
    def selected(self) -> list[ListedObject]:
        rows = self.objects.rows
        return [each for start, stop in self._spans() for each in rows[start:stop]]

    @property
    def selected_count(self) -> int:
        return sum(stop - start for start, stop in self._spans())

    @property
    def current(self) -> ListedObject | None:
        row = self.currentIndex().row()
        return self.objects.rows[row] if row >= 0 else None

    def show_objects(self, objects: Sequence[ListedObject]) -> None:
        """The selection stays with its objects. If all are gone, it passes to the next one."""
        if objects == self.objects.rows:
            return
        spans, model, current = self._spans(), self.objects, self.current
        wanted = {each.identity for each in self.selected}
        scrolled = self.verticalScrollBar().value()
        self.selectionModel().clear()
        model.show(objects)
        rows = [n for n, each in enumerate(objects) if each.identity in wanted] if wanted else []
        if spans and objects and not rows:
            rows = [min(spans[0][0], len(objects) - 1)]
        if rows:
            row = next((n for n in rows if objects[n] == current), rows[0])
            self.selectionModel().setCurrentIndex(model.index(row), Flag.NoUpdate)
            selection, chosen = QItemSelection(), set(rows)
            firsts = (n for n in rows if n - 1 not in chosen)
            for first, last in zip(firsts, (n for n in rows if n + 1 not in chosen), strict=True):
                selection.select(model.index(first), model.index(last))
            self.selectionModel().select(selection, Flag.Select)
        self.executeDelayedItemsLayout()
        self.verticalScrollBar().setValue(scrolled)
        self.viewport().update()

    def paint_object(
        self, painter: QPainter, cell: QRect, row: int, state: QStyle.StateFlag
    ) -> None:
        listed, theme = self.objects.rows[row], self.themes.current
        is_selected = bool(state & QStyle.StateFlag.State_Selected)
        if is_selected or state & QStyle.StateFlag.State_MouseOver:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.accent if is_selected else theme.hover), 2))
            painter.setBrush(QColor(theme.accent_wash if is_selected else theme.hover))
            painter.drawRoundedRect(QRectF(cell).adjusted(2, 2, -2, -2), 5, 5)
        area = QRect(cell.left() + EDGE, cell.top() + EDGE, SIDE, SIDE)
        if picture := self.crops.get(listed):
            painter.drawImage(area, picture)
        else:
            painter.fillRect(area, QColor(theme.line))
        words = QRect(area.left(), area.bottom() + 2, SIDE, CAPTION)
        painter.setFont(sized_font(self.font(), 11))
        if listed.is_reviewed:
            draw_icon(painter, QRect(words.left(), words.top() + 2, 14, 14), "check", theme.good)
            words.setLeft(words.left() + 16)
        if (risk := listed.risk) is not None:
            painter.setPen(QColor(theme.warning if risk >= RISKY else theme.muted))
            painter.drawText(words, ONE_LINE | Qt.AlignmentFlag.AlignRight, f"{risk:.0%}")
            words.setRight(words.right() - RISK_WIDTH)
        draw_elided(painter, words, listed.label, theme.text)

    def resizeEvent(self, event: QResizeEvent) -> None:
        room = self.viewport().width() - 1
        self.setGridSize(QSize(room // max(room // CELL.width(), 1), CELL.height()))
        super().resizeEvent(event)

    def visualRegionForSelection(self, selection: QItemSelection) -> QRegion:
        """Qt's own asks where each selected object lies."""
        return QRegion(self.viewport().rect())

    def _spans(self) -> list[tuple[int, int]]:
        """Not ``selectedIndexes``, which makes an object for each of tens of thousands."""
        selection = self.selectionModel().selection()
        ranges = (selection.at(number) for number in range(selection.count()))
        return sorted((each.top(), each.bottom() + 1) for each in ranges)

    def _in_sight(self) -> Sequence[ListedObject]:
        """With the screenful below, which is likely to be next."""
        if not self.isVisible():
            return ()
        room = self.viewport().size()
        columns = max((room.width() - 1) // CELL.width(), 1)
        lines = room.height() // CELL.height() + 2
        first = self.verticalScrollBar().value() // CELL.height() * columns
        return self.objects.rows[first : first + 2 * columns * lines]


class _Delegate(QStyledItemDelegate):
    def __init__(self, grid: ObjectGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return CELL

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        self._grid.paint_object(painter, option.rect, index.row(), option.state)
        painter.restore()


def _describe(listed: ListedObject) -> str:
    risk = "" if listed.risk is None else f", {loss_in_words(listed.risk)}"
    return f"{listed.label}{risk}{', reviewed' * listed.is_reviewed}\n{listed.key}"
