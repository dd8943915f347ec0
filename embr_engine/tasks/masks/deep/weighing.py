"""Each mask's chance of being the one meant, and the IoU to expect of it.

See resources/models/scribble.md for the networks.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.masks.deep.pool_measurements import Measured

# The share of the chance that the first mask has whatever is measured: if the user imported or
# chose it, and if it comes from the networks for strokes, which learned from many more examples.
TRUST_IN_USER, TRUST_IN_MODEL = 0.8, 0.15
# The share that goes to SAM's fresh answers after a correction. The shown mask may be wrong as a
# whole more often than a simulated user's was.
AFRESH = 0.06
DISOBEDIENCE = 8.0  # in log-odds, for a mask that has all of one side's strokes wrong

# Few and plain, so that a rating carries over to photos unlike those it was fitted on.
RATED_BY = (
    *("best quality", "stability", "weak boundary", "outline", "rim"),
    *("after a correction", "background strokes"),
)
STROKE_SHALLOWNESS = -2.0


@dataclass(frozen=True, eq=False)
class Weighed:
    """A value for each of a pool's masks."""

    chances: np.ndarray  # they sum to 1
    accuracies: np.ndarray  # the expected IoU
    outlines: np.ndarray  # the same, if it is the one meant


def weigh_pool(pool: Measured, is_vouched_for: bool = False) -> Weighed:
    network = shipped_network("deep_change" if pool.has_changes else "deep_chance")
    chances = chances_from(network(pool.table), pool, is_vouched_for)
    table = rating_table(pool, chances)
    accuracies = expit(shipped_network("deep_accuracy")(table))
    outlines = expit(shipped_network("deep_outline")(table))
    return Weighed(chances, accuracies, np.maximum(outlines, accuracies))


def chances_from(log_odds: np.ndarray, pool: Measured, is_vouched_for: bool = False) -> np.ndarray:
    trust = TRUST_IN_USER if is_vouched_for else TRUST_IN_MODEL
    trust *= is_vouched_for or not (pool.columns["after a click"][0] or pool.has_changes)
    disobeyed = np.exp(pool.columns["strokes left out"]) + np.exp(pool.columns["background taken"])
    chances = (1 - trust) * softmax(log_odds - DISOBEDIENCE * disobeyed)
    chances[0] += trust
    if pool.has_changes:
        fresh = 20 * pool.columns["near ASKED"] + 5 * pool.columns["own quality"]
        chances = (1 - AFRESH) * chances + AFRESH * softmax(fresh - DISOBEDIENCE * disobeyed)
    return chances


def rating_table(pool: Measured, chances: np.ndarray) -> np.ndarray:
    """K×D: each mask's Bayes gain, that among the masks like it, and its own measurements."""
    gains, near = pool.ious @ chances, pool.ious**4 * (chances + 1e-9)
    local_gains = (near * pool.ious).sum(axis=1) / near.sum(axis=1)
    columns = [
        np.log((gains + 0.02) / (1.02 - gains)),
        np.log(1.02 - local_gains),
        # Only a click is aimed at the middle of its object.
        np.where(pool.columns["after a click"], pool.columns["shallowness"], STROKE_SHALLOWNESS),
        *(pool.columns[name] for name in RATED_BY),
    ]
    return np.stack(columns, axis=1)
