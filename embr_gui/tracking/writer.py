"""Keeps the open tracks solved, and their documents and files in step with them."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.wording import counted
from embr_engine.project.document import Document
from embr_engine.tasks.poses.task import box_within
from embr_engine.tracking.documents import tracked_pose
from embr_engine.tracking.track_file import save_track
from embr_gui.jobs.worker import Worker
from embr_gui.state.editor import Editor
from embr_gui.state.session import Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace
from embr_gui.tracking.state import TrackState
from embr_gui.widgets.notices import Notices

REST_MS = 400  # a slider in motion moves every pose at every step: wait for it to rest
SLICE_SECONDS = 0.008  # of writing, between two chances for the window to answer
TOPIC = "track-writing"


class TrackWriter(QObject):
    """Writes on the GUI thread, a few documents at a time. Another thread could write one that is
    being opened here, and the user's next edit of it would then be a conflict."""

    changed = Signal()
    keyframe_changed = Signal(object)  # the session

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        sessions: Sessions,
        worker: Worker,
        notices: Notices,
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._sessions = editor, workspace, sessions
        self._worker, self._notices = worker, notices
        self.states: dict[Path, TrackState] = {}  # by their files
        self._reboxed: set[tuple[Path, int]] = set()
        self._problems: list[tuple[TrackState, str, str]] = []
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._write_some)
        sessions.changed.connect(self.hear)

    @property
    def owes_work(self) -> bool:
        return self._timer.isActive()

    def adopt(self, state: TrackState) -> None:
        self.states[state.path] = state
        for session in self._sessions:
            self._catch_up(state, session)
        if state.stale:
            self._timer.start(0)

    def keep_only(self, *wanted: TrackState | None) -> None:
        """And those that are not yet written."""
        self.states = {
            path: state
            for path, state in self.states.items()
            if state in wanted or state.stale or not state.is_saved
        }

    def solve(self, state: TrackState, rests: bool = True) -> None:
        """The frame on screen follows at once, and the others soon."""
        state.solve()
        if session := self._editor.session:
            self._catch_up(state, session)
        if rests or not self.owes_work:
            self._timer.start(REST_MS)
        self.changed.emit()

    def remove(self, state: TrackState) -> None:
        state.is_removed, state.is_saved = True, False
        state.stale = set(state.sequence.names)
        self.solve(state)

    def hear(self, session: Session) -> None:
        """Call also when a frame is opened, since its document may lag."""
        for state in list(self.states.values()):
            self._catch_up(state, session)

    def _catch_up(self, state: TrackState, session: Session) -> None:
        name = state.sequence.name_at(session.path)
        if name is None or session.file is None or session.obstacle:
            return
        mark, before = state.marks.get(name), session.document
        if state.note(name, document := self._settled(state, name, before)):
            if document is not before:
                session.amend_document(document)
            self.keyframe_changed.emit(session)
            self.solve(state)
            document = before = session.document
        document = state.updated(name, document)
        if name in state.placings:
            state.fresh.discard(name)
        if document is not before:
            session.amend_document(document)
        if mark != state.marks.get(name):
            self.changed.emit()

    def _settled(self, state: TrackState, name: str, document: Document) -> Document:
        """A new box says where the person is, so the pose then found in it is a keyframe."""
        item, placing = tracked_pose(document, state.number), state.placings.get(name)
        if item is None or placing is None:
            return document
        place, whole = (state.sequence.path(name), item.id), (0, 0, *document.shape[::-1])
        if item.state == "pending":
            if (box_within(item.box, document.shape) or whole) != (placing.frame.box or whole):
                self._reboxed.add(place)
        elif place in self._reboxed:
            self._reboxed.remove(place)
            if item.follows_track and item.box != (placing.frame.box or whole):
                return document.with_object(item.model_copy(update={"state": "fixed"}))
        return document

    def _write_some(self) -> None:
        end = time.monotonic() + SLICE_SECONDS
        while state := next((each for each in self.states.values() if each.stale), None):
            if time.monotonic() > end:
                self._timer.start(0)
                return
            name = state.stale.pop()
            try:
                self._write(state, name)
            except EmbrError as error:
                self._problems.append((state, name, str(error)))
        for state in list(self.states.values()):
            if not state.is_saved:
                self._save(state)
        if problems := self._problems:
            self._problems = []
            text = f"The track is not saved on {counted(len(problems), 'frame')}. {problems[0][2]}"
            self._notices.show_error(text, {"Try again": partial(self._retry, problems)}, TOPIC)
        self.changed.emit()

    def _write(self, state: TrackState, name: str) -> None:
        sequence, update = state.sequence, partial(state.updated, name)
        session = self._sessions.get(sequence.path(name))
        if session and session.file:
            self._catch_up(state, session)
            return
        document = self._workspace.rewrite(sequence.store, sequence.key(name), update)
        state.fresh.discard(name)
        if document and state.note(name, document):  # it held a keyframe already
            self.solve(state)

    def _retry(self, problems: list[tuple[TrackState, str, str]]) -> None:
        for state, name, _ in problems:
            self.states.setdefault(state.path, state).stale.add(name)
        self._timer.start(0)

    def _save(self, state: TrackState) -> None:
        """After the documents, so that a frame in the file that has no pose had it deleted."""
        state.is_saved = True
        if state.is_removed:
            del self.states[state.path]
            work = partial(_delete, state.path)
        elif written := list(state.placings):
            work = partial(
                save_track, state.path, state.track.part(written[0], written[-1]), state.person
            )
        else:
            return
        self._worker.submit(state.path, lambda _: work())


def _delete(path: Path) -> None:
    with naming_failures("delete", path):
        path.unlink(missing_ok=True)
