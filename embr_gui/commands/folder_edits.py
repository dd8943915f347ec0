"""Changes to many photos, each of which is one step to undo."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted
from embr_engine.folder.bulk_edit import (
    BulkEdit,
    DocumentChange,
    DocumentEdit,
    edit_documents,
    undo_documents,
    undo_edit,
)
from embr_engine.project.document import Document
from embr_engine.project.store import DocumentFile, Store
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.state.autosave import Autosave
from embr_gui.state.editor import Editor
from embr_gui.state.navigator import Navigator
from embr_gui.state.session import HistoryStep, Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Change, Workspace
from embr_gui.widgets.notices import Notices, Offers

MAX_STEPS = 20  # each keeps a temporary file
TOPIC = "folder edit"


@dataclass(eq=False)
class _Step:
    text: str
    turn: Callable[[Store, Progress], BulkEdit]  # undoes it, or does it again if it is undone
    # Where it stands in the histories of the photos that were open: the step before, and its own.
    marks: dict[Session, tuple[HistoryStep, HistoryStep]] = field(default_factory=dict)


@dataclass(eq=False)
class GradualEdit:
    """What a background job changes, one photo at a time, while the user goes on working."""

    text: str
    known: dict[Session, HistoryStep]  # where the open photos stand, unless the user edits them
    edits: list[DocumentEdit] = field(default_factory=list)
    marks: dict[Session, tuple[HistoryStep, HistoryStep]] = field(default_factory=dict)


class FolderEdits(QObject):
    changed = Signal()
    file_rewritten = Signal(object, object)  # a photo that no session tells of, and its document

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        navigator: Navigator,
        sessions: Sessions,
        autosave: Autosave,
        jobs: JobRunner,
        notices: Notices,
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._navigator = editor, workspace, navigator
        self._sessions, self._autosave = sessions, autosave
        self._jobs, self._notices = jobs, notices
        self._done: list[_Step] = []
        self._undone: list[_Step] = []
        self._left_at: dict[Session, HistoryStep] = {}  # by the last change to the folder
        self._is_latest = False  # no photo has been edited since
        self._folder = workspace.folder
        workspace.store_changed.connect(self._follow_folder)
        sessions.changed.connect(self._notice_edit)

    def run(
        self,
        text: str,
        keys: Sequence[str],
        change: DocumentChange,
        report: Callable[[BulkEdit], str] | None = None,
    ) -> None:
        """``change`` runs on another thread. ``report`` words the news, if it all went well."""
        self.run_job(
            text, lambda store, progress: edit_documents(store, keys, change, progress), report
        )

    def run_job(
        self,
        text: str,
        work: Callable[[Store, Progress], BulkEdit],
        report: Callable[[BulkEdit], str] | None = None,
    ) -> None:
        def done(edit: BulkEdit) -> None:
            step = _Step(text, _undoer(edit))
            if edit.journal.keys:
                self._push(step)
            self._catch_up(step, edit)
            news = report(edit) if report else f"{text}: {_photos(edit)} changed."
            self._tell(news, edit, {"Undo": self.undo} if edit.journal.keys else {})

        self._start(text, work, done)

    def begin(self, text: str) -> GradualEdit:
        """``rewrite`` adds a photo to it, and ``end`` makes it one step to undo."""
        return GradualEdit(text, {session: session.step for session in self._sessions})

    def rewrite(self, gradual: GradualEdit, store: Store, key: str, change: Change) -> None:
        seen: list[Document] = []

        def noting(document: Document) -> Document | None:
            seen.append(document)
            return change(document)

        def push(session: Session, document: Document) -> None:
            before = session.step
            session.push_status(document, gradual.text)
            gradual.marks[session], gradual.known[session] = (before, session.step), session.step

        if after := self._workspace.rewrite(store, key, noting, push):
            gradual.edits.append(DocumentEdit(key, seen[0], after))
            if self._sessions.get(path := store.photo_path(key)) is None:
                self.file_rewritten.emit(path, after)

    def end(self, gradual: GradualEdit, news: str, offers: Offers) -> None:
        if edits := gradual.edits:
            self._push(
                _Step(gradual.text, lambda store, p: undo_documents(store, edits, p), gradual.marks)
            )
            self._left_at = gradual.known
            self._is_latest = not any(map(self._was_edited, self._sessions))
            offers = {**offers, "Undo": self.undo}
            self.changed.emit()
        self._notices.show_news(news, offers, topic=TOPIC)

    @property
    def undo_text(self) -> str:
        return self._done[-1].text if self._done else ""

    @property
    def redo_text(self) -> str:
        return self._undone[-1].text if self._undone else ""

    @property
    def is_next_to_undo(self) -> bool:
        """Whether the plain Undo means it, and not an edit of the photo on show."""
        if not self._done or (session := self._editor.session) is None:
            return False
        is_marked = any(session.step is step.marks.get(session, (0, 0))[1] for step in self._done)
        return is_marked or self._is_latest

    @property
    def is_next_to_redo(self) -> bool:
        if not self._undone or (session := self._editor.session) is None:
            return False
        is_marked = any(session.step is step.marks.get(session, (0, 0))[0] for step in self._undone)
        return is_marked or self._is_latest

    def undo(self) -> None:
        self._turn(self._done, self._undone, is_undo=True)

    def redo(self) -> None:
        self._turn(self._undone, self._done, is_undo=False)

    def _turn(self, source: list[_Step], target: list[_Step], is_undo: bool) -> None:
        if not source:
            return
        step = source[-1]

        def done(edit: BulkEdit) -> None:
            step.turn = _undoer(edit)
            target.append(source.pop())
            self._catch_up(step, edit, is_undo)
            news = f"{'Undid' if is_undo else 'Redid'} “{step.text}” on {_photos(edit)}."
            self._tell(news, edit, {"Redo": self.redo} if is_undo else {"Undo": self.undo})

        self._start("Undo" if is_undo else "Redo", step.turn, done)

    def _push(self, step: _Step) -> None:
        self._done, self._undone = [*self._done, step][-MAX_STEPS:], []

    def _start(
        self,
        title: str,
        work: Callable[[Store, Progress], BulkEdit],
        done: Callable[[BulkEdit], None],
    ) -> None:
        def finish(edit: BulkEdit | None) -> None:
            if edit:
                done(edit)
            else:
                self._notices.show_news("Nothing was changed.", topic=TOPIC)

        if self._autosave.failures:
            self._notices.show_error("Some of your work is not saved yet, and would be left out.")
        elif store := self._workspace.store:
            self._jobs.run_modal(title, partial(work, store), finish)

    def _catch_up(self, step: _Step, edit: BulkEdit, is_undo: bool = False) -> None:
        workspace, summaries = self._workspace, edit.summaries
        assert workspace.store is not None
        workspace.reread_classes()
        workspace.set_summaries({key: summaries[key] for key in summaries.keys() & workspace.keys})
        for session in self._sessions:
            if session.file and (key := workspace.key_of(session)) and key in summaries:
                with suppress(EmbrError):  # it is reported when that photo is next shown
                    _follow_file(session, workspace.store.open(key), step, is_undo)
        if self._navigator.key:
            self._navigator.go_to(self._navigator.key)
        self._left_at = {session: session.step for session in self._sessions}
        self._is_latest = True
        self.changed.emit()

    def _tell(self, news: str, edit: BulkEdit, offers: Offers) -> None:
        self._notices.show_news(news, offers, topic=TOPIC)
        if problems := edit.problems:
            self._notices.show_error(f"{counted(len(problems), 'photo')} left out. {problems[0]}")

    def _was_edited(self, session: Session) -> bool:
        known = self._left_at.get(session)
        return session.step is not known if known else session.history.count() > 0

    def _notice_edit(self, session: Session) -> None:
        if self._is_latest and self._was_edited(session):
            self._is_latest = False
            self._notices.withdraw(TOPIC)
            self.changed.emit()

    def _follow_folder(self) -> None:
        if self._workspace.folder != self._folder:
            self._folder, self._done, self._undone = self._workspace.folder, [], []
            self.changed.emit()


def _undoer(edit: BulkEdit) -> Callable[[Store, Progress], BulkEdit]:
    return lambda store, progress: undo_edit(store, edit, progress)


def _follow_file(session: Session, file: DocumentFile, step: _Step, is_undo: bool) -> None:
    """The photo keeps its own history, in which the folder's step takes a place."""
    before, own = step.marks.get(session, (None, None))
    session.file = file
    if is_undo and before and session.step is own and before.document == file.document:
        file.document = before.document  # the very one, or it would be saved again
        session.history.undo()
    else:
        before = session.step
        session.push_status(file.document, f"Undo {step.text}" if is_undo else step.text)
        if not is_undo:
            step.marks[session] = before, session.step


def _photos(edit: BulkEdit) -> str:
    return counted(len(edit.summaries), "photo")
