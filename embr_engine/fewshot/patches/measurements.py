"""How likely each proposal is to be one whole object of its likeliest class."""

from dataclasses import dataclass

import numpy as np

from embr_engine.fewshot.patches.probabilities import ClassMaps
from embr_engine.fewshot.patches.proposals import Proposals


@dataclass(frozen=True, eq=False)
class Ratings:
    classes: np.ndarray  # each proposal's likeliest, as an index into the maps' planes
    scores: np.ndarray  # the chance that an object of that class overlaps it by half
    ious: np.ndarray  # the IoU that it is expected to have with one


def rate(proposals: Proposals, maps: ClassMaps, pooled: np.ndarray) -> Ratings:
    means = proposals.means(pooled)
    classes = 1 + means[:, 1:].argmax(axis=1)
    beliefs = means[np.arange(len(means)), classes]
    qualities = np.maximum(proposals.qualities, 0.5)
    # A part counts for less, by the share that it is of a sound mask of the same class around it.
    holds = (proposals.shared > 0.85 * proposals.areas[:, None]) & (classes[:, None] == classes)
    sizes = proposals.areas * (beliefs * qualities) ** 2
    scores = np.sqrt(beliefs * qualities * sizes / (holds * sizes).max(axis=1, initial=1e-9))
    scores *= np.sqrt(maps.peaks[classes] * proposals.areas / (proposals.areas + 60))
    return Ratings(classes, scores, 0.85 * scores)
