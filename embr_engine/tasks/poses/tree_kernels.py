"""The compiled steps of dynamic programming on the tree.

They share one file because numba renews its cache file by file.
"""

from typing import NamedTuple

import numpy as np

from embr_engine.base.compiled import kernel
from embr_engine.tasks.poses.model import Tree

FREE = -1  # in place of a pinned cell
_SHIFTS_AT_ONCE = 4
_FINITE_MIN = np.float32(-1e30)  # stands in for −∞ in a difference


class Tables(NamedTuple):
    unary: np.ndarray
    relations: np.ndarray
    pinned: np.ndarray
    is_fresh: np.ndarray  # for each part: is its message in ``fresh``, or in ``reused``?
    fresh: np.ndarray
    reused: np.ndarray


@kernel
def pass_messages(tree: Tree, tables: Tables) -> np.ndarray:
    parents, anchors, springs, biases = tree
    parts, types, rows, columns = tables.unary.shape
    cells = rows * columns
    belief = np.empty((types, rows, columns), np.float32)
    reached = np.empty((types, cells), np.float32)
    padded, result = _workspace(rows, columns)
    for part in range(parts - 1, 0, -1):
        if not tables.is_fresh[part]:
            continue
        gather(part, parents, tables, belief, FREE)
        for kind in range(types):
            anchor, spring = anchors[part, kind], springs[part, kind]
            _spread(belief[kind], reached[kind], padded, result, anchor, spring, 1)
            if tables.relations.size:
                _add(reached[kind], tables.relations[part, kind].reshape(cells))
        for parent_kind in range(types):
            message = tables.fresh[part, parent_kind].reshape(cells)
            _best_of_types(reached, biases[part, parent_kind], message)
    gather(0, parents, tables, belief, FREE)
    for kind in range(types):
        belief[kind] += biases[0, 0, kind]
    return belief


@kernel
def pass_down(tree: Tree, tables: Tables) -> np.ndarray:
    """The max-marginals of each part, type and cell."""
    parents, anchors, springs, biases = tree
    parts, types, rows, columns = tables.unary.shape
    cells = rows * columns
    outside = np.empty((parts, types, cells), np.float32)  # the best score of all other parts
    belief = np.empty((types, rows, columns), np.float32)
    flat, offered = belief.reshape(types, cells), np.empty((rows, columns), np.float32)
    padded, result = _workspace(rows, columns)
    for kind in range(types):
        outside[0, kind] = biases[0, 0, kind]
    for part in range(1, parts):
        gather(parents[part], parents, tables, belief, part)
        _add(belief.reshape(belief.size), outside[parents[part]].reshape(belief.size))
        for kind in range(types):
            _best_of_types(flat, biases[part, :, kind].copy(), offered.reshape(cells))
            if tables.relations.size:
                _add(offered.reshape(cells), tables.relations[part, kind].reshape(cells))
            anchor, spring = anchors[part, kind], springs[part, kind]
            _spread(offered, outside[part, kind], padded, result, anchor, spring, -1)
    for part in range(parts):
        gather(part, parents, tables, belief, FREE)
        _add(outside[part].reshape(belief.size), belief.reshape(belief.size))
    return outside.reshape(parts, types, rows, columns)


