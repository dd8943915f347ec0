"""The deep model's part types: in which direction a part lies from its parent, or that it is
foreshortened. The directions are fixed, so a mirrored picture only reorders the types.
"""

import numpy as np

from embr_engine.tasks.poses.model import FULL_BODY_MIRROR, FULL_BODY_PARENTS, Tree

_DIRECTIONS = 8
TYPES = _DIRECTIONS + 1
MIRRORED_TYPES = np.append(-np.arange(_DIRECTIONS) % _DIRECTIONS, _DIRECTIONS)

_ANGLES = 2 * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
_UNIT_OFFSETS = np.vstack([np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)]), (0, 0)])
_SOFTNESS = 0.25  # of the typical length: an offset between two types counts for both
_PRIOR_VIEWS = 3  # a type that is hardly ever seen keeps its nominal offset
_MIN_VARIANCE = 0.3  # square cells; parts lie on whole cells


def typical_lengths(positions: np.ndarray) -> np.ndarray:
    """How far each part lies from its parent, from N×P×2 positions with NaN where unlabelled."""
    lengths = np.nanmedian(np.linalg.norm(_offsets(positions), axis=2), axis=0)
    return np.maximum((lengths + lengths[FULL_BODY_MIRROR]) / 2, 1e-3)


def memberships(positions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """N×P×T: each type's share of each part. All are 0 for the root, and where not known."""
    units = _offsets(positions) / lengths[:, None]
    closeness = -np.square(units[:, :, None] - _UNIT_OFFSETS).sum(axis=3) / (2 * _SOFTNESS**2)
    shares = np.exp(closeness - closeness.max(axis=2, keepdims=True))
    shares[:, 0] = np.nan
    return np.nan_to_num(shares / shares.sum(axis=2, keepdims=True))


def mirrored(positions: np.ndarray) -> np.ndarray:
    return positions[:, FULL_BODY_MIRROR] * (-1, 1)


def fit_tree(positions: np.ndarray, spring_weight: float, bias_weight: float) -> Tree:
    """Gaussian springs, and the log chance of each type given the parent's, from N×P×2 cells."""
    positions = np.concatenate([positions, mirrored(positions)])
    lengths = typical_lengths(positions)
    shares, offsets = memberships(positions, lengths), np.nan_to_num(_offsets(positions))
    counts = shares.sum(axis=0)[..., None] + _PRIOR_VIEWS
    nominal = lengths[:, None, None] * _UNIT_OFFSETS
    means = (np.einsum("npt,npc->ptc", shares, offsets) + _PRIOR_VIEWS * nominal) / counts
    squares = np.einsum("npt,npc->ptc", shares, offsets**2) + _PRIOR_VIEWS * (nominal**2 + 1)
    variances = np.maximum(squares / counts - means**2, _MIN_VARIANCE)

    above = shares[:, FULL_BODY_PARENTS]
    above[:, FULL_BODY_PARENTS <= 0] = 1  # the root's type means nothing
    together = np.einsum("npa,npt->pat", above, shares) + 1 / TYPES
    biases = bias_weight * np.log(together / together.sum(axis=2, keepdims=True))
    biases -= biases.max(axis=(1, 2), keepdims=True)
    return _tree(means, spring_weight / (2 * variances), biases)


def rest_offsets(tree: Tree) -> np.ndarray:
    """P×T×2: where each spring is slack. Anchors are whole, and the linear terms hold the rest."""
    return tree.anchors + tree.springs[..., 1::2] / (2 * tree.springs[..., ::2])


def resized(tree: Tree, scale: float, firmness: float) -> Tree:
    """For a person ``scale`` times as large, and with springs ``firmness`` times as stiff."""
    stiffness = tree.springs[..., ::2] / max(scale, 0.7) ** 2  # cells are no finer for small people
    return _tree(scale * rest_offsets(tree), firmness * stiffness, tree.biases)


def _tree(rest: np.ndarray, stiffness: np.ndarray, biases: np.ndarray) -> Tree:
    anchors = np.rint(rest).astype(np.int64)
    springs = np.stack([stiffness, 2 * stiffness * (rest - anchors)], axis=3)
    springs = springs.reshape(*rest.shape[:2], 4).astype(np.float32)
    return Tree(FULL_BODY_PARENTS, anchors, springs, biases.astype(np.float32))


def _offsets(positions: np.ndarray) -> np.ndarray:
    return positions - positions[:, FULL_BODY_PARENTS.clip(0)]
