"""How right an answer is, given the truth."""

import numpy as np

from embr_engine.base.errors import EmbrError


def mean_iou(shared: np.ndarray, union: np.ndarray) -> np.ndarray:
    """Over the classes, along axis 1. One that is neither true nor answered has no IoU."""
    missed = np.divide(union - shared, union, out=np.zeros_like(union), where=union > 0)
    return 1 - missed.sum(axis=1) / (union > 0).sum(axis=1).clip(1)


def check_truth_size(truth: np.ndarray, shape: tuple[int, ...]) -> None:
    if truth.shape != shape:
        raise EmbrError(
            f"The truth is {truth.shape[1]}×{truth.shape[0]}, "
            f"but its photo is {shape[1]}×{shape[0]}."
        )
