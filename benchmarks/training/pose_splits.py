"""Which people the deep pose model learns from, and which it never sees.

``python -m benchmarks.training.pose_splits DIR`` lays out the training data as in the model card.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.public_data import DATA
from embr_engine.imaging.image import load_image
from embr_engine.tasks.poses.data_sets import read_joint_file
from embr_engine.tasks.poses.training.sources import from_own_sides

# The hundred between the last two served to choose the weights of the tree and the rules for looks.
LSPET_TRAINING, LSPET_TUNING, LSPET_TEST = slice(3400), slice(3400, 3600), slice(3700, 4000)
_PERSON = 15  # VOC's class


def lspet_people(which: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Those who have enough joints labelled, with the image's sides as the models have."""
    table = read_joint_file(DATA / "lspet" / "joints.mat")
    for photo, joints in zip(table.photos[which], table.joints[which], strict=True):
        assert photo is not None
        if (person := from_own_sides(photo, joints)).is_usable:
            yield load_image(photo), person.joints


def lay_out(folder: Path) -> None:
    lspet, voc = DATA / "lspet", DATA / "voc2007"
    masks = sorted((voc / "SegmentationClass").glob("*.png"))
    empty = [mask.stem for mask in masks if _PERSON not in np.asarray(Image.open(mask))]
    for name, files in {
        "parse": list((DATA / "parse").iterdir()),
        "lspet": [lspet / "joints.mat", *sorted((lspet / "images").iterdir())[LSPET_TRAINING]],
        "no-people": [voc / "JPEGImages" / f"{stem}.jpg" for stem in empty],
    }.items():
        (folder / name).mkdir(parents=True)
        for file in files:
            (folder / name / file.name).symlink_to(file.resolve())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    lay_out(Path(sys.argv[1]))
