"""Under the sample in the list of photos: the way to the user's own."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_gui.commands.opening import Opener
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.controls import column_of, text_button
from embr_gui.widgets.text import plain_label, plain_menu_text, plain_tooltip

MAX_NAME_WIDTH = 130


class Invitation(QWidget):
    def __init__(self, workspace: Workspace, opener: Opener, open_folder: QAction) -> None:
        super().__init__()
        self._workspace, self._opener = workspace, opener
        self.open = text_button("Open your folder…", open_folder.trigger, "")
        self.open.setToolTip(open_folder.toolTip())
        self.reopen = text_button("", lambda: opener.open(list(opener.recent)[:1]))
        advice = plain_label("or drop photos or a video here", "muted")
        advice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        advice.setWordWrap(True)
        self.setLayout(column_of(self.open, advice, self.reopen, margins=(6, 6, 6, 6), spacing=3))
        workspace.store_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        last = next(iter(self._opener.recent), None)
        self.setHidden(self._workspace.store is not None)
        self.reopen.setHidden(last is None)
        if last:
            middle = Qt.TextElideMode.ElideMiddle
            name = self.reopen.fontMetrics().elidedText(last.name, middle, MAX_NAME_WIDTH)
            self.reopen.setText(f"Back to {plain_menu_text(name)}")
            self.reopen.setToolTip(plain_tooltip(str(last)))
