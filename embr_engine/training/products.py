"""Matrix products whose left factor is the windows of an image, which are never copied out.

BLAS needs them copied, and is slow on matrices this narrow. This kernel keeps 6×16 sums in
registers, which fits AVX2, AVX-512 and NEON alike.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from embr_engine.base.compiled import kernel

ROWS, LANES = 6, 16
_BLOCK_ROWS, _BLOCK_TERMS = 32 * ROWS, 144  # so that both factors stay in the nearest cache


class Windows:
    """A matrix with a row for each side×side window of N×H×W×C images, ``step`` apart."""

    def __init__(self, images: np.ndarray, side: int, step: int = 1) -> None:
        self._flat = np.ascontiguousarray(images, np.float32).ravel()
        self._corners, self._taps = _offsets(images.shape, side, step)
        self._shape = len(images), *((length - side) // step + 1 for length in images.shape[1:3])

    def times(self, matrix: np.ndarray, biases: np.ndarray | None = None) -> np.ndarray:
        """As images again."""
        result = _product(self._flat, self._corners, self._taps, matrix, biases)
        return result.reshape(*self._shape, -1)

    def transposed_times(self, images: np.ndarray) -> np.ndarray:
        matrix = images.reshape(-1, images.shape[-1])
        return _product(self._flat, self._taps, self._corners, matrix, None)


@lru_cache(64)
def _offsets(shape: tuple[int, ...], side: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each window's first value, and from there to each of its values."""
    count, height, width, channels = shape
    places = channels * np.arange(count * height * width).reshape(count, height, width)
    corners = places[:, : height - side + 1 : step, : width - side + 1 : step]
    return corners.flatten(), (places[0, :side, :side, None] + np.arange(channels)).flatten()


def _product(
    flat: np.ndarray,
    rows: np.ndarray,
    terms: np.ndarray,
    matrix: np.ndarray,
    biases: np.ndarray | None,
) -> np.ndarray:
    """``flat[rows[:, None] + terms] @ matrix + biases``."""
    if len(matrix) != len(terms):  # the kernel checks no index
        raise ValueError(f"{len(terms)} columns cannot multiply {len(matrix)} rows.")
    width = matrix.shape[1]
    if spare := -width % LANES:
        matrix = np.hstack([matrix, np.zeros((len(matrix), spare), np.float32)])
    start = np.zeros(width + spare, np.float32)
    if biases is not None:
        start[:width] = biases
    result = np.empty((len(rows) + ROWS, width + spare), np.float32)
    _multiply(result, flat, rows, terms, np.ascontiguousarray(matrix, np.float32), start)
    return result[: len(rows), :width]


@kernel
def _multiply(
    result: np.ndarray,
    flat: np.ndarray,
    rows: np.ndarray,
    terms: np.ndarray,
    matrix: np.ndarray,
    start: np.ndarray,
) -> None:
    width, offsets = matrix.shape[1], np.empty(ROWS, np.intp)
    for top in range(0, len(rows), _BLOCK_ROWS):
        bottom = min(top + _BLOCK_ROWS, len(rows))
        for first in range(0, len(terms), _BLOCK_TERMS):
            count = min(_BLOCK_TERMS, len(terms) - first)
            for row in range(top, bottom, ROWS):
                for number in range(ROWS):  # the last row is repeated to fill a tile
                    offsets[number] = rows[min(row + number, bottom - 1)]
                for lane in range(0, width, LANES):
                    _tile(result, flat, offsets, terms, matrix, start, (row, lane, first, count))  # type: ignore[call-arg]


@intrinsic
def _tile(
    typing_context: Any,
    result: Any,
    flat: Any,
    offsets: Any,
    terms: Any,
    matrix: Any,
    start: Any,
    place: Any,
) -> Any:
    """Adds some terms to a tile of ``result``. Numba would not keep the sums in registers."""
    return types.void(result, flat, offsets, terms, matrix, start, place), _build_tile


def _build_tile(context: Any, builder: Any, signature: Any, values: Any) -> None:
    result, flat, offsets, terms, matrix, start = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:-1], values[:-1], strict=True)
    )
    row, lane, first, count = cgutils.unpack_tuple(builder, values[-1])
    width, whole = builder.extract_value(matrix.shape, 1), row.type
    vector, lanes = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
    )

    def lanes_at(array: Any, line: Any) -> Any:
        address = builder.gep(array.data, [builder.add(builder.mul(line, width), lane)])
        return builder.bitcast(address, vector.as_pointer())

    def item(pointer: Any, index: Any) -> Any:
        return builder.load(builder.gep(pointer, [index]))

    is_first, biases = builder.icmp_signed("==", first, whole(0)), lanes_at(start, whole(0))
    targets = [lanes_at(result, builder.add(row, whole(number))) for number in range(ROWS)]
    sums = [
        cgutils.alloca_once_value(
            builder, builder.load(builder.select(is_first, biases, target), align=4)
        )
        for target in targets
    ]
    windows = [builder.gep(flat.data, [item(offsets.data, whole(n))]) for n in range(ROWS)]
    with cgutils.for_range(builder, count) as loop:
        term = builder.add(first, loop.index)
        offset, factors = item(terms.data, term), builder.load(lanes_at(matrix, term), align=4)
        for window, total in zip(windows, sums, strict=True):
            one = builder.insert_element(vector(None), item(window, offset), lanes.element(0))
            spread = builder.shuffle_vector(one, one, lanes(None))
            builder.store(builder.call(multiply_add, [spread, factors, builder.load(total)]), total)
    for target, total in zip(targets, sums, strict=True):
        builder.store(builder.load(total), target, align=4)
