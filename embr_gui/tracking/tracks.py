"""The tracks of the sequence on show: opening them, and which one is selected."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.tasks.poses.task import POSES
from embr_engine.tracking.members import members_of
from embr_gui.commands.all import Commands
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session
from embr_gui.state.sessions import HISTORIES_KEPT
from embr_gui.tracking.following import Following
from embr_gui.tracking.loading import load_tracks, reload_tracks, stored_numbers
from embr_gui.tracking.mask_state import MaskState
from embr_gui.tracking.pose_state import PoseState
from embr_gui.tracking.sequence import FrameSequence, directory_of
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.track_set import TrackSet
from embr_gui.tracking.writer import TrackWriter
from embr_gui.widgets.notices import Notices

LOADING = "track-loading"
KINDS = MaskState, PoseState


class Tracks(QObject):
    """The selected track is the selected object's, or else the one that was selected last."""

    changed = Signal()

    def __init__(
        self,
        app: AppState,
        commands: Commands,
        notices: Notices,
        choose_cues: Callable[[str], None],
        is_drawing: Callable[[], bool],
    ) -> None:
        super().__init__(app)
        self.app, self.commands = app, commands
        self.sequence: FrameSequence | None = None  # in a mode with tracks, of several photos
        self.all: TrackSet | None = None  # while loading, they are only to be looked at
        self.is_loading = False
        self.writer = TrackWriter(
            app.editor, app.workspace, app.sessions, app.workers.saver, notices, is_drawing
        )
        self.search = Following(app, commands.objects, self.writer, notices, choose_cues)
        self._editor, self._notices = app.editor, notices
        self._place: object = None
        self._session: Session | None = None
        self._number: int | None = None
        self._sought: set[int] | None = None  # the numbers that a load was for; None before any
        self._edited: set[Session] = set()  # while loading
        self._rewritten: dict[Path, Document] = {}  # likewise, by a job and without a session
        self._waiting: list[Callable[[], object]] = []
        self._corrected: deque[Path] = deque(maxlen=HISTORIES_KEPT)  # the latest is last
        self._editor.changed.connect(self._follow)
        app.workspace.store_changed.connect(self.search.stop)
        app.sessions.changed.connect(self._note_edit)
        commands.folder_edits.file_rewritten.connect(self._note_file)
        app.jobs.modal_started.connect(self.search.pause)
        app.jobs.unsaved_checks.append(lambda: self.writer.owes_work)
        app.jobs.modal_ended.connect(self._reread)
        self.writer.keyframe_changed.connect(self._note_keyframe)
        for part in (self.writer, self.search):
            part.changed.connect(self._read_if_wanted)
            part.changed.connect(self.changed)

    @property
    def is_busy(self) -> bool:
        return self.search.is_busy or self.writer.owes_work or self.is_loading

    @property
    def name(self) -> str | None:
        """Of the frame that is open."""
        key = self.app.navigator.key
        return key[len(self.sequence.directory) :] if key and self.sequence else None

    @property
    def listed(self) -> list[OpenTrack]:
        """Those of the present mode."""
        tracks = self.all.tracks.values() if self.all and self.sequence else ()
        return [track for track in tracks if track.kind == self._editor.kind]

    @property
    def state(self) -> OpenTrack | None:
        """The selected one."""
        listed = self.listed
        return next((t for t in listed if t.number == self._number), listed[-1] if listed else None)

    @property
    def corrected_elsewhere(self) -> str | None:
        """The key of the frame last corrected, if it has something to undo and this one has not."""
        app, session = self.app, self._editor.session
        if self.state is None or session is None or session.history.canUndo():
            return None
        sessions = filter(None, map(app.sessions.get, reversed(self._corrected)))
        keys = (app.workspace.key_of(each) for each in sessions if each.history.canUndo())
        return next(filter(None, keys), None)

    def select(self, number: int) -> None:
        """And its object, if this frame has it."""
        self._number, document = number, self._editor.document
        if document and (item := members_of(document).get(number)):
            if item is not self._editor.item:
                self._editor.select(item.id)
        elif (other := self._editor.item_of(NamedObject)) and other.track:
            self._editor.deselect()
        self.changed.emit()

    def when_loaded(self, do: Callable[[], object]) -> None:
        """It is dropped if the user leaves the sequence first. Its refusal is shown."""
        if self._sought is None:
            self._load()
        if self.is_loading:
            self._waiting.append(do)
        else:
            self._notices.guard(do)

    def set_smoothness(self, smoothness: float) -> None:
        state = self.state
        if self.all and state and not self.is_loading and smoothness != state.subject.smoothness:
            state.set_smoothness(smoothness)
            state.is_saved = False
            self.writer.solve(self.all, {state: None})

    def _follow(self) -> None:
        workspace, key, editor = self.app.workspace, self.app.navigator.key, self._editor
        store = workspace.store if any(kind.kind == editor.kind for kind in KINDS) else None
        place = store and key and (store, id(workspace.keys), directory_of(key))
        if place != self._place:
            self._place = place
            self._enter(FrameSequence(store, workspace.keys, directory_of(key)) if place else None)  # type: ignore[arg-type]
        if self.sequence and not self.is_loading:
            self._load_if_unknown()
        if self.sequence and editor.session and editor.session is not self._session:
            self._arrive(editor.session)
        if (item := editor.item_of(NamedObject)) and item.track:
            self._number = item.track
        self.changed.emit()

    def _load_if_unknown(self) -> None:
        """A load drops a track without objects, and Undo may bring one back: on the open frame,
        or on one that was edited and left during the last load."""
        sessions, self._edited = filter(None, (self._editor.session, *self._edited)), set()
        present = {number for each in sessions for number in members_of(each.document)}
        if self._sought:
            self._sought &= present
        known = {*(self.all.tracks if self.all else ()), *(self._sought or ())}
        if unknown := present - known:
            self._sought = (self._sought or set()) | unknown
            self._load()

    def _arrive(self, session: Session) -> None:
        """The selection moves only now. Later, the user may be at work on what it holds."""
        self._session = session
        if self.is_loading:
            number = self._number
        else:
            self.writer.hear(session)
            number = self.state.number if self.state else None
        if number:
            self.select(number)

    def _enter(self, sequence: FrameSequence | None) -> None:
        self.sequence = sequence = sequence if sequence and len(sequence.names) > 1 else None
        self.app.workers.bench.cancel(LOADING)
        self.all = self._number = self._sought = self._session = None
        self.is_loading, self._waiting, self._edited = False, [], set()
        if sequence:
            same = (each for each in self.writer.sets if each.sequence.store is sequence.store)
            place = sequence.directory, sequence.names
            self.all = next(
                (s for s in same if (s.sequence.directory, s.sequence.names) == place), None
            )
        self.writer.keep_only(self.all, *self.search.sets)
        if self.all:
            self.sequence, self._sought = self.all.sequence, set()
        elif sequence and (sequence.is_clip or any(stored_numbers(sequence, k) for k in KINDS)):
            self._load()

    def _reread(self) -> None:
        """An import or an edit of the folder may have changed any document."""
        self.writer.sets.clear()
        if self._sought is not None:
            self._load()

    def _read_if_wanted(self) -> None:
        poses = self.all.poses if self.all and not (self.is_loading or self.search.is_busy) else ()
        if seeking := [state for state in poses if state.seeks_candidates]:
            for state in seeking:
                state.seeks_candidates = False
            self._load()

    def _load(self) -> None:
        if sequence := self.sequence:
            self.app.workers.bench.cancel(LOADING)
            self.is_loading, self._sought = True, self._sought or set()
            QTimer.singleShot(0, self, partial(self._read, sequence))
            self.changed.emit()

    def _read(self, sequence: FrameSequence) -> None:
        """Once the files and documents, which may be on their way, are on the disk."""
        if not self.is_loading or sequence is not self.sequence:
            return
        if any(each.sequence.folder == sequence.folder for each in self.search.sets):
            self.search.pause()
        if self.app.autosave.is_writing or self.writer.owes_work or self.app.jobs.modal:
            QTimer.singleShot(15, self, partial(self._read, sequence))
            return
        self.writer.keep_only(*self.search.sets)
        self._edited, self._rewritten = set(), {}
        model = self._editor.settings[POSES.kind].model
        load = partial(reload_tracks, self.all) if self.all else partial(load_tracks, sequence)
        self.app.workers.bench.submit(
            LOADING, lambda job: load(model, job.checkpoint), self._take, self._give_up
        )

    def _take(self, tracks: TrackSet) -> None:
        self.all, self.is_loading = tracks, False
        if self.app.jobs.modal:  # which may be changing the documents: they are read again after it
            self.is_loading = True
            return
        self.writer.adopt(tracks)
        while self._rewritten:
            self.writer.hear_of_file(*self._rewritten.popitem())
        for session in self.app.sessions:
            if session in self._edited or session is self._editor.session:
                self.writer.hear(session)
        if tracks.problems:
            text = f"{tracks.problems[0]} The track’s objects are safe. Shift+T searches again."
            self._notices.show_error(text, topic=LOADING)
        self._follow()
        self.search.resume(tracks)
        waiting, self._waiting = self._waiting, []
        for do in waiting:
            self.when_loaded(do)

    def _give_up(self, error: Exception) -> None:
        self.all, self.is_loading, self._waiting = None, False, []
        self._notices.show_error(error, topic=LOADING)
        self.changed.emit()

    def _note_edit(self, session: Session) -> None:
        if self.is_loading:
            self._edited.add(session)
            self._sought = set()  # the load may have read the frame before this edit

    def _note_file(self, path: Path, document: Document) -> None:
        self.writer.hear_of_file(path, document)
        if self.is_loading:
            self._rewritten[path] = document

    def _note_keyframe(self, session: Session | None) -> None:
        if session:
            if session.path in self._corrected:
                self._corrected.remove(session.path)
            self._corrected.append(session.path)
