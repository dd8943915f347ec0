"""Single passes over a map of marks, which may have many millions of pixels and few marks."""

import numpy as np

from embr_engine.base.compiled import as_input, exact_kernel


def window_of(marks: np.ndarray, value: int) -> tuple[slice, slice] | None:
    """The rows and columns that hold this value, in a map of bytes or flags."""
    down, across = (np.zeros(side, bool) for side in marks.shape)
    _flag_lines(as_input(marks.view(np.uint8)), np.uint8(value), down, across)
    rows, columns = np.flatnonzero(down).tolist(), np.flatnonzero(across).tolist()
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)) if rows else None


def least_marks(marks: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The least value above 0 in each block between these bounds, or else 0."""
    least = np.zeros((len(rows) - 1, len(columns) - 1), np.uint8)
    line = np.empty(marks.shape[1], np.uint8)
    _fill_least(as_input(marks.astype(np.uint8, copy=False)), rows, columns, line, least)
    return least


def compile_kernels() -> None:
    """Ahead of the first stroke."""
    window_of(np.zeros((1, 1), bool), True)
    least_marks(np.zeros((1, 1), np.uint8), np.arange(2), np.arange(2))


@exact_kernel
def _flag_lines(marks: np.ndarray, value: np.uint8, rows: np.ndarray, columns: np.ndarray) -> None:
    for row in range(len(rows)):
        line, is_found = marks[row], False
        for column in range(len(columns)):
            is_found |= line[column] == value
        rows[row] = is_found
        for column in range(len(columns) if is_found else 0):
            columns[column] |= line[column] == value


@exact_kernel
def _fill_least(
    marks: np.ndarray, rows: np.ndarray, columns: np.ndarray, line: np.ndarray, least: np.ndarray
) -> None:
    for row in range(least.shape[0]):
        # Less 1, unmarked wraps round to 255 and loses to every mark.
        for x in range(len(line)):
            line[x] = 255
        for y in range(rows[row], rows[row + 1]):
            source = marks[y]
            for x in range(len(line)):
                line[x] = min(line[x], np.uint8(source[x] - 1))
        for column in range(least.shape[1]):
            lowest = np.uint8(255)
            for x in range(np.uint64(columns[column]), np.uint64(columns[column + 1])):
                lowest = min(lowest, line[x])
            least[row, column] = np.uint8(lowest + 1)
