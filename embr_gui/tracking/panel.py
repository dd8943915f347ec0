"""The strip under the canvas: playing, each frame's risk on a timeline, and the smoothness."""

from functools import partial
from itertools import groupby

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPalette, QPixmap
from PySide6.QtWidgets import QFrame, QToolTip, QWidget

from embr_engine.tracking.defaults import DEFAULT_SMOOTHNESS, SMOOTHNESS_RANGE
from embr_gui.canvas.canvas import Canvas
from embr_gui.state.gallery import RISK_SCALES
from embr_gui.tracking.actions import TrackActions
from embr_gui.tracking.player import Player
from embr_gui.tracking.state import TrackState
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import Legend, Slider, column_of, row_of, small_button, text_button
from embr_gui.widgets.scales import STEPS, LogScale
from embr_gui.widgets.text import ElidedText, plain_label, plain_tooltip, sized_font
from embr_gui.widgets.theme import Themes

HEIGHT = 50
GUTTER = 34  # for the scale
TOP = 7  # for the head of the cursor
GAPS_FROM = 5  # pixels a frame

SCALE = LogScale(*SMOOTHNESS_RANGE, from_zero=True)
EXPLANATION = (
    "What it costs a pose to stray from where the picture’s own motion takes it. "
    "At 0 each frame has its own pick. Too high, and fast limbs lag."
)


def frame_words(state: TrackState | None, name: str) -> str:
    if state is None or name not in state.placings:
        return "not tracked"
    if not state.shows_person(name):
        return "nobody here"
    if mark := state.marks.get(name):
        return "no pose" if mark == "absent" else mark
    return f"disagreement {state.placings[name].risk:.0%}"


