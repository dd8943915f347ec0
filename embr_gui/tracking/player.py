"""Playing and scrubbing. Frames only pass over the canvas: the one it stops on is then opened."""

import time
from bisect import bisect_right
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QApplication, QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.tool import Overlay
from embr_gui.canvas.view import View
from embr_gui.state.app_state import AppState
from embr_gui.tracking.tracks import Tracks

PLAY_KEY = "K"
TICK_MS = 10
SLOT = "playing"


class Player(QObject):
    changed = Signal()

    def __init__(self, app: AppState, canvas: Canvas, tracks: Tracks) -> None:
        super().__init__(canvas)
        self.controls: QWidget | None = None  # which may be clicked without pausing
        self._app, self._canvas, self._tracks = app, canvas, tracks
        self._wanted: int | None = None  # None while the open frame is shown
        self._shown: int | None = None
        self._is_loading = False
        self._covered: Overlay | None = None
        self._began = 0.0  # when the sequence's second 0 was, or would have been
        self._clock = QTimer(self, interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._clock.timeout.connect(self._tick)
        app.navigator.moved.connect(self._end)
        app.editor.mode_changed.connect(self.pause)
        tracks.changed.connect(self._redraw)

    @property
    def is_playing(self) -> bool:
        return self._clock.isActive()

    @property
    def is_previewing(self) -> bool:
        return self._wanted is not None

    @property
    def place(self) -> int:
        """In the sequence, of the frame that is on screen or about to be."""
        sequence = self._tracks.sequence
        if self._wanted is not None:
            return self._wanted
        return sequence.places.get(self._tracks.name or "", 0) if sequence else 0

    def toggle(self) -> None:
        if self.is_playing:
            self.pause()
        elif sequence := self._tracks.sequence:
            self.preview(self.place if self.place < len(sequence.names) - 1 else 0)
            self._began = time.monotonic() - sequence.seconds[self.place]
            self._clock.start()
            self.changed.emit()

    def preview(self, place: int) -> None:
        if self._wanted is None:
            self._canvas.cancel_tool()
            self._covered = self._canvas.overlay
            _application().installEventFilter(self)
        self._wanted = place
        self._load()
        self.changed.emit()

    def scrub(self, place: int) -> None:
        self._clock.stop()
        self.preview(place)

    def pause(self) -> None:
        if self._wanted is not None:
            self.go_to(self._wanted)

    def go_to(self, place: int) -> None:
        sequence, was_previewing = self._tracks.sequence, self._wanted is not None
        self._end()
        navigator = self._app.navigator
        if sequence and 0 <= place < len(sequence.names):
            navigator.go_to(sequence.key(sequence.names[place]))
        elif was_previewing and navigator.key:
            navigator.go_to(navigator.key)

    def paint_backdrop(self, painter: QPainter, view: View) -> None:
        """It is the canvas's overlay meanwhile."""

    def paint(self, painter: QPainter, view: View) -> None:
        if (sequence := self._tracks.sequence) and self._shown is not None:
            for track in self._tracks.listed:
                track.draw(painter, view, sequence.names[self._shown], self._canvas.opacity)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Any other key or click is meant for the frame on screen, so that is opened first."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            if event.key() != ord(PLAY_KEY):
                self.pause()
        elif event.type() == QEvent.Type.MouseButtonPress and self._is_elsewhere(watched):
            self.pause()
            return watched is self._canvas
        return False

    def _is_elsewhere(self, target: QObject) -> bool:
        controls = self.controls
        return isinstance(target, QWidget) and not (controls and controls.isAncestorOf(target))

    def _tick(self) -> None:
        """By the clock, so frames that cannot be read in time are passed over."""
        sequence = self._tracks.sequence
        assert sequence is not None
        place = max(bisect_right(sequence.seconds, time.monotonic() - self._began) - 1, self.place)
        if place == len(sequence.names) - 1:
            self.go_to(place)
        elif place != self._wanted:
            self.preview(place)

    def _load(self) -> None:
        """Each frame that is asked for is shown, or a fast drag would show none."""
        sequence, place = self._tracks.sequence, self._wanted
        if sequence and place not in (None, self._shown) and not self._is_loading:
            assert place is not None
            self._is_loading, path = True, sequence.path(sequence.names[place])
            show = partial(self._show, place)
            self._app.workers.display.submit(
                SLOT, lambda _: self._app.photos.load(path), show, lambda _: show(None)
            )

    def _show(self, place: int, pyramid: Pyramid | None) -> None:
        self._shown, self._is_loading = place, False
        self._canvas.overlay = self
        self._canvas.show_photo(pyramid, "This frame cannot be read.")
        self._load()

    def _redraw(self) -> None:
        if self._canvas.overlay is self:
            self._canvas.redraw_overlay()

    def _end(self) -> None:
        if self._wanted is not None:
            self._clock.stop()
            self._app.workers.display.cancel(SLOT)
            _application().removeEventFilter(self)
            self._wanted = self._shown = None
            self._is_loading = False
            if self._canvas.overlay is self:
                self._canvas.overlay = self._covered
                self._canvas.redraw_all()
        self.changed.emit()


def _application() -> QObject:
    application = QApplication.instance()
    assert application is not None
    return application
