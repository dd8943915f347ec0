"""The longest stall of the window while a photo with very many objects is edited.

Run ``python -m benchmarks.window.crowded``. Each edit is watched until its answer is on disk.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPoint

from benchmarks.table import print_table
from benchmarks.window.driver import MIDDLE, Driver, Point
from benchmarks.window.timing import Row, longest, running_window, save_photo, watching_stalls
from embr_engine.imaging.polygons import fill_rings
from embr_engine.project.classes import palette_colour
from embr_engine.project.objects import MaskObject
from embr_engine.project.shapes import as_shape_object
from embr_engine.project.store import Store

WIDTH, HEIGHT = 2000, 1500
VERTICES = 24
CLASSES = 3
REPEATS = 5


def save_crowded_photo(folder: Path, sort: str, count: int) -> list[Point]:
    """Blobs that touch their neighbours, as cells do. Returns their centres."""
    folder.mkdir()
    save_photo(folder / "crowded.jpg", WIDTH, HEIGHT)
    columns = math.ceil(math.sqrt(count * WIDTH / HEIGHT))
    cell, rng = WIDTH / columns, np.random.default_rng(0)
    centres = [((n % columns + 0.5) * cell, (n // columns + 0.5) * cell) for n in range(count)]
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    circle, objects = np.column_stack([np.cos(angles), np.sin(angles)]), []
    for number, centre in enumerate(centres, 1):
        ring = (centre + circle * cell * rng.uniform(0.45, 0.55, (VERTICES, 1))).round(2)
        mask, kind = fill_rings([ring], (HEIGHT, WIDTH)), int(rng.integers(CLASSES))
        fields = {"label": f"cell {kind}", "colour": palette_colour(kind), "source": "import"}
        item = MaskObject.model_validate(
            {"id": number, "start": mask, "mask": mask, "state": "fixed", **fields}
        )
        parts = [ring] if sort == "polygon" else [[ring.min(axis=0), ring.max(axis=0)]]
        form = "polygon" if sort == "polygon" else "box"
        objects.append(item if sort == "mask" else as_shape_object(item, form, parts))  # type: ignore[arg-type]
    file = Store(folder).open("crowded.jpg")
    file.save(file.document.model_copy(update={"objects": tuple(objects), "status": "draft"}))
    return centres


def edits(driver: Driver, place: Point) -> Iterator[tuple[str, Callable[[], object]]]:
    """In order, at one object. Together they leave it where it was."""
    x, y = place
    rows = driver.panels.objects.list

    def drag(places: list[QPoint], **how: object) -> None:
        with driver.holding(places[:1], **how):  # type: ignore[arg-type]
            for each in places[1:]:
                driver.move(each)
                driver.pause(0.008)

    def with_tool(key: str, *points: Point) -> Callable[[], None]:
        def use() -> None:
            driver.press(key)
            driver.pause(0.008)
            drag([driver.at(point) for point in points])

        return use

    def look_around() -> None:
        for notch in (1, 1, -1, -1):
            driver.wheel(driver.at(place), notch)
            driver.pause(0.008)
        drag([driver.at(place) + QPoint(5 * step, 0) for step in range(8)], button=MIDDLE)
        driver.press("Ctrl+F")

    yield "select", with_tool("Z", place)
    yield "drag", with_tool("Z", *((x + 4 * step, y) for step in range(8)))
    yield "undo", lambda: driver.press("Ctrl+Z")
    yield "stroke", with_tool("B", (x - 8, y), (x + 8, y))
    yield "undo", lambda: driver.press("Ctrl+Z")
    yield "delete", lambda: driver.press("Del")
    yield "undo", lambda: driver.press("Ctrl+Z")
    yield "the list", lambda: driver.wheel(driver.within(rows), -3)
    yield "the list", lambda: driver.click(driver.within(rows))
    yield "zoom and pan", look_around


def measure(driver: Driver, scratch: Path, count: int, sorts: list[str]) -> Iterator[Row]:
    for sort in sorts:
        centres = save_crowded_photo(scratch / sort, sort, count)
        driver.open(scratch / sort)
        gaps: dict[str, list[float]] = {}
        for row in np.random.default_rng(1).choice(count, REPEATS, replace=False):
            for name, do in edits(driver, centres[row]):
                with watching_stalls(gaps.setdefault(name, [])):
                    do()
                    driver.pause(0.02)
                    driver.settle()
        for name, found in gaps.items():
            yield f"{count:,} objects, each a {sort}: {name}, longest stall", *longest(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=2000)
    parser.add_argument("--sorts", nargs="+", choices=(all_sorts := ["mask", "polygon", "box"]))
    arguments = parser.parse_args()
    with running_window() as (window_driver, scratch_folder):
        chosen = arguments.sorts or all_sorts
        print_table(measure(window_driver, scratch_folder, arguments.objects, chosen))
