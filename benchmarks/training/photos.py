"""Photos with a map of their objects: VOC 2007's train and val sets, and generated drawings."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from benchmarks.public_data import DATA
from embr_engine.imaging.image import load_image
from embr_engine.imaging.resample import shrink_photo, working_shape

VOID = 255
DRAWINGS = 70


def training_photos(rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(image, object numbers) at the working size; 0 is the background."""
    for split in ("train", "val"):
        yield from voc_photos(split, rng)
    for _ in range(DRAWINGS):
        yield drawing(rng)


def voc_photos(split: str, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    folder = DATA / "voc2007"
    for name in (folder / "ImageSets" / "Segmentation" / f"{split}.txt").read_text().split():
        image = load_image(folder / "JPEGImages" / f"{name}.jpg")
        shape = working_shape(image.shape[:2])
        with Image.open(folder / "SegmentationObject" / f"{name}.png") as file:
            objects = np.array(file.resize(shape[::-1], Image.Resampling.NEAREST))
        nearest = ndimage.distance_transform_edt(
            objects == VOID, return_distances=False, return_indices=True
        )
        if rng.random() < 0.06:
            image = np.array(Image.fromarray(image).convert("L").convert("RGB"))
        yield shrink_photo(image, shape), objects[tuple(nearest)]


def drawing(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Plain shapes, as in diagrams, product shots and micrographs, which VOC lacks."""
    size = (np.exp(rng.uniform(np.log(40), np.log(380))) * rng.uniform(0.8, 1.2, 2)).astype(int)
    sheet = Image.new("L", tuple(size.tolist()))
    pen, count = ImageDraw.Draw(sheet), int(rng.integers(1, 5))
    for number in range(1, count + 1):
        centre, reach = rng.uniform(0.15, 0.85, 2) * size, rng.uniform(0.06, 0.4, 2) * size
        draw = pen.ellipse if rng.random() < 0.6 else pen.rectangle
        draw([*(centre - reach), *(centre + reach)], number)
    objects = np.array(sheet)
    colours = rng.uniform(0, 255, (count + 1, 1 if rng.random() < 0.25 else 3)) * np.ones(3)
    colours = 128 + (colours - 128) * rng.uniform(0.4, 1)
    painted = Image.fromarray(colours[objects].astype(np.uint8))
    image = np.array(painted.filter(ImageFilter.GaussianBlur(rng.choice([0, 0, 1]).item())), float)
    image += rng.normal(0, rng.choice([0, 0, 3, 8, 20]), image.shape)
    return image.clip(0, 255).astype(np.uint8), objects
