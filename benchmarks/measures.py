"""Plain forms of two measures, against which the engine's quick ones are also tested."""

import numpy as np

from embr_engine.imaging.pose_measures import joint_errors


def mask_iou(mask: np.ndarray, truth: np.ndarray, ignored: np.ndarray) -> float:
    """IoU over the pixels that are not ignored. Two empty masks agree."""
    union = np.count_nonzero((mask | truth) & ~ignored)
    return np.count_nonzero(mask & truth & ~ignored) / union if union else 1.0


def apk(
    poses: np.ndarray, confidences: np.ndarray, images: np.ndarray, truths: np.ndarray
) -> np.ndarray:
    """Each joint's VOC average precision over a data set with one person an image.

    D×14×2 ``poses`` have D ``confidences``, and D ``images`` that index N×14×2 ``truths``.
    """
    order = np.argsort(-confidences, kind="stable")
    images = images[order]
    is_near = joint_errors(poses[order], truths[images]) <= 1
    precisions = []
    for near, truth in zip(is_near.T, truths.transpose(1, 0, 2), strict=True):
        is_labelled = ~np.isnan(truth[:, 0])
        near, judged = near[is_labelled[images]], images[is_labelled[images]]
        # A true joint is matched once, by its most confident detection.
        hits = np.sort(np.flatnonzero(near)[np.unique(judged[near], return_index=True)[1]])
        at_hits = np.arange(1, len(hits) + 1) / (hits + 1)
        precisions.append(np.maximum.accumulate(at_hits[::-1]).sum() / max(is_labelled.sum(), 1))
    return np.array(precisions)
