"""The button in the status bar that names the cues, and opens their menu."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QMenu, QToolButton

from embr_gui.jobs.requests import DeepTask
from embr_gui.state.app_state import AppState
from embr_gui.widgets.text import plain_tooltip
from embr_gui.window.cue_wording import describe_cues, explain_cues


class CueIndicator(QToolButton):
    def __init__(self, app: AppState, menu: QMenu) -> None:
        super().__init__(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self._app = app
        self.setProperty("role", "status")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMenu(menu)
        # An edit sends several of these, and only the state after the last one is worth showing.
        soon = QTimer(self, singleShot=True, interval=0)
        soon.timeout.connect(self._refresh)
        for signal in (app.editor.changed, app.search.changed, app.encoder.changed):
            signal.connect(soon.start)
        soon.start()

    def _refresh(self) -> None:
        editor = self._app.editor
        self.setVisible(isinstance(editor.task, DeepTask))
        if self.isVisibleTo(self.window()):
            self.setText(f"{describe_cues(self._app)}  ▾")
            self.setToolTip(plain_tooltip(explain_cues(editor)))
