"""Histograms of oriented gradients, as in Felzenszwalb et al. (TPAMI 2010)."""

import math
from collections.abc import Iterator

import numpy as np

from embr_engine.base.compiled import kernel
from embr_engine.tasks.poses.model import CHANNELS, HogModel

_HALF_TURN = 9  # directions in 180°
_ANGLES = np.arange(_HALF_TURN) * np.pi / _HALF_TURN
# Four decimals, as the published models were trained with: it settles ties between directions.
_ACROSS, _DOWN = np.cos(_ANGLES).round(4), np.sin(_ANGLES).round(4)
_CAP = 0.2
_TEXTURE_SCALE = 0.2357

MIN_CELLS = 5  # along the shorter side of the smallest level


def hog(image: np.ndarray, cell_size: int, padding: int) -> np.ndarray:
    """Rows × columns × CHANNELS for an H×W×3 image of 0–255 values.

    The outer ring of cells is dropped, and ``padding`` cells that mean "outside" go on each side.
    """
    histograms = _vote(np.ascontiguousarray(image, np.float64), cell_size)
    rows, columns = (max(cells - 2, 0) + 2 * padding for cells in histograms.shape[:2])
    features = np.zeros((rows, columns, CHANNELS), np.float32)
    features[..., -1] = 1
    _normalise(histograms, features, padding)
    return features


@kernel
def _vote(image: np.ndarray, cell_size: int) -> np.ndarray:
    height, width = image.shape[:2]
    rows, columns = int(height / cell_size + 0.5), int(width / cell_size + 0.5)
    # A spare ring takes the votes that fall outside.
    votes = np.zeros((rows + 2, columns + 2, 2 * _HALF_TURN))
    for y in range(1, rows * cell_size - 1):
        source_y = min(y, height - 2)
        position = (y + 0.5) / cell_size + 0.5
        row = int(position)
        lower = position - row
        for x in range(1, columns * cell_size - 1):
            source_x = min(x, width - 2)
            strongest, dx, dy = -1.0, 0.0, 0.0
            for colour in range(3):
                across = (
                    image[source_y, source_x + 1, colour] - image[source_y, source_x - 1, colour]
                )
                down = image[source_y + 1, source_x, colour] - image[source_y - 1, source_x, colour]
                if across * across + down * down > strongest:
                    strongest, dx, dy = across * across + down * down, across, down
            direction, magnitude = _nearest_direction(dx, dy), math.sqrt(strongest)
            position = (x + 0.5) / cell_size + 0.5
            column = int(position)
            right = position - column
            votes[row, column, direction] += magnitude * (1 - lower) * (1 - right)
            votes[row, column + 1, direction] += magnitude * (1 - lower) * right
            votes[row + 1, column, direction] += magnitude * lower * (1 - right)
            votes[row + 1, column + 1, direction] += magnitude * lower * right
    return votes[1:-1, 1:-1].copy()


@kernel
def _nearest_direction(dx: float, dy: float) -> int:
    best, nearest = 0.0, 0
    for direction in range(_HALF_TURN):
        agreement = _ACROSS[direction] * dx + _DOWN[direction] * dy
        if abs(agreement) > best:
            best, nearest = abs(agreement), direction + _HALF_TURN * (agreement < 0)
    return nearest


@kernel
def _normalise(histograms: np.ndarray, features: np.ndarray, padding: int) -> None:
    rows, columns = histograms.shape[:2]
    energy = np.zeros((rows, columns))
    for y in range(rows):
        for x in range(columns):
            for direction in range(_HALF_TURN):
                unsigned = histograms[y, x, direction] + histograms[y, x, direction + _HALF_TURN]
                energy[y, x] += unsigned * unsigned
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            bins, cell = histograms[y, x], features[y - 1 + padding, x - 1 + padding]
            cell[CHANNELS - 1] = 0
            for block in range(4):  # lower right, upper right, lower left, upper left
                top, left = y - block % 2, x - block // 2
                total = energy[top, left] + energy[top, left + 1]
                total += energy[top + 1, left] + energy[top + 1, left + 1]
                scale, texture = 1 / math.sqrt(total + 1e-4), 0.0
                for direction in range(2 * _HALF_TURN):
                    capped = min(bins[direction] * scale, _CAP)
                    cell[direction] += 0.5 * capped
                    texture += capped
                for direction in range(_HALF_TURN):
                    unsigned = bins[direction] + bins[direction + _HALF_TURN]
                    cell[2 * _HALF_TURN + direction] += 0.5 * min(unsigned * scale, _CAP)
                cell[3 * _HALF_TURN + block] = _TEXTURE_SCALE * texture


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
