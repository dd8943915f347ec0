"""A hierarchy of regions: round by round, a network says which neighbours are one object.

Larger regions give it better evidence, as in Ren and Shakhnarovich's cascade (CVPR 2013).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree
from scipy.special import expit

from embr_engine.imaging.superpixel_features import appearance, boundary_measurements, memberships
from embr_engine.imaging.superpixels import find_superpixels
from embr_engine.networks.perceptron import Perceptron, shipped_network

SUPERPIXELS = 2500  # as the boundary network was trained
_MIN_PIXELS = 16  # of a superpixel, so that a thumbnail costs less than a photo

# The columns of RegionGraph.sums. Areas are shares of the photo, and lengths are in units of √area.
AREA, PLACE, PLACE_SQUARED = 0, slice(1, 3), slice(3, 5)
COLOUR, TEXTURE, FRAME, PALETTE = slice(5, 8), slice(8, 12), slice(12, 16), slice(16, None)
# The columns of RegionGraph.edge_sums.
LENGTH, OUTLINE = 0, 1

MAX_TILES = 700  # the graph cuts work on the first level that has no more
MIN_REGIONS = 5
KEPT_A_ROUND = 0.74


@dataclass(frozen=True, eq=False)
class RegionGraph:
    sums: np.ndarray  # N×F
    edges: np.ndarray  # E×2 tiles, each pair once
    edge_sums: np.ndarray  # E×G: the length, then measurements multiplied by it

    def __len__(self) -> int:
        return len(self.sums)

    @property
    def areas(self) -> np.ndarray:
        return self.sums[:, AREA]

    @cached_property
    def means(self) -> np.ndarray:
        return self.sums / self.sums[:, [AREA]]

    @cached_property
    def edge_means(self) -> np.ndarray:
        return self.edge_sums / self.edge_sums[:, [LENGTH]]

    @cached_property
    def rim_sums(self) -> np.ndarray:
        """N×G: the sums over each tile's edges."""
        return summing(self.edges.T.ravel(), len(self)) @ np.tile(self.edge_sums, (2, 1))

    def merged(self, groups: np.ndarray) -> tuple["RegionGraph", np.ndarray]:
        """One tile for each group, and the new number of each edge: −1 if it is now inside."""
        count = int(groups.max()) + 1
        ends = np.sort(groups[self.edges], axis=1).astype(np.int64)
        kept = ends[:, 0] != ends[:, 1]
        pairs, numbers = np.unique(ends[kept] @ (count, 1), return_inverse=True)
        new_edges = np.full(len(ends), -1)
        new_edges[kept] = numbers
        edges = np.stack(np.divmod(pairs, count), axis=1)
        edge_sums = summing(numbers, len(pairs)) @ self.edge_sums[kept]
        return RegionGraph(summing(groups, count) @ self.sums, edges, edge_sums), new_edges

    def graph(self, values: np.ndarray) -> csr_array:
        """A positive value for each edge -> the matrix that holds each once."""
        return csr_array((values, self.edges.T.astype(np.int32)), (len(self), len(self)))

    def distances_to_sides(self, costs: np.ndarray) -> np.ndarray:
        """N×4: the cheapest path to the top, the bottom, the left and the right of the photo."""
        graph = self.graph(costs + 1e-4)
        sides = (np.flatnonzero(side) for side in self.sums[:, FRAME].T)
        return np.stack([dijkstra(graph, False, side, min_only=True) for side in sides], axis=1)


def summing(groups: np.ndarray, count: int) -> csr_array:
    """The matrix that adds up the rows of each group."""
    ones = np.ones(len(groups), np.float32)
    return csr_array((ones, (groups, np.arange(len(groups)))), (count, len(groups)))


