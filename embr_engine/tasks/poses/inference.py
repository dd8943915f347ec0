"""The exact best poses: on each pyramid level from the leaves to the root, and then over all.

A placement is P×3: each part's type, x and y. Unary scores are P × T × rows × columns float32.
A labelling is P×4: each part's pyramid level (the same for all), type, x and y.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from embr_engine.tasks.poses.model import Tree
from embr_engine.tasks.poses.tree_kernels import (
    FREE,
    Tables,
    gather,
    pass_down,
    pass_messages,
    trace,
)

_NO_RELATIONS = np.empty((0, 0, 0, 0), np.float32)


class Messages:
    """What each part tells its parent: its subtree's best score for each type and cell there.

    ``pinned`` is P×2: the (x, y) that a part must take, or FREE. ``unpinned`` has the same unary
    scores and no pins; it supplies the message of every subtree that holds no pin.
    ``relations``, shaped like ``unary``, score a part's type by the cell of its parent.
    """

    def __init__(
        self,
        tree: Tree,
        unary: np.ndarray,
        pinned: np.ndarray | None = None,
        unpinned: "Messages | None" = None,
        relations: np.ndarray = _NO_RELATIONS,
    ) -> None:
        self.tree, self.unary, self.relations = tree, unary, relations
        self.pinned = np.full((len(unary), 2), FREE) if pinned is None else pinned
        is_fresh = (self.pinned[:, 0] != FREE) | (unpinned is None)
        for part in range(len(unary) - 1, 0, -1):
            is_fresh[tree.parents[part]] |= is_fresh[part]
        fresh = np.empty_like(unary)
        reused = fresh if unpinned is None else unpinned._tables.fresh
        self._tables: Tables = Tables(unary, relations, self.pinned, is_fresh, fresh, reused)
        self.root_scores: np.ndarray = pass_messages(tree, self._tables)  # T × rows × columns

    def with_pins(self, pinned: np.ndarray | None) -> "Messages":
        """Only for a level that has no pins itself."""
        if pinned is None:
            return self
        return Messages(self.tree, self.unary, pinned, self, self.relations)

    def score(self, placement: np.ndarray, unary: np.ndarray | None = None) -> float:
        score = placement_score(self.tree, self.unary if unary is None else unary, placement)
        if self.relations.size:
            _, x, y = placement[self.tree.parents[1:]].T
            chosen = self.relations[np.arange(1, len(placement)), placement[1:, 0], y, x]
            score += float(chosen.sum(dtype=float))
        return score

    def belief(self, part: int) -> np.ndarray:
        """T × rows × columns: the best score of the part's subtree."""
        belief = np.empty_like(self.unary[part])
        gather(part, self.tree.parents, self._tables, belief, FREE)
        return belief

    def edge_scores(self, part: int, parent_state: np.ndarray) -> np.ndarray:
        """T × rows × columns: what joins the part to a parent at (type, x, y)."""
        if part == 0:
            return self.tree.biases[0, 0, :, None, None].astype(float)
        (kind, x, y), (rows, columns) = parent_state, self.unary.shape[2:]
        a, b, c, d = self.tree.springs[part].T[..., None]
        dx = x + self.tree.anchors[part, :, :1] - np.arange(columns)
        dy = y + self.tree.anchors[part, :, 1:] - np.arange(rows)
        by_row = self.tree.biases[part, kind, :, None] - (c * dy + d) * dy
        if self.relations.size:
            by_row += self.relations[part, :, y, x, None]
        return by_row[:, :, None] - ((a * dx + b) * dx)[:, None]

    def max_marginals(self) -> np.ndarray:
        """P × rows × columns: the best score of a whole pose that has that part at that cell."""
        return pass_down(self.tree, self._tables).max(axis=1)

    def best(self) -> np.ndarray:
        kind, y, x = np.unravel_index(self.root_scores.argmax(), self.root_scores.shape)
        return self.trace(np.array([[kind, x, y]]))[0]

    def trace(self, roots: np.ndarray) -> np.ndarray:
        """The best placement for each of N roots (type, x, y): N×P×3."""
        return trace(self.tree, self._tables, np.ascontiguousarray(roots, np.int64))


