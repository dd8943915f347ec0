"""A linear score over the features of whole candidates (Yadollahpour et al., CVPR 2013)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from embr_engine.base.errors import EmbrError


@dataclass(frozen=True, kw_only=True)
class Reranker:
    """Its scores are scaled so that the task's default T suits them."""

    task: str
    cues: str  # "classic" or "deep"
    weights: tuple[tuple[str, float], ...]  # by the name of the feature

    def score(self, features: Mapping[str, np.ndarray]) -> np.ndarray:
        if unknown := [name for name, _ in self.weights if name not in features]:
            raise EmbrError(
                f"The re-ranker weighs {unknown[0]!r}, which this EMBR does not measure."
            )
        return np.sum([weight * features[name] for name, weight in self.weights], axis=0)
