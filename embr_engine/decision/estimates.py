"""The distribution exp(S / T) / Z, estimated from the distinct candidates.

The estimates are exact when the list holds every labelling. Repeats count once, unlike in EMBR.
"""

import math
from dataclasses import dataclass

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.problem import Labelling
from embr_engine.decision.risk import softmax_weights


@dataclass(frozen=True, eq=False)
class Estimates:
    """Logarithms are natural ones."""

    labellings: np.ndarray  # K × ..., as in Candidates
    probabilities: np.ndarray  # K; 0 for a labelling that is not among the samples
    samples: int  # how many distinct labellings the estimates rest on
    log_partition: float  # a lower bound on log Z, which rises with M; ±inf at T = 0
    entropy: float  # Shannon's, from 0 to log(samples)
    # The entropy when labellings count as one in so far as they are alike. Never above Shannon's.
    likeness_entropy: float

    def marginals(self, labels: Labelling | int) -> np.ndarray:
        """Each variable's chance of having its label in ``labels``, or this one label."""
        agree = self.labellings == labels
        return self.probabilities @ agree.reshape(*agree.shape[:2], -1).all(axis=2)


def estimate(
    candidates: Candidates,
    temperature: float,
    count: int | None = None,
    allowed: np.ndarray | None = None,
) -> Estimates:
    """From the first ``count`` candidates. ``allowed`` has a flag for each distinct labelling."""
    sampled = len(candidates) - (candidates.consensus is not None)
    sequence = candidates.sequence[:sampled][:count]
    members, firsts = np.unique(sequence, return_index=True)
    if allowed is not None:
        members, firsts = members[allowed[members]], firsts[allowed[members]]
    if not len(members):
        raise EmbrError("No candidate agrees with all of these answers.")
    scores = candidates.scores[firsts]
    probabilities = np.zeros(len(candidates.labellings))
    probabilities[members] = softmax_weights(scores, temperature)

    possible = np.flatnonzero(probabilities)
    chances = probabilities[possible]
    # Leinster and Cobbold (Ecology, 2012), with 1 − loss as the likeness of two labellings.
    likeness = 1 - candidates.losses[np.ix_(possible, possible)]
    np.fill_diagonal(likeness, 1)
    return Estimates(
        labellings=candidates.labellings,
        probabilities=probabilities,
        samples=len(members),
        log_partition=_over(float(scores.max()), temperature) - math.log(chances.max()),
        entropy=_mean_surprise(chances, chances),
        likeness_entropy=_mean_surprise(chances, likeness @ chances),
    )


def _over(score: float, temperature: float) -> float:
    """score / T, with its limit at T = 0."""
    if temperature == 0:
        return math.copysign(math.inf, score) if score else 0.0
    return score / temperature


def _mean_surprise(weights: np.ndarray, chances: np.ndarray) -> float:
    return max(0.0, float(-weights @ np.log(chances)))
