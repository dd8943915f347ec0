"""Keeping panels from blinking empty while candidates that take a moment are found."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from embr_gui.state.search import SearchController

PATIENCE_MS = 120


class RedrawDelay(QTimer):
    def __init__(
        self, search: SearchController, panels: Sequence[QWidget], is_quick: Callable[[], bool]
    ) -> None:
        super().__init__(panels[0], singleShot=True, interval=PATIENCE_MS)
        self._search, self._panels, self._is_quick = search, panels, is_quick
        self.timeout.connect(lambda: self._hold(False))
        search.changed.connect(self._follow)

    def _follow(self) -> None:
        search = self._search
        self._hold(search.gallery is None and search.is_searching and self._is_quick())

    def _hold(self, is_held: bool) -> None:
        if is_held:
            self.start()
        for panel in self._panels:
            if panel.updatesEnabled() == is_held:
                panel.setUpdatesEnabled(not is_held)
