"""A binary Potts CRF on any graph, solved exactly by one graph cut."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import maxflow
import numpy as np

from embr_engine.decision.losses import hamming_loss, iou_loss, zero_one_loss
from embr_engine.decision.problem import Labelling, Loss


@dataclass(frozen=True, eq=False)
class PottsCrf:
    """Score = Σ unary[node, label] − Σ weight of each edge whose ends differ. Label 1 is object."""

    unary: np.ndarray  # N×2
    edges: np.ndarray  # E×2 nodes, each pair once
    weights: np.ndarray  # E, none negative
    clamps: np.ndarray  # N: +1 must be object, −1 must be background, 0 is free
    sizes: np.ndarray  # N: the pixels that each node covers

    def __post_init__(self) -> None:
        # PyMaxflow accepts these and returns nonsense.
        if not (np.isfinite(self.unary).all() and (self.weights >= 0).all()):
            raise ValueError("A Potts CRF needs finite unaries and non-negative edge weights.")

    @property
    def losses(self) -> Mapping[str, Loss]:
        return {
            "iou": partial(iou_loss, sizes=self.sizes),
            "hamming": partial(hamming_loss, sizes=self.sizes),
            "zero-one": zero_one_loss,
        }

    def open_solver(self) -> "GraphCut":
        return GraphCut(self)

    def score(self, labelling: Labelling) -> float:
        unary = np.where(labelling, self.unary[:, 1], self.unary[:, 0]).sum()
        return float(unary - self.weights.compress(self._cut_edges(labelling)).sum())

    def boundary(self, labelling: Labelling) -> np.ndarray:
        on_boundary = np.zeros(len(labelling), bool)
        on_boundary[self.edges[self._cut_edges(labelling)]] = True
        return on_boundary

    def _cut_edges(self, labelling: Labelling) -> np.ndarray:
        return np.not_equal(*labelling.take(self.edges).T)


class GraphCut:
    """Keeps its residual graph, so each solve pays only for what changed.

    Clamped nodes are left out of the graph: no penalty or noise can reach them.
    """

    def __init__(self, crf: PottsCrf) -> None:
        self._clamped_labels = crf.clamps > 0
        self._free = np.flatnonzero(crf.clamps == 0)
        self._nodes = np.arange(len(self._free))
        self._change = np.zeros(len(self._free))

        count = len(crf.clamps)
        first, second = crf.edges.T
        first_clamp, second_clamp = crf.clamps[first], crf.clamps[second]
        pull_of_clamps = np.bincount(first, crf.weights * second_clamp, count) + np.bincount(
            second, crf.weights * first_clamp, count
        )
        inner = (first_clamp == 0) & (second_clamp == 0)
        node_of = np.cumsum(crf.clamps == 0) - 1
        weights = crf.weights[inner]

        self._graph = maxflow.GraphFloat(len(self._free), len(weights))
        self._graph.add_nodes(len(self._free))
        if len(weights):
            self._graph.add_edges(node_of[first[inner]], node_of[second[inner]], weights, weights)
        self._favour_object((crf.unary[:, 1] - crf.unary[:, 0] + pull_of_clamps)[self._free])

    def solve(self) -> Labelling:
        labelling = self._clamped_labels.copy()
        if len(self._free):
            self._graph.maxflow()
            labelling[self._free] = self._graph.get_grid_segments(self._nodes)
        return labelling

    def penalise(
        self, labelling: Labelling, strength: float, where: np.ndarray | None = None
    ) -> None:
        step = np.where(labelling[self._free], -strength, strength)
        if where is not None:
            step = step * where[self._free]
        self._favour_object(step)
        self._change += step

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        drawn = noise((len(self._clamped_labels), 2))[self._free]
        change = drawn[:, 1] - drawn[:, 0]
        self._favour_object(change - self._change)
        self._change = change

    def _favour_object(self, gain: np.ndarray) -> None:
        # The object is the sink side, and a node there pays its source capacity.
        if len(gain):
            self._graph.add_grid_tedges(self._nodes, np.maximum(-gain, 0), np.maximum(gain, 0))
