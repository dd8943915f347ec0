"""The memory that pre-labelling holds as it goes through a large folder.

The photos are drawn and tiny, and the cues classic, so that little else counts.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.accuracy.prelabel import make_folder
from benchmarks.speed.growth_limits import NOISE_MEGABYTES
from benchmarks.table import at_most, beside, figure, print_table
from embr_engine import open_folder
from embr_engine.fewshot.learner import Known
from embr_engine.imaging.pixel_mask import PixelMask

HEIGHT, WIDTH, LABELLED = 48, 96, 5
MB = "{:.0f} MB"


def write_dots(path: Path, random: np.random.Generator) -> list[Known]:
    rows, columns = np.indices((HEIGHT, WIDTH))
    dots = [np.hypot(rows - random.integers(10, 38), columns - x) < 6 for x in range(12, WIDTH, 24)]
    grey = random.integers(20, 40, rows.shape) + 180 * np.any(dots, axis=0)
    Image.fromarray(grey.astype(np.uint8)).save(path)
    return [Known("dot", PixelMask.from_array(dot)) for dot in dots]


def memory(photos: int) -> None:
    random, process, held = np.random.default_rng(0), psutil.Process(), dict[int, float]()

    def progress(done: int = 0, total: int = 0, stage: str = "") -> None:
        if stage == "Pre-labelling":
            held[done] = process.memory_info().rss / 1e6

    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "photos")).mkdir()
        paths = [Path(scratch, f"labelled-{number}.png") for number in range(LABELLED)]
        make_folder(folder, paths, {path: write_dots(path, random) for path in paths})
        for number in range(photos):
            write_dots(folder / f"{number}.png", random)
        open_folder(folder).prelabel(cues="classic", progress=progress)
    first, *later = (held[done] for done in range(photos // 100, photos + 1))
    flat = at_most(first + NOISE_MEGABYTES)
    rows = [
        (f"after {photos // 100:,} photos", figure(first, MB), ""),
        (f"after {photos:,}", *beside(later[-1], MB, flat)),
        ("the most in between", *beside(max(later), MB, flat)),
    ]
    print_table(rows, (f"`Folder.prelabel` on photos of {WIDTH}×{HEIGHT}", "resident", "target"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["memory"])
    parser.add_argument("--photos", type=int, default=10_000)
    memory(parser.parse_args().photos)
