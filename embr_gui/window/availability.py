"""When each action of the menus can be used."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction

from embr_gui.modes.registry import Modes
from embr_gui.panels.mode import Mode


class Availability(QObject):
    def __init__(self, parent: QObject, modes: Modes) -> None:
        super().__init__(parent)
        self._modes = modes
        self._enabled: list[tuple[Callable[[], object], QAction]] = []
        self._visible: list[tuple[Callable[[Mode], bool], QAction]] = []
        modes.changed.connect(self.show_mode)

    def need(self, condition: Callable[[], object], *actions: QAction) -> None:
        self._enabled += [(condition, action) for action in actions]

    def only_in(self, is_wanted: Callable[[Mode], bool], *actions: QAction) -> None:
        """An action that is not shown leaves its key free."""
        self._visible += [(is_wanted, action) for action in actions]

    def of_mode(self, mode: Mode, actions: Iterable[QAction]) -> list[QAction]:
        actions = list(actions)
        self.only_in(lambda current: current is mode, *actions)
        return actions

    def of_modes(self, actions: Callable[[Mode], Iterable[QAction]]) -> list[QAction]:
        """Every mode's, each to be shown only in its own."""
        return [each for mode in self._modes.all for each in self.of_mode(mode, actions(mode))]

    def show_mode(self) -> None:
        current = self._modes.current
        for is_wanted, action in self._visible:
            action.setVisible(is_wanted(current))

    def enable(self) -> None:
        for condition, action in self._enabled:
            action.setEnabled(bool(condition()))
