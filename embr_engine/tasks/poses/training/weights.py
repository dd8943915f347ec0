"""A model as one vector of weights, and a pose as the features that those weights multiply."""

import numpy as np

from embr_engine.tasks.poses.inference import parent_types, stretches
from embr_engine.tasks.poses.model import (
    CHANNELS,
    FULL_BODY_JOINTS,
    FULL_BODY_PARENTS,
    HogModel,
    Tree,
)
from embr_engine.training.ssvm import SparseFeatures

CELL_SIZE = 4
FILTER_SIDE = 5
_LEVELS_PER_OCTAVE = 10
_WEAKEST_SPRING = 0.01
_OFFSET_FEATURE = 10  # large, so that the score's offset is hardly regularised


class WeightLayout:
    """Filters, springs, biases, and last the offset of all scores."""

    def __init__(self, anchors: np.ndarray) -> None:
        self._anchors = anchors
        parts, types = anchors.shape[:2]
        self._shapes = (
            (parts, types, FILTER_SIDE, FILTER_SIDE, CHANNELS),
            (parts, types, 4),
            (parts, types, types),
            (1,),
        )
        self._ends = np.cumsum([np.prod(shape) for shape in self._shapes])
        self._indices = self._split(np.arange(self._ends[-1]))
        # Springs and biases are runs of one, which the SVM stores without rounding.
        self.run_lengths = np.repeat([FILTER_SIDE**2 * CHANNELS, 1], [parts, 5 * parts + 1])
        self.floors = np.full(self._ends[-1], -np.inf)
        self._split(self.floors)[1][..., ::2] = _WEAKEST_SPRING

    def model(self, weights: np.ndarray, threshold: float = 0.0) -> HogModel:
        filters, springs, biases, offset = self._split(weights.astype(np.float32))
        biases[0, 0] += _OFFSET_FEATURE * offset
        return HogModel(
            tree=Tree(FULL_BODY_PARENTS, self._anchors, springs, biases),
            filters=filters,
            joint_parts=FULL_BODY_JOINTS,
            cell_size=CELL_SIZE,
            levels_per_octave=_LEVELS_PER_OCTAVE,
            threshold=threshold,
            image_sides_only=True,
        )

    def features(self, tree: Tree, hog: np.ndarray, placement: np.ndarray) -> SparseFeatures:
        parts, kinds = np.arange(len(placement)), placement[:, 0]
        filters, springs, biases, offset = self._indices
        starts = (
            filters[parts, kinds, 0, 0, 0],
            springs[parts, kinds].ravel(),
            biases[parts, parent_types(tree, placement), kinds],
            offset,
        )
        values = (
            *(hog[y : y + FILTER_SIDE, x : x + FILTER_SIDE].ravel() for _, x, y in placement),
            stretches(tree, placement).ravel(),
            np.ones(len(parts)),
            np.array([_OFFSET_FEATURE]),
        )
        return SparseFeatures(np.concatenate(starts), np.concatenate(values, dtype=np.float32))

    def _split(self, vector: np.ndarray) -> list[np.ndarray]:
        pieces = np.split(vector, self._ends[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