@kernel
def _workspace(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    margin = rows * columns + _SHIFTS_AT_ONCE * max(rows, columns)
    padded = np.full(rows * columns + 2 * margin, -np.inf, np.float32)
    return padded, np.empty(rows * columns, np.float32)


@kernel
def _spread(
    scores: np.ndarray,
    reached: np.ndarray,
    padded: np.ndarray,
    result: np.ndarray,
    anchor: np.ndarray,
    spring: np.ndarray,
    upwards: int,
) -> None:
    """The distance transform of a map: from child to parent if ``upwards`` is 1, back if −1."""
    rows, columns = scores.shape
    source = padded[(len(padded) - scores.size) // 2 :][: scores.size]
    _transpose(scores.reshape(scores.size), source, rows)
    _transform(padded, result, columns, upwards * anchor[0], spring[0], upwards * spring[1])
    _transpose(result, source, columns)
    _transform(padded, reached, rows, upwards * anchor[1], spring[2], upwards * spring[3])


@kernel
def _best_of_types(scores: np.ndarray, biases: np.ndarray, best: np.ndarray) -> None:
    best[:] = -np.inf
    for kind in range(len(biases)):
        offers, bias = scores[kind], biases[kind]
        for cell in range(len(best)):
            best[cell] = _greater(best[cell], offers[cell] + bias)


@kernel
def _add(total: np.ndarray, more: np.ndarray) -> None:
    for index in range(len(total)):
        total[index] += more[index]


@kernel
def _message(tables: Tables, part: int) -> np.ndarray:
    return tables.fresh[part] if tables.is_fresh[part] else tables.reused[part]


@kernel
def gather(
    part: int, parents: np.ndarray, tables: Tables, belief: np.ndarray, left_out: int
) -> None:
    """Set ``belief`` to the best score of the part's subtree, for each of its types and cells.

    ``left_out`` is a child whose own subtree does not count, or FREE.
    """
    total, own = belief.reshape(belief.size), tables.unary[part].reshape(belief.size)
    for index in range(len(total)):
        total[index] = own[index]
    for child in range(part + 1, len(parents)):
        if parents[child] == part and child != left_out:
            _add(total, _message(tables, child).reshape(belief.size))
    x, y = tables.pinned[part]
    if x != FREE:
        allowed = belief[:, y, x].copy()
        total[:] = -np.inf
        for kind in range(len(allowed)):
            belief[kind, y, x] = allowed[kind]


@kernel
def _transform(
    padded: np.ndarray, result: np.ndarray, rows: int, anchor: int, square: float, linear: float
) -> None:
    """The distance transform down the columns of a flattened map that has −∞ all round.

    It shifts the whole map a row at a time, which vectorises where the usual lower envelope
    cannot. It stops, exactly, where going a few rows further costs more than it gains anywhere.
    """
    cells, step = len(result), _SHIFTS_AT_ONCE
    source = padded[(len(padded) - cells) // 2 :][:cells]
    lag = min(step * (cells // rows), cells - 1)
    for cell in range(np.uint64(cells - lag)):
        further, nearer = source[cell + np.uint64(lag)], source[cell]
        result[cell] = _greater(further, _FINITE_MIN) - _greater(nearer, _FINITE_MIN)
    least_gain, most_gain = _extremes(result[: cells - lag])

    high = step
    while high < rows and _extra_cost(anchor - high, step, square, linear) < most_gain:
        high += 1
    low = -step
    while -low < rows and _extra_cost(anchor - low, -step, square, linear) < -least_gain:
        low -= 1
    result[:] = -np.inf
    for first in range(max(low + 1, 1 - rows), min(high, rows), step):
        _offer_shifts(padded, result, rows, first, anchor, square, linear)


@kernel
def _extra_cost(stretch: int, change: int, square: float, linear: float) -> float:
    return _spring(stretch + change, square, linear) - _spring(stretch, square, linear)


@kernel
def _offer_shifts(
    padded: np.ndarray,
    result: np.ndarray,
    rows: int,
    first: int,
    anchor: int,
    square: float,
    linear: float,
) -> None:
    """Let each cell take a child that lies ``first`` to ``first + 3`` rows further down."""
    columns = len(result) // rows
    # Unsigned indices spare the test for negative ones, which would stop vectorisation.
    start, step = np.uint64((len(padded) - len(result)) // 2 + first * columns), np.uint64(columns)
    a = np.float32(_spring(anchor - first, square, linear))
    b = np.float32(_spring(anchor - first - 1, square, linear))
    c = np.float32(_spring(anchor - first - 2, square, linear))
    d = np.float32(_spring(anchor - first - 3, square, linear))
    for cell in range(np.uint64(len(result))):
        at = start + cell
        near = _greater(padded[at] + a, padded[at + step] + b)
        far = _greater(padded[at + step + step] + c, padded[at + step + step + step] + d)
        result[cell] = _greater(result[cell], _greater(near, far))


@kernel
def _spring(stretch: int, square: float, linear: float) -> float:
    return -(square * stretch + linear) * stretch


@kernel
def _greater(first: float, second: float) -> float:
    return first if first > second else second


@kernel
def _extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest float32. Compared as integers, because only that vectorises."""
    bits = values.view(np.int32)
    least = greatest = _in_order(bits[0])
    for index in range(len(bits)):
        key = _in_order(bits[index])
        least, greatest = min(least, key), max(greatest, key)
    return (
        float(np.int32(_in_order(least)).view(np.float32)),
        float(np.int32(_in_order(greatest)).view(np.float32)),
    )


@kernel
def _in_order(bits: np.int32) -> np.int32:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _transpose(source: np.ndarray, result: np.ndarray, rows: int) -> None:
    height, width = np.uint64(rows), np.uint64(len(source) // rows)
    for x in range(width):
        for y in range(height):
            result[x * height + y] = source[y * width + x]


@kernel
def trace(tree: Tree, tables: Tables, roots: np.ndarray) -> np.ndarray:
    """Searches for each child's best place again: cheaper than noting it for every cell."""
    parents, anchors, springs, biases = tree
    parts, types, rows, columns = tables.unary.shape
    placements = np.zeros((len(roots), parts, 3), np.int64)
    for index in range(len(roots)):
        for field in range(3):
            placements[index, 0, field] = roots[index, field]
    belief = np.empty((types, rows, columns), np.float32)
    ceilings = np.empty(types)
    for part in range(1, parts):
        gather(part, parents, tables, belief, FREE)
        for kind in range(types):
            ceilings[kind] = _extremes(belief[kind].reshape(rows * columns))[1]
        for placement in placements:
            parent_kind, parent_x, parent_y = placement[parents[part]]
            # The message is the score to be found, but for rounding. Rows below it are skipped.
            known = _message(tables, part)[parent_kind, parent_y, parent_x]
            floor, best = known - 1e-3 * (1 + abs(known)), -np.inf
            for kind in range(types):
                a, b, c, d = springs[part, kind]
                rest_x, rest_y = (
                    parent_x + anchors[part, kind, 0],
                    parent_y + anchors[part, kind, 1],
                )
                bias = biases[part, parent_kind, kind]
                if tables.relations.size:
                    bias += tables.relations[part, kind, parent_y, parent_x]
                for y in range(rows):
                    fixed = bias + _spring(rest_y - y, c, d)
                    if ceilings[kind] + fixed + b * b / (4 * a) < floor:
                        continue
                    for x in range(columns):
                        score = belief[kind, y, x] + fixed + _spring(rest_x - x, a, b)
                        if score > best:
                            best = score
                            placement[part, 0], placement[part, 1], placement[part, 2] = kind, x, y
    return placements
