"""Fitting the shipped calibrations, and checking them on other photos."""

import numpy as np
from scipy.optimize import least_squares

from embr_engine.decision.calibration import Bin, Calibration

BINS = 5


def fit_calibration(risks: np.ndarray, accuracies: np.ndarray) -> Calibration:
    def errors(values: np.ndarray) -> np.ndarray:
        return Calibration(*values).accuracy(risks) - accuracies

    fit = least_squares(errors, [2.0, -1.0], bounds=(-50, [50, 0]))
    return Calibration(*fit.x.round(3).tolist())


def reliability(expected: np.ndarray, measured: np.ndarray) -> tuple[Bin, ...]:
    """In bins of equal count."""
    groups = np.array_split(np.argsort(expected, kind="stable"), min(BINS, len(expected)))
    return tuple(
        Bin(
            round(float(expected[some].mean()), 4),
            round(float(measured[some].mean()), 4),
            len(some),
        )
        for some in groups
    )
