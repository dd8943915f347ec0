"""A simulated user of the real window, who knows the truth and counts actions and waiting.

A click, a drag or a key is one action, with or without modifiers, and so is a text typed with the
Enter that ends it. After each, the user waits until the window and its networks have no work left.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu, QWidget
from scipy.ndimage import distance_transform_edt

from benchmarks.window.driver import LEFT, PLAIN, RIGHT, Driver, Point
from embr_engine.project.objects import MaskObject
from embr_gui.canvas.raster import resize_labels
from embr_gui.modes.masks.overlay import problem_of

GOOD_IOU = 0.75  # COCO's polygons are rough, so a right mask often scores little more
MAX_CORRECTIONS = 3
SHIFT = Qt.KeyboardModifier.ShiftModifier
PATIENCE = 1800  # seconds
STEP_MS = 25  # asking more often takes time from the networks


@dataclass(frozen=True)
class Wanted:
    label: str
    mask: np.ndarray


def iou(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))


def innermost(region: np.ndarray) -> Point:
    depth = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    return float(column) + 0.5, float(row) + 0.5


class Sheet:
    """A dialog or another window of its own, in the user's hands."""

    def __init__(self, widget: QWidget, actions: Counter[str]) -> None:
        self.widget, self._handle, self._actions = widget, widget.windowHandle(), actions

    def press(self, *keys: str) -> None:
        for key in keys:
            self._actions["keys"] += 1
            QTest.keySequence(self._handle, QKeySequence(key))

    def type(self, text: str, end: str = "Return") -> None:
        for letter in text:
            QTest.keyClick(self._handle, letter)  # type: ignore[call-overload]
        self.press(end)

    def click(self, part: QWidget, *points: QPoint) -> None:
        """With several points, a drag."""
        places = [part.mapTo(self.widget, point) for point in points or [part.rect().center()]]
        self._actions["clicks"] += 1
        QTest.mousePress(self._handle, LEFT, PLAIN, places[0])
        QTest.mouseMove(self._handle, places[-1])
        QTest.mouseRelease(self._handle, LEFT, PLAIN, places[-1])

    def push(self, words: str) -> None:
        buttons = self.widget.findChildren(QAbstractButton)
        (button,) = (b for b in buttons if b.text().startswith(words) and b.isVisible())
        self.click(button, QPoint(8, button.height() // 2))


class Annotator:
    def __init__(self, driver: Driver) -> None:
        self.driver, driver.step_ms = driver, STEP_MS
        self.actions: Counter[str] = Counter()
        self.waits: list[float] = []

    def wait(self) -> None:
        driver, start = self.driver, time.perf_counter()
        app, tracks = driver.app, driver.window.tracks

        def is_idle() -> bool:
            return app.encoder.is_idle and not (app.jobs.running or tracks.is_busy)

        while True:
            driver.wait_until(is_idle, PATIENCE)
            driver.settle()
            if is_idle():
                break
        self.waits.append(time.perf_counter() - start)

    def press(self, *keys: str, kind: str = "keys") -> None:
        for key in keys:
            self.driver.activate()  # without a window manager, nothing does after a dialog
            self.driver.press(key)
            self.actions[kind] += 1
            self.wait()

    def click(
        self,
        *points: Point,
        kind: str = "clicks",
        button: Qt.MouseButton = LEFT,
        held: Qt.KeyboardModifier = PLAIN,
    ) -> None:
        """With several points, a drag."""
        self.driver.click(*map(self.driver.at, points), button=button, modifier=held)
        self.actions[kind] += 1
        self.wait()

    def push(self, words: str) -> None:
        self.driver.paint()
        self.sheet(self.driver.window).push(words)
        self.wait()

    def choose(self, title: str, words: str) -> None:
        """An item of a menu."""
        bar = self.driver.window.menuBar()
        (menu,) = (m for m in bar.findChildren(QMenu) if m.menuAction().iconText() == title)
        self.sheet(self.driver.window).click(bar, bar.actionGeometry(menu.menuAction()).center())
        self.driver.wait_until(menu.isVisible)
        (item,) = (action for action in menu.actions() if action.text().startswith(words))
        self.sheet(menu).click(menu, menu.actionGeometry(item).center())

    def sheet(self, widget: QWidget) -> Sheet:
        widget.activateWindow()
        self.driver.wait_until(lambda: widget.isActiveWindow() or isinstance(widget, QMenu))
        self.driver.paint()
        return Sheet(widget, self.actions)

    @contextmanager
    def answering(self, *answers: Callable[[Sheet], object]) -> Iterator[None]:
        """Answer the dialogs that the block opens, one after another."""
        due, timer = list(answers), QTimer(interval=20)

        def look() -> None:
            if due and (dialog := QApplication.activeModalWidget()):
                timer.stop()
                try:
                    due.pop(0)(self.sheet(dialog))
                except Exception:
                    dialog.close()  # or the block would never end
                    raise
                timer.start()

        timer.timeout.connect(look)
        timer.start()
        yield
        timer.stop()
        if due:
            raise SystemExit(f"A dialog did not come: {self.driver.window.notices.texts}")
        self.wait()

    def open(self, key: str, path: Path) -> None:
        with self.answering(lambda dialog: dialog.type(str(path))):
            self.press(key)

    def label_photo(self, objects: list[Wanted]) -> None:
        self.wait()
        for wanted in objects:
            self.outline(wanted.mask)
            self.name(wanted.label, accepts=wanted is objects[-1])

    def outline(self, truth: np.ndarray) -> None:
        driver = self.driver
        self.click(innermost(truth), held=SHIFT if driver.editor.item else PLAIN)
        if iou(self._mask(), truth) < GOOD_IOU and (gallery := driver.app.search.gallery):
            cards = (problem_of(gallery).coarse_mask(gallery.labelling(c)) for c in gallery.cards)
            scores = [iou(resize_labels(card, truth.shape) > 0, truth) for card in cards]
            if (best := int(np.argmax(scores))) > 0:
                self.press(str(best + 1), kind="corrections")
        for _ in range(MAX_CORRECTIONS):
            if iou(mask := self._mask(), truth) >= GOOD_IOU:
                break
            missed, extra = truth & ~mask, mask & ~truth
            region, button = (missed, LEFT) if missed.sum() >= extra.sum() else (extra, RIGHT)
            self.click(innermost(region), kind="corrections", button=button)

    def accept(self) -> None:
        self.press("Alt+Return" if self.driver.window.class_prompt.isVisible() else "Return")

    def name(self, label: str, accepts: bool = False) -> None:
        """Unless it has that class already. With ``accepts``, the photo is done with it."""
        driver, keys = self.driver, self.driver.panels.class_keys
        if driver.window.commands.objects.label == label:
            if accepts:
                self.accept()
            return
        if key := (keys.accepting_keys if accepts else keys.keys).get(label):
            self.press(key)
            return
        prompt = driver.window.class_prompt
        box = prompt.box if prompt.isVisible() else driver.panels.objects.classes
        if not prompt.isVisible():
            self.press("C")
        driver.type(label)
        offers, new = box.offers, f"New class “{label}”"
        while offers.isVisible() and offers.currentIndex().data() not in (label, new):
            driver.press("Down")  # past "carrot", on the way to a new "car"
            self.actions["keys"] += 1
        self.press("Alt+Return" if accepts else "Shift+Return", kind="names")
        driver.wait_until(driver.canvas.hasFocus)

    def _mask(self) -> np.ndarray:
        item, document = self.driver.editor.item_of(MaskObject), self.driver.editor.document
        assert item is not None and document is not None
        return item.mask.to_array(document.shape) if item.mask else np.zeros(document.shape, bool)
