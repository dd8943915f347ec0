"""Time to open a large folder, and how export grows: ``python -m benchmarks.export``.

Each export runs as the command, in a process of its own, so that its peak memory can be read.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from embr_engine.project.document import Document, MaskObject
from embr_engine.project.exporting import MASK_WRITERS
from embr_engine.project.pixel_mask import PixelMask
from embr_engine.project.scan import find_photos
from embr_engine.project.store import Store

WIDTH, HEIGHT, OBJECTS, PHOTOS_IN_A_SUBFOLDER = 640, 480, 8, 1000
COMMAND = (sys.executable, "-c", "from embr_engine.cli.main import main; main()")


def make_folder(folder: Path, photos: int) -> Path:
    """Copies of one photo and of its document, which has overlapping rings."""
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    objects = []
    for number in range(OBJECTS):
        distance = np.hypot(rows - 100 - 35 * number, columns - 100 - 60 * number)
        mask = PixelMask.from_array((distance > 20) & (distance < 80))
        objects.append(
            MaskObject(
                id=number, label=f"class {number}", colour="#e69f00", mask=mask, state="fixed"
            )
        )
    document = Document(width=WIDTH, height=HEIGHT, status="draft", objects=tuple(objects))
    photo, store = io.BytesIO(), Store(folder)
    Image.new("RGB", (WIDTH, HEIGHT), "grey").save(photo, "JPEG")
    for number in range(photos):
        key = f"day {number // PHOTOS_IN_A_SUBFOLDER}/IMG_{number}.jpg"
        store.document_path(key).parent.mkdir(parents=True, exist_ok=True)
        store.document_path(key).write_text(document.model_dump_json())
        store.photo_path(key).write_bytes(photo.getvalue())
    return folder


def time_export(folder: Path, format_name: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    with tempfile.TemporaryDirectory() as out:
        arguments = [*COMMAND, "export", str(folder), "--format", format_name, "-o", out]
        start = time.perf_counter()
        child = subprocess.Popen(arguments, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"The {format_name} export failed.")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def report_export(scratch: Path, photos: int) -> None:
    sizes = 1, photos, 10 * photos
    folders = [make_folder(scratch / f"export-{size}", size) for size in sizes]
    for format_name in MASK_WRITERS:
        (start_up, _), (small, small_peak), (large, large_peak) = (
            time_export(folder, format_name) for folder in folders
        )
        each = [
            1000 * (small - start_up) / (sizes[1] - 1),
            1000 * (large - start_up) / (sizes[2] - 1),
        ]
        what = f"{format_name} export of {sizes[1]:,} / {sizes[2]:,} photos"
        print(f"| {what}: time for each | {each[0]:.1f} / {each[1]:.1f} ms | equal |")
        print(f"| {what}: peak memory | {small_peak:.0f} / {large_peak:.0f} MB | flat |")


def report_opening(scratch: Path, photos: int) -> None:
    folder = make_folder(scratch / "open", photos)
    start = time.perf_counter()
    store, keys = Store(folder), find_photos(folder)
    listed = time.perf_counter()
    drafts = sum(store.summary(key).status == "draft" for key in keys)
    summarised = time.perf_counter()
    print(f"| list a folder of {len(keys):,} photos | {listed - start:.2f} s | 2 s for 20,000 |")
    print(f"| then read {drafts:,} statuses and risks | {summarised - listed:.2f} s | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listed", type=int, default=20_000, help="photos in the large folder")
    parser.add_argument("--exported", type=int, default=200, help="photos in the smaller export")
    options = parser.parse_args()
    print("| what | measured | target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        # First, since on Linux a child's peak starts from its parent's size.
        report_export(Path(scratch), options.exported)
        report_opening(Path(scratch), options.listed)


if __name__ == "__main__":
    main()
