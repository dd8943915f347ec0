"""Objects to click on. Every third photo of ``coco-objects`` is held out of all fitting."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.public_data import DATA
from benchmarks.scribble_sets import Half, ScribbleCase
from embr_engine.project.marks import Stroke, rasterise

CLICK_RADIUS = 1.5
CLICKED_PHOTOS = 84  # of the tuning photos, for the readings; the rest teach the affinity
MIN_SHARE = 0.003  # of the photo, for an object to learn from
VOID = 255


def coco_objects(half: Half) -> Iterator[ScribbleCase]:
    """In order of photo, each with a click at its innermost point."""
    folder = DATA / "coco-objects"
    for index, photo in enumerate(sorted((folder / "images").iterdir())):
        if (index % 3 == 0) == (half == "held-out"):
            for path in sorted((folder / "masks").glob(f"{photo.stem}_*.png")):
                with Image.open(path) as file:
                    yield clicked("coco-objects", photo, np.array(file.convert("L")) > 127)


def click_photos() -> Iterator[list[ScribbleCase]]:
    return (list(group) for _, group in groupby(coco_objects("tuning"), lambda case: case.photo))


def voc_photos(split: str) -> list[Path]:
    names = (DATA / "voc2007" / "ImageSets" / "Segmentation" / f"{split}.txt").read_text().split()
    return [DATA / "voc2007" / "JPEGImages" / f"{name}.jpg" for name in names]


def voc_numbers(photo: Path) -> np.ndarray:
    with Image.open(photo.parents[1] / "SegmentationObject" / f"{photo.stem}.png") as file:
        return np.array(file)


def voc_objects(photo: Path) -> list[np.ndarray]:
    """Each pixel of the unlabelled rims goes to the nearest object, or to the ground."""
    numbers = voc_numbers(photo)
    nearest = ndimage.distance_transform_edt(
        numbers == VOID, return_distances=False, return_indices=True
    )
    numbers = numbers[tuple(nearest)]
    masks = (numbers == number for number in np.unique(numbers) if number)
    return [mask for mask in masks if mask.mean() > MIN_SHARE]


def box_around(truth: np.ndarray, rng: np.random.Generator) -> tuple[int, int, int, int]:
    """As a hand drags it: each side from 3% too tight to 10% too loose."""
    rows, columns = ndimage.find_objects(truth.view(np.uint8))[0]
    corners = np.array([columns.start, rows.start, columns.stop, rows.stop])
    slack = rng.uniform(-0.03, 0.1, 4) * np.tile(corners[2:] - corners[:2], 2) * (-1, -1, 1, 1)
    left, top, right, bottom = (corners + slack.astype(int)).clip(0, truth.shape[::-1] * 2).tolist()
    return left, top, right, bottom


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
