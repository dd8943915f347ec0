"""The Track menu's actions."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_engine.project.objects import PoseObject
from embr_engine.tracking.documents import is_keyframe
from embr_gui.state.editor import Editor
from embr_gui.tracking.player import PLAY_KEY, Player
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.notices import Notices


class TrackActions(QObject):
    def __init__(
        self, window: QWidget, editor: Editor, tracks: Tracks, player: Player, notices: Notices
    ) -> None:
        super().__init__(window)
        self._window, self._editor, self._notices = window, editor, notices
        self._tracks, self._player = tracks, player
        self._last_riskiest = ""
        action = partial(make_action, self)
        tip = "Follows a person through the frames. If there are several, box the one you mean."
        self.track = action("Track this person", self._track_or_stop, "T", tip=tip)
        again = partial(notices.guard, tracks.track_again)
        self._again = action("Track again from this frame", again, "Shift+T")
        self._release = action("Let this frame follow the track", tracks.release, "Shift+G")
        self._remove = action("Remove this track…", self._ask_to_remove)
        self.play = action("Play or pause", player.toggle, PLAY_KEY, icon="play")
        self.pause = action("Pause", player.pause, icon="pause")
        self._riskiest = action("Riskiest frame", self._go_to_riskiest, "M")
        self._moves = [
            self.play,
            action("Previous frame", lambda: player.go_to(player.place - 1), ","),
            action("Next frame", lambda: player.go_to(player.place + 1), "."),
            action("First frame", partial(player.go_to, 0), "Home"),
            action("Last frame", self._go_to_last, "End"),
        ]
        self.menu: list[QAction | None] = [self.track, self._again, self._release, None]
        self.menu += [*self._moves, self._riskiest, None, self._remove]
        tracks.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        tracks, state, item = self._tracks, self._tracks.state, self._editor.item_of(PoseObject)
        text, can_track = "Track this person", bool(tracks.sequence and not tracks.is_loading)
        if tracks.search.state:
            text, can_track = "Stop tracking", True
        elif tracks.would_go_on:
            can_track = tracks.is_unfinished
            text = "Go on tracking" if can_track else text
        self.track.setText(text)
        self.track.setEnabled(can_track)
        self._again.setEnabled(bool(state and tracks.name in state.placings))
        self._release.setEnabled(bool(state and item and item.track and is_keyframe(item)))
        for each in (self._remove, self._riskiest):
            each.setEnabled(state is not None)
        for each in self._moves:
            each.setEnabled(tracks.sequence is not None)

    def _track_or_stop(self) -> None:
        tracks, sequence = self._tracks, self._tracks.sequence
        if tracks.search.state:
            tracks.search.stop()
        elif sequence:
            self._player.pause()
            is_known = sequence.is_video or tracks.state  # and not just any folder of photos
            if is_known or dialogs.confirm_tracking(self._window, len(sequence.names)):
                self._notices.guard(tracks.track)

    def _ask_to_remove(self) -> None:
        if dialogs.confirm_removing_track(self._window):
            self._tracks.remove()

    def _go_to_last(self) -> None:
        if sequence := self._tracks.sequence:
            self._player.go_to(len(sequence.names) - 1)

    def _go_to_riskiest(self) -> None:
        """Of those that nobody has settled. From there, the next riskiest."""
        if (state := self._tracks.state) is None:
            return
        places = state.sequence.places
        names = [name for name in state.placings if name in places and name not in state.marks]
        names = list(filter(state.shows_person, names))
        names.sort(key=lambda name: -state.placings[name].risk)
        if not names:
            self._notices.show_news("Every tracked frame is corrected or accepted.")
            return
        here = self._tracks.name
        rank = names.index(here) + 1 if here == self._last_riskiest and here in names else 0
        self._last_riskiest = names[rank % len(names)]
        self._player.go_to(places[self._last_riskiest])
