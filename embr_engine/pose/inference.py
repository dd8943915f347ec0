"""The exact best poses on one pyramid level, by dynamic programming from the leaves to the root.

The kernels share one file because numba renews its cache file by file.

A placement is P×3: each part's type, x and y. Unary scores are P × T × rows × columns float32.
"""

from typing import NamedTuple

import numpy as np

from embr_engine.pose.compiled import kernel
from embr_engine.pose.model import Tree

FREE = -1  # in place of a pinned cell
_SHIFTS_AT_ONCE = 4
_FINITE_LEAST = np.float32(-1e30)  # stands in for −∞ in a difference


class _Tables(NamedTuple):
    unary: np.ndarray
    pinned: np.ndarray
    is_fresh: np.ndarray  # for each part: is its message in ``fresh``, or in ``reused``?
    fresh: np.ndarray
    reused: np.ndarray


class Messages:
    """What each part tells its parent: its subtree's best score for each type and cell there.

    ``pinned`` is P×2: the (x, y) that a part must take, or FREE. ``unpinned`` has the same unary
    scores and no pins; it supplies the message of every subtree that holds no pin.
    """

    def __init__(
        self,
        tree: Tree,
        unary: np.ndarray,
        pinned: np.ndarray | None = None,
        unpinned: "Messages | None" = None,
    ) -> None:
        self.unary = unary
        self._tree = tree
        pinned = np.full((len(unary), 2), FREE) if pinned is None else pinned
        is_fresh = (pinned[:, 0] != FREE) | (unpinned is None)
        for part in range(len(unary) - 1, 0, -1):
            is_fresh[tree.parents[part]] |= is_fresh[part]
        fresh = np.empty_like(unary)
        reused = fresh if unpinned is None else unpinned._tables.fresh
        self._tables: _Tables = _Tables(unary, pinned, is_fresh, fresh, reused)
        self.root_scores: np.ndarray = _pass_messages(tree, self._tables)  # T × rows × columns

    def best(self) -> np.ndarray:
        kind, y, x = np.unravel_index(self.root_scores.argmax(), self.root_scores.shape)
        return self.trace(np.array([[kind, x, y]]))[0]

    def trace(self, roots: np.ndarray) -> np.ndarray:
        """The best placement for each of N roots (type, x, y): N×P×3."""
        return _trace(self._tree, self._tables, np.ascontiguousarray(roots, np.int64))


def stretches(tree: Tree, placement: np.ndarray) -> np.ndarray:
    """P×4: what each part's spring multiplies, −(dx², dx, dy², dy). Zero for the root."""
    cells = placement[:, 1:]
    anchors = tree.anchors[np.arange(len(placement)), placement[:, 0]]
    dx, dy = (cells[tree.parents] + anchors - cells).T
    terms = -np.stack([dx * dx, dx, dy * dy, dy], axis=1)
    terms[0] = 0
    return terms


def parent_types(tree: Tree, placement: np.ndarray) -> np.ndarray:
    return np.where(tree.parents < 0, 0, placement[tree.parents, 0])


def placement_score(tree: Tree, unary: np.ndarray, placement: np.ndarray) -> float:
    parts, (kinds, x, y) = np.arange(len(placement)), placement.T
    return float(
        unary[parts, kinds, y, x].sum(dtype=float)
        + (tree.springs[parts, kinds] * stretches(tree, placement)).sum()
        + tree.biases[parts, parent_types(tree, placement), kinds].sum(dtype=float)
    )


@kernel
def _pass_messages(tree: Tree, tables: _Tables) -> np.ndarray:
    parents, anchors, springs, biases = tree
    parts, types, rows, columns = tables.unary.shape
    cells = rows * columns
    belief = np.empty((types, rows, columns), np.float32)
    reached = np.empty((types, cells), np.float32)
    margin = cells + _SHIFTS_AT_ONCE * max(rows, columns)
    padded = np.full(cells + 2 * margin, -np.inf, np.float32)
    source, result = padded[margin:-margin], np.empty(cells, np.float32)
    for part in range(parts - 1, 0, -1):
        if not tables.is_fresh[part]:
            continue
        _gather(part, parents, tables, belief)
        for kind in range(types):
            a, b, c, d = springs[part, kind]
            _transpose(belief[kind].reshape(cells), source, rows)
            _transform(padded, result, columns, anchors[part, kind, 0], a, b)
            _transpose(result, source, columns)
            _transform(padded, reached[kind], rows, anchors[part, kind, 1], c, d)
        for parent_kind in range(types):
            message = tables.fresh[part, parent_kind].reshape(cells)
            message[:] = -np.inf
            for kind in range(types):
                offers, bias = reached[kind], biases[part, parent_kind, kind]
                for cell in range(cells):
                    message[cell] = _greater(message[cell], offers[cell] + bias)
    _gather(0, parents, tables, belief)
    for kind in range(types):
        belief[kind] += biases[0, 0, kind]
    return belief


@kernel
def _message(tables: _Tables, part: int) -> np.ndarray:
    return tables.fresh[part] if tables.is_fresh[part] else tables.reused[part]


@kernel
def _gather(part: int, parents: np.ndarray, tables: _Tables, belief: np.ndarray) -> None:
    """Set ``belief`` to the best score of the part's subtree, for each of its types and cells."""
    total, own = belief.reshape(belief.size), tables.unary[part].reshape(belief.size)
    for index in range(len(total)):
        total[index] = own[index]
    for child in range(part + 1, len(parents)):
        if parents[child] == part:
            message = _message(tables, child).reshape(belief.size)
            for index in range(len(total)):
                total[index] += message[index]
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
        result[cell] = _greater(further, _FINITE_LEAST) - _greater(nearer, _FINITE_LEAST)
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
def _trace(tree: Tree, tables: _Tables, roots: np.ndarray) -> np.ndarray:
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
        _gather(part, parents, tables, belief)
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
                for y in range(rows):
                    fixed = biases[part, parent_kind, kind] + _spring(rest_y - y, c, d)
                    if ceilings[kind] + fixed + b * b / (4 * a) < floor:
                        continue
                    for x in range(columns):
                        score = belief[kind, y, x] + fixed + _spring(rest_x - x, a, b)
                        if score > best:
                            best = score
                            placement[part, 0], placement[part, 1], placement[part, 2] = kind, x, y
    return placements
