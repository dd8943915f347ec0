"""How well a photo's stamp tells a picture that was saved again from one that was changed."""

import tempfile
from collections import Counter
from pathlib import Path

from PIL import Image

from benchmarks.public_data import DATA
from benchmarks.table import print_table
from embr_engine.imaging.image import load_image
from embr_engine.project.photo_stamp import stamp_photo
from embr_engine.project.scan import find_photos

FOLDERS = "voc2007/JPEGImages", "cracks/images", "nuclei/images", "parse"
MAX_PHOTOS = 30  # of each folder, evenly spaced


def count_alike(folder: Path, scratch: Path) -> tuple[Counter[str], int]:
    keys = list(find_photos(folder))
    keys = keys[:: max(1, len(keys) // MAX_PHOTOS)][:MAX_PHOTOS]
    alike: Counter[str] = Counter()
    for key, other in zip(keys, [*keys[1:], keys[0]], strict=True):
        stamp, image = stamp_photo(folder / key), Image.fromarray(load_image(folder / key))
        versions = {
            "JPEG 90": (image, 90),
            "JPEG 75": (image, 75),
            "JPEG 40": (image, 40),
            "turned": (image.transpose(Image.Transpose.ROTATE_180), 90),
            "mirrored": (image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), 90),
            "replaced": (Image.fromarray(load_image(folder / other)).resize(image.size), 90),
        }
        for name, (version, quality) in versions.items():
            version.save(scratch, quality=quality)
            alike[name] += stamp.looks_like(stamp_photo(scratch))
    return alike, len(keys)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        counts = [count_alike(DATA / name, Path(scratch, "photo.jpg")) for name in FOLDERS]
    kinds, total = list(counts[0][0]), sum(photos for _, photos in counts)
    cells = (str(sum(alike[kind] for alike, _ in counts)) for kind in kinds)
    print_table([("taken for the same picture", *cells)], (f"of {total} photos", *kinds))


if __name__ == "__main__":
    main()