def compile_kernels() -> None:
    """By solving a tree of two parts, with a pin, so that the first drag does not wait either."""
    springs, biases = np.ones((2, 1, 4), np.float32), np.zeros((2, 1, 1), np.float32)
    tree = Tree(np.array([-1, 0]), np.zeros((2, 1, 2), np.int64), springs, biases)
    level = Messages(tree, np.zeros((2, 1, 2, 2), np.float32))
    level.with_pins(np.array([(FREE, FREE), (0, 0)])).best()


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


def cells_near(cells: np.ndarray, shape: tuple[int, ...], reach: float) -> tuple[np.ndarray, ...]:
    """All cells within reach of N×2 (x, y): which of the N each is near, its row and its column."""
    x, y = cells.T[:, :, None, None]
    squares = (np.arange(shape[1]) - x) ** 2 + (np.arange(shape[0])[:, None] - y) ** 2
    return np.nonzero(squares <= reach**2)


class PoseSolver:
    """Keeps each level's best pose under that level's penalties, and answers with the one of
    highest original score. Under noise, it answers with the highest noisy score.

    ``levels`` are unpinned and never changed. ``pinned`` has each level's pinned cells.
    With a ``reach``, a penalty falls on all of a part's types within that many cells.
    """

    def __init__(
        self,
        levels: Sequence[Messages],
        pinned: Sequence[np.ndarray] | None = None,
        reach: float = 0.0,
    ) -> None:
        self._reach = reach
        self._levels = levels
        self._pinned = pinned
        self._changed: dict[int, np.ndarray] = {}
        self._is_noisy = False
        self._placements: dict[int, np.ndarray] = {}
        # For a level without a placement this is a bound, so most levels are never solved.
        self._scores = np.array([level.root_scores.max() for level in levels], float)

    def kept_to(self, level: int) -> Self:
        self._scores[np.arange(len(self._scores)) != level] = -np.inf
        return self

    def solve(self) -> np.ndarray:
        while (level := int(self._scores.argmax())) not in self._placements:
            placement = self._placements[level] = self._messages(level).best()
            unary = self._changed[level] if self._is_noisy else None
            self._scores[level] = self._levels[level].score(placement, unary)
        placement = self._placements[level]
        return np.column_stack([np.full(len(placement), level), placement])

    def penalise(
        self, labelling: np.ndarray, strength: float, where: np.ndarray | None = None
    ) -> None:
        level = int(labelling[0, 0])
        if level not in self._changed:
            self._changed[level] = self._levels[level].unary.copy()
        parts = np.arange(len(labelling)) if where is None else np.flatnonzero(where)
        _, kinds, x, y = labelling[parts].T
        unary = self._changed[level]
        if self._reach:
            near, y, x = cells_near(labelling[parts, 2:], unary.shape[2:], self._reach)
            unary[parts[near], :, y, x] -= strength
        else:
            unary[parts, kinds, y, x] -= strength
        self._forget(level)

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        ends = np.cumsum([level.unary.size for level in self._levels])
        for index, share in enumerate(np.split(noise((int(ends[-1]),)), ends[:-1])):
            unary = self._levels[index].unary
            self._changed[index] = np.add(unary, share.reshape(unary.shape), dtype=np.float32)
        self._is_noisy = True
        self._placements.clear()
        self._scores[:] = np.inf

    def _forget(self, level: int) -> None:
        self._placements.pop(level, None)
        self._scores[level] = np.inf

    def _messages(self, level: int) -> Messages:
        pinned = None if self._pinned is None else self._pinned[level]
        plain = self._levels[level]
        if level in self._changed:
            return Messages(plain.tree, self._changed[level], pinned, relations=plain.relations)
        return plain.with_pins(pinned)
