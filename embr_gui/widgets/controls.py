"""Small widgets and list models that several panels use."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from PySide6.QtCore import (
    QEvent,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QPointF,
    QRect,
    QSignalBlocker,
    QSize,
    QStringListModel,
    Qt,
)
from PySide6.QtGui import (
    QAction,
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDockWidget,
    QHBoxLayout,
    QLayout,
    QListView,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from embr_gui.widgets.scales import LogScale
from embr_gui.widgets.text import plain_label, plain_menu_text, plain_tooltip
from embr_gui.widgets.theme import Themes

HANDLE_WIDTH = 14
NOTCH = 120  # of the wheel, in Qt's units
MAX_STATUS_WIDTH = 340
ONE_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine


Row = TypeVar("Row")
Box = TypeVar("Box", bound=QBoxLayout)
Part = QWidget | QLayout
Index = QModelIndex | QPersistentModelIndex


class Rows(QStringListModel, Generic[Row]):
    """Qt's own list keeps the count, which a view asks for once a row: too often for Python."""

    def __init__(self, parent: QObject, describe: Callable[[Row], str]) -> None:
        super().__init__(parent)
        self.rows: Sequence[Row] = ()
        self._describe = describe

    def show(self, rows: Sequence[Row]) -> None:
        """Replace the rows without a reset, which would lose the scroll position."""
        old, new = len(self.rows), len(rows)
        if new < old:
            self.removeRows(new, old - new)
        self.rows = rows
        if new > old:
            self.insertRows(0, new - old)  # anywhere else, Qt shifts the new rows once for each

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tooltip(self._describe(self.rows[index.row()]))
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return self._describe(self.rows[index.row()])
        return None


class Dock(QDockWidget):
    """A panel under a slim title that also holds its controls."""

    def __init__(self, title: str, body: QWidget, *controls: QWidget) -> None:
        super().__init__(title)
        self.setObjectName(title)
        feature = QDockWidget.DockWidgetFeature
        self.setFeatures(feature.DockWidgetMovable | feature.DockWidgetClosable)
        bar = QWidget()
        self._heading = plain_label(title, "heading")
        self._row = row_of(self._heading, *controls, margins=(10, 6, 8, 4), spacing=2)
        self._row.insertStretch(1)
        bar.setLayout(self._row)
        self.setTitleBarWidget(bar)
        self.setWidget(body)

    def add_buttons(self, actions: Sequence[QAction]) -> None:
        for action in actions:
            self._row.addWidget(button := small_button(action))
            button.setVisible(action.isVisible())
            action.visibleChanged.connect(lambda a=action, b=button: b.setVisible(a.isVisible()))


class FoldingDock(Dock):
    """A click on its title folds it to one line, which then shows ``summary``."""

    def __init__(self, title: str, body: QWidget, summary: QWidget) -> None:
        # The body is wrapped, because a dock whose own widget is hidden stops the column resizing.
        super().__init__(title, stacked(body), summary)
        self._body, self._summary = body, summary
        self.fold = QPushButton()
        self.fold.setCheckable(True)
        self.fold.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.fold.setProperty("role", "fold")
        self.fold.setToolTip("Fold or unfold this panel")
        self.fold.toggled.connect(self._show_folded)
        self._row.replaceWidget(self._heading, self.fold)
        self._heading.deleteLater()
        self._show_folded(False)

    def _show_folded(self, is_folded: bool) -> None:
        self.fold.setText(f"{self.windowTitle()}  {'▸' if is_folded else '▾'}")
        self._body.setHidden(is_folded)
        self._summary.setVisible(is_folded)
        if holder := self.widget():
            holder.setFixedHeight(1 if is_folded else self._body.sizeHint().height())


def row_of(*parts: Part, **look: Any) -> QHBoxLayout:
    return _fill(QHBoxLayout(), parts, **look)


def column_of(*parts: Part, **look: Any) -> QVBoxLayout:
    return _fill(QVBoxLayout(), parts, **look)


def _fill(
    box: Box,
    parts: Sequence[Part],
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
    spacing: int = -1,  # the style's
    stretch: Part | None = None,  # the part that takes the spare room
) -> Box:
    box.setContentsMargins(*margins)
    box.setSpacing(spacing)
    for part in parts:
        if isinstance(part, QWidget):
            box.addWidget(part, part is stretch)
        else:
            box.addLayout(part, part is stretch)
    return box


def stacked(*widgets: QWidget, stretch: QWidget | None = None) -> QWidget:
    """One above another, with no gaps."""
    body = QWidget()
    body.setLayout(column_of(*widgets, spacing=0, stretch=stretch))
    return body


def text_button(text: str, do: Callable[[], object], role: str = "link") -> QPushButton:
    button = QPushButton(text, autoDefault=False)
    button.setProperty("role", role)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: do())  # without the "checked" argument
    return button


