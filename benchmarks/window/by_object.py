"""Time the grid of 50,000 objects in the real window: ``python -m benchmarks.window.by_object``."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest

from benchmarks.table import at_most, beside, print_table, timings
from benchmarks.window.driver import Driver
from benchmarks.window.timing import (
    Row,
    longest,
    running_window,
    save_photo,
    time_to_screen,
    watching_stalls,
)
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document, Prelabel
from embr_engine.project.objects import MaskObject, StoredCard
from embr_engine.project.store import Store

PHOTOS, SIDE, ACROSS = 500, 512, 10
FRAME = at_most(33)  # ms


def write_folder(folder: Path) -> None:
    folder.mkdir()
    photo, store = save_photo(folder / "0.jpg", SIDE, SIDE).read_bytes(), Store(folder)
    store.update_classes(lambda classes: classes.with_names(["cell", "speck"]))
    discs = [np.hypot(*np.indices((40, 40)) - 20) < radius for radius in range(10, 20)]
    masks = [
        PixelMask.from_array(discs[(row + column) % len(discs)], 50 * column, 50 * row)
        for row, column in np.ndindex(ACROSS, ACROSS)
    ]
    objects = [
        MaskObject(
            id=number,
            label="cell" if number % 5 else "speck",
            colour="#e69f00",
            source="model",
            state="picked",
            start=mask,
            mask=mask,
            cards=(
                StoredCard(masks=(mask,), chance=0.9, risk=0.1),
                StoredCard(masks=(), chance=0.1, risk=0),
            ),
        )
        for number, mask in enumerate(masks, 1)
    ]
    left = Prelabel(model="", objects=len(objects), risk=0.1)
    for number, risks in enumerate(np.random.default_rng(0).random((PHOTOS, len(objects)))):
        (folder / (key := f"{number}.jpg")).write_bytes(photo)
        pairs = zip(objects, risks.round(4).tolist(), strict=True)
        rated = tuple(item.model_copy(update={"risk": risk}) for item, risk in pairs)
        document = Document(width=SIDE, height=SIDE, status="draft", prelabel=left)
        data = document.model_copy(update={"objects": rated}).model_dump_json()
        store.document_path(key).write_text(data)


def review(driver: Driver) -> Iterator[Row]:
    start, gaps = time.perf_counter(), list[float]()
    driver.press("Ctrl+G")
    window = driver.window.prelabelling.by_object
    assert window is not None
    grid = window.grid

    def press(key: str) -> None:
        QTest.keySequence(window.windowHandle(), QKeySequence(key))

    with watching_stalls(gaps):
        driver.wait_until(lambda: grid.objects.rows)
        first = time.perf_counter() - start
        driver.wait_until(lambda: window.index.is_idle)
    assert len(grid.objects.rows) == PHOTOS * ACROSS**2
    yield "the first objects show after", *beside(first, "{:.2f} s")
    yield "all are read after", *beside(time.perf_counter() - start, "{:.1f} s")
    yield "longest stall meanwhile", *longest(gaps)
    bar = grid.verticalScrollBar()
    places = [*range(0, 1200, 60), *np.linspace(0, bar.maximum(), 20).astype(int).tolist()]
    scrolls = [time_to_screen(driver, partial(bar.setValue, place)) for place in places]
    yield "a step of scrolling → its frame", *timings(scrolls, FRAME)
    yield "selecting all", *timings([time_to_screen(driver, partial(press, "Ctrl+A"))])
    press("Home")
    for _ in range(2):
        press("Shift+Down")
    driver.wait_until(lambda: grid.crops.is_idle)
    start, count = time.perf_counter(), grid.selected_count
    press("Return")
    driver.wait_until(lambda: len(grid.objects.rows) == PHOTOS * ACROSS**2 - count)
    yield f"accepting {count} objects", *beside(time.perf_counter() - start, "{:.2f} s")


def main() -> None:
    with running_window() as (driver, scratch):
        write_folder(scratch / "photos")
        driver.open(scratch / "photos")
        print_table(list(review(driver)))


if __name__ == "__main__":
    main()
