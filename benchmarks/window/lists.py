"""The list of photos at 50,000 rows, and the list of objects at 2,000.

The 50,000 photos are summaries handed to the window, with no files behind them.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QComboBox

from benchmarks.table import beside, print_table
from benchmarks.window.driver import Driver
from benchmarks.window.folder import add_objects
from benchmarks.window.timing import (
    Row,
    longest,
    running_window,
    save_photo,
    time_to_screen,
    watching_stalls,
)
from embr_engine.project.document import Status
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary

PHOTOS = 50_000
GRID = 45  # objects along each side of the photo
STATUSES: tuple[Status, ...] = "draft", "accepted", "flagged"


def stalls(driver: Driver, *steps: Callable[[], object]) -> tuple[str, str]:
    gaps: list[float] = []
    for step in steps:
        with watching_stalls(gaps):
            time_to_screen(driver, step)
            driver.settle()
    return longest(gaps)


def measure_objects(driver: Driver, folder: Path) -> Iterator[Row]:
    Store(folder).update_classes(lambda old: old.with_names(f"class {n}" for n in range(12)))
    add_objects(save_photo(folder / "crowd.jpg", 2000, 1500), GRID)
    driver.open(folder)
    name, rows, held = f"{GRID**2:,} objects", driver.panels.objects.list, Qt.KeyboardModifier

    def click(row: int, modifier: Qt.KeyboardModifier = held.NoModifier) -> Callable[[], None]:
        place = driver.within(rows, QPoint(80, 12 + 24 * row))
        return partial(driver.click, place, modifier=modifier)

    def keys(*shortcuts: str) -> list[Callable[[], None]]:
        return [partial(driver.press, shortcut) for shortcut in shortcuts]

    wheel = partial(driver.wheel, driver.within(rows), -3)
    yield f"{name}: scrolling", *stalls(driver, *[wheel] * 20)
    several = click(2), click(7, held.ShiftModifier), click(4, held.ControlModifier)
    yield f"{name}: selecting one, then several", *stalls(driver, *several)
    yield f"{name}: renaming these, and undo", *stalls(driver, *keys("Shift+2", "Ctrl+Z"))
    yield f"{name}: deleting one, and undo", *stalls(driver, *keys("Del", "Ctrl+Z"))
    yield f"{name}: renaming all", *stalls(driver, *keys("Ctrl+A", "Shift+3"))
    start = time.perf_counter()
    driver.window.commands.classes.rename("class 2", "renamed")
    driver.settle()
    yield f"{name}: renaming their class", *beside(time.perf_counter() - start, "{:.1f} s")


def measure_photos(driver: Driver) -> Iterator[Row]:
    workspace, files, name = driver.app.workspace, driver.panels.files, f"{PHOTOS:,} photos"
    summaries = {
        f"part{n // 1000}/IMG_{n:06}.jpg": Summary(
            STATUSES[n % 3],
            risk=n % 97 / 100,
            labels=tuple(f"class {n * k % 80}" for k in range(1, 8)),
            split="train" if n % 5 else "val",
        )
        for n in range(PHOTOS)
    }
    workspace.show(workspace.folder, None, list(summaries), is_whole_folder=True)
    workspace.set_summaries(summaries)
    driver.settle()
    driver.activate()

    def step_through(box: QComboBox) -> tuple[str, str]:
        keys = (partial(driver.press, key) for key in ("Down", "Down", "Down", "Home"))
        return stalls(driver, box.setFocus, *keys)

    yield f"{name}: filtering by status, queues included", *step_through(files.filter)
    yield f"{name}: filtering by class", *step_through(files.class_filter)
    yield f"{name}: filtering by split", *step_through(files.split_filter)
    letters = (partial(driver.type, letter) for letter in "img_0123")
    yield f"{name}: typing a name", *stalls(driver, files.search.setFocus, *letters)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with running_window() as (window_driver, scratch):
        table = [*measure_objects(window_driver, scratch), *measure_photos(window_driver)]
    print_table(table, ("what", "longest stall, or time", "target"))
