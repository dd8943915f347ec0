"""Greedy pasting (Carreira, Caseiro, Batista and Sminchisescu, ECCV 2012). It is not exact.

Each proposal is a variable, whose label is 0 if it is left out and otherwise its class.
"""

from collections.abc import Callable

import numpy as np

MAX_HIDDEN = 0.5 + 1e-5  # of a proposal, by those taken before it; a half must survive rounding
MAX_PASTED = 60


class GreedySolver:
    def __init__(
        self, table: np.ndarray, weighted: np.ndarray, covered: np.ndarray, rise: float
    ) -> None:
        """``table`` is K×(1+C) scores, the threshold first and −∞ where a class is ruled out.

        ``weighted`` is K×N, the share of each proposal in each region, and ``covered`` flags the
        regions that are taken from the start.
        """
        self._original, self._table = table, table.copy()
        self._weighted, self._covered, self._rise = weighted, covered, rise

    def solve(self) -> np.ndarray:
        table, covered = self._table, self._covered.copy()
        classes = 1 + table[:, 1:].argmax(axis=1)
        margins = table[np.arange(len(table)), classes] - table[:, 0]
        labelling = np.zeros(len(table), np.int16)
        hidden = self._weighted[:, covered].sum(axis=1)
        for taken in range(min(MAX_PASTED, len(table))):
            margins[hidden > MAX_HIDDEN] = -np.inf
            best = margins.argmax()
            if not margins[best] > taken * self._rise:
                break
            labelling[best] = classes[best]
            new = (self._weighted[best] > 0) & ~covered
            covered |= new
            hidden += self._weighted @ new.astype(np.float32)
        return labelling

    def penalise(
        self, labelling: np.ndarray, strength: float, where: np.ndarray | None = None
    ) -> None:
        rows = np.arange(len(labelling)) if where is None else np.flatnonzero(where)
        self._table[rows, labelling[rows]] -= strength

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        self._table = self._original + noise(self._original.shape)
