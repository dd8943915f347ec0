"""How right an answer is, given the truth."""

import numpy as np


def mask_iou(mask: np.ndarray, truth: np.ndarray, ignored: np.ndarray) -> float:
    """IoU over the pixels that are not ignored. Two empty masks agree."""
    union = np.count_nonzero((mask | truth) & ~ignored)
    return np.count_nonzero(mask & truth & ~ignored) / union if union else 1.0
