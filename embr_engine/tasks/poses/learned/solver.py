"""DivMBest for scores that are log-probabilities."""

from collections.abc import Callable, Sequence

import numpy as np

from embr_engine.tasks.poses.inference import Messages, PoseSolver, cells_near

REACH = 1.0  # cells around a part that share its penalty
TEMPERING = 1.7  # a network that has seen few frames is too sure of itself
_VISIT = 0.05  # the λ that counts as one visit
_NOISE = 100  # nats for a λ of 1


class HerdingSolver(PoseSolver):
    """A place's penalty is the logarithm of its visits, and not their sum.

    So the candidates visit each place about in proportion to its chance, and a sure joint stays
    put while a doubtful one moves. Under a summed penalty all would soon move alike.
    """

    def __init__(
        self, levels: Sequence[Messages], pinned: Sequence[np.ndarray] | None, nat: float
    ) -> None:
        super().__init__(levels, pinned)
        self._nat = nat
        self._visits: dict[int, np.ndarray] = {}

    def penalise(
        self, labelling: np.ndarray, strength: float, where: np.ndarray | None = None
    ) -> None:
        level = int(labelling[0, 0])
        unary = self._levels[level].unary
        visits = self._visits.setdefault(level, np.zeros_like(unary[:, 0]))
        parts = np.arange(len(labelling)) if where is None else np.flatnonzero(where)
        near, y, x = cells_near(labelling[parts, 2:], visits.shape[1:], REACH)
        visits[parts[near], y, x] += strength / _VISIT
        penalties = np.float32(TEMPERING * self._nat) * np.log1p(visits.clip(0))
        self._changed[level] = unary - penalties[:, None]
        self._forget(level)

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        super().perturb(lambda shape: _NOISE * self._nat * noise(shape))
