"""The window with deep cues, from an empty cache: ``python -m benchmarks.window.masks_deep``."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.stopwatch import peak_gigabytes
from benchmarks.table import Goal, at_most, beside, print_table, timings
from benchmarks.window.driver import RIGHT, Driver
from benchmarks.window.timing import (
    CUP,
    TABLE,
    Row,
    longest,
    on_photo,
    running_window,
    save_photo,
    watching_stalls,
)
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import fetch_weights

STROKES = 10
TO_GALLERY, MEMORY = at_most(350), at_most(3)
THINKING_SECONDS = 1.0  # between strokes, in which the networks get on
PHOTOS = 3

_shifts = np.random.default_rng(0)


def stroke_to_gallery(driver: Driver) -> tuple[float, bool]:
    """Seconds from letting go to all cards painted, and whether they are deep. Then undoes it."""
    search, points = driver.app.search, CUP + _shifts.uniform(-0.03, 0.03, (len(CUP), 2))
    with driver.holding([driver.at(point) for point in on_photo(driver, points)]):
        driver.pause(0.05)
        start = time.perf_counter()
    driver.wait_until(lambda: search.gallery and search.gallery.is_complete)
    driver.paint()
    outcome = (
        time.perf_counter() - start,
        driver.gallery.search_result.problem_key.model.cues is not None,
    )
    driver.settle()
    driver.press("Ctrl+Z")
    driver.settle()
    return outcome


def mark_table(driver: Driver) -> None:
    driver.draw(*on_photo(driver, TABLE), button=RIGHT)
    driver.settle()


def strokes_until(driver: Driver, is_over: Callable[[], object], deep: bool) -> list[float]:
    outcomes = []
    while not is_over():
        outcomes.append(stroke_to_gallery(driver))
        driver.pause(THINKING_SECONDS)
    return [seconds for seconds, is_deep in outcomes if is_deep == deep]


def if_any(times: list[float], target: Goal | None = None) -> tuple[str, str]:
    return timings(times, target) if times else ("over before a stroke", "")


def measure_first_photo(driver: Driver, folder: Path) -> Iterator[Row]:
    """Both networks load and a photo is encoded, with strokes all the while."""
    encoder, gaps = driver.app.encoder, list[float]()
    driver.open(folder)
    mark_table(driver)
    start = time.perf_counter()
    with watching_stalls(gaps):
        driver.window.cues.preset("deep")
        loading = strokes_until(driver, lambda: encoder.has_networks, deep=False)
        encoding = strokes_until(driver, lambda: encoder.present_cues or encoder.has_failed, False)
    if encoder.present_cues is None:
        raise SystemExit(f"The deep cues failed: {driver.window.notices.texts}")
    yield "deep cues on → first photo encoded", *beside(time.perf_counter() - start, "{:.1f} s")
    yield "longest stall meanwhile", *longest(gaps, None)
    yield "stroke → classic gallery, while the networks load", *if_any(loading)
    yield "stroke → classic gallery, while the photo is encoded", *if_any(encoding)
    ahead = strokes_until(driver, lambda: encoder.is_idle, deep=True)
    yield "stroke → gallery, while the next photos are encoded", *if_any(ahead, TO_GALLERY)


def measure_encoded_photo(driver: Driver, name: str) -> Iterator[Row]:
    driver.settle_fully()
    mark_table(driver)
    times, are_deep = zip(*(stroke_to_gallery(driver) for _ in range(STROKES)), strict=True)
    if not all(are_deep):
        raise SystemExit(f"The deep cues failed: {driver.window.notices.texts}")
    yield f"{name}: stroke → gallery, photo already encoded", *timings(times, TO_GALLERY)


def measure(driver: Driver, scratch: Path) -> Iterator[Row]:
    (folder := scratch / "photos").mkdir()
    for index in range(PHOTOS):  # of different widths, so that the cache knows none of them
        save_photo(folder / f"{index}.jpg", 500 + index, 375)
    yield from measure_first_photo(driver, folder)
    driver.press("D")
    yield from measure_encoded_photo(driver, "500×375")
    yield "peak memory, both networks loaded", *beside(peak_gigabytes(), "{:.2f} GB", MEMORY)

    driver.open(save_photo(scratch / "large.jpg", 4000, 3000))
    yield from measure_encoded_photo(driver, "12 MP")
    driver.press("N")
    start = time.perf_counter()
    driver.draw(*on_photo(driver, [(0.555, 0.62), (0.57, 0.72)]))  # the bowl of the spoon
    driver.settle_fully()
    if driver.gallery.search_result.problem_key.depth.is_zoomed:
        yield "12 MP: stroke → zoomed mask saved", *beside(time.perf_counter() - start, "{:.1f} s")
    driver.open(None, "pose")
    driver.settle_fully()
    yield (
        "peak memory, after that photo and a pose too",
        *beside(peak_gigabytes(), "{:.2f} GB", MEMORY),
    )


def main() -> None:
    for name in (DeepCues.sam, DeepCues.dino):
        fetch_weights(name)
    with running_window() as (driver, scratch):
        os.environ["EMBR_CACHE"] = str(scratch / "cache")
        print_table(measure(driver, scratch))


if __name__ == "__main__":
    main()