def superpixel_mosaic(image: np.ndarray) -> tuple[RegionGraph, np.ndarray]:
    """``image`` is at the working size. Also returns the tile of each pixel."""
    superpixels = find_superpixels(image, min(SUPERPIXELS, image[..., 0].size // _MIN_PIXELS))
    regions, labels = superpixels.regions, superpixels.regions.labels
    bins = memberships(appearance(superpixels))
    outlines = expit(shipped_network("boundary")(boundary_measurements(superpixels, bins)))
    unit = labels.size**0.5
    places = (superpixels.places * unit + 0.5) / labels.shape - 0.5
    textures = superpixels.textures
    textures = np.column_stack([textures[:, :4].mean(axis=1), textures[:, [4, 6, 7]]])
    areas = regions.sizes[:, None] / labels.size
    means = np.hstack([np.ones_like(areas), places, places**2 + areas / 12])
    sides = (labels[0], labels[-1], labels[:, 0], labels[:, -1])
    frame = np.stack([np.bincount(side, minlength=len(regions)) / unit for side in sides], axis=1)
    looks = np.hstack([superpixels.colours / 20, textures])
    sums = np.hstack([means * areas, looks * areas, frame, bins * areas], dtype=np.float32)
    powers = [np.ones(len(outlines)), outlines, outlines**2, np.log(outlines + 0.01)]
    along = np.column_stack([*powers, np.log(superpixels.edge_slopes + 0.1)])
    edge_sums = (along * (regions.lengths / unit)[:, None]).astype(np.float32)
    return RegionGraph(sums, regions.edges, edge_sums), labels


def region_measurements(mosaic: RegionGraph, sums: np.ndarray, rim_sums: np.ndarray) -> np.ndarray:
    """What can be said of regions alone, from their sums over their tiles and along their rims."""
    area, frame = sums[:, [AREA]], sums[:, FRAME]
    means, rim = sums / area, rim_sums[:, [LENGTH]] + 1e-4
    spread = np.maximum(means[:, PLACE_SQUARED] - means[:, PLACE] ** 2, 1e-6)
    outside = np.maximum(mosaic.sums.sum(axis=0)[PALETTE] - sums[:, PALETTE], 0)
    on_frame = mosaic.sums[:, FRAME].sum(axis=1) @ mosaic.means[:, PALETTE]
    roots = np.sqrt(means[:, PALETTE])
    likeness_to_rest = (roots * np.sqrt(outside / (1.001 - area))).sum(axis=1)
    columns = [
        np.log(area),
        means[:, PLACE][:, 0],
        np.abs(means[:, PLACE][:, 1]),
        np.log(spread / area),
        np.log((rim + frame.sum(axis=1, keepdims=True)) / np.sqrt(area)),
        np.column_stack([frame[:, :2], frame[:, 2:].max(axis=1), frame[:, 2:].min(axis=1)])
        / rim.clip(np.sqrt(area)),
        means[:, COLOUR],
        np.hypot(*means[:, COLOUR][:, 1:].T),
        means[:, TEXTURE],
        rim_sums[:, OUTLINE:] / rim,
        likeness_to_rest,
        roots @ np.sqrt(on_frame / on_frame.sum()),
        roots.sum(axis=1),
    ]
    return np.column_stack(columns).astype(np.float32)


Judge = Callable[[RegionGraph, np.ndarray], np.ndarray]
"""A level, and its region for each superpixel -> the log-odds that each edge parts two objects."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    tiles: RegionGraph
    tile_of: np.ndarray  # for each superpixel
    levels: np.ndarray  # L×N: each tile's region, from the tiles themselves to a few
    outlines: np.ndarray  # L×E: each level's chance of an outline on each edge between tiles


def build_hierarchy(superpixels: RegionGraph, judge: Judge) -> Hierarchy:
    level, region_of = superpixels, np.arange(len(superpixels))
    while len(level) > MAX_TILES:
        groups = _merge_likeliest(level, judge(level, region_of))
        level, region_of = level.merged(groups)[0], groups[region_of]
    tiles, tile_of = level, region_of
    levels, outlines, edge_of = [np.arange(len(tiles))], [], np.arange(len(tiles.edges))
    while True:
        log_odds = judge(level, levels[-1][tile_of])
        outlines.append(np.append(expit(log_odds), 0)[edge_of])
        if len(level) <= MIN_REGIONS:
            return Hierarchy(tiles, tile_of, np.array(levels), np.array(outlines))
        groups = _merge_likeliest(level, log_odds)
        level, new_edges = level.merged(groups)
        edge_of = np.append(new_edges, -1)[edge_of]
        levels.append(groups[levels[-1]])


def judge_with(network: Perceptron) -> Judge:
    return lambda level, region_of: network(edge_measurements(level))


def edge_measurements(level: RegionGraph) -> np.ndarray:
    """E×D inputs of the merging network."""
    areas, means = level.areas, level.means
    smaller, larger = np.take_along_axis(level.edges, areas[level.edges].argsort(axis=1), 1).T
    to_sides = np.sort(level.distances_to_sides(level.edge_means[:, OUTLINE] ** 1.5), axis=1)
    alone = region_measurements(level, level.sums, level.rim_sums)
    alone = np.hstack([alone, np.log(to_sides[:, [0, 2]] + 0.05)], dtype=np.float32)
    roots, length = np.sqrt(means[:, PALETTE]), level.edge_sums[:, LENGTH]
    likeness = np.einsum("ep,ep->e", roots[smaller], roots[larger])
    gaps = np.hstack([means[:, COLOUR], means[:, TEXTURE]])
    return np.column_stack(
        [
            level.edge_means[:, OUTLINE:],
            np.log(length),
            length / level.rim_sums[smaller, LENGTH],
            length / level.rim_sums[larger, LENGTH],
            likeness,
            np.log(1.01 - likeness.clip(max=1)),
            np.log(np.abs(gaps[smaller] - gaps[larger]) + 0.05),
            np.full(len(length), np.log(len(level)), np.float32),
            alone[smaller],
            alone[larger],
        ]
    )


def _merge_likeliest(level: RegionGraph, log_odds: np.ndarray) -> np.ndarray:
    tree = minimum_spanning_tree(level.graph(expit(log_odds) + 1e-6)).tocoo()
    joined = np.argsort(tree.data, kind="stable")[: max(round(len(level) * (1 - KEPT_A_ROUND)), 1)]
    tree.data = np.bincount(joined, minlength=len(tree.data)).astype(float)
    tree.eliminate_zeros()
    return connected_components(tree, directed=False)[1]
