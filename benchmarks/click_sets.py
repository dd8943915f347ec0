"""Objects to click on. Every third photo of ``coco-objects`` is held out of all fitting."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import Half, ScribbleCase
from embr_engine.project.marks import Stroke, rasterise

CLICK_RADIUS = 1.5


def coco_objects(half: Half) -> Iterator[ScribbleCase]:
    """In order of photo, each with a click at its innermost point."""
    folder = DATA / "coco-objects"
    for index, photo in enumerate(sorted((folder / "images").iterdir())):
        if (index % 3 == 0) == (half == "held-out"):
            for path in sorted((folder / "masks").glob(f"{photo.stem}_*.png")):
                with Image.open(path) as file:
                    yield clicked("coco-objects", photo, np.array(file.convert("L")) > 127)


def clicked(set_name: str, photo: Path, truth: np.ndarray) -> ScribbleCase:
    scribbles = rasterise([click_on(truth)], truth.shape)
    return ScribbleCase(set_name, photo, scribbles, truth, np.zeros_like(truth))


def click_on(region: np.ndarray, rng: np.random.Generator | None = None) -> Stroke:
    """At the innermost point or, given ``rng``, anywhere at least a third as deep."""
    window = ndimage.find_objects(region.view(np.uint8))[0]
    depth = ndimage.distance_transform_edt(np.pad(region[window], 1))[1:-1, 1:-1]
    index = depth.argmax()
    if rng is not None:
        chances = (depth * (depth >= depth.max() / 3)).ravel() ** 2
        index = rng.choice(depth.size, p=chances / chances.sum())
    row, column = np.unravel_index(index, depth.shape)
    point = float(window[1].start + column + 0.5), float(window[0].start + row + 0.5)
    return Stroke(ink="object", points=(point,), radius=min(CLICK_RADIUS, depth.flat[index] - 0.5))
