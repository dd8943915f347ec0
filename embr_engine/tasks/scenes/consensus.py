"""A label map of low risk, made of the segments that the candidates paste."""

import numpy as np

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.risk import TIE_TOLERANCE

MAX_PIECES = 48
MAX_STEPS = 12


def blend_scenes(
    covers: np.ndarray,
    pieces: np.ndarray,
    start: np.ndarray,
    maps: np.ndarray,
    pinned: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    loss: str,
    alpha: float,
) -> np.ndarray:
    """Which pieces to paste. One is added or taken away at a time, while that lowers the risk.

    The search runs from the pieces that the marginals favour, and from ``start``.

    Args:
        covers: Q×N: the regions that each piece paints, the frontmost piece last.
        pieces: Q×2: each one's proposal and class.
        start: Q flags.
        maps: K×N: each candidate's class of each region.
    """
    # Regions that no piece and no candidate tells apart count as one.
    columns = np.ascontiguousarray(np.vstack([np.packbits(covers, axis=0), maps, pinned]).T)
    keys = columns.view(f"V{columns.shape[1]}").ravel()
    _, firsts, atoms = np.unique(keys, return_index=True, return_inverse=True)
    covers, maps, pinned = covers[:, firsts], maps[:, firsts], pinned[firsts]
    sizes = np.bincount(atoms, sizes)
    labels = np.append(0, pieces[:, 1])
    classes = np.union1d(labels, maps)[:, None, None]
    truths = ((maps == classes) * sizes).swapaxes(1, 2)  # C × N × K
    depths = covers * np.arange(1, len(covers) + 1, dtype=np.int16)[:, None]
    rivals = pieces[:, :1] == pieces[:, 0]

    def risks(states: np.ndarray) -> np.ndarray:
        painted = labels[(states[:, :, None] * depths).max(axis=1)]
        said = np.where(pinned > 0, pinned, painted) == classes  # C × B × N
        shared = said @ truths
        if loss == "hamming":
            losses = 1 - shared.sum(axis=0) / sizes.sum()
        else:
            union = (said @ sizes)[..., None] + truths.sum(axis=1, keepdims=True) - shared
            losses = 1 - (shared / np.maximum(union, 1)).sum(axis=0) / (union > 0).sum(axis=0)
        return np.minimum(losses, alpha) @ weights

    def descend(state: np.ndarray) -> tuple[float, np.ndarray]:
        least = risks(state[None])[0]
        for _ in range(MAX_STEPS):
            moves = state & ~rivals
            np.fill_diagonal(moves, ~state)
            found = risks(moves)
            if found.min() >= least - TIE_TOLERANCE:
                break
            least, state = found.min(), moves[found.argmin()]
        return least, state

    with single_threaded_blas():
        (kept_risk, kept), (fresh_risk, fresh) = descend(start), descend(np.zeros_like(start))
    return fresh if fresh_risk < kept_risk - TIE_TOLERANCE else kept
