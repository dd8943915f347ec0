"""Time and memory for ten times the work: ``python -m benchmarks.speed.growth [TASK ...]``.

Each row is measured in a process of its own, after a small run that loads libraries and kernels.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import growth_jobs as jobs
from benchmarks.speed.growth_limits import FLAT, LINEAR, PAIRS, costs_beside_limits
from benchmarks.stopwatch import Cost, peak_gigabytes, seconds_of
from benchmarks.table import print_table

ROUNDS = 5


class Row(NamedTuple):
    task: str
    unit: str
    make: Callable[[float, Path], jobs.Job]
    size: float
    time_need: int = LINEAR
    memory_need: int = LINEAR


ROWS = (
    Row("segment", "megapixels", jobs.mask_of_pixels, 1.2),
    Row("segment", "candidates", jobs.mask_candidates, 50),
    Row("segment", "objects", jobs.masks_of_objects, 4),
    Row("segment", "photos", jobs.folder_of_masks, 2, memory_need=FLAT),
    Row("pose", "megapixels", jobs.pose_of_pixels, 1.2),
    Row("pose", "candidates", jobs.pose_candidates, 50),
    Row("pose", "people", jobs.poses_of_people, 2),
    Row("pose", "photos", jobs.folder_of_poses, 2, memory_need=FLAT),
    Row("paste", "megapixels", jobs.scene_of_pixels, 1.2),
    Row("paste", "candidates", jobs.scene_candidates, 30, time_need=PAIRS),
    Row("paste", "photos", jobs.folder_of_scenes, 1, memory_need=FLAT),
    Row("select", "masks", jobs.listed_masks, 100, PAIRS, PAIRS),
    Row("select", "poses", jobs.listed_poses, 500, PAIRS, PAIRS),
    Row("export", "objects", jobs.export_of_objects, 10),
)


def measure(row: Row) -> list[Cost]:
    """At the row's size and at ten times that. Memory is what the job adds to the peak."""

    def seconds_at(size: float) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["EMBR_CACHE"] = scratch
            return seconds_of(row.make(size, Path(scratch)))

    seconds_at(row.size / 10)
    start = peak_gigabytes()
    sizes = row.size, 10 * row.size
    first = [Cost(seconds_at(size), peak_gigabytes() - start) for size in sizes]
    # The sizes take turns, as the machine's speed can drift by more than the limit allows.
    again = [[seconds_at(size) for size in sizes] for _ in range(ROUNDS - 1)]
    return [
        Cost(statistics.median([cost.seconds, *later]), cost.gigabytes)
        for cost, *later in zip(first, *again, strict=True)
    ]


def cells(row: Row) -> tuple[str, ...]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        small, large = process.submit(measure, row).result()
    name = f"{row.task}: {row.size:g} → {10 * row.size:,g} {row.unit}"
    return name, *costs_beside_limits(small, large, row.time_need, row.memory_need)


def main(tasks: list[str]) -> None:
    if not set(tasks) <= {row.task for row in ROWS}:
        sys.exit(f"The tasks are: {', '.join(dict.fromkeys(row.task for row in ROWS))}.")
    rows = (cells(row) for row in ROWS if not tasks or row.task in tasks)
    print_table(rows, ("ten times the work", "time", "target", "memory added", "target"))


if __name__ == "__main__":
    main(sys.argv[1:])
