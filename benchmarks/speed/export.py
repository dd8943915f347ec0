"""How ``embr export`` grows with the folder: ``python -m benchmarks.speed.export``."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.growth_limits import FLAT, LINEAR, costs_beside_limits
from benchmarks.stopwatch import run_embr
from benchmarks.table import print_table
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store

MASK_FORMATS = ("coco", "voc", "labelme", "yolo")
WIDTH, HEIGHT, OBJECTS, PHOTOS_IN_A_SUBFOLDER = 640, 480, 8, 1000
PHOTOS = 30


def make_folder(folder: Path, photos: int, rings: int = OBJECTS) -> Path:
    """Copies of one photo and of its document, which has overlapping rings."""
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    objects = []
    for number in range(rings):
        place = number % OBJECTS + number / rings / 2
        distance = np.hypot(rows - 100 - 35 * place, columns - 100 - 60 * place)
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


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [make_folder(Path(scratch, str(size)), size) for size in (PHOTOS, 10 * PHOTOS)]
        rows = []
        for name in MASK_FORMATS:
            small, large = (
                run_embr("export", folder, "--format", name, "-o", f"{folder}-{name}")
                for folder in folders
            )
            rows.append((name, *costs_beside_limits(small, large, LINEAR, FLAT)))
    heading = f"export of {PHOTOS} → {10 * PHOTOS} photos"
    print_table(rows, (heading, "time", "target", "peak memory", "target"))


if __name__ == "__main__":
    main()
