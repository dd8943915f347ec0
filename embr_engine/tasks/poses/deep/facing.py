"""Whether a person is seen from behind: a logistic probe on the patches of their head and torso.

The tree knows only the image's sides, so this alone says whether left and right may be swapped.
"""

from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from embr_engine.tasks.poses.deep.head import CELLS_A_PATCH

PROBE_FILE = Path(str(files("embr_resources") / "models" / "pose_facing.npz"))
_GROUPS = [0, 1], [2, 14, 7, 19, 8, 20, 9, 21]  # parts: the head, and shoulders to hips


def pooled(patches: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """From one picture's rows × columns × channels, and its parts' log odds at each cell."""
    rows, columns, _ = patches.shape
    chances = softmax(odds, axis=(1, 2)).reshape(-1, rows, CELLS_A_PATCH, columns, CELLS_A_PATCH)
    shares = np.array([chances[parts].mean(axis=0).sum(axis=(1, 3)) for parts in _GROUPS])
    return np.einsum("grc,rcd->gd", shares, patches.astype(np.float32)).ravel()


def chance_from_behind(patches: np.ndarray, odds: np.ndarray) -> float:
    """From N pictures of one person, by the default backbone."""
    weights, bias = _probe()
    return float(expit(np.mean(list(map(pooled, patches, odds)), axis=0) @ weights + bias))


@cache
def _probe() -> tuple[np.ndarray, float]:
    with np.load(PROBE_FILE) as arrays:
        return arrays["weights"], float(arrays["bias"])
