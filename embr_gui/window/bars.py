"""The hint above the canvas, and the status bar."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QPalette
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QStatusBar

from embr_engine.formats.exchange import counted
from embr_engine.project.pose_object import PoseObject
from embr_gui.canvas import key_pointer
from embr_gui.canvas.canvas import Canvas
from embr_gui.modes.registry import Modes
from embr_gui.state.app_state import Studio
from embr_gui.state.gallery import Board
from embr_gui.widgets.keys import key_name
from embr_gui.widgets.text import ElidedText, plain_label, plain_tooltip

ROUGH_SAMPLE = "Classic cues often name classes wrongly. Click pastes, and right click removes."


class HintBar(QFrame):
    """One line on what the mouse does now, and the way back to EMBR's pick."""

    def __init__(self, studio: Studio, canvas: Canvas, modes: Modes, pointing: QAction) -> None:
        super().__init__()
        self._pointing = pointing
        self._studio, self._canvas, self._modes = studio, canvas, modes
        self.setProperty("role", "hint")
        self.setFixedHeight(30)
        self.hint = ElidedText(QPalette.ColorRole.PlaceholderText)
        self.showing = plain_label()
        self.follow = QPushButton("Follow EMBR’s pick")
        self.follow.setProperty("role", "link")
        self.follow.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.follow.setToolTip("Let the sliders choose for this object again (G)")
        self.follow.clicked.connect(studio.explorer.follow_pick)
        row = QHBoxLayout(self)
        row.setContentsMargins(14, 0, 8, 0)
        row.addWidget(self.hint, 1)
        row.addWidget(self.showing)
        row.addWidget(self.follow)
        for signal in (
            studio.editor.changed,
            studio.explorer.changed,
            modes.paste.live.changed,
            canvas.tool_changed,
            canvas.overlay_toggled,
            pointing.toggled,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.hint.show_text(self._hint())
        pose = self._studio.editor.item_of(PoseObject)
        can_follow = self._studio.explorer.can_follow_pick and not (pose and pose.track)
        self.showing.setText(self._showing() if can_follow else "")
        self.showing.setVisible(can_follow)
        self.follow.setVisible(can_follow)

    def _hint(self) -> str:
        session, item = self._studio.editor.session, self._studio.editor.item
        if session is None:
            photo, folder = key_name("Ctrl+O"), key_name("Ctrl+U")
            return f"Open a photo ({photo}) or a folder ({folder}), or drop one here."
        if not self._canvas.shows_overlay:
            return "The overlay is hidden. Press H to show it."
        if item and item.hidden:
            return "This object is hidden. Click its eye to show it."
        mode = self._modes.current
        if mode.waiting and self._studio.explorer.is_searching:
            return mode.waiting
        if self._pointing.isChecked():
            return key_pointer.HINT
        if mode.tool_actions[0].isChecked():
            if self._studio.workspace.store is None and not session.history.count():
                is_rough = mode is self._modes.paste and self._studio.editor.wanted_cues is None
                return ROUGH_SAMPLE if is_rough else mode.wording.welcome
            if mode is self._modes.scribble and item is None and self._modes.paste.live.rows:
                return "Ctrl+click a pasted segment to refine it, or draw to start a new object."
            return mode.hint() or self._canvas.tool.hint
        return self._canvas.tool.hint

    def _showing(self) -> str:
        editor, noun = self._studio.editor, self._modes.current.wording.noun
        if editor.document and editor.document.status == "accepted":
            return f"Accepted {noun}"
        if editor.wishes.choice:
            return "Your choice"
        if editor.follows_pick:
            return f"Narrowed by {counted(len(editor.wishes.answers), 'answer')}"
        return f"Stored {noun}"


class StatusBar(QStatusBar):
    def __init__(self, studio: Studio, canvas: Canvas) -> None:
        super().__init__(sizeGripEnabled=False)
        self._studio, self._canvas = studio, canvas
        self.verdict = ElidedText()
        self.verdict.setContentsMargins(8, 0, 8, 0)
        self.place = plain_label(role="muted")
        self.saved = ElidedText(QPalette.ColorRole.PlaceholderText)
        self.unsaved = plain_label("Not saved: trying again", "warning")
        self.saved.setFixedWidth(76)
        self.addPermanentWidget(self.verdict, 1)
        for label in (self.place, self.saved, self.unsaved):
            self.addPermanentWidget(label)
        for signal in (studio.explorer.changed, studio.explorer.hover_changed):
            signal.connect(self._show_verdict)
        for signal in (canvas.view_changed, studio.navigator.moved, studio.listing.changed):
            signal.connect(self._show_place)
        for signal in (studio.autosave.changed, studio.editor.changed):
            signal.connect(self._show_saving)
        self._show_saving()

    def _show_verdict(self) -> None:
        board, hovered = self._studio.explorer.board, self._studio.explorer.hovered
        if board and hovered is not None:
            group = next(group for group in board.groups if group.labelling == hovered)
            self.verdict.show_text(board.describe(group))
        else:
            self.verdict.show_text(_verdict(board) if board else "")

    def _show_place(self) -> None:
        view, listing = self._canvas.view, self._studio.listing
        parts = []
        if (
            len(listing.keys) > 1
            and (row := listing.row_of(self._studio.navigator.key)) is not None
        ):
            parts.append(f"Photo {row + 1:,} of {len(listing.keys):,}")
        if self._canvas.pyramid:
            parts.append(f"{view.photo_width} × {view.photo_height}")
            parts.append(f"{view.zoom * view.ratio:.0%}")
        self.place.setText("     ".join(parts))

    def _show_saving(self) -> None:
        autosave, session = self._studio.autosave, self._studio.editor.session
        self.unsaved.setVisible(bool(autosave.failures))
        if autosave.failures:
            self.unsaved.setToolTip(plain_tooltip(next(iter(autosave.failures.values()))))
        self.saved.setVisible(not autosave.failures)
        if session is None:
            text = ""
        elif session.file is None:
            text = (
                "Read-only"
                if session.obstacle or self._studio.editor.kind == "listed"
                else "Sample"
            )
        else:
            text = "Saved" if autosave.is_saved(session) and not session.step.orders else "Saving…"
        self.saved.show_text(text)


def _verdict(board: Board) -> str:
    decision = board.decision
    pick = "the MAP" if decision.pick == 0 else f"candidate {decision.pick + 1}"
    pick = "the consensus" if board.pick == board.consensus else pick
    total, agreeing = board.found, int(decision.allowed[: board.found].sum())
    count = f"{agreeing} of {total} agree" if board.is_narrowed else counted(total, "candidate")
    if board.wishes.answers and not board.is_narrowed:
        count += ", none agreeing with your answers"
    words = board.accuracy_words or f"not rated ({board.rating.reason})"
    picks = "EMBR picks" if board.pick_name == "EMBR" else "The pick is"
    distinct = len(board.groups) - (board.consensus is not None)
    extra = "" if board.consensus is None else ", and their consensus"
    return f"{picks} {pick}: {words}  ·  {count}, {distinct} distinct{extra}"
