"""Accepting and flagging photos, and the queue of those that wait for it."""

from PySide6.QtCore import QObject, Signal

from embr_engine.base.wording import counted
from embr_engine.project.review import accept, kept
from embr_gui.state.editor import Editor
from embr_gui.state.navigator import Listing, Navigator, PhotoFilter
from embr_gui.state.session import Session
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.notices import Notices

TOPIC = "review"


class ReviewCommands(QObject):
    changed = Signal()  # whether there is an acceptance to undo

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        listing: Listing,
        navigator: Navigator,
        notices: Notices,
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._listing = editor, workspace, listing
        self._navigator, self._notices = navigator, notices
        self._left_behind: Session | None = None  # the photo accepted just before this one
        navigator.moved.connect(self._forget_left_behind)

    def accept_and_move_on(self) -> None:
        editor = self._editor
        if (document := editor.document) is None:
            return
        is_accepted = document.status == "accepted"
        seen = document.model_copy(update={"objects": tuple(map(kept, document.objects))})
        if not (is_accepted or editor.edit("Accept", accept(seen), is_work=False)):
            return
        session = editor.session
        if self._navigator.step(1):
            self._left_behind = None if is_accepted else session
            self.changed.emit()
        else:
            self._say_what_is_left()

    def accept_named(self) -> None:
        """By the key that has just named an object, which goes out of sight with its photo."""
        item, key = self._editor.item, self._navigator.key
        self.accept_and_move_on()
        if item and item.kind != "scene" and self._navigator.key != key:
            text = f"Named “{item.label}”, and accepted. {key_name('Ctrl+Z')} goes back."
            self._notices.show_news(text, topic=TOPIC)

    def _say_what_is_left(self) -> None:
        """At the end of the list, which may be a filtered one."""
        summaries, navigator = self._workspace.summaries, self._navigator
        left = [k for k, s in summaries.items() if s.status != "accepted" and k != navigator.key]
        text = "Accepted."
        if left:
            text += f" The list ends here, and the folder has {counted(len(left), 'photo')} to go."
            if any(summaries[key].status == "new" for key in left):
                text += f" {key_name('Ctrl+L')} learns from the accepted ones, and labels the rest."
        elif len(summaries) > 1:
            text = f"All {len(summaries):,} photos are accepted. {key_name('Ctrl+E')} exports them."
        self._notices.show_news(text, topic=TOPIC)

    @property
    def can_undo_accept(self) -> bool:
        """Enter moves on, so Undo on the next photo, while that is unedited, must reach back."""
        session = self._editor.session
        return bool(self._left_behind and session and not session.history.count())

    def undo_accept(self) -> None:
        session = self._left_behind
        if session and (key := self._workspace.key_of(session)):
            self._navigator.go_to(key)
            if self._editor.session is session and session.history.undoText() == "Accept":
                self._editor.travel(-1)

    def _forget_left_behind(self) -> None:
        self._left_behind = None
        self._notices.withdraw(TOPIC)
        self.changed.emit()

    def toggle_flag(self) -> None:
        editor = self._editor
        if document := editor.document:
            unflagged = "draft" if document.objects else "new"
            text, status = ("Flag", "flagged")
            if document.status == "flagged":
                text, status = "Remove flag", unflagged
            editor.edit(text, document.model_copy(update={"status": status}), is_work=False)

    def show_queue(self) -> None:
        listing = self._listing
        listing.narrow(PhotoFilter(status="queue"))
        if listing.keys:
            self._navigator.go_to(listing.keys[0])
