"""A pose model as one vector of weights, and the mining of the examples that it gets wrong.

The cutting planes of one view are the answers that the present model wrongly prefers.

"Nobody" is an answer too, with score 0. It is a rival where there is a person, and the truth in
scenery, where every pose is a hard negative.
"""

from dataclasses import dataclass

import numpy as np

from embr_engine.tasks.poses.hog import cell_centres, hog
from embr_engine.tasks.poses.inference import (
    Messages,
    PoseSolver,
    parent_types,
    placement_score,
    stretches,
)
from embr_engine.tasks.poses.model import (
    CHANNELS,
    FULL_BODY_JOINTS,
    FULL_BODY_PARENTS,
    HogModel,
    Tree,
)
from embr_engine.tasks.poses.responses import FilterBank
from embr_engine.tasks.poses.training.part_types import UNKNOWN
from embr_engine.tasks.poses.training.views import TrainingView
from embr_engine.training.ssvm import SparseFeatures

CELL_SIZE = 4
FILTER_SIDE = 5
_LEVELS_PER_OCTAVE = 10
_WEAKEST_SPRING = 0.01
_OFFSET_FEATURE = 10  # large, so that the score's offset is hardly regularised

DETECTION_LOSS = 1.0  # for missing a person, or seeing one in scenery
POSE_LOSS = 1.0  # for a pose with every part wrong
_RIGHT_WITHIN, _WRONG_FROM = 1.5, 3.5  # cells
_DIVERSITY = 0.05
_MIN_VIOLATION = 0.01

# The truth is latent: it may move a cell or take another type, at these prices.
_SHIFT_PRICE = 0.03
_RETYPE_PRICE = 0.03
_PROHIBITIVE = 1.0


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


@dataclass(frozen=True, eq=False)
class MiningSample:
    view: TrainingView
    positions: np.ndarray | None = None  # P×2 in cells, NaN where unlabelled; None in scenery
    types: np.ndarray | None = None
    zooms: tuple[float, ...] = (1.0,)  # the sizes at which rivals are sought; the truth's is first


@dataclass(frozen=True, eq=False)
class Mined:
    truth: SparseFeatures | None
    rivals: list[tuple[SparseFeatures | None, float]]
    slack: float  # the worst violation


def mine(
    example: MiningSample, model: HogModel, layout: WeightLayout, planes: int, may_retype: bool
) -> Mined:
    """The truth and those of the ``planes`` DivMBest loss-augmented poses that violate a margin."""
    tree = model.tree
    maps = [
        hog(example.view.render(zoom), model.cell_size, model.filter_side - 1)
        for zoom in example.zooms
    ]
    unaries = list(map(FilterBank(model.filters).responses, maps))
    truth, truth_score = None, 0.0
    answers: list[tuple[SparseFeatures | None, float, float]] = []  # features, loss, score
    if example.positions is None or example.types is None:
        losses = [np.full_like(unary[:, :1], DETECTION_LOSS / len(unary)) for unary in unaries]
    else:
        distances = [
            _distances(example.positions, unary, zoom, model.filter_side)
            for unary, zoom in zip(unaries, example.zooms, strict=True)
        ]
        share = POSE_LOSS / len(example.positions) / (_WRONG_FROM - _RIGHT_WITHIN)
        losses = [share * (d.clip(_RIGHT_WITHIN, _WRONG_FROM) - _RIGHT_WITHIN) for d in distances]
        prices = _truth_prices(distances[0], example.types, model.filters.shape[1], may_retype)
        placement = Messages(tree, unaries[0] - prices).best()
        truth = layout.features(tree, maps[0], placement)
        truth_score = placement_score(tree, unaries[0], placement)
        answers.append((None, DETECTION_LOSS, 0.0))

    solver = PoseSolver([Messages(tree, u + loss) for u, loss in zip(unaries, losses, strict=True)])
    for _ in range(planes):
        labelling = solver.solve()
        level, placement = labelling[0, 0], labelling[:, 1:]
        loss = float(
            losses[level][np.arange(len(placement)), 0, placement[:, 2], placement[:, 1]].sum()
        )
        score = placement_score(tree, unaries[level], placement)
        answers.append((layout.features(tree, maps[level], placement), loss, score))
        if score + loss < truth_score + _MIN_VIOLATION:
            break
        solver.penalise(labelling, _DIVERSITY)
    rivals = [
        (features, loss)
        for features, loss, score in answers
        if score + loss >= truth_score + _MIN_VIOLATION
    ]
    return Mined(truth, rivals, max(0, *(score + loss - truth_score for _, loss, score in answers)))


def _distances(positions: np.ndarray, unary: np.ndarray, zoom: float, side: int) -> np.ndarray:
    """P × 1 × rows × columns: how far each cell is from each part's label; 0 if it has none."""
    down, across = (cell_centres(np.arange(count), side) / zoom for count in unary.shape[2:])
    x, y = np.nan_to_num(across - positions[:, :1]), np.nan_to_num(down - positions[:, 1:])
    x, y = np.square(x, dtype=np.float32), np.square(y, dtype=np.float32)
    return np.sqrt(x[:, None, None, :] + y[:, None, :, None])


def _truth_prices(
    distances: np.ndarray, types: np.ndarray, type_count: int, may_retype: bool
) -> np.ndarray:
    shifting = np.where(distances <= _RIGHT_WITHIN, _SHIFT_PRICE * distances**2, _PROHIBITIVE)
    is_other = (types[:, None] != np.arange(type_count)) & (types[:, None] != UNKNOWN)
    retyping = is_other * np.float32(_RETYPE_PRICE if may_retype else _PROHIBITIVE)
    return shifting + retyping[:, :, None, None]
