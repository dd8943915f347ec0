"""How quickly the window answers, from mouse event to painted.

Run ``python -m benchmarks.window.masks``.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPoint

from benchmarks.stopwatch import peak_gigabytes
from benchmarks.table import at_least, at_most, beside, print_table, timings
from benchmarks.window.driver import MIDDLE, RIGHT, Driver
from benchmarks.window.timing import (
    CUP,
    TABLE,
    Row,
    longest,
    on_photo,
    running_window,
    save_photo,
    time_to_screen,
    watching_stalls,
)

STROKES = 15
LAUNCHES = 3
DRAG_SECONDS = 2.5
MOUSE_SECONDS = 1 / 60

# The real command, with the canvas made to report its first paint, and then its first full gallery.
_REPORTING_LAUNCH = """
import os
from embr_gui.canvas.canvas import Canvas
from embr_gui.launch import main

def paint(canvas, event, really=Canvas.paintEvent):
    really(canvas, event)
    gallery = canvas.window().app.search.gallery
    print(flush=True)
    if gallery and gallery.is_complete:
        os._exit(0)

Canvas.paintEvent = paint
main()
"""


def measure_launch(scratch: Path) -> Iterator[Row]:
    visible, full = [], []
    # pip compiles bytecode when it installs. Here an extra launch does, and is not counted.
    environment = os.environ | {
        "EMBR_CUES": "",  # deep, as users have it
        "XDG_CONFIG_HOME": str(scratch),
        "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    for _ in range(1 + LAUNCHES):
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-c", _REPORTING_LAUNCH],
            stdout=subprocess.PIPE,
            env=environment,
        ) as child:
            paints = [time.perf_counter() - start for _ in child.stdout or ()]
        visible.append(paints[0])
        full.append(paints[-1])
    yield "launch → window visible", *beside(statistics.median(visible[1:]), "{:.2f} s", at_most(2))
    yield "launch → the sample’s gallery full", *beside(statistics.median(full[1:]), "{:.2f} s")


def measure_strokes(driver: Driver, name: str) -> Iterator[Row]:
    search, overlay = driver.app.search, driver.mode("mask").overlay
    driver.draw(*on_photo(driver, TABLE), button=RIGHT)
    driver.settle()
    stages: dict[str, Callable[[], object]] = {
        "first mask": lambda: search.gallery,
        f"{driver.editor.steering.candidates} candidates and the pick": lambda: (
            driver.gallery.is_complete
        ),
        "refined edge on screen": lambda: (
            overlay.drawing.mask and not overlay.drawing.mask.is_rough
        ),
        "full-size mask saved": lambda: driver.app.is_settled,
    }
    times: dict[str, list[float]] = {stage: [] for stage in stages}
    gaps: list[float] = []
    shifts = np.random.default_rng(0).uniform(-0.03, 0.03, (2, STROKES, len(CUP), 2))
    rested, flung = ([[*map(driver.at, on_photo(driver, CUP + s))] for s in own] for own in shifts)
    for places in rested:
        with watching_stalls(gaps):
            with driver.holding(places):
                driver.pause(0.05)
                start = time.perf_counter()
            for stage, is_reached in stages.items():
                driver.wait_until(is_reached)
                driver.paint()
                times[stage].append(time.perf_counter() - start)
        driver.press("Ctrl+Z")
        driver.settle()
    for stage, target in zip(stages, (at_most(50), at_most(150), None, None), strict=True):
        yield f"{name}: stroke released → {stage}", *timings(times[stage], target)
    in_motion = [_first_mask_in_motion(driver, places) for places in flung]
    yield f"{name}: released in full motion → first mask", *timings(in_motion, at_most(50))
    yield f"{name}: longest stall while solving", *longest(gaps)


def _first_mask_in_motion(driver: Driver, places: list[QPoint]) -> float:
    """The pointer never rests, so the search has no head start."""
    with driver.holding(places[:2]):
        for place in places[2:]:
            driver.pause(0.008)
            driver.move(place)
        start = time.perf_counter()
    driver.wait_until(lambda: driver.app.search.gallery)
    driver.paint()
    seconds = time.perf_counter() - start
    driver.settle()
    driver.press("Ctrl+Z")
    driver.settle()
    return seconds


def measure_sliders(driver: Driver) -> Iterator[Row]:
    usual = driver.editor.steering
    driver.set_number("candidates", "200")
    for field, symbol in (("temperature", "T"), ("alpha", "α"), ("candidates", "M lowered")):
        driver.settle()
        places = [driver.on_slider(field, share) for share in np.linspace(0.98, 0.2, 50)]
        before, times = getattr(driver.editor.steering, field), []
        with driver.holding(places[:1]):
            for place in places[1:]:
                times.append(time_to_screen(driver, partial(driver.move, place)))
                driver.pause(0.008)
        yield f"{symbol} → redrawn, with 200 candidates", *timings(times, at_most(16))
        driver.set_number(field, str(before))
    driver.editor.steer(usual)


class GalleryWatch(QObject):
    """Notes each new list of candidates that is painted, and how long it is."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.lengths: list[int] = []
        self._gallery, self._search_result = driver.panels.gallery, driver.gallery.search_result
        self._gallery.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        deck = self._gallery.deck
        if (
            event.type() == QEvent.Type.Paint
            and deck
            and deck.gallery.search_result is not self._search_result
        ):
            self._search_result = deck.gallery.search_result
            self.lengths.append(len(self._search_result.candidates))
        return False


