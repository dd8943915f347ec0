"""The Track menu's actions, which are the same for masks, boxes and poses."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.video import VideoIndex, read_manifest, sample_frames
from embr_engine.project.objects import NamedObject
from embr_gui.commands.suggesting import FrameSuggester
from embr_gui.state.editor import Editor
from embr_gui.tracking import dialogs as questions
from embr_gui.tracking.edits import TrackEdits
from embr_gui.tracking.lane import Cell, riskiest
from embr_gui.tracking.player import PLAY_KEY, Player
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.notices import Notices

LONG_VIDEO = 1000  # frames, from which on sampling is offered
OVERTAKEN = "The track was left as it is, since you went on before it was ready. Try again."


class TrackActions(QObject):
    range_changed = Signal()

    def __init__(
        self, window: QWidget, editor: Editor, tracks: Tracks, player: Player, notices: Notices
    ) -> None:
        super().__init__(window)
        self.range: range | None = None  # of frames, marked on the timeline
        self._window, self._editor, self._notices = window, editor, notices
        self._tracks, self._player = tracks, player
        self._edits = edits = TrackEdits(tracks, notices)
        self._sequence = tracks.sequence
        self._seen: list[tuple[int, int]] = []  # the tracks and frames that M has led to
        action, on_track = partial(make_action, self), self._on_selected_track
        tip = "Follows this frame’s objects through the others, forwards and backwards."
        self.track = action("Track", self._track_or_stop, "T", tip=tip)
        self._again = action("Track again from this frame", on_track(self._track_again), "Shift+T")
        self._release = action(
            "Let this frame follow the track", on_track(edits.release), "Shift+G"
        )
        self.play = action("Play or pause", player.toggle, PLAY_KEY, icon="play")
        self.pause = action("Pause", player.pause, icon="pause")
        self._riskiest = action("Frame most worth fixing", self._go_to_riskiest, "M")
        tip = "Shift+drag on the timeline marks the frames."
        self.accept = action("", self._accept, "Shift+A", tip=tip)
        self.accept.setAutoRepeat(False)
        self._split = action("Split the track here", on_track(edits.split))
        self._join = action("Join with a track…", on_track(self._ask_to_join))
        self._swap = action("Swap with a track from here…", on_track(self._ask_to_swap))
        self._remove = action("Remove this track", on_track(edits.remove))
        self._sample = action("Sample the frames…", partial(notices.guard, self._ask_to_sample))
        tip = "Lists the 20 that differ most, or after pre-labelling, different risky ones."
        suggester = FrameSuggester(tracks.app, notices)
        self._suggest = action("Suggest frames to label", suggester.start, tip=tip)
        self._moves = [
            self.play,
            action("Previous frame", lambda: player.go_to(player.place - 1), ","),
            action("Next frame", lambda: player.go_to(player.place + 1), "."),
            action("First frame", partial(player.go_to, 0), "Home"),
            action("Last frame", self._go_to_last, "End"),
        ]
        self.on_lane = [self._again, self._split, self._join, self._swap, self._remove]
        self.menu: list[QAction | None] = [self.track, self._again, self._release, None]
        self.menu += [*self._moves, self._riskiest, self.accept, None, *self.on_lane[1:]]
        self.menu += [None, self._sample, self._suggest]
        tracks.changed.connect(self._refresh)
        tracks.commands.opener.video_opened.connect(self._offer_sampling)
        self._refresh()

    def mark(self, frames: range | None) -> None:
        if frames != self.range:
            self.range = frames
            self._refresh()
            self.range_changed.emit()

    def _refresh(self) -> None:
        tracks, state, sequence = self._tracks, self._tracks.state, self._tracks.sequence
        if sequence is not self._sequence:
            self._sequence, self._seen, self.range = sequence, [], None
        listed, name = tracks.listed, tracks.name or ""
        newcomers = tracks.search.newcomers if sequence and (listed or sequence.is_clip) else []
        text, can_track = "Track", sequence is not None
        if newcomers:
            text = "Track this object" if len(newcomers) == 1 else f"Track {len(newcomers)} objects"
        elif tracks.search.is_running:
            text, can_track = "Stop tracking", True
        elif state:
            text = "Go on tracking"
            can_track = not state.lane.cells.all() or any(each.is_unfinished for each in listed)
        self.track.setText(text)
        self.track.setEnabled(can_track)
        marked = f"{len(self.range):,} marked frames" if self.range else "frames up to here"
        self.accept.setText(f"Accept the {marked}")
        place = sequence.places.get(name) if state and sequence else None
        cell = state.lane.cells[place] if state and place is not None else Cell.UNKNOWN
        item = self._editor.item_of(NamedObject)
        is_loose = any(each is item for each in newcomers)
        self._again.setEnabled(bool(cell))
        self._release.setEnabled(bool(cell >= Cell.ACCEPTED and item and item.track))
        self._join.setEnabled(len(listed) + is_loose > 1)
        self._swap.setEnabled(len(listed) > 1)
        self._sample.setEnabled(bool(sequence and sequence.is_video) or self._is_sampled)
        for each in (self._split, self._remove, self._riskiest, self.accept):
            each.setEnabled(state is not None)
        for each in (*self._moves, self._suggest):
            each.setEnabled(sequence is not None)

    @property
    def _is_sampled(self) -> bool:
        """Down to one frame, which is no sequence."""
        key, workspace = self._tracks.app.navigator.key, self._tracks.app.workspace
        return bool(
            key and (workspace.folder / key).parent.suffix == ".frames" and not self._sequence
        )

    def _on_selected_track(self, do: Callable[[OpenTrack], None]) -> Callable[[], None]:
        def situation() -> object:
            session, state = self._editor.session, self._tracks.state
            return session and session.step, state and state.number

        def run(asked_in: object) -> None:
            if situation() != asked_in:  # it would take away a later edit, or meet another track
                self._notices.show_news(OVERTAKEN)
            elif state := self._tracks.state:
                do(state)

        return lambda: self._when_ready(partial(run, situation()))

    def _when_ready(self, do: Callable[[], None]) -> None:
        """A stored answer lags its last stroke for a moment, and the tracks may be on their way."""
        self._player.pause()
        session, asked_in = self._editor.session, self._editor.context

        def run() -> None:
            if self._editor.context == asked_in:
                do()

        if session and session.step.requests:
            later = partial(QTimer.singleShot, 0, self, partial(self._tracks.when_loaded, run))
            self._tracks.app.answer_queue.when_settled(session, later)
        else:
            self._tracks.when_loaded(run)

    def _track_or_stop(self) -> None:
        tracks, sequence = self._tracks, self._tracks.sequence

        def track() -> None:
            if tracks.all:
                tracks.search.track(tracks.all, tracks.state)

        if tracks.search.is_running and not (sequence and tracks.search.newcomers):
            tracks.search.stop()
        elif sequence:
            self._player.pause()
            is_known = sequence.is_clip or tracks.is_loading or (tracks.all and tracks.all.tracks)
            if is_known or dialogs.confirm_tracking(self._window, len(sequence.names)):
                self._when_ready(track)

    def _track_again(self, state: OpenTrack) -> None:
        if self._tracks.all:
            self._tracks.search.track_again(self._tracks.all, state)

    def _accept(self) -> None:
        """Without marked frames, back to the last accepted one."""
        self._player.pause()
        sequence, end = self._tracks.sequence, self._player.place + 1
        if sequence:
            summaries, first = self._tracks.app.workspace.summaries, end - 1
            while first and summaries[sequence.key(sequence.names[first - 1])].status != "accepted":
                first -= 1
            frames = self.range or range(first, end)
            self.mark(None)
            self._tracks.when_loaded(partial(self._edits.accept, frames))

    def _ask_to_join(self, state: OpenTrack) -> None:
        item = self._editor.item_of(NamedObject)
        own = None if item and item in self._tracks.search.newcomers else state
        question = f"{state.title if own else 'This'} is the same object as"
        explanation = "On a frame that has both, your own work stays."
        if kept := self._ask_for_other(own, "Join", question, explanation):
            self._edits.join(own, kept)

    def _ask_to_swap(self, state: OpenTrack) -> None:
        question = f"From this frame on, swap {state.title} with"
        explanation = "Each takes the other’s number, class and colour."
        if other := self._ask_for_other(state, "Swap", question, explanation):
            self._edits.swap(state, other)

    def _ask_for_other(
        self, own: OpenTrack | None, verb: str, question: str, explanation: str
    ) -> OpenTrack | None:
        """A folder that was slow to open may arrive while the question stands."""
        tracks = self._tracks
        place = tracks.sequence, tracks.name
        if not (others := _nearest_first(tracks.listed, own, self._player.place)):
            return None
        other = questions.ask_track(self._window, verb, question, explanation, others)
        if other and place != (tracks.sequence, tracks.name):
            self._notices.show_news(OVERTAKEN)
            return None
        return other

    def _offer_sampling(self) -> None:
        sequence = self._tracks.sequence
        if sequence and len(sequence.names) >= LONG_VIDEO:
            text = f"This video has {len(sequence.names):,} frames. You may need only some."
            self._notices.show_news(text, {"Sample the frames…": self._ask_to_sample}, "sampling")

    def _ask_to_sample(self) -> None:
        app = self._tracks.app
        folder = (app.workspace.folder / (app.navigator.key or "")).parent
        if not isinstance(index := read_manifest(folder), VideoIndex):
            raise EmbrError("Only the frames that are read from a video can be sampled.")
        if frames := questions.ask_sample(self._window, len(index.stamps), index.taken):
            self._tracks.search.stop()
            # As a modal job, it starts once all that was tracked is saved, and so is listed.
            app.jobs.run_modal(
                "Sample the frames",
                lambda _: sample_frames(folder, frames),
                lambda _: self._tracks.commands.opener.open([app.workspace.folder]),
            )

    def _go_to_last(self) -> None:
        if sequence := self._tracks.sequence:
            self._player.go_to(len(sequence.names) - 1)

    def _go_to_riskiest(self) -> None:
        """Of those that nobody has settled. From there, the next riskiest."""
        listed = {track.number: track for track in self._tracks.listed}
        lanes = {number: track.lane for number, track in listed.items()}
        if not self._seen or self._seen[-1][1] != self._player.place:
            self._seen = []
        # What has been fixed since no longer stands for its neighbours.
        self._seen = [
            (number, place)
            for number, place in self._seen
            if number in lanes and lanes[number].cells[place] in (Cell.TRACKED, Cell.ABSENT)
        ]
        if (found := riskiest(lanes, self._seen)) is None:
            self._seen, found = [], riskiest(lanes, ())
        if found is None:
            self._notices.show_news("Every tracked frame is corrected or accepted.")
            return
        self._seen.append(found)
        self._tracks.select(found[0])
        self._player.go_to(found[1])
        self._tracks.select(found[0])
        self._edits.offer_missing(listed[found[0]])


def _nearest_first(tracks: list[OpenTrack], own: OpenTrack | None, place: int) -> list[OpenTrack]:
    """The others, by how far from this frame they show."""

    def distance(track: OpenTrack) -> float:
        shown = np.flatnonzero(track.lane.cells >= Cell.TRACKED)
        return float(np.abs(shown - place).min(initial=len(track.lane.cells)))

    return sorted((track for track in tracks if track is not own), key=distance)
