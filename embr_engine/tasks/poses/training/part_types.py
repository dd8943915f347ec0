"""Part types: clusters of where a part lies from its parent."""

import numpy as np
from scipy.cluster.vq import kmeans, vq

from embr_engine.base.errors import EmbrError
from embr_engine.tasks.poses.model import FULL_BODY_PARENTS

UNKNOWN = -1
_RESTARTS = 5
_MAX_SAMPLES = 3000


def require_whole_bodies(positions: np.ndarray, count: int) -> None:
    """Each part must be labelled together with its parent on ``count`` of the N×P×2 positions."""
    offsets = positions - positions[:, FULL_BODY_PARENTS.clip(0)]
    if (~np.isnan(offsets).any(axis=2)).sum(axis=0).min() < count:
        raise EmbrError(
            "Training needs examples of the whole body, from the head to both wrists and both "
            "ankles. Some of these joints are labelled on too few people."
        )


def cluster_types(positions: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """N×P types (UNKNOWN where unlabelled) and P×count×2 anchors, from N×P×2 positions in cells."""
    require_whole_bodies(positions, count)
    types = np.full(positions.shape[:2], UNKNOWN)
    anchors = np.zeros((positions.shape[1], count, 2), np.int64)
    for part, parent in enumerate(FULL_BODY_PARENTS):
        # The root has no parent, and goes by its child.
        offsets = positions[:, part] - positions[:, parent if part else 1]
        known = np.flatnonzero(~np.isnan(offsets).any(axis=1))
        sample = offsets[known[:: 1 + len(known) // _MAX_SAMPLES]]
        centres, _ = kmeans(sample, count, _RESTARTS, 1e-3, seed=np.random.default_rng(seed))
        types[known, part] = vq(offsets[known], centres)[0]
        # k-means drops a cluster that ends up empty.
        anchors[part] = np.rint(np.resize(centres, (count, 2)))
    anchors[0] = 0
    return types, anchors