class Timeline(QWidget):
    def __init__(self, themes: Themes, tracks: Tracks, player: Player) -> None:
        super().__init__()
        self._themes, self._tracks, self._player = themes, tracks, player
        self._bars: QPixmap | None = None  # kept, because playing moves only the cursor
        self._drawn: object = None
        self.setFixedHeight(HEIGHT)
        self.setAccessibleName("Timeline")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        tracks.changed.connect(self._follow)
        tracks.writer.changed.connect(self._redraw)
        themes.changed.connect(self._redraw)
        player.changed.connect(self.update)

    def x_of(self, place: float) -> float:
        """Frame n lies from n to n + 1."""
        return GUTTER + place * (self.width() - GUTTER) / len(self._names)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and self._names:
            self._player.scrub(self._place_at(event.position().x()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._player.pause()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip and self._names:
            name = self._names[self._place_at(event.x())]
            text = plain_tooltip(f"{name}: {frame_words(self._tracks.state, name)}")
            QToolTip.showText(event.globalPos(), text, self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._names:
            return
        size = self.size() * self.devicePixelRatioF()
        if self._bars is None or self._bars.size() != size:
            self._bars = QPixmap(size)
            self._bars.setDevicePixelRatio(self.devicePixelRatioF())
            self._bars.fill(Qt.GlobalColor.transparent)
            with QPainter(self._bars) as painter:
                self._draw_bars(painter)
        x, accent = self.x_of(self._player.place + 0.5), QColor(self._themes.current.accent)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._bars)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(QRectF(x - 1, 0, 2, HEIGHT), accent)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(accent)
            painter.drawPolygon([QPointF(x - 6, 0), QPointF(x + 6, 0), QPointF(x, TOP)])

    @property
    def _names(self) -> list[str]:
        return self._tracks.sequence.names if self._tracks.sequence else []

    def _place_at(self, x: float) -> int:
        count = len(self._names)
        return min(max(int((x - GUTTER) / (self.width() - GUTTER) * count), 0), count - 1)

    def _follow(self) -> None:
        if (shown := (self._tracks.sequence, self._tracks.state)) != self._drawn:
            self._drawn = shown
            self._redraw()

    def _redraw(self) -> None:
        self._bars = None
        self.update()

    def _draw_bars(self, painter: QPainter) -> None:
        """Frames that share a pixel show their highest risk, and any keyframe among them."""
        theme, state, names = self._themes.current, self._tracks.state, self._names
        painter.fillRect(QRectF(GUTTER, TOP, self.width(), HEIGHT), QColor(theme.hover))
        if state is None:
            return
        risks = {
            name: each.risk
            for name, each in state.placings.items()
            if each.is_present and name not in state.marks
        }
        highest = max(risks.values(), default=0)
        scale = next((each for each in RISK_SCALES if each >= highest), 1.0)
        painter.setFont(sized_font(self.font(), 11))
        painter.setPen(QColor(theme.muted))
        for text, side in (
            (f"{scale:.0%}", Qt.AlignmentFlag.AlignTop),
            ("0", Qt.AlignmentFlag.AlignBottom),
        ):
            area = QRectF(0, TOP - 3, GUTTER - 5, HEIGHT - TOP + 3)
            painter.drawText(area, side | Qt.AlignmentFlag.AlignRight, text)
        gap = self.x_of(1) - self.x_of(0) >= GAPS_FROM
        for left, group in groupby(range(len(names)), lambda place: int(self.x_of(place))):
            places = list(group)
            width = max(int(self.x_of(places[-1] + 1)) - left - gap, 1)
            marks = {state.marks.get(names[place]) for place in places}
            known = [risks[names[place]] for place in places if names[place] in risks]
            if "corrected" in marks:
                painter.fillRect(left, TOP, max(width, 2), HEIGHT, QColor(theme.choice))
            elif known:
                height = max((HEIGHT - TOP) * max(known) / scale, 2)
                painter.fillRect(QRectF(left, HEIGHT - height, width, height), QColor(theme.bar))
            if "accepted" in marks:
                painter.fillRect(left, HEIGHT - 5, width, 5, QColor(theme.good))


class TrackPanel(QFrame):
    """Shown for a video, and for any folder that has a track."""

    def __init__(
        self, themes: Themes, canvas: Canvas, tracks: Tracks, player: Player, actions: TrackActions
    ) -> None:
        super().__init__()
        self._canvas, self._tracks, self._player, self._actions = canvas, tracks, player, actions
        self.setProperty("role", "hint")
        self.timeline = Timeline(themes, tracks, player)
        self.play, self.pause = small_button(actions.play), small_button(actions.pause)
        self.status = ElidedText(QPalette.ColorRole.WindowText)
        self.button = text_button("", actions.track.trigger)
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
        parts = self.play, self.pause, self.status, self.button, self._legend, *self._smoothness
        row = row_of(*parts, spacing=6, stretch=self.status)
        self.setLayout(column_of(row, self.timeline, margins=(8, 5, 10, 8), spacing=2))
        player.controls = self
        tracks.changed.connect(self._refresh)
        player.changed.connect(self._refresh)
        self.hide()

    @staticmethod
    def _key(themes: Themes) -> list[tuple[str, str]]:
        theme = themes.current
        return [(theme.bar, "disagreement"), (theme.choice, "corrected"), (theme.good, "accepted")]

    def _refresh(self) -> None:
        tracks, state, sequence = self._tracks, self._tracks.state, self._tracks.sequence
        is_wanted = bool(sequence and (sequence.is_video or state or tracks.is_loading))
        self.setVisible(is_wanted)
        self._canvas.keeps_view = is_wanted
        if not is_wanted:
            return
        self.play.setVisible(not self._player.is_playing)
        self.pause.setVisible(self._player.is_playing)
        self.status.show_text(self._status())
        action = self._actions.track
        has_button = action.isEnabled() and (state is None or tracks.is_unfinished)
        self.button.setText(action.text())
        self.button.setToolTip(action.toolTip())
        self.button.setVisible(has_button)
        self._legend.setVisible(state is not None and not has_button)
        for widget in self._smoothness:
            widget.setVisible(state is not None)
        if state:
            self.value.setText(f"{state.person.smoothness:g}")
            self.slider.show_value(SCALE, state.person.smoothness)

    def _status(self) -> str:
        tracks, sequence, place = self._tracks, self._tracks.sequence, self._player.place
        assert sequence is not None
        count = len(sequence.names)
        parts = [f"{place + 1:,} of {count:,}"]
        if tracks.is_loading:
            parts.append("reading the track…")
        elif searched := tracks.search.state:
            parts.append(f"{len(searched.track):,} tracked so far…")
        else:
            if sequence.is_video:
                parts.append(f"{sequence.seconds[place]:.2f} s")
            if tracks.state:
                parts.append(frame_words(tracks.state, sequence.names[place]))
        return "  ·  ".join(parts)
