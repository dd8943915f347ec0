"""Each candidate's chance, and the set of them with the best expected F1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.fewshot.pixels.candidates import Candidate, walk
from embr_engine.fewshot.pixels.measures import MEASURES

MIN_CHANCE = 0.45  # an object raises the expected F1 if its chance is above half of that F1

# What holds before any label is seen: a sure, steady answer that fits its own outline is right.
_COMPACT = (1.2, 0.8, -0.2, -0.8, -0.1, -0.4, -0.5, -0.5, -0.5, -1.0, -0.2, -0.5, -0.6, -0.6)
_THIN = (0.0, 1.0, -0.3, 0.6, *[0.0] * (MEASURES - 4))
PRIOR = np.array([[_COMPACT, np.multiply(_COMPACT, 0.5)], [_THIN, np.multiply(_THIN, 0.5)]])
PRIOR_STRENGTH = 4.0


@dataclass(frozen=True, eq=False)
class Scorer:
    weights: np.ndarray  # (compact, thin) × (chance, IoU) × measures

    def score(self, roots: Sequence[Candidate]) -> None:
        for candidate in walk(roots):
            logits = self.weights[int(candidate.is_thin)] @ candidate.measures
            candidate.chance, candidate.overlap = expit(logits).tolist()


def fit_scorer(candidates: Sequence[Candidate], truths: np.ndarray) -> Scorer:
    """Logistic regressions of whether each was right, and of its IoU."""
    weights = PRIOR.copy()
    measures = np.array([candidate.measures for candidate in candidates]).reshape(-1, MEASURES)
    is_thin = np.array([candidate.is_thin for candidate in candidates], bool)
    for kind, output in np.ndindex(2, 2):
        rows, wanted = measures[is_thin == kind], truths[is_thin == kind, output]
        fitted, prior = weights[kind, output], PRIOR[kind, output]
        # This curvature bounds the true one, so that no step overshoots.
        inverse = np.linalg.inv(rows.T @ rows / 4 + PRIOR_STRENGTH * np.eye(MEASURES))
        for _ in range(200):
            slope = rows.T @ (expit(rows @ fitted) - wanted) + PRIOR_STRENGTH * (fitted - prior)
            fitted -= inverse @ slope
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
