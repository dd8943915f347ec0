"""The frames from left to right, with a lane for each track."""

from itertools import count
from typing import cast

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QMenu, QScrollBar, QToolTip, QWidget

from embr_gui.tracking.actions import TrackActions
from embr_gui.tracking.lane import Cell, Lane
from embr_gui.tracking.player import Player
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets.controls import Notches, draw_elided
from embr_gui.widgets.text import plain_tooltip, sized_font
from embr_gui.widgets.theme import Theme, Themes

RULER, LANE, LANE_GAP, MAX_LANES = 18, 22, 3, 4
GUTTER, BAR = 104, 10  # for the tracks' names, and for scrolling
HIGH_RISK, TOP_RISK = 0.25, 0.4  # from which on a bar is orange, and fills its lane
GAPS_FROM, MAX_FRAME_WIDTH, MIN_TICK_DISTANCE = 5, 24, 64  # pixels
ZOOM_STEP = 1.5
INVITATION = "Label objects on any frame, and press T to follow them."
HELP = "Ctrl+wheel zooms, Shift+wheel pans, and Shift+drag marks frames to accept."


class Timeline(QWidget):
    def __init__(
        self, themes: Themes, tracks: Tracks, player: Player, actions: TrackActions
    ) -> None:
        super().__init__()
        self._themes, self._tracks, self._player, self._actions = themes, tracks, player, actions
        self._listed: list[OpenTrack] = []
        self._selected: OpenTrack | None = None
        self._length, self._first, self._span = 0, 0, 0  # in frames: all, and those in view
        self._anchor: int | None = None  # of the range that is being marked
        self._pictures: dict[Lane, tuple[object, QImage]] = {}  # playing moves only the cursor
        self._notches = Notches()
        self.scroll_bar = QScrollBar(Qt.Orientation.Vertical, self)
        self.scroll_bar.setPageStep(MAX_LANES)
        self.scroll_bar.setCursor(Qt.CursorShape.ArrowCursor)
        self.scroll_bar.valueChanged.connect(lambda: self.update())
        self.setAccessibleName("Timeline")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        tracks.changed.connect(self._follow)
        player.changed.connect(self._keep_cursor_in_view)
        for signal in (themes.changed, actions.range_changed):
            signal.connect(self.update)
        self._follow()

    def x_of(self, place: float) -> float:
        """Frame n lies from n to n + 1."""
        return GUTTER + (place - self._first) * self._width / max(self._span, 1)

    def y_of(self, track: OpenTrack) -> int:
        """The top of its lane."""
        return RULER + (self._listed.index(track) - self.scroll_bar.value()) * LANE

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        if not self._length:
            return
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._anchor = self._place_at(point.x())
            ends = sorted((self._player.place, self._anchor))  # a click marks from the cursor
            self._actions.mark(range(ends[0], ends[1] + 1))
            return
        if track := self._track_at(point.y()):
            self._tracks.select(track.number)
        if event.button() == Qt.MouseButton.LeftButton:
            self._actions.mark(None)
            if point.x() >= GUTTER:
                self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (event.buttons() & Qt.MouseButton.LeftButton and self._length):
            return
        place = self._place_at(x := event.position().x())
        if self._anchor is not None:
            self._actions.mark(range(min(place, self._anchor), max(place, self._anchor) + 1))
        elif x >= GUTTER or self._player.is_previewing:
            self._player.scrub(place)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._anchor = None
        self._player.pause()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self._listed:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions([self._actions.accept, *self._actions.on_lane])
            menu.popup(event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches, modifiers = self._notches.of(event), event.modifiers()
        if modifiers & Qt.KeyboardModifier.ControlModifier:
            share = min(max((event.position().x() - GUTTER) / self._width, 0), 1)
            span = round(self._span / ZOOM_STEP**notches)
            span = min(max(span, self._width // MAX_FRAME_WIDTH, 2), self._length)
            self._view(round(self._first + share * (self._span - span)), span)
        elif modifiers & Qt.KeyboardModifier.ShiftModifier or event.angleDelta().x():
            self._view(self._first - notches * max(self._span // 8, 1), self._span)
        else:
            self.scroll_bar.setValue(self.scroll_bar.value() - notches)

    def event(self, event: QEvent) -> bool:
        sequence = self._tracks.sequence if event.type() == QEvent.Type.ToolTip else None
        if sequence and isinstance(event, QHelpEvent):
            place, track = self._place_at(event.x()), self._track_at(event.y())
            about = f"{track.title}: {track.lane.words(place)}" if track else HELP
            text = (
                track.title if track and event.x() < GUTTER else f"{sequence.names[place]}\n{about}"
            )
            QToolTip.showText(event.globalPos(), plain_tooltip(text), self)
            return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.scroll_bar.setGeometry(self.width() - BAR, RULER, BAR, self.height() - RULER)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._length:
            return
        theme, top = self._themes.current, self.scroll_bar.value()
        shown = self._listed[top : top + MAX_LANES]
        self._pictures = {track.lane: self._picture(track, theme) for track in shown}
        with QPainter(self) as painter:
            painter.setFont(sized_font(self.font(), 11))
            self._draw_ruler(painter, theme)
            if not shown:
                area = QRect(GUTTER, RULER, self._width, LANE - LANE_GAP)
                painter.fillRect(area, QColor(theme.hover))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, INVITATION)
            for track in shown:
                self._draw_lane(painter, track, theme)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipRect(GUTTER - 6, 0, self._width + 12, self.height())
            self._draw_cursor(painter, theme)

    @property
    def _width(self) -> int:
        return max(self.width() - GUTTER - BAR, 1)

    def _place_at(self, x: float) -> int:
        place = self._first + int((x - GUTTER) / self._width * self._span // 1)
        return min(max(place, 0), self._length - 1)

    def _track_at(self, y: float) -> OpenTrack | None:
        row = int((y - RULER) // LANE) + self.scroll_bar.value()
        return self._listed[row] if y >= RULER and row < len(self._listed) else None

    def _view(self, first: int, span: int) -> None:
        self._first, self._span = min(max(first, 0), self._length - span), span
        self.update()

    def _keep_cursor_in_view(self) -> None:
        place = self._player.place
        if not self._first <= place < self._first + self._span:
            step = min(max(self._first, place - self._span + 1), place)
            is_near = abs(step - self._first) <= self._span // 4
            self._view(step if is_near else place - self._span // 2, self._span)
        self.update()

    def _follow(self) -> None:
        sequence, bar = self._tracks.sequence, self.scroll_bar
        if (length := len(sequence.names) if sequence else 0) != self._length:
            self._length = length
            self._view(0, length)
        self._listed = listed = self._tracks.listed
        self.setFixedHeight(RULER + LANE * min(max(len(listed), 1), MAX_LANES))
        bar.setMaximum(max(len(listed) - MAX_LANES, 0))
        bar.setVisible(bar.maximum() > 0)
        if (selected := self._tracks.state) is not self._selected:
            self._selected = selected
            row = listed.index(selected) if selected else 0
            bar.setValue(min(max(bar.value(), row - MAX_LANES + 1), row))
        self.update()

    def _picture(self, track: OpenTrack, theme: Theme) -> tuple[object, QImage]:
        ratio, colour = self.devicePixelRatioF(), track.subject.colour
        key = track.lane.version, self._first, self._span, self._width, ratio, theme, colour
        if (kept := self._pictures.get(track.lane)) and kept[0] == key:
            return kept
        size = round(self._width * ratio), round((LANE - LANE_GAP) * ratio)
        frames = range(self._first, self._first + self._span)
        pixels = lane_pixels(track.lane, frames, size, ratio, theme, colour)
        picture = QImage(pixels.data, *size, 4 * size[0], QImage.Format.Format_RGB32).copy()
        picture.setDevicePixelRatio(ratio)
        return key, picture

    def _draw_lane(self, painter: QPainter, track: OpenTrack, theme: Theme) -> None:
        name = QRect(0, self.y_of(track), GUTTER - 6, LANE - LANE_GAP)
        painter.drawImage(GUTTER, name.top(), self._pictures[track.lane][1])
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if is_selected := track is self._selected:
            painter.setBrush(QColor(theme.accent_wash))
            painter.drawRoundedRect(name, 4, 4)
        painter.setBrush(QColor(track.subject.colour))
        painter.drawEllipse(QPointF(10, QRectF(name).center().y()), 4, 4)
        text = f"{track.number}  {track.subject.label}"
        draw_elided(
            painter, name.adjusted(20, 0, -2, 0), text, theme.text if is_selected else theme.muted
        )
        painter.restore()

    def _draw_ruler(self, painter: QPainter, theme: Theme) -> None:
        steps = (base * 10**power for power in count() for base in (1, 2, 5))
        step = next(each for each in steps if each * self._width >= MIN_TICK_DISTANCE * self._span)
        painter.setPen(QColor(theme.muted))
        for number in range(
            -(-(self._first + 1) // step) * step, self._first + self._span + 1, step
        ):
            x = round(self.x_of(number - 0.5))
            painter.fillRect(x, RULER - 4, 1, 3, QColor(theme.bar))
            width = painter.fontMetrics().horizontalAdvance(text := f"{number:,}")
            painter.drawText(min(x - width // 2, self.width() - width), RULER - 7, text)

    def _draw_cursor(self, painter: QPainter, theme: Theme) -> None:
        accent, bottom = QColor(theme.accent), self.height() - LANE_GAP
        if frames := self._actions.range:
            left, right = max(self.x_of(frames.start), GUTTER), self.x_of(frames.stop)
            (wash := QColor(accent)).setAlphaF(0.22)
            painter.setPen(accent)
            painter.setBrush(wash)
            painter.drawRect(QRectF(left, RULER - 2.5, max(right - left, 1), bottom - RULER + 3))
        x = self.x_of(self._player.place + 0.5)
        painter.fillRect(QRectF(x - 1, RULER - 4, 2, bottom - RULER + 4), accent)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(accent)
        painter.drawPolygon(
            [QPointF(x - 5, RULER - 7), QPointF(x + 5, RULER - 7), QPointF(x, RULER)]
        )


def lane_pixels(
    lane: Lane, frames: range, size: tuple[int, int], ratio: float, theme: Theme, colour: str
) -> np.ndarray:
    """Frames that share a pixel show their highest risk, any keyframe, and any gap."""
    width, height = size
    starts = frames.start + np.arange(width) * len(frames) // width
    highest, lowest, risks = lane.columns(starts, frames.stop)
    rows, line = np.arange(height)[:, None], max(round(ratio), 1)
    pixels = np.full((height, width), _rgb(theme.window), np.uint32)

    def fill(where: np.ndarray, rgb: int) -> None:
        pixels[np.broadcast_to(where, pixels.shape)] = rgb

    fill(highest == Cell.UNKNOWN, _rgb(theme.hover))
    fill(lowest >= Cell.TRACKED, _mixed(colour, theme.window, 0.3))
    is_middle = abs(rows - height // 2) < line
    fill(is_middle & (lowest == Cell.ABSENT), _rgb(theme.line))
    fill(is_middle & (lowest == Cell.REMOVED), _mixed(theme.choice, theme.window, 0.6))
    bars = rows >= height - np.rint(risks / TOP_RISK * height)
    fill(bars, _rgb(theme.muted))
    fill(bars & (risks >= HIGH_RISK), _rgb(theme.warning))
    fill((rows >= height - 4 * line) & (highest == Cell.ACCEPTED), _rgb(theme.good))
    is_yours = highest == Cell.CORRECTED
    if width < 3 * line * len(frames):  # or it would be too thin to see
        is_yours = np.convolve(is_yours, np.ones(2 * line + 1))[line:-line] > 0
    fill(is_yours, _rgb(theme.choice))
    if width >= GAPS_FROM * ratio * len(frames):
        fill(np.diff(starts, append=frames.stop) > 0, _rgb(theme.window))
    return pixels


def _rgb(colour: str) -> int:
    return QColor(colour).rgb()


def _mixed(colour: str, ground: str, share: float) -> int:
    parts = (np.array(cast(tuple, QColor(each).getRgb())[:3]) for each in (colour, ground))
    return QColor(
        *np.rint(next(parts) * share + next(parts) * (1 - share)).astype(int).tolist()
    ).rgb()
