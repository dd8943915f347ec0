"""The line above the canvas that says what to do next."""

from PySide6.QtGui import QAction, QPalette
from PySide6.QtWidgets import QFrame

from embr_engine.base.wording import counted
from embr_gui.canvas import key_pointer
from embr_gui.canvas.canvas import Canvas
from embr_gui.modes.switch import Modes
from embr_gui.state.editor import Editor
from embr_gui.state.search import SearchController
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import row_of, text_button
from embr_gui.widgets.text import ElidedText, plain_label


class HintBar(QFrame):
    """One line on what the mouse does now, and the way back to EMBR's pick."""

    def __init__(
        self,
        editor: Editor,
        search: SearchController,
        workspace: Workspace,
        canvas: Canvas,
        modes: Modes,
        pointing: QAction,
    ) -> None:
        super().__init__()
        self._editor, self._search, self._workspace = editor, search, workspace
        self._canvas, self._modes, self._pointing = canvas, modes, pointing
        self._is_touring = False
        self.setProperty("role", "hint")
        self.setFixedHeight(30)
        self.hint = ElidedText(QPalette.ColorRole.PlaceholderText)
        self.showing = plain_label()
        self.follow = text_button("Follow EMBR’s pick", search.follow_pick)
        self.follow.setToolTip("Go back to the candidate that EMBR picks for this object (G)")
        self.tour = text_button("Learn to label", lambda: None)
        self.tour.setToolTip("A tour of two minutes, on this sample")
        parts = self.hint, self.tour, self.showing, self.follow
        self.setLayout(row_of(*parts, margins=(14, 0, 8, 0), stretch=self.hint))
        for signal in (
            editor.changed,
            search.changed,
            modes.hint_changed,
            canvas.tool_changed,
            canvas.overlay_toggled,
            pointing.toggled,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def follow_tour(self, is_touring: bool) -> None:
        self._is_touring = is_touring
        self._refresh()

    def _refresh(self) -> None:
        self.hint.show_text(self._hint())
        can_follow = self._search.can_follow_pick and self._modes.current.may_follow_pick
        self.showing.setText(self._showing() if can_follow else "")
        self.showing.setVisible(can_follow)
        self.follow.setVisible(can_follow)
        is_sample = self._workspace.store is None and self._modes.current.is_editable
        self.tour.setVisible(is_sample and not (can_follow or self._is_touring))

    def _hint(self) -> str:
        session, item = self._editor.session, self._editor.item
        if session is None and self._canvas.pyramid:
            return ""  # the photo is about to open
        if session is None:
            photo, folder = key_name("Ctrl+O"), key_name("Ctrl+U")
            return f"Open a photo ({photo}) or a folder ({folder}), or drop one here."
        if session.obstacle:
            reason = session.obstacle.replace(str(session.path), session.path.name)
            return f"This photo cannot be edited now. {reason}"
        if not self._canvas.shows_overlay:
            return "The overlay is hidden. Press H to show it."
        if item and item.hidden:
            return "This object is hidden. Click its eye to show it."
        mode = self._modes.current
        if mode.waiting and self._search.is_searching:
            return mode.waiting
        if self._pointing.isChecked():
            return key_pointer.HINT
        if mode.tool_actions[0].isChecked():
            if self._workspace.store is None and not session.history.count():
                return "" if self._is_touring else mode.welcome()
            return mode.hint() or self._canvas.tool.hint
        return mode.tool_hint() or self._canvas.tool.hint

    def _showing(self) -> str:
        editor, noun = self._editor, self._modes.current.wording.noun
        if editor.document and editor.document.status == "accepted":
            return f"Accepted {noun}"
        if editor.overrides.choice:
            return "Your choice"
        if editor.follows_pick:
            return f"Narrowed by {counted(len(editor.overrides.answers), 'answer')}"
        return f"Stored {noun}"
