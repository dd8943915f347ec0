"""What the inspector costs while a slider is dragged: ``python -m benchmarks.window.inspector``."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.table import MS, figure, print_table
from benchmarks.window.driver import Driver
from benchmarks.window.timing import STALL, longest, running_window, watching_stalls
from embr_engine.formats.masks import save_mask
from embr_engine.project.objects import MaskObject
from embr_gui.inspector.dock import PAGES

STEPS = 40
FRAME_SECONDS = 0.016
DRAGS = (("temperature", 200), ("diversity", 50))  # each with its M


def drag(driver: Driver, field: str) -> str:
    """The GUI thread's own time for each step, and the longest that it was not listening."""
    gaps: list[float] = []
    places = [driver.on_slider(field, share) for share in np.linspace(0.3, 0.7, STEPS + 1)]
    driver.settle()
    start = time.thread_time()
    with watching_stalls(gaps), driver.holding(places[:1]):
        for place in places[1:]:
            driver.move(place)
            driver.pause(FRAME_SECONDS)
    busy = (time.thread_time() - start) / STEPS
    driver.click(driver.within(driver.panels.steering.resets[field]))
    return f"{figure(1000 * busy, MS)} a step, stall {longest(gaps)[0]}"


def measure(driver: Driver, scratch: Path) -> Iterator[list[str]]:
    bench = driver.window.research
    driver.open(None)
    for page in ("hidden", *PAGES):
        if page == "Decision":
            session, item = driver.editor.session, driver.editor.item
            assert session and isinstance(item, MaskObject) and item.mask
            save_mask(scratch / "truth.png", item.mask.to_array(session.document.shape))
            bench.context.grader.load(scratch / "truth.png")
        row, gaps = [page, ""], list[float]()
        if page in PAGES:
            driver.settle()
            with watching_stalls(gaps):
                bench.dock.open_page(page)
                driver.settle()
            row[1] = f"stall {longest(gaps)[0]}"
        for field, count in DRAGS:
            driver.set_number("candidates", str(count))
            row.append(drag(driver, field))
        yield [*row, f"stall {STALL.text(MS)}"]


if __name__ == "__main__":
    with running_window() as (window_driver, scratch_folder):
        heading = "page", "first opened", "T dragged, M = 200", "λ dragged, M = 50", "target"
        print_table(measure(window_driver, scratch_folder), heading)
