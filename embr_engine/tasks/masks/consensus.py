"""A mask of least risk among those that a ranking of the disputed superpixels gives."""

import numpy as np

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.risk import TIE_TOLERANCE

MAX_THRESHOLDS = 64
ROUNDS = 2


def blend_masks(
    masks: np.ndarray, sizes: np.ndarray, weights: np.ndarray, safest: int, loss: str, alpha: float
) -> np.ndarray:
    """Threshold the marginals, weigh each mask by its sway on the risk there, and repeat."""
    best = masks[safest]
    masks, weights = masks[weights > 0], weights[weights > 0]
    always = masks.all(axis=0)
    disputed = np.flatnonzero(masks.any(axis=0) & ~always)
    if loss == "zero-one" or not len(disputed):
        return best
    votes, areas, core = masks[:, disputed].astype(float), sizes[disputed], sizes[always].sum()

    def judge(tried: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        covered = tried * areas
        shared = covered @ votes.T + core
        union = covered.sum(axis=1, keepdims=True) + votes @ areas + 2 * core - shared
        scale = np.maximum(union, 1) if loss == "iou" else np.full_like(union, sizes.sum())
        losses = (union - shared) / scale
        return np.minimum(losses, alpha) @ weights, losses, scale

    with single_threaded_blas():
        chosen, sway = best[disputed], weights
        least = judge(chosen[None])[0][0]
        for _ in range(ROUNDS):
            marginals = sway @ votes
            values = np.unique(marginals)
            levels = np.append(values[:: len(values) // MAX_THRESHOLDS + 1], np.inf)
            tried = marginals >= levels[:, None]
            risks, losses, scale = judge(tried)
            found = risks.argmin()
            if risks[found] < least - TIE_TOLERANCE:
                chosen, least = tried[found], risks[found]
            # For IoU, the slope of the risk in one superpixel is this much of each mask's vote.
            sway = weights * (losses[found] < alpha) * (2 - losses[found]) / scale[found]
    blend = np.array(always)
    blend[disputed] = chosen
    return blend
