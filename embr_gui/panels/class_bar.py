"""The classes with their colours and keys, in one line under the photo."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, QRectF, Qt
from PySide6.QtGui import (
    QAction,
    QColor,
    QHelpEvent,
    QIcon,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
)
from PySide6.QtWidgets import QMenu, QToolTip, QWidget

from embr_engine.project.classes import LabelClass
from embr_gui.panels.class_box import ClassBox
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import key_name, make_action
from embr_gui.widgets.controls import draw_elided, row_of, text_button
from embr_gui.widgets.text import plain_menu_text, plain_tooltip, sized_font
from embr_gui.widgets.theme import Themes

HEIGHT, GAP, DOT, MAX_NAME_WIDTH, MORE_WIDTH = 28, 4, 20, 110, 64
EMPTY = "Press C and type a class."
GOING_ON = "End with Shift+Enter to go on, and be asked for the next object’s."
# These are read without an action: the keyboard's pointer, panning and moving the focus.
RESERVED = {"I": "the pointer", "O": "the pointer", "Space": "panning", "Tab": "the focus"}


def short_key_name(key: str) -> str:
    return key_name(key).replace("Shift+", "⇧")


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(12, 12)
    pixmap.fill(QColor(colour))
    icon = QIcon(pixmap)
    icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or a selected row would tint it
    return icon


def _with_alt(key: str) -> str:
    return QKeySequence(f"Alt+{key.replace('Shift+', '')}").toString()


class ClassKeys(QObject):
    """A class's key works only if the window has no other use for it, in any mode.

    With Alt in place of Shift, it also accepts the photo.
    """

    def __init__(self, window: QWidget, workspace: Workspace, give: Callable[..., None]) -> None:
        super().__init__(window)
        self.give = give
        self.keys: dict[str, str] = {}  # by class
        self.accepting_keys: dict[str, str] = {}
        self._window, self._workspace = window, workspace
        self._actions: list[QAction] = []
        workspace.classes_changed.connect(self._bind)

    def taken(self) -> dict[str, str]:
        """The window's other keys, each with its use."""
        actions = [each for each in self._window.findChildren(QAction) if each.parent() is not self]
        uses = {
            key.toString(): f"“{action.iconText()}”"
            for action in actions
            for key in (*action.shortcuts(), QKeySequence.mnemonic(action.text()))
            if not key.isEmpty() and (key in action.shortcuts() or action.menu())
        }
        return uses | RESERVED

    def _bind(self) -> None:
        keyed = [entry for entry in self._workspace.classes.classes if entry.key]
        for action in self._actions:
            self._window.removeAction(action)
            action.deleteLater()
        taken, self.keys = set(self.taken() if keyed else ()), {}
        for entry in keyed:
            if (key := QKeySequence(entry.key).toString()) and key not in taken:
                self.keys[entry.name] = key
                taken.add(key)
        self.accepting_keys = {}
        for name, key in self.keys.items():
            if (with_alt := _with_alt(key)) not in taken:
                self.accepting_keys[name] = with_alt
                taken.add(with_alt)
        self._actions = [
            make_action(self, "Give a class", partial(self.give, name, accepts=accepts), key)
            for keys, accepts in ((self.keys, False), (self.accepting_keys, True))
            for name, key in keys.items()
        ]
        for action in self._actions:
            action.setAutoRepeat(False)
        self._window.addActions(self._actions)


class ClassBar(QWidget):
    def __init__(
        self,
        themes: Themes,
        workspace: Workspace,
        keys: ClassKeys,
        box: Callable[[], ClassBox],  # the mode's
        edit: QAction,
    ) -> None:
        super().__init__()
        self.chips = _Chips(themes, workspace, keys, box)
        self.edit = text_button("Classes…", edit.trigger)
        self.edit.setToolTip(
            f"Keys, colours, renaming, merging and deleting ({key_name('Ctrl+K')})"
        )
        self.edit.setEnabled(edit.isEnabled())
        edit.enabledChanged.connect(self.edit.setEnabled)
        self.setLayout(row_of(self.chips, self.edit, margins=(8, 0, 6, 0), stretch=self.chips))
        self.setFixedHeight(HEIGHT)

    def follow_label(self) -> None:
        self.chips.update()


