"""Noisy photos of discs and lines, with their true objects."""

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.learner import Known
from embr_engine.imaging.pixel_mask import PixelMask

COLOURS = {"red": (220, 70, 60), "green": (70, 210, 80)}


def discs(seed, radius=9, columns=4, rows=3, labels=("red", "green"), gain=1.0):
    """One to a cell of a grid, and a touching pair in every fourth."""
    rng, cell = np.random.default_rng(seed), round(5.5 * radius)
    image, objects = np.full((rows * cell, columns * cell, 3), 30.0), []
    down, across = np.ogrid[:cell, :cell]
    for number, (row, column) in enumerate(np.ndindex(rows, columns)):
        label, free = labels[rng.integers(len(labels))], np.ones((cell, cell), bool)
        y, x = cell / 2 + rng.uniform(-2, 2, 2)
        for shift in (-0.95 * radius, 0.95 * radius) if number % 4 == 0 else (0,):
            mask = free & (np.hypot(down - y, across - x - shift) < radius * rng.uniform(0.95, 1.1))
            free &= ~mask
            image[row * cell :, column * cell :][:cell, :cell][mask] = COLOURS[label]
            objects.append(Known(label, PixelMask.from_array(mask, column * cell, row * cell)))
    return exposed(gain * image, rng), objects


def lines(seed, shape=(120, 200)):
    rng = np.random.default_rng(seed)
    down, across = np.ogrid[: shape[0], : shape[1]]
    image, objects = np.full((*shape, 3), 150.0), []
    for height in (0.3, 0.7):
        mask = abs(down - height * shape[0] - 8 * np.sin(across / 15 + rng.uniform(0, 6))) < 1.5
        image[mask] = 80
        objects.append(Known("crack", PixelMask.from_array(mask)))
    return exposed(image, rng), objects


def exposed(image, rng):
    image = ndimage.gaussian_filter(image, (0.7, 0.7, 0)) + rng.normal(0, 3, image.shape)
    return image.clip(0, 255).astype(np.uint8)


def masks(objects, label=None):
    return [one.mask for one in objects if label in (None, one.label)]
