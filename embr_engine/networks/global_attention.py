"""Attention of many queries to many keys, in runs small enough for the processor's cache.

Neighbouring queries attend to much the same few keys. So where keys are many, a tile of queries
can make do with an importance sample of them: a few of its queries score all the keys, each key is
kept with a chance that grows with those scores, and one that is kept counts 1 / chance times.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from embr_engine.networks.graph import Graph
from embr_engine.networks.layers import attend
from embr_engine.networks.runtime import OnStep, run_all

TILE_SIDE = 16
PROBE_STEP = 4  # every so many queries, down and across, score all the keys
SAMPLED_SHARE = 0.25  # of the keys, at most, beside the tile's own
UNIFORM_SHARE = 0.25  # of the sample, which is spread evenly for the sake of the other queries


class GlobalAttention:
    """Queries, keys, values and results are heads × tokens × channels."""

    def __init__(self) -> None:
        graph = Graph()
        self._exact = graph.compile(attend(*(graph.input(name, 1, None, None) for name in "qkv")))

        graph = Graph()
        scores = graph.input("q", None, None).op("Gemm", graph.input("k", None, None), transB=1)
        self._importance = graph.compile(scores.op("Softmax").op("ReduceL2", [0], keepdims=0))

        graph = Graph()
        queries, keys, values = (graph.input(name, None, None) for name in "qkv")
        scores = queries.op("Gemm", keys, graph.input("log_weights", None), transB=1)
        self._weighted = graph.compile(scores.op("Softmax") @ values)

    def exact(
        self, projected: Sequence[np.ndarray], parts: Sequence[slice], on_step: OnStep
    ) -> np.ndarray:
        queries, keys, values = projected
        results = np.empty_like(queries)

        def run(task: tuple[int, slice]) -> None:
            head, part = slice(task[0], task[0] + 1), task[1]
            found = self._exact(q=queries[head, part], k=keys[head], v=values[head])
            results[head, part] = found[0]

        run_all(run, list(product(range(len(queries)), parts)), on_step)
        return results

    def sampled(self, projected: Sequence[np.ndarray], columns: int, on_step: OnStep) -> np.ndarray:
        """For tokens that lie on a grid of that many columns."""
        queries, keys, values = projected
        results, grid = np.empty_like(queries), np.arange(queries.shape[1]).reshape(-1, columns)

        def run(task: tuple[int, ...]) -> None:
            head, top, left = task
            tile = grid[top : top + TILE_SIDE, left : left + TILE_SIDE]
            middle = min(PROBE_STEP, *tile.shape) // 2
            own, probes = tile.ravel(), tile[middle::PROBE_STEP, middle::PROBE_STEP].ravel()
            (importance,) = self._importance(q=queries[head, probes], k=keys[head])
            kept, chances = sample_keys(importance, own)
            (results[head, own],) = self._weighted(
                q=queries[head, own],
                k=keys[head].take(kept, axis=0),
                v=values[head].take(kept, axis=0),
                log_weights=-np.log(chances, dtype=np.float32),
            )

        corners = (range(0, size, TILE_SIDE) for size in grid.shape)
        run_all(run, list(product(range(len(queries)), *corners)), on_step)
        return results


def sample_keys(importance: np.ndarray, certain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kept keys, and the chance that each had. The sample is systematic, so it repeats."""
    relative = importance.astype(float)
    relative[certain] = 0
    relative /= relative.mean() + 1e-30
    chances = np.minimum(SAMPLED_SHARE * (UNIFORM_SHARE + (1 - UNIFORM_SHARE) * relative), 1)
    chances[certain] = 1
    kept = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    return kept, chances[kept]
