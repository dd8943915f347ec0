"""Time the pasting mode in the real window: ``python -m benchmarks.window.scenes``."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from benchmarks.table import at_most, beside, print_table, timings
from benchmarks.window.driver import RIGHT, Driver
from benchmarks.window.timing import (
    Row,
    longest,
    on_photo,
    running_window,
    save_photo,
    time_to_screen,
    watching_stalls,
)

SIZE = 500, 375
PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
MOVES = 8  # of each kind, on each photo


def save_photos(folder: Path, is_mirrored: bool = False) -> list[Path]:
    folder.mkdir()
    for name in PHOTOS:
        photo = ImageOps.fit(Image.fromarray(getattr(data, name)()), SIZE)
        (ImageOps.mirror(photo) if is_mirrored else photo).save(folder / f"{name}.jpg", quality=90)
    return sorted(folder.iterdir())


def time_to_gallery(driver: Driver, do: Callable[[], object]) -> float:
    """Until all the candidates of a new search are painted."""
    search = driver.app.search
    earlier = search.gallery and search.gallery.search_result

    def act() -> None:
        do()
        driver.wait_until(
            lambda: (
                (gallery := search.gallery)
                and gallery.search_result is not earlier
                and gallery.is_complete
            )
        )

    seconds = time_to_screen(driver, act)
    driver.settle()
    return seconds


def work_on_photos(driver: Driver, scratch: Path) -> Iterator[Row]:
    """Each photo is opened alone, so that none is prepared ahead."""
    opening, steering, editing, hovering = [], [], [], []
    random, live = np.random.default_rng(0), driver.mode("scene").live
    for path in save_photos(scratch / "alone"):
        opening.append(time_to_gallery(driver, partial(driver.window.commands.opener.open, [path])))
        for share in np.resize([0.15, 0.85, 0.3, 0.7], MOVES):
            slide = partial(driver.click, driver.on_slider("diversity", share))
            steering.append(time_to_gallery(driver, slide))
        driver.editor.steer(driver.editor.default_steering(None))
        driver.settle()
        for x, y in random.uniform(0.2, 0.8, (MOVES // 2, 2)) * SIZE:
            hovering.append(time_to_screen(driver, partial(driver.move, driver.at((x, y)))))
            editing.append(time_to_gallery(driver, partial(driver.draw, (x, y))))
            assert live.layout and live.selected
            pasted = live.layout.middles[live.selected]
            editing.append(time_to_gallery(driver, partial(driver.draw, pasted, button=RIGHT)))
    count = driver.editor.steering.candidates
    yield "a new 500×375 photo → its gallery, cache cold", *timings(opening, at_most(2000))
    yield f"λ moved → {count} candidates on screen", *timings(steering, at_most(50))
    yield (
        f"a segment pasted or removed → {count} candidates on screen",
        *timings(editing, at_most(50)),
    )
    yield "pointer moved → its proposal on screen", *timings(hovering)


def paste_on_a_large_photo(driver: Driver, scratch: Path) -> Iterator[Row]:
    driver.open(save_photo(scratch / "large.jpg", 4000, 3000), "scene")
    gaps, times = list[float](), []
    for place in on_photo(driver, np.random.default_rng(0).uniform(0.2, 0.8, (MOVES // 2, 2))):
        with watching_stalls(gaps), ExitStack() as button:
            button.enter_context(driver.holding([driver.at(place)]))
            driver.pause(0.05)  # a hand does not press and let go within one frame
            times.append(time_to_gallery(driver, button.close))
        driver.press("Ctrl+Z")
        driver.settle()
    yield "12 MP: a segment pasted → its gallery", *timings(times)
    yield "12 MP: longest stall until it is saved", *longest(gaps)


def prelabel(driver: Driver, scratch: Path) -> Iterator[Row]:
    first, *others = save_photos(scratch / "folder", is_mirrored=True)
    driver.window.commands.opener.open([first])
    driver.settle()
    mode, gaps = driver.mode("scene"), list[float]()
    driver.window.commands.opener.open([first, *others])
    driver.wait_until(lambda: len(driver.app.workspace.keys) > 1)
    start = time.perf_counter()
    with watching_stalls(gaps):
        mode.review_actions[0].trigger()
        driver.wait_until(lambda: not driver.app.jobs.running)
    each = (time.perf_counter() - start) / len(others)
    yield "pre-labelling a new photo", *beside(each, "{:.2f} s")
    yield "longest stall while pre-labelling", *longest(gaps)


def main() -> None:
    with running_window() as (driver, scratch):
        os.environ["EMBR_CACHE"] = str(scratch / "cache")
        driver.open(None, "scene")  # the sample pays for the imports, as it does for a user
        jobs = work_on_photos, paste_on_a_large_photo, prelabel
        print_table(row for job in jobs for row in job(driver, scratch))


if __name__ == "__main__":
    main()
