"""The strip under the canvas: playing, the timeline, and the smoothness."""

from functools import partial

from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame

from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS, SMOOTHNESS_RANGE
from embr_gui.canvas.canvas import Canvas
from embr_gui.tracking.actions import TrackActions
from embr_gui.tracking.player import Player
from embr_gui.tracking.timeline import Timeline
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import Legend, Slider, column_of, row_of, small_button, text_button
from embr_gui.widgets.scales import STEPS, LogScale
from embr_gui.widgets.text import ElidedText, plain_label, plain_tooltip
from embr_gui.widgets.theme import Themes

SCALE = LogScale(*SMOOTHNESS_RANGE, from_zero=True)
EXPLANATION = (
    "What a jump from one frame to the next costs the selected track. "
    "At 0 each frame has its own pick. Too high, and fast motion lags."
)


class TrackPanel(QFrame):
    """Shown for a video or a stack, and for any folder that has a track."""

    def __init__(
        self, themes: Themes, canvas: Canvas, tracks: Tracks, player: Player, actions: TrackActions
    ) -> None:
        super().__init__()
        self._canvas, self._tracks, self._player, self._actions = canvas, tracks, player, actions
        self.setProperty("role", "hint")
        self.timeline = Timeline(themes, tracks, player, actions)
        self.play, self.pause = small_button(actions.play), small_button(actions.pause)
        self.status = ElidedText(QPalette.ColorRole.WindowText)
        self.button = text_button("", actions.track.trigger)
        self.accept = text_button("", actions.accept.trigger)
        self.slider = Slider("Smoothness", 0, STEPS)
        self.slider.setFixedWidth(96)
        self.slider.valueChanged.connect(lambda at: tracks.set_smoothness(SCALE.value(at)))
        self.value = plain_label()
        self.value.setFixedWidth(36)
        restore = partial(tracks.set_smoothness, DEFAULT_SMOOTHNESS)
        reset = small_button(make_action(self, "Back to the default", restore, icon="reset"))
        self._smoothness = plain_label("Smoothness", "muted"), self.slider, self.value, reset
        for widget in self._smoothness[:3]:
            widget.setToolTip(plain_tooltip(EXPLANATION))
        self._legend = Legend(themes, lambda: self._key(themes))
        parts = self.play, self.pause, self.status, self.accept, self.button, self._legend
        row = row_of(*parts, *self._smoothness, spacing=6, stretch=self.status)
        self.setLayout(column_of(row, self.timeline, margins=(8, 5, 4, 4), spacing=2))
        player.controls = self
        for signal in (tracks.changed, player.changed, actions.range_changed):
            signal.connect(self._refresh)
        self.hide()

    @staticmethod
    def _key(themes: Themes) -> list[tuple[str, str]]:
        theme = themes.current
        return [(theme.muted, "loss"), (theme.choice, "yours"), (theme.good, "accepted")]

    def _refresh(self) -> None:
        state, sequence = self._tracks.state, self._tracks.sequence
        is_wanted = bool(sequence and (sequence.is_clip or state))
        self.setVisible(is_wanted)
        self._canvas.keeps_view = is_wanted
        if not is_wanted:
            return
        self.play.setVisible(not self._player.is_playing)
        self.pause.setVisible(self._player.is_playing)
        self.status.show_text(self._status())
        action, accept, is_marked = self._actions.track, self._actions.accept, self._actions.range
        can_accept = bool(is_marked) and accept.isEnabled()
        has_button = action.isEnabled() and not can_accept
        for button, own, is_shown in (
            (self.button, action, has_button),
            (self.accept, accept, can_accept),
        ):
            button.setText(own.text())
            button.setToolTip(own.toolTip())
            button.setVisible(is_shown)
        self._legend.setVisible(state is not None and not (has_button or can_accept))
        for widget in self._smoothness:
            widget.setVisible(state is not None)
        if state:
            self.value.setText(f"{state.subject.smoothness:g}")
            self.slider.show_value(SCALE, state.subject.smoothness)

    def _status(self) -> str:
        tracks, sequence, place = self._tracks, self._tracks.sequence, self._player.place
        assert sequence is not None
        parts = [f"{place + 1:,} of {len(sequence.names):,}"]
        if sequence.is_video:
            parts.append(f"{sequence.seconds[place]:.2f} s")
        if tracks.is_loading:
            parts.append("reading the tracks…")
        elif tracks.state:
            parts.append(tracks.state.lane.words(place))
        return "  ·  ".join(parts)
