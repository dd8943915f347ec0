"""Time the pose mode in the real window: ``python -m benchmarks.window.poses``."""

import math
import time
from collections.abc import Iterator

from PySide6.QtCore import QPoint

from benchmarks.table import at_most, print_table, timings
from benchmarks.window.driver import Driver
from benchmarks.window.timing import Row, longest, running_window, watching_stalls

JOINTS = ("right_wrist", "left_ankle", "head_top", "left_hip")
STEPS = 25
RADIUS = 40  # of the circle that the pointer follows, on screen


def drag_joints(driver: Driver) -> Iterator[Row]:
    """From each move of the mouse until the body solved around it is on screen."""
    solves: list[None] = []
    driver.mode("pose").live.solved.connect(lambda: solves.append(None))
    moves, releases, gaps = [], [], list[float]()
    for joint in JOINTS:
        start = driver.handle(joint)
        angles = (2 * math.pi * step / STEPS for step in range(1, STEPS))
        path = [
            start + QPoint(round(RADIUS * math.sin(a)), round(RADIUS * (1 - math.cos(a))))
            for a in angles
        ]
        with watching_stalls(gaps), driver.holding([start]):
            for place in path:
                solves.clear()
                began = time.perf_counter()
                driver.move(place)
                driver.wait_until(lambda: solves)
                driver.paint()
                moves.append(time.perf_counter() - began)
            began = time.perf_counter()
        driver.wait_until(lambda: (gallery := driver.app.search.gallery) and gallery.is_complete)
        driver.paint()
        releases.append(time.perf_counter() - began)
        driver.settle()
    yield "re-solve while dragging a pin, to the screen", *timings(moves, at_most(50))
    yield "longest stall while dragging", *longest(gaps)
    yield "letting go, to a full gallery", *timings(releases)


def main() -> None:
    with running_window() as (driver, _):
        driver.open(None, "pose")
        print_table(drag_joints(driver))


if __name__ == "__main__":
    main()
