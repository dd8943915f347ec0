"""The best pose over all pyramid levels, while the unary scores change.

A labelling is P×4: each part's pyramid level (the same for all), type, x and y.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from embr_engine.tasks.poses.inference import Messages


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
            rows, columns = np.arange(unary.shape[2])[:, None], np.arange(unary.shape[3])
            squares = (columns - x[:, None, None]) ** 2 + (rows - y[:, None, None]) ** 2
            near, y, x = np.nonzero(squares <= self._reach**2)
            unary[parts[near], :, y, x] -= strength
        else:
            unary[parts, kinds, y, x] -= strength
        self._placements.pop(level, None)
        self._scores[level] = np.inf

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        ends = np.cumsum([level.unary.size for level in self._levels])
        for index, share in enumerate(np.split(noise((int(ends[-1]),)), ends[:-1])):
            unary = self._levels[index].unary
            self._changed[index] = np.add(unary, share.reshape(unary.shape), dtype=np.float32)
        self._is_noisy = True
        self._placements.clear()
        self._scores[:] = np.inf

    def _messages(self, level: int) -> Messages:
        pinned = None if self._pinned is None else self._pinned[level]
        plain = self._levels[level]
        if level in self._changed:
            return Messages(plain.tree, self._changed[level], pinned, relations=plain.relations)
        return plain.with_pins(pinned)