def measure_drag(driver: Driver, name: str) -> Iterator[Row]:
    """The pointer never rests: it moves to and fro, sixty times a second."""
    before = driver.editor.steering
    driver.set_number("candidates", "50")
    driver.settle()
    there = np.linspace(0.2, 0.8, round(DRAG_SECONDS / MOUSE_SECONDS / 2))
    places = [driver.on_slider("diversity", share) for share in (*there, *there[-2::-1])]
    gaps, watch, start = list[float](), GalleryWatch(driver), time.perf_counter()
    with watching_stalls(gaps), driver.holding(places[:1]):
        for step, place in enumerate(places[1:], 1):
            driver.move(place)
            driver.pause(max(start + step * MOUSE_SECONDS - time.perf_counter(), 0.001))
    lengths, seconds = list(watch.lengths), time.perf_counter() - start
    what = f"λ dragged at M = 50, {name}:"
    yield (
        f"{what} gallery updates a second",
        *beside(len(lengths) / seconds, "{:.0f}", at_least(15)),
    )
    yield f"{what} candidates in the median update", *beside(np.median(lengths), "{:.0f}")
    yield f"{what} longest stall", *longest(gaps)
    driver.editor.steer(before)
    driver.settle()


def measure_large_photo(driver: Driver, scratch: Path) -> Iterator[Row]:
    path = save_photo(scratch / "large.jpg", 4000, 3000)
    driver.settle()
    start = time.perf_counter()
    driver.open(path)
    yield (
        "12 MP: opened → ready for strokes",
        *beside(time.perf_counter() - start, "{:.2f} s", at_most(3)),
    )
    yield from measure_strokes(driver, "12 MP")
    driver.press("Ctrl+Shift+Z")
    driver.settle()
    centre = driver.within(driver.canvas)
    notches = [1] * 12 + [-1] * 9
    zooms = [time_to_screen(driver, partial(driver.wheel, centre, notch)) for notch in notches]
    places = [centre + QPoint(4 * step, 2 * step) for step in range(40)]
    with driver.holding(places[:1], MIDDLE):
        pans = [time_to_screen(driver, partial(driver.move, place)) for place in places[1:]]
    yield "12 MP: a frame of zooming or panning", *timings(zooms + pans)
    yield "12 MP: peak memory of the process", *beside(peak_gigabytes(), "{:.2f} GB", at_most(1.5))


def measure(driver: Driver, scratch: Path) -> Iterator[Row]:
    yield from measure_launch(scratch)
    driver.open(save_photo(scratch / "small.jpg", 500, 375))
    yield from measure_strokes(driver, "500×375")
    driver.press("Ctrl+Shift+Z")
    yield from measure_drag(driver, "masks")
    yield from measure_sliders(driver)
    yield from measure_large_photo(driver, scratch)
    for kind, name in (("pose", "poses"), ("scene", "scenes")):
        driver.editor.open(None)
        driver.open(None, kind)
        yield from measure_drag(driver, name)


if __name__ == "__main__":
    with running_window() as (window_driver, scratch_folder):
        print_table(measure(window_driver, scratch_folder))
