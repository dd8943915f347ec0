"""An image at many scales."""

import math
from collections.abc import Iterator

import numpy as np

from embr_engine.base.compiled import kernel
from embr_engine.tasks.poses.hog import hog
from embr_engine.tasks.poses.model import HogModel

MIN_CELLS = 5  # along the shorter side of the smallest level


def level_count(shape: tuple[int, ...], model: HogModel) -> int:
    octaves = math.log2(min(shape[:2]) / (MIN_CELLS * model.cell_size))
    return 1 + math.floor(model.levels_per_octave * octaves)


def feature_pyramid(image: np.ndarray, model: HogModel, levels: int) -> Iterator[np.ndarray]:
    """Padded HOG maps. Level i is of the image at 2^(−i / levels_per_octave) times its size."""
    image = image.astype(np.float64)
    octave = model.levels_per_octave
    images: list[np.ndarray] = []
    for level in range(levels):
        if level < octave:
            images.append(shrink(image, 2 ** (-level / octave)))
        else:
            images[level % octave] = _halve(_halve(images[level % octave]))
        yield hog(images[level % octave], model.cell_size, model.filter_side - 1)


def cell_centres(cells: np.ndarray, filter_side: int) -> np.ndarray:
    """Where a filter at these response cells is centred, in cells from the image's edge."""
    return cells + 2 - filter_side / 2


def shrink(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize float64 H×W×3 by averaging over areas. Sizes are rounded half up."""
    if scale == 1:
        return image
    height, width = (int(side * scale + 0.5) for side in image.shape[:2])
    return _average(_average(image, height), width)


@kernel
def _average(image: np.ndarray, length: int) -> np.ndarray:
    """Resize the first axis, and swap it with the second."""
    result = np.zeros((image.shape[1], length, 3))
    step = image.shape[0] / length
    for target in range(length):
        start, end = target * step, (target + 1) * step
        for source in range(int(start), min(math.ceil(end), image.shape[0])):
            share = (min(end, source + 1) - max(start, source)) / step
            _add_row(image, source, result, target, share)
    return result


@kernel
def _halve(image: np.ndarray) -> np.ndarray:
    """Halve the first axis with a binomial filter, and swap it with the second."""
    length = (image.shape[0] + 1) // 2
    result = np.zeros((image.shape[1], length, 3))
    for target in range(length):
        for tap, weight in enumerate((1, 4, 6, 4, 1)):
            source = min(max(2 * target + tap - 2, 0), image.shape[0] - 1)
            _add_row(image, source, result, target, weight / 16)
    return result


@kernel
def _add_row(image: np.ndarray, row: int, result: np.ndarray, column: int, share: float) -> None:
    for index in range(image.shape[1]):
        for colour in range(3):
            result[index, column, colour] += share * image[row, index, colour]
