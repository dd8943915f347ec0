"""Making actions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, SignalInstance
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from embr_gui.widgets.theme import name_icon


def key_name(shortcut: str) -> str:
    """As this system's keyboards have it: Qt's "Ctrl+O" is ⌘O on macOS."""
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)


Value = TypeVar("Value")


def make_action(
    parent: QObject,
    text: str,
    do: Callable[[], object] | None = None,
    *keys: str,
    icon: str = "",
    tip: str = "",
) -> QAction:
    action = QAction(text, parent)
    action.setShortcuts([QKeySequence(key) for key in keys])
    key = key_name(keys[0]) if keys else ""
    action.setToolTip(f"<b>{action.iconText()}</b>{key and f' ({key})'}{tip and f'<br>{tip}'}")
    action.setStatusTip(tip)
    if icon:
        name_icon(action, icon)
    if do:
        action.triggered.connect(lambda: do())  # without the "checked" argument
    return action


def as_switch(action: QAction, turn: Callable[[bool], object], is_on: bool = False) -> QAction:
    action.setCheckable(True)
    action.setChecked(is_on)
    action.toggled.connect(turn)
    return action


def as_alternatives(actions: Sequence[QAction], checked: int = 0) -> Sequence[QAction]:
    group = QActionGroup(actions[0])
    for action in actions:
        action.setCheckable(True)
        group.addAction(action)
    actions[checked].setChecked(True)
    return actions


def make_alternatives(
    parent: QObject, values: Mapping[str, Value], current: Value, choose: Callable[[Value], object]
) -> Sequence[QAction]:
    """One checkable action for each title."""
    actions = [make_action(parent, text, partial(choose, value)) for text, value in values.items()]
    return as_alternatives(actions, list(values.values()).index(current))


class Availability(QObject):
    """Enables actions while their conditions hold, looking again at each of the signals."""

    def __init__(self, parent: QObject, *signals: SignalInstance) -> None:
        super().__init__(parent)
        self._conditions: list[tuple[Callable[[], object], QAction]] = []
        for signal in signals:
            signal.connect(self.refresh)

    def enable_if(self, condition: Callable[[], object], *actions: QAction) -> None:
        for action in actions:
            self._conditions.append((condition, action))
            action.setEnabled(bool(condition()))

    def refresh(self) -> None:
        for condition, action in self._conditions:
            action.setEnabled(bool(condition()))


def add_items(menu: QMenu, *items: QAction | QMenu | None) -> QMenu:
    """None stands for a separator."""
    for item in items:
        if item is None:
            menu.addSeparator()
        else:
            menu.addAction(item.menuAction() if isinstance(item, QMenu) else item)
    return menu
