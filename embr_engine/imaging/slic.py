"""SLIC (Achanta et al., 2012): k-means on place and colour, each centre searching only nearby.

It gives the very labels of scikit-image's ``slic``, on which the shipped networks were fitted, in
a fraction of the time. So the order and the precision of each sum matter here.
"""

import numpy as np
from skimage.util import regular_grid

from embr_engine.base.compiled import exact_kernel

ROUNDS = 4
MIN, MAX = 0.25, 3  # of a superpixel, as shares of the mean size
_UNSEEN = -1
_NEIGHBOURS = (0, 1), (0, -1), (1, 0), (-1, 0)
# Rows are searched in whole vectors: a loop's last few steps would cost more than all the rest.
_LANES = 8


def slic(colours: np.ndarray, count: int, compactness: float) -> np.ndarray:
    """h×w labels from 0, each one connected, for 3×h×w float32 colours.

    ``compactness`` is the difference in colour that weighs as much as one step between centres.
    """
    shape, spread = colours.shape[1:], np.ptp(colours) or 1
    planes = np.pad(colours - colours.min(), ((0, 0), (0, 0), (0, _LANES)))
    planes /= spread
    planes *= 1 / (compactness / spread)

    grid = regular_grid((1, *shape), count)[1:]
    starts = np.meshgrid(np.arange(shape[0])[grid[0]], np.arange(shape[1])[grid[1]], indexing="ij")
    centres = np.zeros((starts[0].size, 5), np.float32)  # y, x and colour
    centres[:, :2] = np.reshape(starts, (2, -1)).T
    closeness = np.float32(1 / max(way.step or 1 for way in grid) ** 2)
    reach = (2 * (way.step or 1) for way in regular_grid((1, *shape), len(centres))[1:])
    reach_down, reach_across = map(np.float32, reach)

    nearest = np.zeros(planes.shape[1:], np.int32)
    for _ in range(ROUNDS):
        distances = np.full(nearest.shape, np.inf, np.float32)
        _claim(planes, centres, reach_down, reach_across, closeness, distances, nearest)
        sums = np.zeros((len(centres), 6), np.float32)
        _sum_members(planes, nearest, sums)
        # A centre without members is out of the game, and keeps its number.
        centres = np.divide(
            sums[:, :5], sums[:, 5:], out=np.full_like(sums[:, :5], np.nan), where=sums[:, 5:] > 0
        )

    size = shape[0] * shape[1] / len(centres)
    labels, piece = np.full(shape, _UNSEEN, np.int32), np.empty((int(MAX * size), 2), np.int32)
    _number_pieces(nearest, int(MIN * size), piece, labels)
    return labels


@exact_kernel
def _claim(
    planes: np.ndarray,
    centres: np.ndarray,
    reach_down: np.float32,
    reach_across: np.float32,
    closeness: np.float32,
    distances: np.ndarray,
    nearest: np.ndarray,
) -> None:
    height, width, one = planes.shape[1], planes.shape[2] - _LANES, np.float32(1)
    for number in range(len(centres)):
        y, x, first, second, third = centres[number]
        if y != y:
            continue
        left, right = max(int(x - reach_across), 0), min(int(x + reach_across + one), width)
        # Unsigned indices spare the test for negative ones, which would stop vectorisation.
        span = np.uint64((right - left + _LANES - 1) // _LANES * _LANES)
        for row in range(max(int(y - reach_down), 0), min(int(y + reach_down + one), height)):
            down = y - np.float32(row)
            for offset in range(span):
                column = np.uint64(left) + offset
                across = x - np.float32(np.int32(column))
                a = planes[0, row, column] - first
                b = planes[1, row, column] - second
                c = planes[2, row, column] - third
                distance = (down * down + across * across) * closeness + (a * a + b * b + c * c)
                before = distances[row, column]
                is_nearer = (distance < before) & (np.int32(column) < np.int32(right))
                distances[row, column] = distance if is_nearer else before
                nearest[row, column] = np.int32(number) if is_nearer else nearest[row, column]


@exact_kernel
def _sum_members(planes: np.ndarray, nearest: np.ndarray, sums: np.ndarray) -> None:
    """Each centre's sums of y, x, the colours, and 1."""
    for row in range(planes.shape[1]):
        for column in range(planes.shape[2] - _LANES):
            number = nearest[row, column]
            sums[number, 0] += np.float32(row)
            sums[number, 1] += np.float32(column)
            for channel in range(3):
                sums[number, 2 + channel] += planes[channel, row, column]
            sums[number, 5] += np.float32(1)


@exact_kernel
def _number_pieces(nearest: np.ndarray, least: int, piece: np.ndarray, labels: np.ndarray) -> None:
    """Flood each connected piece, as far as ``piece`` has room. A small one joins a neighbour."""
    (height, width), label = labels.shape, 0
    for top in range(height):
        for left in range(width):
            if labels[top, left] != _UNSEEN:
                continue
            labels[top, left], piece[0, 0], piece[0, 1] = label, top, left
            size, done, neighbour = 1, 0, label
            while done < size:
                for down, across in _NEIGHBOURS:
                    y, x = piece[done, 0] + down, piece[done, 1] + across
                    if size == len(piece) or not (0 <= y < height and 0 <= x < width):
                        continue
                    if labels[y, x] == _UNSEEN and nearest[y, x] == nearest[top, left]:
                        labels[y, x], piece[size, 0], piece[size, 1] = label, y, x
                        size += 1
                    elif labels[y, x] != _UNSEEN and labels[y, x] != label:
                        neighbour = labels[y, x]
                done += 1
            if size >= least:
                label += 1
            else:
                for index in range(size):
                    labels[piece[index, 0], piece[index, 1]] = neighbour
