"""Pointing and clicking on an encoded photo: ``python -m benchmarks.window.clicks``."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.table import at_most, print_table, timings
from benchmarks.window.driver import Driver, Point
from benchmarks.window.timing import (
    Row,
    longest,
    on_photo,
    running_window,
    save_photo,
    time_to_screen,
    watching_stalls,
)
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import fetch_weights

POINTS = 15
TO_PREVIEW, TO_CARDS = at_most(60), at_most(300)


def pointer_to_preview(driver: Driver, point: Point) -> float:
    """From outside the photo, so that no earlier preview counts."""
    driver.move(driver.within(driver.window.menuBar()))
    driver.settle()

    def point_at() -> None:
        driver.move(driver.at(point))
        driver.wait_until(lambda: driver.app.workers.solver.is_idle)

    return time_to_screen(driver, point_at)


def click_to_cards(driver: Driver, point: Point) -> tuple[float, float]:
    """Until there is a choice of cards, or there will be none; and until all are rated."""
    search = driver.app.search
    with driver.holding([driver.at(point)]):
        driver.pause(0.05)
        start = time.perf_counter()
    driver.wait_until(
        lambda: (shown := search.gallery) and (shown.is_complete or len(shown.cards) > 1)
    )
    driver.paint()
    first = time.perf_counter() - start
    driver.wait_until(lambda: driver.gallery.is_complete)
    driver.paint()
    whole = time.perf_counter() - start
    driver.press("Ctrl+Z")
    driver.settle_fully()
    return first, whole


def measure(driver: Driver, name: str) -> Iterator[Row]:
    driver.settle_fully()
    if driver.app.encoder.present_cues is None:
        raise SystemExit(f"The deep cues failed: {driver.window.notices.texts}")
    points = on_photo(driver, np.random.default_rng(0).uniform(0.15, 0.85, (POINTS, 2)))
    gaps: list[float] = []
    with watching_stalls(gaps):
        previews = [pointer_to_preview(driver, point) for point in points]
    yield f"{name}: pointer → preview", *timings(previews, TO_PREVIEW)
    yield f"{name}: longest stall meanwhile", *longest(gaps)
    first, whole = zip(*(click_to_cards(driver, point) for point in points), strict=True)
    yield f"{name}: click → first cards", *timings(first, TO_CARDS)
    yield f"{name}: click → all cards, rated", *timings(whole)


def main() -> None:
    for name in (DeepCues.sam, DeepCues.dino):
        fetch_weights(name)
    with running_window() as (driver, scratch):
        driver.window.cues.preset("deep")

        def rows() -> Iterator[Row]:
            for name, size in (("500×375", (500, 375)), ("12 MP", (4000, 3000))):
                driver.open(save_photo(scratch / f"{size[0]}.jpg", *size))
                yield from measure(driver, name)

        print_table(rows())


if __name__ == "__main__":
    main()
