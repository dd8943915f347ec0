"""How import and export grow with the folder: ``python -m benchmarks.speed.exchange``."""

import argparse
import io
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.growth_limits import NOISE
from benchmarks.table import at_most, figure, print_table
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.formats.exchange import Report
from embr_engine.project.store import Store

WIDTH, HEIGHT, OBJECTS, VERTICES, CLASSES = 64, 48, 4, 12, 20
FORMATS = ("coco", "yolo", "labelme")


def make_photos(folder: Path, photos: int) -> Store:
    """All in one folder, and tiny, so that only the work on labels and names counts."""
    photo = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), "grey").save(photo, "JPEG")
    folder.mkdir()
    for number in range(photos):
        (folder / f"{number}.jpg").write_bytes(photo.getvalue())
    return Store(folder)


def write_coco(path: Path, photos: int) -> Path:
    angles = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    centres = np.random.default_rng(0).uniform(10, HEIGHT - 10, (photos * OBJECTS, 2))
    annotations = [
        {"id": number, "image_id": number % photos, "category_id": number % CLASSES}
        | {"segmentation": [(centre + 8 * circle).round(2).ravel().tolist()], "area": 192}
        | {"bbox": [*(centre - 8).round(2).tolist(), 16, 16], "iscrowd": 0}
        for number, centre in enumerate(centres)
    ]
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(photos)]
    categories = [{"id": number, "name": f"kind {number}"} for number in range(CLASSES)]
    content = {"images": images, "categories": categories, "annotations": annotations}
    path.write_text(json.dumps(content))
    return path


def processor_seconds(job: Callable[[], Report], photos: int) -> float:
    start = time.process_time()
    report = job()
    if report.problems or report.objects != photos * OBJECTS:
        raise RuntimeError("\n".join(report.lines() + report.problems[:3]))
    return time.process_time() - start


def measure(photos: int, formats: list[str]) -> dict[str, float]:
    """COCO is imported first, and the others from what its export wrote."""
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        store = make_photos(Path(scratch, "first"), photos)
        job = partial(import_annotations, store, write_coco(Path(scratch, "in.json"), photos))
        seconds["import coco"] = processor_seconds(job, photos)
        for name in formats:
            job = partial(export_annotations, store, name, out := Path(scratch, f"{name}-out"))
            seconds[f"export {name}"] = processor_seconds(job, photos)
            if name != "coco":
                job = partial(import_annotations, make_photos(Path(scratch, name), photos), out)
                seconds[f"import {name}"] = processor_seconds(job, photos)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs=2, default=(500, 5000), metavar="N")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    measure(5, options.formats)  # loads the libraries
    few, many = options.photos
    small, large = measure(few, options.formats), measure(many, options.formats)
    rows = []
    for job in small:
        limit = at_most(NOISE * small[job] * many / few)
        times = f"{small[job]:.1f} → {figure(large[job], '{:.1f} s', limit)}"
        rows.append((job, times, limit.text("{:.1f} s"), f"{1000 * large[job] / many:.1f} ms"))
    print_table(rows, (f"{few:,} → {many:,} photos", "processor time", "target", "a photo"))


if __name__ == "__main__":
    main()
