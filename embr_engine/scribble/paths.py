"""Geodesic distance and diffusion over superpixels, both slowed by boundaries."""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import SuperLU, splu

from embr_engine.scribble.superpixels import Superpixels

# The distance to an empty set. Crossing a sure boundary costs 1.
FAR = 20.0
# Lengths are counted in steps between this many superpixels, so that their number matters little.
REFERENCE_COUNT = 2500


class Paths:
    def __init__(self, superpixels: Superpixels, boundaries: np.ndarray) -> None:
        regions = self._regions = superpixels.regions
        self.steps = regions.gaps(superpixels.places) * REFERENCE_COUNT**0.5
        self.boundary_costs = boundaries**1.5 + 0.01 * self.steps
        self._costs = self._regions.adjacency(self.boundary_costs + 1e-6)

        widths = regions.lengths / np.sqrt(regions.sizes.mean())
        conduction = regions.adjacency(widths * (np.exp(-7 * boundaries) + 1e-4))
        self._areas = regions.sizes / regions.sizes.sum() * REFERENCE_COUNT
        self._far_flow = _factorise(conduction, 2e-4 * self._areas)
        self._near_flow = _factorise(conduction, 0.03 * self._areas)

        self.to_sides = np.stack([self.distance(side) for side in superpixels.on_sides])
        self.heat_of_frame = self.heat(superpixels.on_frame)

    def distance(self, sources: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
        """The cheapest path from any source, under the boundary costs or others for each edge."""
        if not sources.any():
            return np.full(len(sources), FAR)
        graph = self._costs if costs is None else self._regions.adjacency(costs + 1e-6)
        return np.minimum(dijkstra(graph, indices=np.flatnonzero(sources), min_only=True), FAR)

    def heat(self, sources: np.ndarray) -> np.ndarray:
        """The steady temperature when the sources share a unit of heat: all paths count."""
        return self._far_flow.solve(sources / max(sources.sum(), 1))

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """N×C values, each averaged over the surface around it."""
        return self._near_flow.solve(0.03 * self._areas[:, None] * values)


def _factorise(conduction: csr_array, leak: np.ndarray) -> SuperLU:
    system = (diags_array(conduction.sum(axis=1) + leak) - conduction).tocsc()
    return splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
