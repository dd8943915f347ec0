"""A partition of the working image, and which of its parts touch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from embr_engine.base.compiled import as_input, exact_kernel
from embr_engine.imaging.resample import cells_at_centres

_LANES = 8  # floats that one instruction adds


@dataclass(frozen=True, eq=False)
class Regions:
    labels: np.ndarray  # h×w int32, from 0 to N − 1
    sizes: np.ndarray  # N pixel counts
    edges: np.ndarray  # E×2, sorted, the lower region first
    lengths: np.ndarray  # E: the pixel pairs across each shared boundary

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, planes: Iterable[np.ndarray]) -> np.ndarray:
        """C×h×w values -> N×C means over each region."""
        labels = self.labels.ravel().astype(np.intp)
        sums = [np.bincount(labels, plane.ravel(), len(self)) for plane in planes]
        return np.stack(sums, axis=1) / self.sizes[:, None]

    def grid_means(self, maps: np.ndarray) -> np.ndarray:
        """K maps that cover the image on another grid -> K×N means over each region."""
        rows, columns = map(cells_at_centres, self.labels.shape, maps.shape[1:])
        padded = -(-len(maps) // _LANES) * _LANES
        line, sums = (np.zeros((n, padded), np.float32) for n in (maps.shape[2], len(self)))
        values = as_input(maps.astype(np.float32, copy=False))
        _add_cells(as_input(self.labels), rows, columns, values, line, sums)
        return sums.T[: len(maps)] / self.sizes

    def boundary_means(self, plane: np.ndarray) -> np.ndarray:
        """h×w values -> E means over the pixels on both sides of each shared boundary."""
        pairs, edges = self._crossings
        both_sides = plane.ravel()[pairs].mean(axis=0)
        return np.bincount(edges, both_sides, len(self.edges)) / self.lengths

    @cached_property
    def _crossings(self) -> tuple[np.ndarray, np.ndarray]:
        pairs = _pairs_across(self.labels)
        return pairs, self.edge_between(self.labels.take(pairs).T.astype(np.int64))

    def adjacency(self, values: np.ndarray) -> csr_array:
        """A value for each edge -> the symmetric N×N matrix."""
        numbers = self._edge_numbers
        return csr_array((values[numbers.data], numbers.indices, numbers.indptr), numbers.shape)

    def distances(self, sources: np.ndarray, costs: np.ndarray, farthest: float) -> np.ndarray:
        """N flags and E costs, none negative -> each region's cheapest path from a flagged one."""
        graph, firsts = self._edge_numbers, np.flatnonzero(sources)
        distances, room = np.where(sources, 0.0, farthest), len(self) + graph.nnz
        nodes, keys = np.zeros(room, np.int32), np.zeros(room)
        nodes[: len(firsts)] = firsts
        links = costs.astype(float, copy=False).take(graph.data)
        _spread(graph.indptr, graph.indices, links, distances, nodes, keys, len(firsts))
        return distances

    @cached_property
    def _edge_numbers(self) -> csr_array:
        ends = np.concatenate([self.edges, self.edges[:, ::-1]]).T.astype(np.int32)
        return csr_array((np.tile(np.arange(len(self.edges)), 2), ends), (len(self), len(self)))

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """N×C values -> E distances between the two ends of each edge."""
        differences = values.take(self.edges[:, 0], axis=0) - values.take(self.edges[:, 1], axis=0)
        return np.sqrt(np.einsum("ec,ec->e", differences, differences))

    def edge_between(self, pairs: np.ndarray) -> np.ndarray:
        """P×2 regions that touch -> the P edges that join them."""
        keys = self.edges[:, 0] * len(self) + self.edges[:, 1]
        return np.searchsorted(keys, np.minimum(*pairs.T) * len(self) + np.maximum(*pairs.T))

    def touching(self, pixels: np.ndarray) -> np.ndarray:
        """h×w flags -> N flags: the regions that hold any of those pixels."""
        return np.bincount(self.labels[pixels], minlength=len(self)) > 0

    def split(self, kinds: np.ndarray) -> tuple["Regions", np.ndarray, np.ndarray]:
        """Divide the regions by an h×w map of small numbers: the parts, their parents and kinds."""
        if not kinds.any():
            return self, np.arange(len(self)), np.zeros(len(self), int)
        kind_count = int(kinds.max()) + 1
        keys = (self.labels * kind_count + kinds).astype(np.intp, copy=False)
        sizes = np.bincount(keys.ravel())
        labels = (np.cumsum(sizes > 0, dtype=np.int32) - 1).take(keys)
        occurring = np.flatnonzero(sizes)
        return _with_edges(labels, sizes[occurring]), *np.divmod(occurring, kind_count)