class StatusButton(QToolButton):
    """A few words in the status bar, which open a menu. It is hidden while it has none."""

    def __init__(self, menu: QMenu) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setProperty("role", "status")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMenu(menu)

    def show_text(self, text: str, tip: str) -> None:
        short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, MAX_STATUS_WIDTH)
        self.setText(f"{plain_menu_text(short)}  ▾")
        self.setToolTip(plain_tooltip(tip))
        self.setVisible(bool(text))


class PanelList(QListView):
    """A list that says what to do while it is empty, and leaves the keys to the window."""

    def __init__(self, themes: Themes, name: str) -> None:
        super().__init__()
        self.themes = themes
        self.placeholder = ""
        self.setProperty("role", "panel")
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSelectionMode(QListView.SelectionMode.NoSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.verticalScrollBar().setSingleStep(20)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.model().rowCount():
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(self.themes.current.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                area = self.viewport().rect().adjusted(20, 0, -20, -10)
                painter.drawText(area, flags, self.placeholder)


class Notches:
    """Counts a wheel's whole notches, upwards. A touchpad sends parts of one."""

    def __init__(self) -> None:
        self._part = 0.0

    def of(self, event: QWheelEvent) -> int:
        turn = event.angleDelta()  # Shift turns some systems' wheels sideways
        self._part, notches = math.modf(self._part + (turn.y() or turn.x()) / NOTCH)
        return int(notches)


class Slider(QSlider):
    """Jumps to a click. Only Tab gives it the keys, so the arrows go on choosing cards."""

    def __init__(self, name: str, low: int, high: int) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setObjectName(name)
        self.setRange(low, high)
        self.setSingleStep(max((high - low) // 100, 1))
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def show_value(self, scale: LogScale, value: float) -> None:
        """In silence, and without moving if the position already stands for the value."""
        if scale.value(self.value()) != value:
            with QSignalBlocker(self):
                self.setValue(scale.position(value))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        low, high, span = self.minimum(), self.maximum(), self.width() - HANDLE_WIDTH
        place = round(event.position().x()) - HANDLE_WIDTH // 2
        handle = QStyle.sliderPositionFromValue(low, high, self.value(), span)
        if event.button() == Qt.MouseButton.LeftButton and abs(place - handle) >= HANDLE_WIDTH // 2:
            self.setValue(QStyle.sliderValueFromPosition(low, high, place, span))
        super().mousePressEvent(event)

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and Qt.Key.Key_Left <= event.key() <= Qt.Key.Key_Down
        ):
            event.accept()
            return True
        return super().event(event)


class LabelledSlider(QWidget):
    def __init__(self, name: str, low: int, high: int, value: int, width: int = 62) -> None:
        super().__init__()
        self.slider = Slider(name, low, high)
        self.slider.setValue(value)
        self.slider.setFixedWidth(width)
        label = plain_label(name, "muted")
        self.setLayout(row_of(label, self.slider, margins=(6, 0, 4, 0), stretch=label))
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)


class Legend(QWidget):
    """Coloured dots with their meanings."""

    def __init__(self, themes: Themes, entries: Callable[[], Sequence[tuple[str, str]]]) -> None:
        super().__init__()
        self._themes, self._entries = themes, entries
        self.setStyleSheet("font-size: 12px")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)

    def sizeHint(self) -> QSize:
        return QSize(sum(self._width(text) for _, text in self._entries()), 18)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            x = 0
            for colour, text in self._entries():
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(colour))
                painter.drawEllipse(QPointF(x + 4, self.height() / 2), 4, 4)
                painter.setPen(QColor(self._themes.current.muted))
                area = self.rect().adjusted(x + 12, 0, 0, 0)
                painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)
                x += self._width(text)

    def _width(self, text: str) -> int:
        return self.fontMetrics().horizontalAdvance(text) + 21


def drop_down(name: str, titles: Sequence[str]) -> QComboBox:
    box = QComboBox()
    box.addItems(list(titles))
    box.setAccessibleName(name)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return box


def small_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setProperty("role", "small")
    button.setDefaultAction(action)
    button.setIconSize(QSize(17, 17))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return button


class RowDelegate(QStyledItemDelegate):
    """Rows of one height, drawn by the view over a background that marks the current one."""

    def __init__(
        self,
        view: PanelList,
        height: int,
        is_current: Callable[[int], bool],
        draw: Callable[[QPainter, QRect, int], None],
    ) -> None:
        super().__init__(view)
        self._themes, self._size = view.themes, QSize(100, height)
        self._is_current, self._draw = is_current, draw

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._size

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, is_current = self._themes.current, self._is_current(index.row())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if is_current or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setBrush(QColor(theme.accent_wash if is_current else theme.hover))
            painter.drawRoundedRect(option.rect.adjusted(4, 1, -4, -1), 5, 5)
        self._draw(painter, option.rect, index.row())
        painter.restore()


def draw_elided(painter: QPainter, area: QRect, text: str, colour: str) -> None:
    shortened = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, area.width())
    painter.setPen(QColor(colour))
    painter.drawText(area, ONE_LINE, shortened)
