"""The cheapest path through a chain of choices, by Viterbi's algorithm."""

from collections.abc import Iterable

import numpy as np


def cheapest_path(first: np.ndarray, steps: Iterable[np.ndarray]) -> list[int]:
    """One state for each link. Of equally cheap paths, it ends in the earliest state.

    ``first`` has the cost of each state of the first link. Each of ``steps`` leads to one more
    link: its [i, j] is all that it costs to go from state i to that link's state j. They are read
    one at a time, so only the way back is kept.
    """
    totals, ways_back = np.asarray(first, float), []
    for step in steps:
        through = totals[:, None] + step
        ways_back.append(through.argmin(axis=0).astype(np.int32))
        totals = through.min(axis=0)
    path = [int(totals.argmin())]
    for way_back in reversed(ways_back):
        path.append(int(way_back[path[-1]]))
    return path[::-1]