class _Chips(QWidget):
    """Those that have a key come first. The rest of a long list is in a menu."""

    def __init__(
        self, themes: Themes, workspace: Workspace, keys: ClassKeys, box: Callable[[], ClassBox]
    ) -> None:
        super().__init__()
        self._themes, self._workspace, self._keys, self._box = themes, workspace, keys, box
        self.setAccessibleName("Classes")
        self.setMinimumSize(MORE_WIDTH, HEIGHT)
        workspace.classes_changed.connect(self.update)

    def places(self) -> tuple[list[tuple[LabelClass, QRect]], list[LabelClass]]:
        """The classes that fit, and the others."""
        keys, placed, left = self._keys.keys, [], 0
        entries = sorted(self._workspace.classes.classes, key=lambda entry: entry.name not in keys)
        for entry in entries:
            name_width = self.fontMetrics().horizontalAdvance(entry.name) + 2
            width = DOT + min(name_width, MAX_NAME_WIDTH) + self._key_width(entry) + 6
            if left + width > self.width() - (0 if entry is entries[-1] else MORE_WIDTH):
                break
            placed.append((entry, QRect(left, 3, width, HEIGHT - 6)))
            left += width + GAP
        return placed, entries[len(placed) :]

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, current, (placed, rest) = self._themes.current, self._box().label, self.places()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not (placed or rest):
                advice = f"{EMPTY} {GOING_ON}" if self._box().can_finish else EMPTY
                draw_elided(painter, self.rect().adjusted(6, 0, 0, 0), advice, theme.muted)
            for entry, area in placed:
                is_current = entry.name == current
                painter.setPen(QColor(theme.accent if is_current else theme.line))
                painter.setBrush(QColor(theme.accent_wash if is_current else theme.raised))
                painter.drawRoundedRect(QRectF(area).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(entry.colour))
                painter.drawRoundedRect(QRectF(area.left() + 6, area.top() + 6, 10, 10), 3, 3)
                words = area.adjusted(DOT, 0, -self._key_width(entry) - 6, 0)
                painter.setFont(self.font())
                draw_elided(painter, words, entry.name, theme.text)
                painter.setFont(sized_font(self.font(), 12))
                key = area.adjusted(area.width() - self._key_width(entry) - 2, 0, 0, 0)
                draw_elided(painter, key, self._key_of(entry), theme.muted)
            if rest:
                left = placed[-1][1].right() + 2 * GAP if placed else 0
                painter.setFont(sized_font(self.font(), 12))
                area = self.rect().adjusted(left, 0, 0, 0)
                draw_elided(painter, area, f"+{len(rest):,} ▾", theme.accent)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, (placed, rest) = event.position().toPoint(), self.places()
        if event.button() != Qt.MouseButton.LeftButton:
            return
        if entry := self._at(point):
            self._keys.give(entry.name)
        elif rest and point.x() > (placed[-1][1].right() if placed else 0):
            menu = QMenu(self)
            menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for entry in rest:
                text = f"{plain_menu_text(entry.name)}\t{self._key_of(entry)}"
                action = make_action(menu, text, partial(self._keys.give, entry.name))
                action.setIcon(swatch(entry.colour))
                menu.addAction(action)
            menu.popup(event.globalPosition().toPoint())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (entry := self._at(event.pos())):
            key = self._keys.keys.get(entry.name)
            title = f"{entry.name} ({key_name(key)})" if key else entry.name
            tip = f"{title}\nGives the selected object this class"
            tip += ", and goes on to the next object." if self._box().can_finish else "."
            if key := self._keys.accepting_keys.get(entry.name):
                tip += f"\n{key_name(key)} also accepts the photo."
            QToolTip.showText(event.globalPos(), plain_tooltip(tip), self)
            return True
        return super().event(event)

    def _at(self, point: QPoint) -> LabelClass | None:
        return next((entry for entry, area in self.places()[0] if area.contains(point)), None)

    def _key_of(self, entry: LabelClass) -> str:
        return short_key_name(self._keys.keys.get(entry.name, ""))

    def _key_width(self, entry: LabelClass) -> int:
        key = self._key_of(entry)
        return self.fontMetrics().horizontalAdvance(key) + 4 if key else 0
