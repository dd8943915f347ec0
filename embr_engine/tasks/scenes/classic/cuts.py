"""Many figure-ground segments, by min-cuts from many seeds under a rising foreground bias.

After Carreira and Sminchisescu, TPAMI 2012. A network gives each seed's unaries.
"""

from dataclasses import dataclass
from functools import cached_property

import maxflow
import numpy as np
from scipy.sparse.csgraph import dijkstra

from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.scenes.classic.hierarchy import (
    COLOUR,
    LENGTH,
    PALETTE,
    PLACE,
    PLACE_SQUARED,
    TEXTURE,
    Hierarchy,
    RegionGraph,
    region_measurements,
)

SEED_LEVELS = (250, 120, 45, 16)  # seeds are the regions of the levels nearest to these counts
MIN_SEED = 0.0005  # as a share of the photo
BIASES = (-1.5, -0.7, 0.0, 0.6, 1.2, 1.9, 2.7)  # added to the log-odds
EDGE_WEIGHTS = (0.04, 0.5)
_CLAMP = 1e3


@dataclass(frozen=True, eq=False)
class CutGraph:
    """What all the seeds of a photo share."""

    hierarchy: Hierarchy

    @property
    def tiles(self) -> RegionGraph:
        return self.hierarchy.tiles

    @cached_property
    def outlines(self) -> np.ndarray:
        """E×3: the chance of an outline on each edge, at fine, middle and coarse levels."""
        chances = self.hierarchy.outlines
        count = len(chances)
        parts = chances[: count // 6 + 1], chances[: count // 2 + 1], chances[count // 3 :]
        return np.stack([part.mean(axis=0) for part in parts], axis=1).astype(np.float32)

    @cached_property
    def paths(self) -> np.ndarray:
        """2×N×N geodesic distances, across the fine outlines and across the middle ones."""
        steps = np.linalg.norm(np.diff(self.tiles.means[self.tiles.edges, PLACE], axis=1), axis=2)
        costs = self.outlines[:, :2] ** 1.5 + 0.1 * steps + 1e-4
        # SciPy holds the GIL, so the window needs each call to be short.
        slices = np.array_split(np.arange(len(self.tiles)), min(len(self.tiles), 16))
        graphs = map(self.tiles.graph, costs.T)
        paths = [np.vstack([dijkstra(graph, False, part) for part in slices]) for graph in graphs]
        return np.array(paths, np.float32)

    @cached_property
    def tile_measurements(self) -> np.ndarray:
        tiles = self.tiles
        to_sides = [
            np.sort(tiles.distances_to_sides(cost**1.5), axis=1) for cost in self.outlines.T
        ]
        depths = np.log(np.hstack([distances[:, [0, 2]] for distances in to_sides]) + 0.03)
        alone = region_measurements(tiles, tiles.sums, tiles.rim_sums)
        return np.hstack(
            [depths, alone[:, [0, 1, 2]], alone[:, 6:18], alone[:, -3:-1]], dtype=np.float32
        )

    def regions_of(self, level: int) -> np.ndarray:
        labels = self.hierarchy.levels[level]
        return labels == np.arange(labels.max() + 1)[:, None]

    def seeds(self) -> np.ndarray:
        """S×N flags."""
        counts = self.hierarchy.levels.max(axis=1) + 1
        levels = {int(np.abs(np.log(counts / wanted)).argmin()) for wanted in SEED_LEVELS}
        seeds = distinct_rows(np.vstack([self.regions_of(level) for level in sorted(levels)]))
        areas = seeds @ self.tiles.areas
        return seeds[areas >= min(MIN_SEED, areas.max())]

    def cut_edges(self, segments: np.ndarray) -> np.ndarray:
        first, second = self.tiles.edges.T
        return segments[:, first] != segments[:, second]


def distinct_rows(flags: np.ndarray) -> np.ndarray:
    firsts = {row.tobytes(): index for index, row in enumerate(np.packbits(flags, axis=1))}
    return flags[sorted(firsts.values())]


def seed_measurements(terrain: CutGraph, seed: np.ndarray) -> np.ndarray:
    """N×D inputs of the network that says whether a tile is on the seed's object."""
    tiles, alone = terrain.tiles, terrain.tile_measurements
    area = tiles.areas[seed].sum()
    shares = tiles.areas[seed] / area
    mean = shares @ tiles.means[seed]
    offsets = tiles.means[:, PLACE] - mean[PLACE]
    spread = np.sqrt(np.maximum(mean[PLACE_SQUARED] - mean[PLACE] ** 2, 1e-6))
    paths = terrain.paths[:, seed]
    roots = np.sqrt(tiles.means[:, PALETTE])
    near = np.exp(-4 * paths[1].min(axis=0)) * tiles.areas
    levels = terrain.hierarchy.levels
    together = levels == levels[:, [np.flatnonzero(seed)[shares.argmax()]]]
    smallest_common = np.where(together, (together @ tiles.areas)[:, None], 1).min(axis=0)
    looks = slice(COLOUR.start, TEXTURE.stop)
    relative = [
        *np.log(paths.min(axis=1) + 0.03),
        *np.log(shares @ paths + 0.03),
        *offsets.T[:1],
        *np.log(np.abs(offsets / spread) + 0.5).T,
        np.log(np.hypot(*offsets.T) + 0.02),
        *np.log(np.abs(tiles.means[:, looks] - mean[looks]) + 0.1).T,
        roots @ np.sqrt(mean[PALETTE]),
        roots @ np.sqrt(near @ tiles.means[:, PALETTE] / near.sum()),
        together.mean(axis=0),
        np.log(smallest_common),
    ]
    of_seed = np.hstack([np.log([area, near.sum(), *spread]), shares @ alone[seed]])
    of_seed = np.broadcast_to(of_seed, (len(tiles), len(of_seed)))
    return np.hstack([np.transpose(relative), alone, of_seed], dtype=np.float32)


def segment_pool(terrain: CutGraph, figure: Perceptron) -> tuple[np.ndarray, np.ndarray]:
    """K×N flags of the distinct segments, and S×N log-odds that a tile is on a seed's object."""
    seeds = terrain.seeds()
    log_odds = np.array([figure(seed_measurements(terrain, seed)) for seed in seeds])
    tiles = terrain.tiles
    weights = tiles.edge_sums[:, LENGTH] * np.exp(-6 * terrain.outlines[:, 1].astype(float))
    segments = [
        cut
        for seed, unary in zip(seeds, log_odds, strict=True)
        for smoothness in EDGE_WEIGHTS
        for cut in parametric_cuts(tiles, seed, unary, smoothness * weights)
    ]
    levels = len(terrain.hierarchy.levels)
    regions = map(terrain.regions_of, range(levels // 4, levels))
    return distinct_rows(np.vstack([segments, *regions])), log_odds


def parametric_cuts(
    tiles: RegionGraph, seed: np.ndarray, log_odds: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """The cuts are nested, and each goes on from the flow of the last."""
    areas = tiles.areas.astype(float)
    # The price of an outline keeps step with the size that the object seems to have.
    size = np.sqrt(areas @ (seed | (log_odds > 0)))
    graph = maxflow.GraphFloat(len(tiles), len(weights))
    nodes = graph.add_nodes(len(tiles))
    if len(weights):
        graph.add_edges(*tiles.edges.T, *[size * weights] * 2)
    gain = np.where(seed, _CLAMP, (log_odds + BIASES[0]) * areas)
    # The figure is the sink side, and a node there pays its source capacity.
    graph.add_grid_tedges(nodes, np.maximum(-gain, 0), np.maximum(gain, 0))
    cuts = []
    for step in (*np.diff(BIASES), 0):
        graph.maxflow()
        cuts.append(graph.get_grid_segments(nodes))
        graph.add_grid_tedges(nodes, np.zeros(len(tiles)), step * areas)
    return cuts
