"""The public scribble data sets, each split into a half for tuning and a half for reporting."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from benchmarks.measures import mask_iou
from embr_engine.base.errors import EmbrError
from embr_engine.formats.masks import load_scribbles
from embr_engine.imaging.image import is_image_name

Half = Literal["tuning", "held-out"]
HALVES: tuple[Half, Half] = ("tuning", "held-out")

# name: the set's folder, and the folder of its strokes
SCRIBBLE_SETS = {
    "sparse": ("grabcut", "scribbles-sparse"),
    "dense": ("grabcut", "scribbles-dense"),
    "voc": ("voc-objects", "scribbles"),
}


@dataclass(frozen=True, eq=False)
class ScribbleCase:
    set_name: str
    photo: Path
    scribbles: np.ndarray
    truth: np.ndarray
    ignored: np.ndarray

    def iou(self, mask: np.ndarray) -> float:
        return mask_iou(mask, self.truth, self.ignored)


def read_scribble_cases(data: Path, half: Half) -> list[ScribbleCase]:
    """Photos alternate between the halves in order of name, so no photo is in both."""
    cases = []
    for set_name, (folder, strokes) in SCRIBBLE_SETS.items():
        if not (data / folder).is_dir():
            raise EmbrError(f"There is no data set at {data / folder}.")
        photos = sorted(p for p in (data / folder / "images").iterdir() if is_image_name(p.name))
        for photo in photos[HALVES.index(half) :: 2]:
            with Image.open(data / folder / "masks" / f"{photo.stem}.png") as file:
                levels = np.array(file.convert("L"))
            scribbles = load_scribbles(data / folder / strokes / f"{photo.stem}.png")
            cases.append(ScribbleCase(set_name, photo, scribbles, levels == 255, levels == 128))
    return cases