def describe_regions(labels: np.ndarray) -> Regions:
    """Find the sizes and neighbours of regions numbered 0 to N − 1 without gaps."""
    return _with_edges(labels.astype(np.int32), np.bincount(labels.ravel()))


def _with_edges(labels: np.ndarray, sizes: np.ndarray) -> Regions:
    one, other = labels.take(_pairs_across(labels)).astype(np.int64)
    keys = np.minimum(one, other) * len(sizes) + np.maximum(one, other)
    pairs, lengths = np.unique(keys, return_counts=True)
    return Regions(labels, sizes, np.stack(np.divmod(pairs, len(sizes)), axis=1), lengths)


def _pairs_across(labels: np.ndarray) -> np.ndarray:
    """2×B flat indices of the neighbouring pixels that lie in different regions."""
    differs_from_right = np.zeros(labels.shape, bool)
    np.not_equal(labels[:, :-1], labels[:, 1:], out=differs_from_right[:, :-1])
    lefts, tops = np.flatnonzero(differs_from_right), np.flatnonzero(labels[:-1] != labels[1:])
    return np.block([[lefts, tops], [lefts + 1, tops + labels.shape[1]]])


def compile_kernels() -> None:
    """Ahead of the first stroke."""
    regions = describe_regions(np.arange(2)[None])
    regions.distances(np.ones(2, bool), np.ones(1), 1.0)
    regions.grid_means(np.zeros((1, 1, 1)))


@exact_kernel
def _spread(
    starts: np.ndarray,
    neighbours: np.ndarray,
    costs: np.ndarray,
    distances: np.ndarray,
    nodes: np.ndarray,
    keys: np.ndarray,
    count: int,
) -> None:
    """Dijkstra's algorithm, in a third of SciPy's time on graphs this small.

    ``nodes`` and ``keys`` are a binary heap, which has ``count`` so far. A node that comes nearer
    enters it once more, and its older entries are passed over.
    """
    while count > 0:
        node, distance = nodes[0], keys[0]
        count -= 1
        place, child = 0, 1
        while child < count:
            child += keys[child + 1] < keys[child]  # at worst the last entry, which is being moved
            if keys[child] >= keys[count]:
                break
            nodes[place], keys[place] = nodes[child], keys[child]
            place, child = child, 2 * child + 1
        nodes[place], keys[place] = nodes[count], keys[count]
        if distance > distances[node]:
            continue
        for link in range(starts[node], starts[node + 1]):
            other, through = neighbours[link], distance + costs[link]
            if through < distances[other]:
                distances[other], hole = through, count
                count += 1
                while hole > 0 and keys[(hole - 1) >> 1] > through:
                    parent = (hole - 1) >> 1
                    nodes[hole], keys[hole] = nodes[parent], keys[parent]
                    hole = parent
                nodes[hole], keys[hole] = other, through


@exact_kernel
def _add_cells(
    labels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    maps: np.ndarray,
    line: np.ndarray,
    sums: np.ndarray,
) -> None:
    """``line`` has room for one row of all the maps, with each cell's values side by side."""
    for y in range(len(rows)):
        if y == 0 or rows[y] != rows[y - 1]:
            for index in range(len(maps)):
                for column in range(len(line)):
                    line[column, index] = maps[index, rows[y], column]
        for x in range(len(columns)):
            label, cell = np.uint32(labels[y, x]), np.uint32(columns[x])
            for index in range(sums.shape[1]):
                sums[label, index] += line[cell, index]
