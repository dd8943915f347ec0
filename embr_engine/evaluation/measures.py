"""How right an answer is, given the truth."""

import numpy as np


def mask_iou(mask: np.ndarray, truth: np.ndarray, ignored: np.ndarray) -> float:
    """IoU over the pixels that are not ignored. Two empty masks agree."""
    union = np.count_nonzero((mask | truth) & ~ignored)
    return np.count_nonzero(mask & truth & ~ignored) / union if union else 1.0


def paired_interval(differences: np.ndarray, resamples: int = 10_000) -> tuple[float, float]:
    """The 95% bootstrap interval of the mean of one difference an image."""
    draws = np.random.default_rng(0).choice(differences, (resamples, len(differences)))
    low, high = np.percentile(draws.mean(axis=1), [2.5, 97.5])
    return float(low), float(high)
