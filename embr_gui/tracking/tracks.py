"""Which track is shown, and the commands that start, redo and remove one."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.guarded_file import free_name_beside
from embr_engine.project.objects import Box, PoseObject, box_around_points
from embr_engine.tasks.poses.task import POSES, box_within
from embr_engine.tracking.documents import is_from_behind, is_keyframe, tracked_pose
from embr_engine.tracking.track import Track
from embr_engine.tracking.track_file import Person, stored_tracks, track_path
from embr_gui.commands.all import Commands
from embr_gui.jobs.requests import NO_OVERRIDES
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session
from embr_gui.state.sessions import HISTORIES_KEPT
from embr_gui.tracking.search import TrackSearch
from embr_gui.tracking.state import FrameSequence, TrackState, directory_of
from embr_gui.tracking.writer import TrackWriter
from embr_gui.widgets.notices import Notices

LOADING = "track-loading"


class Tracks(QObject):
    """The track on show is the selected pose's, or else the one that was shown last."""

    changed = Signal()

    def __init__(
        self,
        app: AppState,
        commands: Commands,
        notices: Notices,
        choose_cues: Callable[[str], None],
    ) -> None:
        super().__init__(app)
        self.sequence: FrameSequence | None = None  # only in the pose mode, with several photos
        self.state: TrackState | None = None
        self.is_loading = False
        saver = app.workers.saver
        self.writer = TrackWriter(app.editor, app.workspace, app.sessions, saver, notices)
        self.search = TrackSearch(app.editor, app.jobs, self.writer, notices)
        self._app, self._editor = app, app.editor
        self._objects, self._notices = commands.objects, notices
        self._place: object = None
        self._session: Session | None = None
        self._number: int | None = None
        self._corrected: deque[Path] = deque(maxlen=HISTORIES_KEPT)  # the latest is last
        self._editor.changed.connect(self._follow)
        commands.opener.opened.connect(self.search.stop)
        app.jobs.modal_started.connect(self.search.stop)
        app.jobs.unsaved_checks.append(lambda: self.writer.owes_work)
        app.jobs.modal_ended.connect(lambda: QTimer.singleShot(0, self, self._reread))
        self.writer.keyframe_changed.connect(self._note_keyframe)
        self.writer.changed.connect(self.changed)
        self.search.changed.connect(self.changed)

    @property
    def is_busy(self) -> bool:
        return bool(self.search.state or self.writer.owes_work or self.is_loading)

    @property
    def name(self) -> str | None:
        """Of the frame that is open."""
        key = self._app.navigator.key
        return key[len(self.sequence.directory) :] if key and self.sequence else None

    @property
    def is_unfinished(self) -> bool:
        """Whether the track on show has yet to reach an end of the sequence."""
        state = self.state
        ends = state.track.names[:1] + state.track.names[-1:] if state else []
        return bool(state and ends != [state.sequence.names[0], state.sequence.names[-1]])

    @property
    def would_go_on(self) -> bool:
        """Whether tracking would extend the track on show, and not begin another."""
        item = self._editor.item_of(PoseObject)
        is_another = item and item.track is None and not self._editor.is_suggesting
        return self.state is not None and not is_another

    def track(self) -> None:
        """Begin with the selected person, or go on with their track."""
        sequence, name, session = self.sequence, self.name, self._editor.session
        if not (sequence and name and session) or self.is_loading:
            return
        if session.obstacle or not sequence.store.is_writable:
            raise EmbrError(session.obstacle or "Choose a place for the annotations first.")
        self.search.settings_for(len(sequence.names))
        state = self.state if self.state and self.would_go_on else self._begin(sequence, session)
        self.search.start(state, name, self._start_box(session))

    def track_again(self) -> None:
        """Search the later frames anew, from where the person is on this one."""
        state, name = self.state, self.name
        if state and name and name in state.placings:
            self.search.settings_for(len(state.sequence.names))
            self.search.stop()
            self._take_in_selected(state)
            state.track = state.track.part(state.track.names[0], name)
            self.search.start(state, name, None)

    def set_smoothness(self, smoothness: float) -> None:
        if (state := self.state) and smoothness != state.person.smoothness:
            state.person = state.person.model_copy(update={"smoothness": smoothness})
            state.is_saved = False
            self.writer.solve(state)

    def release(self) -> None:
        """Give a corrected frame back to the track."""
        document, item = self._editor.document, self._editor.item_of(PoseObject)
        if document and item and item.track:
            freed = item.model_copy(update={"pins": (), "state": "picked"})
            self._editor.edit(
                "Follow the track",
                document.with_object(freed),
                overrides=NO_OVERRIDES,
                by_model=True,
            )

    def remove(self) -> None:
        if state := self.state:
            self.search.stop()
            self.state = None
            self.writer.remove(state)
            self._show(next(reversed(self._stored(state.sequence)), None))

    @property
    def corrected_elsewhere(self) -> str | None:
        """The key of the frame last corrected, if it has something to undo and this one has not."""
        app, session = self._app, self._editor.session
        if self.state is None or session is None or session.history.canUndo():
            return None
        sessions = filter(None, map(app.sessions.get, reversed(self._corrected)))
        keys = (app.workspace.key_of(each) for each in sessions if each.history.canUndo())
        return next(filter(None, keys), None)

    def _take_in_selected(self, state: TrackState) -> None:
        """Where the track has no pose, a person whom the user has boxed is the one it lost."""
        document, item = self._editor.document, self._editor.item_of(PoseObject)
        if document is None or item is None or tracked_pose(document, state.number):
            return
        if item.track is None and item.labelled and item.source != "model":
            joined = item.model_copy(update={"track": state.number, "state": "fixed"})
            self._editor.edit("Join the track", document.with_object(joined))

    def _note_keyframe(self, session: Session) -> None:
        if session.path in self._corrected:
            self._corrected.remove(session.path)
        self._corrected.append(session.path)

    def _begin(self, sequence: FrameSequence, session: Session) -> TrackState:
        """A pose that names a track whose file is gone or damaged starts that track afresh."""
        document, item = session.document, self._editor.item_of(PoseObject)
        taken = [pose.track or 0 for pose in document.poses] + stored_tracks(
            sequence.store, sequence.directory
        )
        taken += [state.number for state in self.writer.states.values()]
        number = (item and item.track) or max(taken, default=0) + 1
        model = item or self._objects.fresh_object(document)
        assert isinstance(model, PoseObject)
        looks = {"label": model.label, "colour": model.colour, "skeleton": model.skeleton}
        person = Person(from_behind=is_from_behind(model), **looks)  # type: ignore[arg-type]
        state = TrackState(sequence, number, person, Track())
        if state.path.exists():
            with naming_failures("set aside", state.path):
                state.path.rename(free_name_beside(state.path, "set-aside").with_suffix(".npz"))
        self.state, self._number = state, number
        if item and not self._editor.is_suggesting:
            joined = document.with_object(item.model_copy(update={"track": number}))
            session.amend_document(joined)
        self.writer.adopt(state)
        return state

    def _start_box(self, session: Session) -> Box | None:
        item, document = self._editor.item_of(PoseObject), session.document
        if item is None:
            return None
        box = box_within(item.box, document.shape)
        if box not in (None, (0, 0, document.width, document.height)):
            return box
        around = box_around_points(item.labelled.values()) if is_keyframe(item) else None
        return box_within(around, document.shape)

    def _follow(self) -> None:
        workspace, key = self._app.workspace, self._app.navigator.key
        session = self._editor.session
        store = workspace.store if self._editor.task is POSES else None
        place = store and key and (store, id(workspace.keys), directory_of(key))
        if place != self._place:
            self._place, self.sequence = place, None
            if store and key:
                sequence = FrameSequence(store, workspace.keys, directory_of(key))
                self.sequence = sequence if len(sequence.names) > 1 else None
            self._show(next(reversed(self._stored(self.sequence)), None) if self.sequence else None)
        if session is not self._session:
            self._session = session
            if session and self.sequence:
                self.writer.hear(session)
                if self._number and (item := tracked_pose(session.document, self._number)):
                    self._editor.select(item.id)
        item = self._editor.item_of(PoseObject)
        if self.sequence and item and item.track not in (None, self._number):
            self._show(item.track)
        self.changed.emit()

    def _stored(self, sequence: FrameSequence) -> list[int]:
        """The numbers of its tracks, in order."""
        numbers: set[int] = set()
        with suppress(OSError):
            numbers.update(stored_tracks(sequence.store, sequence.directory))
        for path, state in self.writer.states.items():
            if path == track_path(sequence.store, sequence.directory, state.number):
                (numbers.discard if state.is_removed else numbers.add)(state.number)
        return sorted(numbers)

    def _reread(self) -> None:
        """An import or an "accept all" may have changed any document."""
        if self.state and not self.search.state:
            self.writer.keep_only()
            self._show(self._number)

    def _show(self, number: int | None) -> None:
        sequence, worker = self.sequence, self._app.workers.folder
        self._number, self.state, self.is_loading = number, None, False
        worker.cancel(LOADING)
        if sequence and number:
            path = track_path(sequence.store, sequence.directory, number)
            if known := self.writer.states.get(path):
                known.sequence = sequence
                self.state = None if known.is_removed else known
            else:
                self.is_loading = True
                self._load(sequence, number)
        self.writer.keep_only(self.state, self.search.state)
        self.changed.emit()

    def _load(self, sequence: FrameSequence, number: int) -> None:
        """Once its file and documents, which may be on their way, are on the disk."""
        if not self.is_loading or (sequence, number) != (self.sequence, self._number):
            return
        if self._app.autosave.is_writing:
            QTimer.singleShot(15, self, partial(self._load, sequence, number))
            return
        self._app.workers.folder.submit(
            LOADING,
            lambda job: TrackState.load(sequence, number, job.checkpoint),
            self._take,
            self._give_up,
        )

    def _take(self, state: TrackState) -> None:
        self.state, self.is_loading = state, False
        self._session = None  # so that its pose is selected
        self.writer.adopt(state)
        self._follow()

    def _give_up(self, error: Exception) -> None:
        self.is_loading = False
        text = f"{error} The track’s poses are safe. To solve it again, select one and press T."
        self._notices.show_error(text, topic=LOADING)
        self.changed.emit()
