"""One object's hints on one photo, as a problem for the generators."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from embr_engine.decision.problem import Labelling
from embr_engine.scribble.hints import BACKGROUND, OBJECT, Hints, impose_marks
from embr_engine.scribble.photo import PreparedPhoto
from embr_engine.scribble.potts import PottsCrf
from embr_engine.scribble.resample import resize_mask, scaled_shape, shrink_marks


@dataclass(frozen=True, eq=False)
class ScribbleProblem(PottsCrf):
    photo: PreparedPhoto
    hints: Hints
    regions: np.ndarray

    def variable_at(self, x: float, y: float) -> int:
        (height, width), (rows, columns) = self.photo.shape, self.regions.shape
        row = min(max(int(y * rows / height), 0), rows - 1)
        return int(self.regions[row, min(max(int(x * columns / width), 0), columns - 1)])

    def coarse_mask(self, labelling: Labelling) -> np.ndarray:
        return labelling[self.regions]

    def refine(
        self,
        labelling: Labelling,
        longest_side: int | None = None,
        checkpoint: Callable[[], None] | None = None,
    ) -> np.ndarray:
        shape = scaled_shape(self.photo.shape, (longest_side or np.inf) / max(self.photo.shape))
        mask = resize_mask(self.coarse_mask(labelling), shape)
        return impose_marks(mask, shrink_marks(self.hints.marks, shape))


def build_problem(photo: PreparedPhoto, hints: Hints) -> ScribbleProblem:
    regions = photo.superpixels
    marks = shrink_marks(hints.marks, regions.labels.shape)
    clamps = np.zeros(len(regions), int)
    clamps[regions.labels[marks == BACKGROUND]] = -1
    clamps[regions.labels[marks == OBJECT]] = 1
    steps = np.linalg.norm(np.diff(photo.colours[regions.edges], axis=1)[:, 0], axis=1)
    graph = csr_array((steps + 0.5, regions.edges.T), shape=(len(regions),) * 2)
    near, far = (
        np.minimum(dijkstra(graph, False, np.flatnonzero(clamps == side), min_only=True), 200) + 5
        for side in (1, -1)
    )
    chance = 1 / (1 + (near / far) ** 4) - 0.01
    weights = np.exp(-(steps**2) / 200) * regions.lengths / regions.lengths.mean()
    unary = np.stack([1 - chance, chance], axis=1)
    return ScribbleProblem(
        unary, regions.edges, weights, clamps, regions.sizes, photo, hints, regions.labels
    )
