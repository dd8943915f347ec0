"""Whether a person is seen from behind: a logistic probe on the patches of their head and torso.

The tree knows only the image's sides, so this alone says whether left and right are to be swapped.
"""

from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from embr_engine.tasks.poses.deep.head import CELLS_A_PATCH

PROBE_FILE = Path(str(files("embr_resources") / "models" / "pose_facing.npz"))
_GROUPS = [0, 1], [2, 14, 7, 19, 8, 20, 9, 21]  # parts: the head, and shoulders to hips
_SQUARE_ON = 0.7  # a torso's width over its length


def pooled(patches: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """From one picture's rows × columns × channels, and its parts' log odds at each cell."""
    rows, columns, _ = patches.shape
    chances = softmax(odds, axis=(1, 2)).reshape(-1, rows, CELLS_A_PATCH, columns, CELLS_A_PATCH)
    shares = np.array([chances[parts].mean(axis=0).sum(axis=(1, 3)) for parts in _GROUPS])
    return np.einsum("grc,rcd->gd", shares, patches.astype(np.float32)).ravel()


def odds_from_behind(patches: np.ndarray, odds: np.ndarray) -> float:
    """The probe's log odds, from N pictures of one person by the default backbone."""
    probe = _probe()
    return float(
        np.mean(list(map(pooled, patches, odds)), axis=0) @ probe["weights"] + probe["bias"]
    )


def torso_widths(joints: np.ndarray) -> np.ndarray:
    """At the shoulders and at the hips, over the torso's length. Negative from behind."""
    down = joints[[2, 3]].mean(axis=0) - joints[[8, 9]].mean(axis=0)
    return (joints[[9, 3]] - joints[[8, 2]]) @ (down[1], -down[0]) / max(down @ down, 1)


def swap_terms(odds: float, joints: np.ndarray) -> np.ndarray:
    """The probe knows only fronts and backs, so it counts for less the narrower the torso looks."""
    width = float(torso_widths(joints).mean().clip(0, _SQUARE_ON))
    return np.array([1, odds, odds * width])


def chance_of_swap(odds: float, joints: np.ndarray) -> float:
    """That a joint of this pose, with the image's sides, is right only with the sides swapped."""
    return float(expit(swap_terms(odds, joints) @ _probe()["curve"]))


@cache
def _probe() -> dict[str, np.ndarray]:
    with np.load(PROBE_FILE) as arrays:
        return dict(arrays)
