"""Greedy pasting (Carreira, Caseiro, Batista and Sminchisescu, ECCV 2012). It is not exact.

Each proposal is a variable, whose label is 0 if it is left out and otherwise its class.
"""

from collections.abc import Callable

import numpy as np

from embr_engine.base.compiled import as_input, exact_kernel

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
        self._original, self._table = table, table.astype(float, order="C")
        self._by_region = as_input(weighted.T.astype(np.float32))
        self._covered, self._rise = covered, float(rise)
        self._hidden = weighted[:, covered].sum(axis=1, dtype=np.float32)

    def solve(self) -> np.ndarray:
        table, labelling = self._table, np.zeros(len(self._table), np.int16)
        classes = 1 + table[:, 1:].argmax(axis=1)
        margins = table[np.arange(len(table)), classes] - table[:, 0]
        covered, hidden = self._covered.copy(), self._hidden.copy()
        _paste(margins, classes, self._by_region, covered, hidden, self._rise, labelling)
        return labelling

    def penalise(
        self, labelling: np.ndarray, strength: float, where: np.ndarray | None = None
    ) -> None:
        rows = np.arange(len(labelling)) if where is None else np.flatnonzero(where)
        self._table[rows, labelling[rows]] -= strength

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        self._table = self._original + noise(self._original.shape)


def compile_kernels() -> None:
    """Ahead of the first scene."""
    GreedySolver(np.zeros((1, 2)), np.ones((1, 1)), np.zeros(1, bool), 0).solve()


@exact_kernel
def _paste(
    margins: np.ndarray,
    classes: np.ndarray,
    by_region: np.ndarray,
    covered: np.ndarray,
    hidden: np.ndarray,
    rise: float,
    labelling: np.ndarray,
) -> None:
    for taken in range(min(MAX_PASTED, len(margins))):
        best, highest = -1, taken * rise
        for index in range(len(margins)):
            if hidden[index] <= MAX_HIDDEN and margins[index] > highest:
                best, highest = index, margins[index]
        if best < 0:
            return
        labelling[best] = classes[best]
        for region in range(len(covered)):
            if by_region[region, best] > 0 and not covered[region]:
                covered[region] = True
                for index in range(len(hidden)):
                    hidden[index] += by_region[region, index]
