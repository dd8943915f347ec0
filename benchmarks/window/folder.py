"""The window on a large folder and a crowded photo.

Run ``python -m benchmarks.window.folder``. Linux only.
"""

import os
import resource
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint

from benchmarks.table import at_most, beside, print_table, timings
from benchmarks.window.driver import MIDDLE, Driver
from benchmarks.window.timing import (
    CUP,
    Row,
    longest,
    on_photo,
    running_window,
    save_photo,
    time_to_screen,
    watching_stalls,
)
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import palette_colour
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store

PHOTOS, SUBFOLDERS = 20_000, 20
VISITS = 100  # the window keeps the histories of 40
GRID = 10  # objects along each side of the crowded photo


def make_folder(folder: Path) -> Path:
    """Hard links to one photo in each subfolder, of which every second has a document."""
    for index in range(PHOTOS):
        part, number = divmod(index, PHOTOS // SUBFOLDERS)
        first = folder / f"part{part}" / "0.jpg"
        annotations = first.parent / "embr-annotations"
        if number == 0:
            first.parent.mkdir(parents=True)
            add_objects(save_photo(first, 500, 375), 1)
            continue
        os.link(first, first.with_name(f"{number}.jpg"))
        if number % 2 == 0:
            os.link(annotations / "0.jpg.json", annotations / f"{number}.jpg.json")
    return folder


def add_objects(photo: Path, grid: int) -> Path:
    file = Store(photo.parent).open(photo.name)
    document = file.document
    width, height = document.width // grid, document.height // grid
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    for index in range(grid**2):
        left, top = index % grid * width, index // grid * height
        line = tuple(
            (left + width * x, top + height / 2) for x in np.linspace(0.3, 0.7, 30).tolist()
        )
        item = MaskObject(
            id=index + 1,
            label=f"class {index % 12}",
            colour=palette_colour(index),
            marks=(Stroke(ink="object", points=line, radius=3),),
            mask=PixelMask.from_array(rows**2 + columns**2 < 0.9, left, top),
            risk=0.1,
            state="picked",
        )
        document = document.with_object(item)
    file.save(document.model_copy(update={"status": "draft"}))
    return photo


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def measure_opening(driver: Driver, folder: Path) -> Iterator[Row]:
    start = time.perf_counter()
    driver.window.commands.opener.open([folder])
    driver.wait_until(lambda: len(driver.app.listing.keys) == PHOTOS and driver.canvas.pyramid)
    driver.paint()
    listed = time.perf_counter() - start
    yield f"{PHOTOS:,} photos: listed, the first shown", *beside(listed, "{:.2f} s", at_most(2))
    gaps: list[float] = []
    with watching_stalls(gaps):
        driver.wait_until(lambda: (store := driver.app.workspace.store) and not store.awaits_moves)
        followed = time.perf_counter() - start
        driver.settle()
    yield "renames followed, so that unlabelled photos take edits", *beside(followed, "{:.1f} s")
    yield "every status read, in the background", *beside(time.perf_counter() - start, "{:.1f} s")
    yield "longest stall meanwhile", *longest(gaps)
    place, frames = driver.within(driver.panels.files.list), []
    for _ in range(150):
        frames.append(time_to_screen(driver, partial(driver.wheel, place, -3)))
        driver.pause(0.008)
    yield "a frame of scrolling the list", *timings(frames)


def measure_visits(driver: Driver) -> Iterator[Row]:
    moves, memory = [], []
    for _ in range(VISITS):
        driver.pause(0.15)
        driver.settle()
        memory.append(resident_megabytes())
        start = time.perf_counter()
        driver.press("D")
        driver.wait_until(lambda: driver.canvas.pyramid)
        driver.paint()
        moves.append(time.perf_counter() - start)
        driver.draw(*on_photo(driver, CUP))
    yield "D pressed → the prepared photo shown", *timings(moves, at_most(100))
    visits = [VISITS // 2, 3 * VISITS // 4, VISITS]
    yield (
        f"memory after {' / '.join(map(str, visits))} photos, a stroke on each",
        " / ".join(f"{memory[visit - 1]:.0f}" for visit in visits) + " MB",
        "flat",
    )


def measure_crowd(driver: Driver, scratch: Path) -> Iterator[Row]:
    driver.open(add_objects(save_photo(scratch / "crowd.jpg", 2000, 1500), GRID))
    name, centre = f"{GRID**2} objects on 3 MP", driver.within(driver.canvas)
    places = [centre + QPoint(3 * step, step) for step in range(40)]
    with driver.holding(places[:1], MIDDLE):
        pans = [time_to_screen(driver, partial(driver.move, place)) for place in places[1:]]
    yield f"{name}: a frame of panning", *timings(pans)
    switches, strokes = [], []
    gaps: list[float] = []
    for _ in range(10):
        with watching_stalls(gaps):
            switches.append(time_to_screen(driver, partial(driver.press, "S")))
            driver.settle()
            with driver.holding(places[:2]):
                driver.pause(0.02)
                start = time.perf_counter()
            driver.wait_until(lambda: driver.app.search.gallery)
            driver.paint()
            strokes.append(time.perf_counter() - start)
            driver.settle()
    yield f"{name}: selecting another", *timings(switches)
    yield f"{name}: stroke released → first mask", *timings(strokes)
    yield f"{name}: longest stall", *longest(gaps)


def measure(driver: Driver, scratch: Path) -> Iterator[Row]:
    folder = make_folder(scratch / "photos")
    driver.open(None)
    yield from measure_opening(driver, folder)
    yield from measure_visits(driver)
    yield from measure_crowd(driver, scratch)


if __name__ == "__main__":
    with running_window() as (window_driver, scratch_folder):
        print_table(measure(window_driver, scratch_folder))
