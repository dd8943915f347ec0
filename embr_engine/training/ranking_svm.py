"""Training a re-ranker: a slack-rescaled ranking SVM (Yadollahpour et al., CVPR 2013)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from embr_engine.base.threads import single_threaded_blas

# L-BFGS needs a smooth objective, so each list's largest slack is softened by these in turn.
_SOFTENINGS = (0.03, 0.003)


class Ranked(NamedTuple):
    """One list of K distinct candidates."""

    features: np.ndarray  # K×D
    accuracies: np.ndarray  # K, from 0 to 1


def fit_ranking(lists: Sequence[Ranked], cost: float, prior: np.ndarray) -> np.ndarray:
    """The D weights w that minimise ½‖(w − prior) × spread‖² + cost × Σ the lists' slacks.

    Each list's best candidate must beat every other by 1 − slack / that one's extra loss.
    ``spread`` is how much each feature varies within lists, so that its unit does not matter.
    """
    lead = np.concatenate(
        [each.features[each.accuracies.argmax()] - each.features for each in lists]
    )
    extra = np.concatenate([each.accuracies.max() - each.accuracies for each in lists])
    counts = [len(each.accuracies) for each in lists]
    starts = np.cumsum([0, *counts[:-1]])
    spread = np.mean([each.features.std(axis=0) for each in lists], axis=0)
    spread[spread < 1e-9] = np.inf  # such a feature keeps its prior
    shortfall, lead = 1 - lead @ prior, lead / spread

    def objective(change: np.ndarray, softening: float) -> tuple[float, np.ndarray]:
        needed = extra * (shortfall - lead @ change)
        slacks = np.maximum.reduceat(needed, starts)
        shares = np.exp((needed - np.repeat(slacks, counts)) / softening)
        totals = np.add.reduceat(shares, starts)
        value = change @ change / 2 + cost * (slacks + softening * np.log(totals)).sum()
        return value, change - cost * (extra * shares / np.repeat(totals, counts)) @ lead

    change = np.zeros(len(prior))
    with single_threaded_blas(), np.errstate(under="ignore"):
        for softening in _SOFTENINGS:
            change = minimize(objective, change, (softening,), "L-BFGS-B", jac=True).x
    return prior + change / spread
