"""Accepting and flagging photos, one at a time or all that are rated well enough."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted
from embr_engine.project.document import Document
from embr_engine.project.review import accept, drafts_below, kept
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.state.editor import Editor
from embr_gui.state.navigator import Listing, Navigator
from embr_gui.state.session import Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace, rewrite_file
from embr_gui.widgets.notices import Notices

Rewrite = Callable[[str, Document], Document | None]


@dataclass
class _Acceptance:
    """One "accept all", with just enough of each photo to take it back."""

    store: Store
    risk: float
    freed: dict[str, set[int]] = field(default_factory=dict)  # the objects that it fixed
    results: dict[str, int] = field(default_factory=dict)  # a hash of each accepted document

    def apply(self, key: str, document: Document) -> Document | None:
        if not drafts_below({key: Summary.of(document)}, self.risk):
            return None  # it has changed since it was listed
        accepted = accept(document)
        self.freed[key] = {item.id for item in document.objects if item.state == "picked"}
        self.results[key] = hash(accepted.model_dump_json())
        return accepted

    def revert(self, key: str, document: Document) -> Document | None:
        if hash(document.model_dump_json()) != self.results[key]:
            return None  # later work is not this acceptance's to undo
        objects = tuple(
            item.model_copy(update={"state": "picked"}) if item.id in self.freed[key] else item
            for item in document.objects
        )
        return document.model_copy(update={"status": "draft", "objects": objects})


class ReviewCommands(QObject):
    changed = Signal()  # whether there is an acceptance to undo

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        listing: Listing,
        navigator: Navigator,
        sessions: Sessions,
        jobs: JobRunner,
        notices: Notices,
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._listing = editor, workspace, listing
        self._navigator, self._sessions, self._jobs = navigator, sessions, jobs
        self._notices = notices
        self._acceptances: list[_Acceptance] = []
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
            is_last = len(self._workspace.keys) > 1
            text = "Accepted. This is the last photo in the list." if is_last else "Accepted."
            self._notices.show_news(text, topic="review")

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
        listing.narrow("", "queue")
        if listing.keys:
            self._navigator.go_to(listing.keys[0])

    def count_below(self, risk: float) -> int:
        return len(drafts_below(self._workspace.summaries, risk))

    def accept_below(self, risk: float) -> None:
        workspace = self._workspace
        if workspace.store is None:
            return
        acceptance = _Acceptance(workspace.store, risk)
        self._acceptances.append(acceptance)
        keys = drafts_below(workspace.summaries, risk)
        self._rewrite("Accept", acceptance.store, keys, acceptance.apply, self._offer_undo)

    @property
    def can_undo(self) -> bool:
        folder = self._workspace.folder
        return bool(self._acceptances) and self._acceptances[-1].store.folder == folder

    def undo_accept_below(self) -> None:
        if self.can_undo and (store := self._workspace.store):
            acceptance = self._acceptances.pop()
            keys = list(acceptance.results)
            self._rewrite("Back to draft", store, keys, acceptance.revert, self._report_undo)

    def _offer_undo(self, count: int) -> None:
        offer = {"Undo": self.undo_accept_below}
        self._notices.show_news(f"Accepted {counted(count, 'photo')}.", offer, topic="review")

    def _report_undo(self, count: int) -> None:
        self._notices.show_news(f"{counted(count, 'photo')} back to draft.", topic="review")

    def _rewrite(
        self,
        text: str,
        store: Store,
        keys: Sequence[str],
        rewrite: Rewrite,
        report: Callable[[int], None],
    ) -> None:
        """Photos that have a history get a step in it. The rest are changed on disk."""
        changed: dict[str, Summary] = {}
        problems: list[str] = []
        on_disk, push = [], partial(Session.push_status, text=text)
        for key in keys:
            if (session := self._sessions.get(store.photo_path(key))) is None or not session.file:
                on_disk.append(key)
            elif document := self._workspace.rewrite(store, key, partial(rewrite, key), push):
                changed[key] = Summary.of(document)

        def work(progress: Progress) -> None:
            for index, key in enumerate(on_disk):
                progress(index, len(on_disk))
                try:
                    if document := rewrite_file(store, key, partial(rewrite, key)):
                        changed[key] = Summary.of(document)
                except EmbrError as error:
                    problems.append(str(error))

        def done(_: object) -> None:
            self._workspace.set_summaries(changed)
            self.changed.emit()
            report(len(changed))
            if problems:
                self._notices.show_error(f"{counted(len(problems), 'photo')} failed. {problems[0]}")

        self._jobs.run_modal(text, work, done)
