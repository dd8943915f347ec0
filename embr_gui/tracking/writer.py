"""Keeps the open tracks solved, and their documents and files in step with them."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.guarded_file import free_name_beside
from embr_engine.base.wording import counted
from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.tracking.members import members_of, with_new_member
from embr_gui.jobs.worker import Job, Worker
from embr_gui.state.editor import Editor
from embr_gui.state.session import NOTHING, Session
from embr_gui.state.sessions import Sessions
from embr_gui.state.workspace import Workspace
from embr_gui.tracking.pose_state import PoseState
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.track_set import Changes, TrackSet
from embr_gui.widgets.notices import Notices

REST_MS = 400  # a slider in motion moves every pose at every step: wait for it to rest
SLICE_SECONDS = 0.008  # of writing, between two chances for the window to answer
TOPIC = "track-writing"


class TrackWriter(QObject):
    """Writes on the GUI thread, a few documents at a time. Another thread could write one that is
    being opened here, and the user's next edit of it would then be a conflict."""

    changed = Signal()
    keyframe_changed = Signal(object, object)  # the session, and its tracks

    def __init__(
        self,
        editor: Editor,
        workspace: Workspace,
        sessions: Sessions,
        worker: Worker,
        notices: Notices,
        is_drawing: Callable[[], bool],
    ) -> None:
        super().__init__(editor)
        self._editor, self._workspace, self._sessions = editor, workspace, sessions
        self._worker, self._notices, self._is_drawing = worker, notices, is_drawing
        self.sets: list[TrackSet] = []
        self._problems: list[str] = []
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._write_some)
        sessions.changed.connect(self.hear)

    @property
    def owes_work(self) -> bool:
        return self._timer.isActive()

    def adopt(self, tracks: TrackSet) -> None:
        """In place of any others of those frames, with which they would rewrite them for ever."""
        folder = tracks.sequence.folder
        self.sets = [*(each for each in self.sets if each.sequence.folder != folder), tracks]
        self._write_soon(tracks, 0)

    def keep_only(self, *wanted: TrackSet | None) -> None:
        """And those that are not yet written."""
        self.sets = [each for each in self.sets if each in wanted or not each.is_written]

    def solve(self, tracks: TrackSet, changes: Changes, rests: bool = True) -> None:
        """The frame on screen follows at once, and the others soon."""
        tracks.solve(changes)
        if session := self._editor.session:
            self._catch_up(tracks, session)
        if rests or not self.owes_work:
            self._write_soon(tracks, REST_MS)
        self.changed.emit()

    def hear(self, session: Session) -> None:
        """Call also when a frame is opened, since its document may lag."""
        for tracks in list(self.sets):
            self._catch_up(tracks, session)

    def hear_of_file(self, path: Path, document: Document) -> None:
        """A job has changed a frame that has no session."""
        for tracks in list(self.sets):
            own = [each for n in members_of(document) if (each := tracks.tracks.get(n))]
            if own and (name := tracks.sequence.name_at(path)):
                corrected = tracks.note(name, document, own)
                tracks.make_stale([name])
                self._write_soon(tracks, REST_MS)
                if corrected:
                    self.keyframe_changed.emit(None, tracks)
                self.changed.emit()

    def _write_soon(self, tracks: TrackSet, milliseconds: int) -> None:
        if not tracks.is_written:
            self._timer.start(milliseconds)

    def _catch_up(self, tracks: TrackSet, session: Session) -> None:
        name = tracks.sequence.name_at(session.path) if tracks.tracks else None
        if name is None or session.file is None or session.obstacle:
            return
        document = session.document
        if session.step.lags:
            session.step.lags = False
            tracks.make_stale([name])
        if not ((touched := tracks.touched(name, document)) or tracks.lags(name)):
            return
        for track in touched:
            document = track.settled(name, document) if isinstance(track, PoseState) else document
        corrected = tracks.note(name, document, touched)
        may_lag = corrected or tracks.lags(name) or session.history.count()  # undo brings old ones
        updated = tracks.updated(name, document) if may_lag else document
        tracks.mark_written(name, updated)
        if updated is not session.document:
            if session is self._editor.session:
                self._keep_selection(session)
            amend_with_tracks(session, updated)
        if corrected:
            self._write_soon(tracks, REST_MS)
            self.keyframe_changed.emit(session, tracks)
        self.changed.emit()

    def _keep_selection(self, session: Session) -> None:
        """A newcomer must not take the next stroke, nor end the present one by being selected."""
        item = self._editor.item
        if self._is_drawing() or (item and session.selected is None):
            session.selected = item.id if item else NOTHING

    def _write_some(self) -> None:
        end = time.monotonic() + SLICE_SECONDS
        while tracks := next((each for each in self.sets if each.stale), None):
            if time.monotonic() > end:
                self._timer.start(0)
                return
            name = next(iter(tracks.stale))
            try:
                self._write(tracks, name)
            except EmbrError as error:
                del tracks.stale[name]
                tracks.unwritten.add(name)
                self._problems.append(str(error))
        for track in (track for each in self.sets for track in each.tracks.values()):
            if not track.is_saved:
                self._save(track)
        if problems := self._problems:
            self._problems = []
            text = f"The tracks are not saved on {counted(len(problems), 'frame')}. {problems[0]}"
            self._notices.show_error(text, {"Try again": self._retry}, TOPIC)
        self.changed.emit()

    def _write(self, tracks: TrackSet, name: str) -> None:
        sequence = tracks.sequence
        if session := self._sessions.to_write(sequence.store, sequence.key(name)):
            if session.obstacle:
                raise EmbrError(session.obstacle)
            self._catch_up(tracks, session)
            return
        joined: list[OpenTrack] = []

        def update(document: Document) -> Document:
            updated, ids = tracks.updated(name, document), {each.id for each in document.objects}
            gained = _gained(document, updated)
            joined.extend(tracks.tracks[n] for n, item in gained.items() if item.id in ids)
            return updated

        document = self._workspace.rewrite(sequence.store, sequence.key(name), update)
        assert document is not None
        tracks.mark_written(name, document)
        if tracks.note(name, document, joined):  # a person had labelled it there
            self.keyframe_changed.emit(None, tracks)

    def _retry(self) -> None:
        for tracks in self.sets:
            tracks.make_stale(tracks.unwritten)
        self._timer.start(0)

    def _save(self, track: OpenTrack) -> None:
        """After the documents, so that a frame in the file that has no object had it deleted."""
        track.is_saved = True
        if save := track.saving():
            damaged = track.path if track.replaces_damaged_file else None
            self._worker.submit(
                track.path,
                partial(_write_file, save, damaged),
                lambda _: setattr(track, "replaces_damaged_file", False),
            )


