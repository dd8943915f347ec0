"""Starting, stopping and resuming the searches, and letting corrections flow."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.video import MAX_FRAMES
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, NamedObject, PoseObject, box_around_points
from embr_engine.tasks.poses.task import POSES, box_within, is_from_behind
from embr_engine.tracking.documents import is_keyframe
from embr_engine.tracking.mask_documents import begin_track, can_be_tracked
from embr_engine.tracking.mask_track import OpenEnd
from embr_engine.tracking.members import members_of
from embr_engine.tracking.track import Track
from embr_engine.tracking.track_file import Person
from embr_gui.commands.objects import ObjectCommands
from embr_gui.state.app_state import AppState
from embr_gui.state.session import Session
from embr_gui.tracking.mask_search import MaskSearch
from embr_gui.tracking.mask_state import MaskState
from embr_gui.tracking.pose_search import PoseSearch, Start
from embr_gui.tracking.pose_state import PoseState
from embr_gui.tracking.search import TOPIC
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.track_set import TrackSet
from embr_gui.tracking.writer import TrackWriter, amend_with_tracks
from embr_gui.widgets.notices import Notices

FLOW_MS = 400  # strokes come in bursts, and each would start the search afresh


class Following(QObject):
    changed = Signal()

    def __init__(
        self,
        app: AppState,
        objects: ObjectCommands,
        writer: TrackWriter,
        notices: Notices,
        choose_cues: Callable[[str], None],
    ) -> None:
        super().__init__(app)
        self.masks = MaskSearch(app.editor, app.jobs, writer, notices)
        self.poses = PoseSearch(app.editor, app.jobs, writer, notices)
        self._editor, self._objects, self._writer = app.editor, objects, writer
        self._notices, self._choose_cues = notices, choose_cues
        # By their tracks' files: what was under way when a job took the documents.
        self._paused: dict[object, set[OpenEnd] | Start] = {}
        self._corrected: TrackSet | None = None
        self._flow_soon = QTimer(self, singleShot=True, interval=FLOW_MS)
        self._flow_soon.timeout.connect(self._flow)
        writer.keyframe_changed.connect(self._note_keyframe)
        for search in (self.masks, self.poses):
            search.changed.connect(self.changed)

    @property
    def sets(self) -> list[TrackSet]:
        return [each for each in (self.masks.tracks, self.poses.tracks, self._corrected) if each]

    @property
    def is_running(self) -> bool:
        return bool(self.masks.tracks or self.poses.tracks)

    @property
    def is_busy(self) -> bool:
        return bool(self.sets)

    @property
    def newcomers(self) -> list[NamedObject]:
        """The open frame's objects that T would begin tracks with: of several selected, those."""
        editor = self._editor
        items = editor.selection if len(editor.selection) > 1 else editor.objects
        return [
            item
            for item in ([] if editor.is_suggesting else items)
            if isinstance(item, NamedObject) and not (item.track or item.hidden or item.crowd)
            if isinstance(item, PoseObject) or item.state == "pending" or can_be_tracked(item)
        ]

    def track(self, tracks: TrackSet, selected: OpenTrack | None) -> None:
        """Begin a track for each newcomer, and go on with the others."""
        session, name = self._open_frame(tracks)
        if self._editor.kind == POSES.kind:
            self.poses.settings_for(len(tracks.sequence.names))
            self._track_poses(tracks, selected, session, name)
        elif self._has_cues(tracks, partial(self.track, tracks, selected)):
            self._track_masks(tracks, selected, session, name)

    def track_again(self, tracks: TrackSet, state: OpenTrack) -> None:
        """Search the later frames anew, from where the object is on this one."""
        session, name = self._open_frame(tracks)
        if isinstance(state, PoseState):
            self.poses.settings_for(len(tracks.sequence.names))
            self.poses.check(state)
            self._take_in_selected(state)  # whose class the track takes
            wanted = self.poses.wanted if self.poses.tracks is tracks else {}
            for each in (state, *wanted):  # a refusal must come before any frame is dropped
                self.poses.check(each)
            self.poses.stop()
            if name in state.placings:
                state.track = state.track.part(state.track.names[0], name)
            self.poses.follow(tracks, wanted | {state: self._start_of(state, session, name)})
        elif isinstance(state, MaskState) and self._has_cues(
            tracks, partial(self.track_again, tracks, state)
        ):
            self._take_in_selected(state)
            state.start_again(name)
            self._writer.solve(tracks, {state: None})
            self.masks.follow(tracks)

    def stop(self) -> None:
        self._paused = {}
        self.masks.stop()
        self._end()

    def pause(self) -> None:
        """Until the tracks have been read again."""
        for tracks in self.sets:
            self._paused |= {state.path: due for state in tracks.masks if (due := state.due)}
        self._paused |= {state.path: start for state, start in self.poses.wanted.items()}
        self._end()

    def resume(self, tracks: TrackSet) -> None:
        paused, self._paused, wanted = self._paused, {}, {}
        for state in tracks.tracks.values():
            work = paused.get(state.path)
            if isinstance(state, MaskState) and isinstance(work, set):
                state.held -= work
            elif isinstance(state, PoseState) and isinstance(work, tuple):
                wanted[state] = work
        if paused:
            self.masks.follow(tracks)
        if wanted:
            self._notices.guard(partial(self.poses.follow, tracks, wanted))

    def _end(self) -> None:
        self._flow_soon.stop()
        for state in self._corrected.masks if self._corrected else ():
            state.held = set(state.track.open_ends)
        self._corrected = None
        self.masks.pause()
        self.poses.stop()

    def _open_frame(self, tracks: TrackSet) -> tuple[Session, str]:
        session, sequence = self._editor.session, tracks.sequence
        if not (session and (name := sequence.name_at(session.path))):
            raise EmbrError("Open a frame of that sequence first.")
        if session.obstacle or not sequence.store.is_writable:
            raise EmbrError(session.obstacle or "Choose a place for the annotations first.")
        if len(sequence.names) > MAX_FRAMES:
            raise EmbrError(
                f"{len(sequence.names):,} frames are past a track’s limit of {MAX_FRAMES:,}. "
                "Take fewer, such as by Track → Sample the frames."
            )
        return session, name

    def _has_cues(self, tracks: TrackSet, again: Callable[[], None]) -> bool:
        def switch() -> None:
            """The offer may outlast its mode, and these tracks."""
            self._choose_cues("deep")
            is_due = self._editor.kind == MaskState.kind and tracks in self._writer.sets
            if is_due and self._editor.depths.cues:
                again()

        if self._editor.depths.cues is None:
            text = "Masks and boxes are followed by SAM 2, which needs deep cues."
            self._notices.show_news(text, {"Switch to deep cues": switch}, TOPIC)
        return self._editor.depths.cues is not None

    def _track_masks(
        self, tracks: TrackSet, selected: OpenTrack | None, session: Session, name: str
    ) -> None:
        document, begun = session.document, []
        for item in filter(can_be_tracked, self.newcomers):
            document, track = begin_track(document, item.id, tracks.last_number + 1, name)
            tracks.add(state := MaskState(tracks.sequence, tracks.last_number + 1, track))
            state.is_saved = False
            begun.append(state)
        if not tracks.masks:
            raise EmbrError("Label an object first, with a mask, a box or a polygon.")
        if begun:
            amend_with_tracks(session, document)
            self._writer.solve(tracks, dict.fromkeys(begun, (name,)))
        for state in tracks.masks:
            if state.is_unfinished or (state is selected and not begun):
                state.go_on()
        self.masks.follow(tracks)

    def _track_poses(
        self, tracks: TrackSet, selected: OpenTrack | None, session: Session, name: str
    ) -> None:
        document = session.document
        wanted = [
            each for each in tracks.poses if each.is_unfinished and self.poses.can_extend(each)
        ]
        people = [item for item in self.newcomers if isinstance(item, PoseObject)]
        for item in people:  # before any has a track
            self.poses.check_class(item)
        for item in people:
            wanted.append(state := self._begin_pose(tracks, item))
            document = document.with_object(item.model_copy(update={"track": state.number}))
        if people:
            amend_with_tracks(session, document)
        elif isinstance(selected, PoseState):
            wanted.append(selected)
        else:  # whoever the model finds
            item = self._editor.item_of(PoseObject) or self._objects.fresh_object(document)  # type: ignore[assignment]
            wanted.append(self._begin_pose(tracks, item))
        self.poses.follow(tracks, {state: self._start_of(state, session, name) for state in wanted})

    def _begin_pose(self, tracks: TrackSet, item: PoseObject) -> PoseState:
        self.poses.check_class(item)
        looks = {"label": item.label, "colour": item.colour, "skeleton": item.skeleton}
        person = Person(from_behind=is_from_behind(item), **looks)  # type: ignore[arg-type]
        tracks.add(state := PoseState(tracks.sequence, tracks.last_number + 1, person, Track()))
        return state

    def _start_of(self, state: PoseState, session: Session, name: str) -> Start:
        item = members_of(session.document).get(state.number)
        if item is None and self._editor.is_suggesting:
            item = self._editor.item_of(PoseObject)
        return name, _start_box(item, session.document) if isinstance(item, PoseObject) else None

    def _take_in_selected(self, state: OpenTrack) -> None:
        """Where the track has no object, one that the user has just labelled is the one it lost."""
        document, item = self._editor.document, self._editor.item_of(NamedObject)
        if not (document and item and item in self.newcomers) or item.source == "model":
            return
        if state.number not in members_of(document) and item.state != "pending":
            joined = item.model_copy(update={"track": state.number, "state": "fixed"})
            self._editor.edit("Join the track", document.with_object(joined))

    def _note_keyframe(self, session: Session | None, tracks: TrackSet) -> None:
        if any(state.is_corrected for state in tracks.masks):
            self._corrected = tracks
            self.masks.interrupt(tracks)
            self._flow_soon.start()

    def _flow(self) -> None:
        tracks, self._corrected = self._corrected, None
        if tracks:
            self.masks.follow(tracks)
        self.changed.emit()


def _start_box(item: PoseObject, document: Document) -> Box | None:
    box = box_within(item.box, document.shape)
    if box not in (None, (0, 0, document.width, document.height)):
        return box
    around = box_around_points(item.labelled.values()) if is_keyframe(item) else None
    return box_within(around, document.shape)
