"""Each candidate's chance, and the set of them with the best expected F1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.fewshot.pixels.candidates import Candidate, walk
from embr_engine.fewshot.pixels.measures import MEASURES

MIN_CHANCE = 0.41  # an object raises the expected F1 if its chance is above half of that F1

# What holds before any label is seen: the weights of a candidate's chance, and of its IoU. They
# were fitted on photos that the networks had not learned from (benchmarks.training.pixel_scorer).
_COMPACT = (
    (2.16, 1.5),  # the constant
    (-0.56, -0.17),  # the turned copies disagree
    (0.7, 0.37),  # mean depth
    (-0.31, -0.1),  # the ways to the centre go astray
    (1.49, 0.58),  # they lead there
    (-0.21, -0.05),  # they lead away
    (0.7, 0.32),  # a low peak
    (-0.32, -0.19),  # it could be split
    (0.91, 0.36),  # contact, where it touches another
    (-0.92, -0.6),  # depth there
    (-0.23, -0.05),  # the neighbour's ways lead into it
    (-0.82, -0.42),  # small for its class
    (-3.45, -1.5),  # large
    (-2.28, -1.97),  # an unsure outline
    (-0.2, -0.07),  # no ellipse
    (0.44, 0.24),  # long
    (0.27, 0.13),  # cut by the photo's edge
)
_THIN = (
    (-2.48, -2.87),  # the constant
    (0.07, -0.11),  # the turned copies disagree
    (1.37, 0.35),  # the mean chance that a line is near
    (1.2, 0.81),  # area
    (-0.59, 0.02),  # the peak of that chance
)
PRIOR = np.array([_COMPACT, _THIN + ((0, 0),) * (MEASURES - len(_THIN))]).swapaxes(1, 2)
PRIOR_STRENGTH = 30.0

Judged = tuple[Candidate, tuple[float, float]]  # how far it was right, and its IoU


@dataclass(frozen=True, eq=False)
class Scorer:
    weights: np.ndarray  # (compact, thin) × (chance, IoU) × measures

    def score(self, roots: Sequence[Candidate]) -> None:
        for candidate in walk(roots):
            logits = self.weights[int(candidate.is_thin)] @ candidate.measures
            candidate.chance, candidate.overlap = expit(logits).tolist()


def fit_scorer(
    judged: Sequence[Judged], prior: np.ndarray = PRIOR, strength: float = PRIOR_STRENGTH
) -> Scorer:
    """Logistic regressions of whether each was right, and of its IoU."""
    weights, candidates = prior.copy(), [candidate for candidate, _ in judged]
    truths = np.array([truth for _, truth in judged]).reshape(-1, 2)
    measures = np.array([candidate.measures for candidate in candidates]).reshape(-1, MEASURES)
    is_thin = np.array([candidate.is_thin for candidate in candidates], bool)
    # A long line counts for more than a speck.
    counts = np.array([(one.area / 100) ** 0.5 if one.is_thin else 1 for one in candidates])
    for kind, output in np.ndindex(2, 2):
        rows, wanted = measures[is_thin == kind], truths[is_thin == kind, output]
        fitted, counted = weights[kind, output], rows.T * counts[is_thin == kind]
        # This curvature bounds the true one, so that no step overshoots.
        inverse = np.linalg.inv(counted @ rows / 4 + strength * np.eye(MEASURES))
        for _ in range(200):
            slope = counted @ (expit(rows @ fitted) - wanted)
            fitted -= inverse @ (slope + strength * (fitted - prior[kind, output]))
    return Scorer(weights)


def choose(roots: Sequence[Candidate]) -> list[Candidate]:
    """The best of those that share no pixel."""
    chosen = []
    for root in roots:
        parts = choose(root.children)
        chosen += [root] if _gain([root]) > _gain(parts) else parts
    return chosen


def _gain(candidates: Sequence[Candidate]) -> float:
    return sum(candidate.chance - MIN_CHANCE for candidate in candidates)
