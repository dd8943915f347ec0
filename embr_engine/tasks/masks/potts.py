"""A binary Potts CRF on any graph, solved exactly by one graph cut."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count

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
        return GraphCut(self, self.clamps)

    def score(self, labelling: Labelling) -> float:
        unary = np.where(labelling, self.unary[:, 1], self.unary[:, 0]).sum()
        return float(unary - self.weights.compress(self._cut_edges(labelling)).sum())

    def boundary(self, labelling: Labelling) -> np.ndarray:
        on_boundary = np.zeros(len(labelling), bool)
        on_boundary[self.edges[self._cut_edges(labelling)]] = True
        return on_boundary

    def fullest(self) -> Labelling:
        return self.clamps >= 0

    def ranked(self) -> Iterator[Labelling]:
        """Lawler's partition (1972): what is left of a cell once its best labelling is taken
        divides by the first free node that differs from that labelling.

        Nodes come in falling order of their min-marginals. So the good cells have fixed all the
        nodes but the few most doubtful, and their graphs are tiny.
        """
        cut = self.open_solver()
        best = cut.solve()
        yield best
        free = np.flatnonzero(self.clamps == 0)
        free = free[np.argsort(-cut.flip_costs(best, free, keeping=False), kind="stable")]
        # Each split cell has one entry, for its best part not yet taken.
        queue: list[tuple[float, int, Labelling, np.ndarray]] = []
        cost, fixed = 0.0, 0
        for age in count():
            if fixed < len(free):
                costs = np.full(len(free), np.inf)
                costs[fixed:] = cost + cut.flip_costs(best, free[fixed:], keeping=True)
                heapq.heappush(queue, (costs.min(), age, best, costs))
            if not queue:
                return
            cost, parent_age, parent, costs = heapq.heappop(queue)
            flipped = int(costs.argmin())
            costs[flipped] = np.inf
            if costs.min() < np.inf:
                heapq.heappush(queue, (costs.min(), parent_age, parent, costs))
            fixed = flipped + 1
            clamps = np.where(parent, 1, -1)
            clamps[free[flipped]] *= -1
            clamps[free[fixed:]] = 0
            cut = GraphCut(self, clamps)
            best = cut.solve()
            yield best

    def _cut_edges(self, labelling: Labelling) -> np.ndarray:
        return np.not_equal(*labelling.take(self.edges).T)


class GraphCut:
    """Keeps its residual graph, so each solve pays only for what changed.

    Clamped nodes are left out of the graph: no penalty or noise can reach them.
    """

    def __init__(self, crf: PottsCrf, clamps: np.ndarray) -> None:
        self._crf = crf
        self._clamped_labels = clamps > 0
        self._free = np.flatnonzero(clamps == 0)
        self._nodes = np.arange(len(self._free))
        # What penalties or noise add in favour of the object, and how much of it the graph has.
        self._change, self._applied = np.zeros((2, len(self._free)))

        is_free = clamps == 0
        at_ends = is_free.take(crf.edges)
        near = np.flatnonzero(at_ends[:, 0] | at_ends[:, 1])  # often few: only these edges count
        (first, second), weights = crf.edges.take(near, axis=0).T, crf.weights[near]
        first_clamp, second_clamp = clamps[first], clamps[second]
        pull_of_clamps = np.bincount(first, weights * second_clamp, len(clamps))
        pull_of_clamps = pull_of_clamps + np.bincount(second, weights * first_clamp, len(clamps))
        inner = (first_clamp == 0) & (second_clamp == 0)
        node_of, weights = np.cumsum(is_free) - 1, weights[inner]

        self._graph = maxflow.GraphFloat(len(self._free), len(weights))
        self._graph.add_nodes(len(self._free))
        if len(weights):
            self._graph.add_edges(node_of[first[inner]], node_of[second[inner]], weights, weights)
        self._favour_object((crf.unary[:, 1] - crf.unary[:, 0] + pull_of_clamps)[self._free])

    def solve(self) -> Labelling:
        labelling = self._clamped_labels.copy()
        if len(self._free):
            self._favour_object(self._change - self._applied)
            self._applied = self._change
            self._graph.maxflow()
            labelling[self._free] = self._graph.get_grid_segments(self._nodes)
        return labelling

    def penalise(
        self, labelling: Labelling, strength: float, where: np.ndarray | None = None
    ) -> None:
        step = strength - 2 * strength * labelling.take(self._free)
        self._change = self._change + (step if where is None else step * where[self._free])

    def perturb(self, noise: Callable[[tuple[int, ...]], np.ndarray]) -> None:
        drawn = noise((len(self._clamped_labels), 2))[self._free]
        self._change = drawn[:, 1] - drawn[:, 0]

    def flip_costs(self, best: Labelling, nodes: np.ndarray, *, keeping: bool) -> np.ndarray:
        """The least score lost by giving each of these free nodes in turn the other label.

        ``best`` is what ``solve`` has just given, at the original scores. With ``keeping``, a node
        is held to its label there once its turn is over. Each cut reuses the last one's search
        trees (Kohli and Torr, ECCV 2006), and takes microseconds.
        """
        crf, graph = self._crf, self._graph
        ties = np.bincount(crf.edges.ravel(), crf.weights.repeat(2), len(best))
        forces = 2 * (np.ptp(crf.unary, axis=1) + ties)
        forces[best] *= -1

        def flow_after(node: int, gain: float) -> float:
            graph.add_tedge(node, max(-gain, 0), max(gain, 0))
            graph.mark_node(node)
            return graph.maxflow(reuse_trees=True)

        costs, flow = [], graph.maxflow()
        places = np.searchsorted(self._free, nodes)
        for node, force in zip(places.tolist(), forces[nodes].tolist(), strict=True):
            costs.append(flow_after(node, force) - flow)
            flow = flow_after(node, -2 * force if keeping else -force)
        return np.array(costs)

    def _favour_object(self, gain: np.ndarray) -> None:
        # The object is the sink side, and a node there pays its source capacity.
        if len(gain):
            self._graph.add_grid_tedges(self._nodes, np.maximum(-gain, 0), np.maximum(gain, 0))
