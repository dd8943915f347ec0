"""``embr select`` from start to exit, and the time that each generator takes on a photo."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from skimage import data

from benchmarks.stopwatch import run_embr
from benchmarks.table import MS, at_most, beside, figure, print_table
from embr_engine.decision.candidates import CandidateSearch
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.tasks.masks.defaults import DEFAULTS, default_steering
from embr_engine.tasks.masks.model import DEFAULT_MODEL
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import MaskProblem, build_problem

COUNT, HEIGHT, WIDTH = 1000, 375, 500
RUNS = 3
TARGET = at_most(2)


def ellipses(spread: float, count: int = COUNT) -> np.ndarray:
    """Their centres and radii vary by this share of the photo."""
    rows, columns = np.ogrid[0 : 1 : HEIGHT * 1j, 0 : 1 : WIDTH * 1j]
    usual = np.repeat([0.5, 0.3], 2)
    shapes = usual + np.random.default_rng(0).uniform(-spread, spread, (count, 4))
    return np.array([((rows - y) / b) ** 2 < 1 - ((columns - x) / a) ** 2 for y, x, b, a in shapes])


def noise() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 2, (COUNT, HEIGHT, WIDTH), bool)


def select_rows(path: Path) -> Iterator[tuple[str, str, str]]:
    scores = np.random.default_rng(1).normal(size=COUNT)
    for name, make, save in (
        ("similar shapes", lambda: ellipses(0.03), np.savez),
        ("varied shapes, compressed", lambda: ellipses(0.25) * np.uint8(255), np.savez_compressed),
        ("pure noise", noise, np.savez),
    ):
        save(path, candidates=make(), scores=scores)
        seconds = [run_embr("select", path, "--loss", "iou").seconds for _ in range(RUNS)]
        yield name, *beside(float(np.median(seconds)), "{:.2f} s", TARGET)


def cup_problem() -> MaskProblem:
    photo = data.coffee()
    marks = np.zeros(photo.shape[:2], np.uint8)
    marks[90:94, 220:360] = marks[90:250, 298:302] = OBJECT
    marks[30:350, 28:32] = marks[30:350, 558:562] = BACKGROUND
    return build_problem(prepare_photo(photo, DEFAULT_MODEL), Hints(marks))


def generator_rows() -> Iterator[tuple[str, str, str, str]]:
    problem = cup_problem()
    for name in DEFAULTS.tuned:
        steering = default_steering(name)
        search, ticks = CandidateSearch(problem, steering), [time.perf_counter()]
        while len(search) < steering.candidates:
            search.advance()
            ticks.append(time.perf_counter())
        steps, distinct = 1000 * np.diff(ticks), len(search.snapshot().labellings)
        yield name, figure(steps.sum(), MS), figure(steps.max(), MS), f"{distinct} of {len(search)}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        heading = f"`embr select` on {COUNT:,} masks of {WIDTH}×{HEIGHT}", "time", "target"
        print_table(select_rows(Path(scratch, "candidates.npz")), heading)
    print_table(generator_rows(), ("generator", "all candidates", "slowest one", "distinct"))


if __name__ == "__main__":
    main()
