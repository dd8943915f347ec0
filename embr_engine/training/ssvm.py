"""A structured SVM, solved in the dual over a bounded set of cutting planes. Any task may use it.

It minimises ½‖w − w₀‖² + C · Σ over examples of max over answers of (loss + w·φ − w·φ(truth)), by
moving dual weight between two answers of one example at a time (Platt's SMO).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from embr_engine.base.compiled import kernel

_LEVELS = 127  # features are stored as int8, with a scale for each run
_STEPS_A_VISIT = 2
_TOLERANCE = 1e-3
_KEPT_WHEN_FULL = 0.8


class SparseFeatures(NamedTuple):
    """A sparse vector, as runs of consecutive weights whose lengths the SVM knows.

    Two runs either have the same position and the same start, or do not overlap.
    """

    starts: np.ndarray
    values: np.ndarray  # all runs, end to end


class _Planes(NamedTuple):
    """One row for each answer held. An example's duals add up to C."""

    examples: np.ndarray  # −1 in a free row
    is_truth: np.ndarray
    losses: np.ndarray
    duals: np.ndarray
    starts: np.ndarray
    scales: np.ndarray
    values: np.ndarray


class StructuredSvm:
    """``floors`` has each weight's least value or −∞.

    w₀ is ``prior``. By default it is the floor if there is one, else 0.
    """

    def __init__(
        self,
        floors: np.ndarray,
        run_lengths: np.ndarray,
        cost: float,
        max_bytes: float,
        prior: np.ndarray | None = None,
    ) -> None:
        prior = np.where(np.isfinite(floors), floors, 0) if prior is None else prior
        self._floors, self._prior = floors.astype(np.float32), prior.astype(np.float32)
        self._unclipped = self._prior.copy()
        self._bounds = np.concatenate([[0], np.cumsum(run_lengths)])
        self._cost = cost
        runs, width = len(run_lengths), self._bounds[-1]
        capacity = int(max_bytes / (width + 8 * runs))
        self._planes = _Planes(
            np.full(capacity, -1),
            np.zeros(capacity, bool),
            np.zeros(capacity),
            np.zeros(capacity),
            np.zeros((capacity, runs), np.int32),
            np.zeros((capacity, runs), np.float32),
            np.zeros((capacity, width), np.int8),
        )

    @property
    def weights(self) -> np.ndarray:
        return np.maximum(self._unclipped, self._floors)

    @property
    def regulariser(self) -> float:
        return 0.5 * float(np.square(self.weights - self._prior).sum(dtype=float))

    @property
    def lower_bound(self) -> float:
        """The dual objective. No weights do better on the examples with their present truths."""
        met = self.weights.astype(float) @ (self._unclipped - self._prior)
        return float(self._planes.duals @ self._planes.losses - met) + self.regulariser

    def add(
        self,
        example: int,
        truth: SparseFeatures | None,
        rivals: Sequence[tuple[SparseFeatures | None, float]],
    ) -> None:
        """Hold these (features, loss) answers too. None is the zero vector.

        ``truth`` replaces the example's earlier truth, as latent variables require.
        """
        planes = self._planes
        if np.count_nonzero(planes.examples < 0) <= len(rivals):
            self._make_room()
        free = iter(np.flatnonzero(planes.examples < 0)[: len(rivals) + 1].tolist())
        held = np.flatnonzero((planes.examples == example) & planes.is_truth)
        row = int(held[0]) if len(held) else next(free)
        dual = planes.duals[row] if len(held) else self._cost
        self._shift(row, dual - self._cost)
        self._store(row, example, truth, 0.0)
        planes.is_truth[row], planes.duals[row] = True, dual
        self._shift(row, self._cost - dual)
        for (features, loss), row in zip(rivals, free, strict=False):
            self._store(row, example, features, loss)

    def optimise(
        self, random: np.random.Generator, first: Sequence[int] = (), others: int | None = None
    ) -> float:
        """Visit the ``first`` examples, then so many others (all by default) in random order.

        Returns the duality gap over the planes held, summed as each example was met.
        """
        rows = np.flatnonzero(self._planes.examples >= 0)
        rows = rows[np.argsort(self._planes.examples[rows], kind="stable")]
        examples, starts = np.unique(self._planes.examples[rows], return_index=True)
        order = np.concatenate(
            [np.flatnonzero(np.isin(examples, first)), random.permutation(len(examples))[:others]]
        )
        limits = np.append(starts, len(rows))
        return _visit(
            self._planes, self._bounds, self._unclipped, self._floors, rows, limits, order
        )

    def prune(self) -> None:
        """Let go of the planes that carry no weight, and of the examples left with none."""
        planes = self._planes
        active = (planes.duals > 0) & ~planes.is_truth
        needed = active | (planes.is_truth & np.isin(planes.examples, planes.examples[active]))
        self._free(~needed)

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays, from which ``restore`` continues exactly."""
        end = np.flatnonzero(self._planes.examples >= 0).max(initial=-1) + 1
        rows = {name: array[:end] for name, array in self._planes._asdict().items()}
        return {"unclipped": self._unclipped, **rows}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._unclipped[:] = state["unclipped"]
        for name, array in self._planes._asdict().items():
            saved = state[name]
            array[: len(saved)] = saved

    def _store(self, row: int, example: int, features: SparseFeatures | None, loss: float) -> None:
        planes = self._planes
        planes.examples[row], planes.losses[row] = example, loss
        planes.scales[row] = 0
        if features is not None:
            scales = np.maximum.reduceat(np.abs(features.values), self._bounds[:-1]) / _LEVELS
            steps = np.repeat(np.where(scales > 0, scales, 1), np.diff(self._bounds))
            planes.starts[row], planes.scales[row] = features.starts, scales
            planes.values[row] = np.rint(features.values / steps)

    def _shift(self, row: int, amount: float) -> None:
        _add_row(self._planes, self._bounds, self._unclipped, row, amount)

    def _free(self, rows: np.ndarray) -> None:
        planes = self._planes
        planes.examples[rows], planes.is_truth[rows], planes.duals[rows] = -1, False, 0

    def _make_room(self) -> None:
        """If pruning is not enough, forget the weakest planes until their examples come again."""
        planes = self._planes
        self.prune()
        surplus = np.count_nonzero(planes.examples >= 0) - int(_KEPT_WHEN_FULL * len(planes.duals))
        rivals = np.flatnonzero((planes.examples >= 0) & ~planes.is_truth)
        truth_of = {planes.examples[row]: row for row in np.flatnonzero(planes.is_truth).tolist()}
        for row in rivals[np.argsort(planes.duals[rivals])[: max(surplus, 0)]].tolist():
            truth, dual = truth_of[planes.examples[row]], planes.duals[row]
            self._shift(row, dual)
            self._shift(truth, -dual)
            planes.duals[truth] += dual
            planes.duals[row] = 0
        self.prune()


@kernel
def _visit(
    planes: _Planes,
    bounds: np.ndarray,
    unclipped: np.ndarray,
    floors: np.ndarray,
    rows: np.ndarray,
    limits: np.ndarray,
    order: np.ndarray,
) -> float:
    gap = 0.0
    for example in order:
        answers = rows[limits[example] : limits[example + 1]]
        worth = np.empty(len(answers))
        for step in range(_STEPS_A_VISIT):
            for index, row in enumerate(answers):
                worth[index] = planes.losses[row] + _score(planes, bounds, unclipped, floors, row)
            duals = planes.duals[answers]
            if step == 0:
                gap += (duals * (worth.max() - worth)).sum()
            best, worst = worth.argmax(), np.where(duals > 0, worth, np.inf).argmin()
            excess = worth[best] - worth[worst]
            if excess < _TOLERANCE:
                break
            distance = _squared_distance(planes, bounds, answers[best], answers[worst])
            moved = min(duals[worst], excess / max(distance, 1e-12))
            planes.duals[answers[best]] += moved
            planes.duals[answers[worst]] -= moved
            _add_row(planes, bounds, unclipped, answers[best], -moved)
            _add_row(planes, bounds, unclipped, answers[worst], moved)
    return gap


@kernel
def _score(
    planes: _Planes, bounds: np.ndarray, unclipped: np.ndarray, floors: np.ndarray, row: int
) -> float:
    values, scales, starts, total = planes.values[row], planes.scales[row], planes.starts[row], 0.0
    for run in range(len(scales)):
        if scales[run] != 0:
            here, there, part = np.uint64(bounds[run]), np.uint64(starts[run]), np.float32(0)
            for index in range(np.uint64(bounds[run + 1] - bounds[run])):
                weight, floor = unclipped[there + index], floors[there + index]
                part += np.float32(values[here + index]) * (weight if weight > floor else floor)
            total += scales[run] * part
    return total


@kernel
def _add_row(
    planes: _Planes, bounds: np.ndarray, unclipped: np.ndarray, row: int, amount: float
) -> None:
    values, scales, starts = planes.values[row], planes.scales[row], planes.starts[row]
    for run in range(len(scales)):
        factor = np.float32(amount * scales[run])
        if factor != 0:
            here, there = np.uint64(bounds[run]), np.uint64(starts[run])
            for index in range(np.uint64(bounds[run + 1] - bounds[run])):
                unclipped[there + index] += factor * np.float32(values[here + index])


@kernel
def _squared_distance(planes: _Planes, bounds: np.ndarray, one: int, other: int) -> float:
    first, second, total = planes.values[one], planes.values[other], 0.0
    for run in range(len(bounds) - 1):
        first_scale, second_scale = planes.scales[one, run], planes.scales[other, run]
        overlap = np.float32(2 * (planes.starts[one, run] == planes.starts[other, run]))
        part = np.float32(0)
        for index in range(np.uint64(bounds[run]), np.uint64(bounds[run + 1])):
            a, b = first_scale * np.float32(first[index]), second_scale * np.float32(second[index])
            part += a * a + b * b - overlap * a * b
        total += float(part)
    return total
