"""The shape of each of many masks, and where some places lie in it."""

import numpy as np

from embr_engine.base.compiled import exact_kernel

MAX_CELLS = 96  # along a mask's longer side, when its depth is measured
MAX_PLACES = 60


def bounds(mask: np.ndarray) -> tuple[slice, slice]:
    """Of a mask that is not empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def shape_measurements(
    masks: np.ndarray, places: np.ndarray, shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    """Of K square masks that cover a photo of this shape. ``places`` are (x, y) from 0 to 1.

    People aim at the middle of what they mean, so it tells how deep the places lie.
    """
    cell = np.array(shape) / np.sqrt(shape[0] * shape[1])
    places = places[:: len(places) // MAX_PLACES + 1, ::-1] * masks.shape[1] - 0.5
    rows = np.zeros((len(masks), 13))
    for mask, row in zip(masks, rows, strict=True):
        down, across = bounds(mask) if mask.any() else (slice(0, 1), slice(0, 1))
        step = max(mask[down, across].shape) // MAX_CELLS + 1
        first = np.array([down.start, across.start]) + step // 2
        flags = mask[first[0] : down.stop : step, first[1] : across.stop : step].copy()
        row[:9] = _survey(flags, (places - first) / step + 1, step * cell)
        row[9:] = across.start, down.start, across.stop, down.stop
    most, mean, deepest, off_innermost, off_centre, area, outline, spread, pieces = rows.T[:9]
    edges, size = rows[:, 9:] / masks.shape[1], np.sqrt(area + 1)
    return {
        "shallowness": np.log(1.02 - most / deepest),
        "depth": mean / deepest,
        "off the innermost": np.log(off_innermost / deepest + 0.1).clip(max=3),
        "off centre": np.log(off_centre / size + 0.05).clip(max=2),
        "stroke length": np.log(np.hypot(*np.ptp(places, axis=0) * cell) / size + 0.1).clip(max=2),
        "size": np.log(size / masks.shape[1]),
        "thickness": np.log(deepest / size + 0.02),
        "solidity": area / (np.prod(rows[:, 11:] - rows[:, 9:11], axis=1) + 1),
        "outline": np.log(outline / size + 1),
        "spread": np.log(spread / size + 0.1),
        "pieces less holes": np.arcsinh(pieces - 1),
        **dict(zip(("left", "top", "right", "bottom"), edges.T, strict=True)),
    }


def compile_kernels() -> None:
    """Ahead of the first stroke."""
    shape_measurements(np.ones((1, 2, 2), bool), np.zeros((1, 2)), (2, 2))


@exact_kernel
def _depths(flags: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """Each cell's Euclidean distance from the unflagged ones, with a border of those added."""
    height, width = flags.shape
    upright, depths = np.zeros((height + 2, width + 2)), np.zeros((height + 2, width + 2))
    for row in range(height):
        for column in range(width):
            if flags[row, column]:
                upright[row + 1, column + 1] = upright[row, column + 1] + cell[0]
    for row in range(height, 0, -1):
        for column in range(width + 2):
            upright[row, column] = min(upright[row, column], upright[row + 1, column] + cell[0])
        for column in range(width + 2):
            least, aside = upright[row, column] ** 2, 1
            while (aside * cell[1]) ** 2 < least:  # it ends at the border
                nearer = min(upright[row, column - aside], upright[row, column + aside])
                least = min(least, nearer**2 + (aside * cell[1]) ** 2)
                aside += 1
            depths[row, column] = np.sqrt(least)
    return depths


@exact_kernel
def _survey(flags: np.ndarray, places: np.ndarray, cell: np.ndarray) -> tuple[float, ...]:
    """``places`` are (row, column) in ``_depths``. Lengths are in the units of ``cell``."""
    depths = _depths(flags, cell)
    most = mean = aim_y = aim_x = 0.0
    for index in range(len(places)):
        y, x = places[index, 0], places[index, 1]
        aim_y, aim_x = aim_y + y / len(places), aim_x + x / len(places)
        if 0 <= y < depths.shape[0] - 1 and 0 <= x < depths.shape[1] - 1:
            row, column = int(y), int(x)
            down, across = y - row, x - column
            depth = (1 - down) * (
                (1 - across) * depths[row, column] + across * depths[row, column + 1]
            ) + down * (
                (1 - across) * depths[row + 1, column] + across * depths[row + 1, column + 1]
            )
            most, mean = max(most, depth), mean + depth / len(places)
    deepest = 1e-3
    count = sum_y = sum_x = squares = outline = turns = off_innermost = 0.0
    for row in range(1, depths.shape[0]):
        for column in range(1, depths.shape[1]):
            here, above = depths[row, column] > 0, depths[row - 1, column] > 0
            before, corner = depths[row, column - 1] > 0, depths[row - 1, column - 1] > 0
            outline += (here != above) * cell[1] + (here != before) * cell[0]
            # Euler's number: cells, less pairs of neighbours, plus squares of four.
            turns += here * (1 - above - before + (above and before and corner))
            if here:
                y, x = (row - aim_y) * cell[0], (column - aim_x) * cell[1]
                count, sum_y, sum_x = count + 1, sum_y + y, sum_x + x
                squares += y * y + x * x
                if depths[row, column] > deepest:
                    deepest, off_innermost = depths[row, column], np.hypot(y, x)
    off_centre = np.hypot(sum_y, sum_x) / max(count, 1)
    spread = np.sqrt(max(squares / max(count, 1) - off_centre**2, 0))
    area = count * cell[0] * cell[1]
    return most, mean, deepest, off_innermost, off_centre, area, outline, spread, turns
