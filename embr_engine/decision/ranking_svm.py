"""Training a re-ranker: a slack-rescaled ranking SVM (Yadollahpour et al., CVPR 2013)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from embr_engine.threads import single_threaded_blas

# The hinge is rounded over these widths in turn, which L-BFGS needs.
_ROUNDINGS = (0.3, 0.03, 0.003)


class Ranked(NamedTuple):
    """One list of K distinct candidates."""

    features: np.ndarray  # K×D
    accuracies: np.ndarray  # K, from 0 to 1


def fit_ranking(lists: Sequence[Ranked], cost: float, prior: np.ndarray) -> np.ndarray:
    """The D weights w that minimise ½‖(w − prior) × spread‖² + cost × Σ the lists' mean slack.

    Each list's best candidate must beat every other by 1 − slack / that one's extra loss.
    ``spread`` is how much each feature varies within lists, so that its unit does not matter.
    """
    leads, prices = [], []
    for features, accuracies in lists:
        best = accuracies.argmax()
        leads.append(features[best] - features)
        prices.append((accuracies[best] - accuracies) / len(accuracies))
    lead, price = np.concatenate(leads), cost * np.concatenate(prices)
    spread = np.sqrt(np.mean([features.var(axis=0) for features, _ in lists], axis=0))
    spread[spread < 1e-9] = np.inf  # such a feature keeps its prior
    shortfall, lead, price = 1 - lead[price > 0] @ prior, lead[price > 0] / spread, price[price > 0]

    def objective(change: np.ndarray, rounding: float) -> tuple[float, np.ndarray]:
        missed = shortfall - lead @ change
        slope = (missed / rounding).clip(0, 1)
        hinge = slope * (missed - slope * rounding / 2)
        return change @ change / 2 + price @ hinge, change - (price * slope) @ lead

    change = np.zeros(len(prior))
    with single_threaded_blas():
        for rounding in _ROUNDINGS:
            change = minimize(objective, change, (rounding,), "L-BFGS-B", jac=True).x
    return prior + change / spread