def amend_with_tracks(session: Session, document: Document) -> None:
    """An object that a track gains here is in all of the frame's history, or undo would lose it."""
    if gained := _gained(session.document, document):
        known = {item.id for item in session.document.objects}
        joined = {number: item for number, item in gained.items() if item.id in known}
        for step in session.other_steps:
            # An accepted state must stay so if, once it is back, it has no room for a new object.
            is_accepted = step.document.status == "accepted"
            step.lags |= is_accepted and joined != gained
            step.document = _with_members(joined if is_accepted else gained, known, step.document)
    session.amend_document(document)


def _gained(before: Document, after: Document) -> dict[int, NamedObject]:
    earlier = members_of(before)
    return {number: item for number, item in members_of(after).items() if number not in earlier}


def _with_members(
    gained: Mapping[int, NamedObject], known: set[int], document: Document
) -> Document:
    for number in gained.keys() - members_of(document).keys():
        item = gained[number]
        earlier = next((each for each in document.objects if each.id == item.id), None)
        if item.id not in known:
            item = item.model_copy(update={"id": document.next_id()}) if earlier else item
            document = with_new_member(document, item)
        elif isinstance(earlier, NamedObject) and earlier.track is None:
            document = document.with_object(earlier.model_copy(update={"track": number}))
    return document


def _write_file(save: Callable[[], None], damaged: Path | None, job: Job) -> None:
    if damaged and damaged.exists():
        with naming_failures("set aside", damaged):
            damaged.rename(free_name_beside(damaged, "set-aside").with_suffix(damaged.suffix))
    save()
