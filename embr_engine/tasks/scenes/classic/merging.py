"""A hierarchy of regions: round by round, a network says which neighbours are one object.

Larger regions give it better evidence, as in Ren and Shakhnarovich's cascade (CVPR 2013).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.special import expit

from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.scenes.classic.mosaic import (
    COLOUR,
    LENGTH,
    OUTLINE,
    PALETTE,
    TEXTURE,
    RegionGraph,
    region_measurements,
)

MAX_TILES = 700  # the graph cuts work on the first level that has no more
MIN_REGIONS = 5
KEPT_A_ROUND = 0.74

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
