"""Drives the real window with real mouse and key events, for benchmarks, screenshots and tests."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QEventLoop, QPoint, QSettings, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from embr_engine.project.objects import PoseObject
from embr_gui.modes.poses.figures import handles
from embr_gui.state.gallery import GalleryState
from embr_gui.window.main_window import MainWindow

LEFT, RIGHT, MIDDLE = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.MiddleButton,
)
PLAIN = Qt.KeyboardModifier.NoModifier
SMALL_LAPTOP = 1366, 740  # 768 less a title bar
Point = tuple[float, float]


class Driver:
    """Events enter where the window system's do. Points are in the photo's pixels."""

    step_ms = 1  # how often a condition that is waited for is checked

    def __init__(self, settings_file: Path, size: tuple[int, int] = SMALL_LAPTOP) -> None:
        self.window = window = MainWindow(QSettings(str(settings_file), QSettings.Format.IniFormat))
        self.app, self.canvas, self.panels = window.app, window.canvas, window.panels
        self.editor = self.app.editor
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(*size)
        window.show()
        self.activate()

    @property
    def gallery(self) -> GalleryState:
        assert self.app.search.gallery is not None
        return self.app.search.gallery

    def mode(self, kind: str) -> Any:
        return self.window.modes[kind]

    def activate(self) -> None:
        """Again and again, since with no screen a sheet that closes meanwhile undoes it."""

        def is_active() -> bool:
            if not self.window.isActiveWindow():
                self.window.activateWindow()
            return self.window.isActiveWindow()

        self.wait_until(is_active)

    def open(self, path: Path | None, kind: str = "") -> None:
        self.window.start(path, kind)
        self.settle()

    def close(self) -> None:
        self.window.close()
        self.wait_until(self.window.isHidden)
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_until(self, condition: Callable[[], object], seconds: float = 180) -> None:
        """Run the event loop until then."""
        deadline = time.monotonic() + seconds
        loop, timer = (
            QEventLoop(),
            QTimer(interval=self.step_ms, timerType=Qt.TimerType.PreciseTimer),
        )

        def check() -> None:
            if condition() or time.monotonic() > deadline:
                loop.quit()

        timer.timeout.connect(check)
        if not condition():
            timer.start()
            loop.exec()
            timer.stop()
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"The window did not get there. It says: {self.window.notices.texts}"
            )

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() >= end)

    def paint(self) -> None:
        """Let all that is waiting be drawn."""
        QApplication.sendPostedEvents()
        QApplication.processEvents()

    def settle(self) -> None:
        """Wait until only the networks have work left, after what drawing the results asks for."""

        def is_quiet() -> bool:
            jobs = self.app.jobs.running
            is_busy = not (self.app.is_settled and all(job.uses_networks for job in jobs))
            return self.app.workers.are_idle and not (is_busy or self.window.research.is_busy)

        while True:
            self.wait_until(is_quiet)
            self.paint()
            if is_quiet():
                return

    def settle_fully(self) -> None:
        """Wait for the networks too."""
        self.settle()
        while self.app.jobs.running or not self.app.encoder.is_idle:
            self.wait_until(lambda: self.app.encoder.is_idle and not self.app.jobs.running)
            self.settle()

    def press(self, *shortcuts: str) -> None:
        for shortcut in shortcuts:
            QTest.keySequence(self.window.windowHandle(), QKeySequence(shortcut))

    def type(self, text: str) -> None:
        for letter in text:
            QTest.keyClick(self.window.windowHandle(), letter)  # type: ignore[call-overload]

    def at(self, point: Point) -> QPoint:
        return self.within(self.canvas, self.canvas.view.to_screen(*point).toPoint())

    def within(self, widget: QWidget, point: QPoint | None = None) -> QPoint:
        return widget.mapTo(self.window, widget.rect().center() if point is None else point)

    def move(self, place: QPoint) -> None:
        QTest.mouseMove(self.window.windowHandle(), place)

    @contextmanager
    def holding(
        self,
        places: Sequence[QPoint],
        button: Qt.MouseButton = LEFT,
        modifier: Qt.KeyboardModifier = PLAIN,
    ) -> Iterator[None]:
        """Drag through these places, and let go when the block ends."""
        handle = self.window.windowHandle()
        self.move(places[0])
        QTest.mousePress(handle, button, modifier, places[0])
        for place in places[1:]:
            self.move(place)
        yield
        QTest.mouseRelease(handle, button, modifier, places[-1])

    def click(
        self, *places: QPoint, button: Qt.MouseButton = LEFT, modifier: Qt.KeyboardModifier = PLAIN
    ) -> None:
        """With several places, a drag."""
        with self.holding(places, button, modifier):
            pass

    def draw(self, *points: Point, button: Qt.MouseButton = LEFT) -> None:
        self.click(*map(self.at, points), button=button)

    def wheel(self, place: QPoint, notches: int, modifier: Qt.KeyboardModifier = PLAIN) -> None:
        turn = QPoint(0, 120 * notches)
        QTest.wheelEvent(self.window.windowHandle(), place, turn, QPoint(), modifier)

    @property
    def pose(self) -> PoseObject:
        """The selected pose, as it is on screen."""
        pose = self.mode("pose").overlay.drawing.pose
        assert pose is not None
        return pose

    def handle(self, joint: str) -> QPoint:
        """A joint's handle, or its name among those that have no place yet."""
        view, index = self.canvas.view, self.pose.skeleton.joints.index(joint)
        if (place := handles(self.pose, view).get(index)) is not None:
            return self.within(self.canvas, place.toPoint())
        self.paint()
        tray = self.mode("pose").panel.tray
        tray.scrollToItem(item := tray.item(tray.row_of(index)))
        return self.within(tray.viewport(), tray.visualItemRect(item).center())

    def card(self, row: int) -> QPoint:
        gallery = self.panels.gallery
        index = gallery.cards.index(row)
        gallery.scrollTo(index)
        return self.within(gallery.viewport(), gallery.visualRect(index).center())

    def on_slider(self, field: str, share: float) -> QPoint:
        slider = self.panels.steering.sliders[field]
        return self.within(
            slider, QPoint(round(share * (slider.width() - 1)), slider.height() // 2)
        )

    def fill_in(self, box: QWidget, text: str) -> None:
        self.click(self.within(box))
        self.press("Ctrl+A")
        self.type(text)
        self.press("Return")
        self.wait_until(self.canvas.hasFocus)

    def set_number(self, field: str, text: str) -> None:
        self.fill_in(self.panels.steering.boxes[field], text)
