"""What the window's benchmarks share: the window, a photo, and a stopwatch for stalls."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt, QTimer
from skimage import data

from benchmarks.table import MS, Goal, at_most, beside
from benchmarks.window.driver import Driver, Point
from embr_gui.app import start_application

Row = tuple[str, str, str]  # what, measured, target
STALL = at_most(50)  # ms for which the GUI thread may be deaf

# On the cup of scikit-image's "coffee", as shares of the photo's width and height.
CUP = ((0.36, 0.22), (0.48, 0.35), (0.60, 0.25), (0.50, 0.62))
TABLE = ((0.06, 0.85), (0.05, 0.10), (0.30, 0.02), (0.92, 0.10), (0.93, 0.88))


def save_photo(path: Path, width: int, height: int) -> Path:
    """With grain, so that an enlarged photo is no easier to decode than a real one."""
    photo = Image.fromarray(data.coffee()).resize((width, height), Image.Resampling.BICUBIC)
    grain = np.random.default_rng(0).integers(0, 6, (height, width, 1), np.uint8)
    Image.fromarray(np.minimum(np.asarray(photo), 250) + grain).save(path, quality=90)
    return path


def on_photo(driver: Driver, shares: Iterable[Point]) -> list[Point]:
    view = driver.canvas.view
    return [(x * view.photo_width, y * view.photo_height) for x, y in shares]


@contextmanager
def running_window() -> Iterator[tuple[Driver, Path]]:
    """The window with classic cues, and a scratch folder. With no display, it draws to memory."""
    os.environ["EMBR_CUES"] = "classic"
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    start_application()
    with tempfile.TemporaryDirectory() as scratch:
        driver = Driver(Path(scratch, "settings.ini"))
        try:
            yield driver, Path(scratch)
        finally:
            driver.close()


@contextmanager
def watching_stalls(gaps: list[float]) -> Iterator[None]:
    """Note the time between ticks of a 1 ms timer on the GUI thread."""
    ticks = [time.perf_counter()]
    timer = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    yield
    timer.stop()
    gaps.extend(np.diff([*ticks, time.perf_counter()]))


def time_to_screen(driver: Driver, do: Callable[[], object]) -> float:
    start = time.perf_counter()
    do()
    driver.paint()
    return time.perf_counter() - start


def longest(gaps: Sequence[float], target: Goal | None = STALL) -> tuple[str, str]:
    return beside(1000 * max(gaps), MS, target)
