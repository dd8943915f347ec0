"""Exact lists of poses over all levels: the next best, and the best that differ in some part."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.prepared import PreparedPerson

_FIRST_CHOICES = 16

Pinned = Sequence[np.ndarray] | None


def ranked(levels: Sequence[Messages], pinned: Pinned) -> Iterator[np.ndarray]:
    """Every labelling from the best down, by Lawler's partition with the parts taken in order.

    A labelling is its predecessor with one part moved to its next choice, all earlier parts kept,
    and all later ones at their best. Its score is the predecessor's less that part's regret.
    """
    level_at = cache(
        lambda level: _Choices(levels[level].with_pins(pinned[level] if pinned else None))
    )
    tickets = count()
    # A level starts as its unpinned score, which is a bound, so most levels are never opened.
    queue: list[tuple[float, int, int, _Step | None]] = [
        (-float(level.root_scores.max()), next(tickets), index, None)
        for index, level in enumerate(levels)
    ]
    heapq.heapify(queue)
    while queue:
        cost, _, level, step = heapq.heappop(queue)
        choices = level_at(level)
        if step is None:
            blank = np.zeros((len(choices.level.unary), 3), np.int64)
            offers = [(-float(choices.level.root_scores.max()), _Step(blank, 0, 0))]
        else:
            placement = choices.completed(step)
            yield np.insert(placement, 0, level, axis=1)
            later = (_Step(placement, part, 1) for part in range(step.part + 1, len(placement)))
            steps = step._replace(rank=step.rank + 1), *later
            offers = [(cost + choices.regret(each), each) for each in steps]
        for offer, following in offers:
            if offer < np.inf:
                heapq.heappush(queue, (offer, next(tickets), level, following))


def max_diverse(person: PreparedPerson, pinned: Pinned) -> Iterator[np.ndarray]:
    """Park and Ramanan's N-best: each is the best pose with a part whose square overlaps that
    part's square in no earlier pose. A pinned part never counts as such."""
    levels = person.levels
    open_level = cache(lambda level: _Clearings(person, level, pinned[level] if pinned else None))
    bounds = np.array([level.root_scores.max() for level in levels], float)
    earlier: list[np.ndarray] = []
    is_exact = np.zeros(len(levels), bool)
    labelling = next(ranked(levels, pinned))
    while True:
        yield labelling
        earlier.append(labelling)
        is_exact[:] = False
        while not is_exact[level := int(bounds.argmax())]:
            bounds[level], is_exact[level] = open_level(level).best_score(earlier), True
        if bounds[level] == -np.inf:
            return
        labelling = np.insert(open_level(level).best_placement(), 0, level, axis=1)


class _Step(NamedTuple):
    placement: np.ndarray  # only the parts before ``part`` count
    part: int
    rank: int


class _Choices:
    """For each part and state of its parent, the part's best states in order, found on demand."""

    def __init__(self, level: Messages) -> None:
        self.level = level
        self._belief: Callable[[int], np.ndarray] = cache(level.belief)
        self._sorted: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}

    def completed(self, step: _Step) -> np.ndarray:
        placement, rank = step.placement.copy(), step.rank
        for part in range(step.part, len(placement)):
            states, _ = self._best_first(_Step(placement, part, rank))
            placement[part], rank = states[rank], 0
        return placement

    def regret(self, step: _Step) -> float:
        """What the step's choice scores less than the one before it."""
        _, scores = self._best_first(step)
        return scores[step.rank - 1] - scores[step.rank] if step.rank < len(scores) else np.inf

    def _best_first(self, step: _Step) -> tuple[np.ndarray, np.ndarray]:
        part = step.part
        above = step.placement[self.level.tree.parents[part]] if part else np.zeros(3, np.int64)
        key = part, *above.tolist()
        if key not in self._sorted or len(self._sorted[key][1]) <= step.rank:
            scores = self._belief(part) + self.level.edge_scores(part, above)
            flat = scores.ravel()
            wanted = min(max(2 * step.rank, _FIRST_CHOICES), len(flat))
            good = np.flatnonzero(flat >= np.partition(flat, -wanted)[-wanted].clip(-1e30))
            # Ties keep their order when the list is made again, longer.
            good = good[np.argsort(-flat[good], kind="stable")]
            kinds, y, x = np.unravel_index(good, scores.shape)
            self._sorted[key] = np.column_stack([kinds, x, y]), flat[good]
        return self._sorted[key]


class _Clearings:
    """A level's best score with each part at each cell that is clear of the earlier poses."""

    def __init__(self, person: PreparedPerson, level: int, pinned: np.ndarray | None) -> None:
        self._person, self._level = person, level
        self._messages = person.levels[level].with_pins(pinned)
        self._scores = self._messages.max_marginals()
        self._scores[self._messages.pinned[:, 0] >= 0] = -np.inf
        centres = person.cell_points(np.indices(self._scores.shape[:0:-1]).T, level)
        self._x, self._y = np.ascontiguousarray(centres.transpose(2, 0, 1))
        self._poses_seen = 0

    def best_score(self, earlier: Sequence[np.ndarray]) -> float:
        person, sizes = self._person, self._person.cell_sizes
        for labelling in earlier[self._poses_seen :]:
            level = labelling[0, 0]
            x, y = person.cell_points(labelling[:, 2:], level).T[..., None, None]
            # Squares that only touch are clear of each other, whatever the rounding.
            across, down = (sizes[level] + sizes[self._level]) * (person.part_side / 2 - 1e-6)
            self._scores[(np.abs(self._x - x) < across) & (np.abs(self._y - y) < down)] = -np.inf
        self._poses_seen = len(earlier)
        return float(self._scores.max())

    def best_placement(self) -> np.ndarray:
        part, y, x = np.unravel_index(self._scores.argmax(), self._scores.shape)
        pinned = self._messages.pinned.copy()
        pinned[part] = x, y
        return self._person.levels[self._level].with_pins(pinned).best()
