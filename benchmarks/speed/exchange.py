"""How import and export grow with the folder: ``python -m benchmarks.speed.exchange``."""

import argparse
import io
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.speed.growth_limits import costs_beside_limits
from benchmarks.stopwatch import Cost, peak_gigabytes
from benchmarks.table import print_table
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.formats.exchange import Report
from embr_engine.project.store import Store

WIDTH, HEIGHT, OBJECTS, VERTICES, CLASSES = 64, 48, 4, 12, 20
FORMATS = ("coco", "yolo", "labelme")
SETTLING_SECONDS = 2  # a photo that is newer is read again at each use

Job = Callable[..., Report]


def make_photos(folder: Path, photos: int) -> Path:
    """All in one folder, and tiny, so that only the work on labels and names counts."""
    photo = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), "grey").save(photo, "JPEG")
    folder.mkdir()
    for number in range(photos):
        (folder / f"{number}.jpg").write_bytes(photo.getvalue())
    return folder


def write_coco(path: Path, photos: int) -> Path:
    """Piece by piece, as a job's peak of memory is never below that of this process."""
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    centres = np.random.default_rng(0).uniform(10, HEIGHT - 10, (photos * OBJECTS, 2))
    annotations = (
        {"id": number, "image_id": number % photos, "category_id": number % CLASSES}
        | {"segmentation": [(centre + 8 * circle).round(2).ravel().tolist()], "area": 192}
        | {"bbox": [*(centre - 8).round(2).tolist(), 16, 16], "iscrowd": 0}
        for number, centre in enumerate(centres)
    )
    images = ({"id": number, "file_name": f"{number}.jpg"} for number in range(photos))
    categories = [{"id": number, "name": f"kind {number}"} for number in range(CLASSES)]
    with path.open("w") as file:
        file.write(f'{{"categories": {json.dumps(categories)}')
        for name, records in (("images", images), ("annotations", annotations)):
            file.write(f', "{name}": [')
            file.writelines("," * bool(at) + json.dumps(each) for at, each in enumerate(records))
            file.write("]")
        file.write("}")
    return path


def cost_here(job: Job, folder: Path, arguments: tuple[object, ...], photos: int) -> Cost:
    """Processor time, and the rise of this process's peak."""
    start, peak = time.process_time(), peak_gigabytes()
    report = job(Store(folder), *arguments)
    if report.problems or report.objects != photos * OBJECTS:
        raise RuntimeError("\n".join(report.lines() + report.problems[:3]))
    return Cost(time.process_time() - start, peak_gigabytes() - peak)


def cost_apart(*task: Any) -> Cost:
    """In a new process that has loaded its libraries, as a command knows nothing of the last."""
    time.sleep(SETTLING_SECONDS)
    with ProcessPoolExecutor(1, get_context("spawn"), measure, (2, FORMATS, cost_here)) as pool:
        return pool.submit(cost_here, *task).result()


def measure(photos: int, formats: Sequence[str], cost: Callable[..., Cost]) -> dict[str, Cost]:
    """COCO is imported first, and the others from what its export wrote."""
    costs = {}
    with tempfile.TemporaryDirectory() as scratch:
        first = make_photos(Path(scratch, "first"), photos)
        source = write_coco(Path(scratch, "in.json"), photos)
        costs["import coco"] = cost(import_annotations, first, (source,), photos)
        for name in formats:
            with tempfile.TemporaryDirectory(dir=scratch) as own:
                out = Path(own, "out")
                costs[f"export {name}"] = cost(export_annotations, first, (name, out), photos)
                if name != "coco":
                    folder = make_photos(Path(own, "photos"), photos)
                    costs[f"import {name}"] = cost(import_annotations, folder, (out,), photos)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs=2, default=(500, 5000), metavar="N")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    few, many = options.photos
    small, large = (measure(count, options.formats, cost_apart) for count in (few, many))
    rows = [
        (
            job,
            *costs_beside_limits(small[job], large[job], many // few, many // few),
            f"{1000 * large[job].seconds / many:.1f} ms",
        )
        for job in small
    ]
    headings = "processor time", "target", "added memory", "target", "a photo"
    print_table(rows, (f"{few:,} → {many:,} photos", *headings))


if __name__ == "__main__":
    main()
