"""The classes' probabilities over one view, on SAM's grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from embr_engine.fewshot.patches.proposals import Proposals, on_grid
from embr_engine.networks.sam import stability

MAX_CLASSES_IN_VIEW = 12
MIN_PEAK = 0.03
PEAK_PATCHES = 3
OWN_WEIGHT = 0.2  # of a cell's own probabilities, against those of each sure and pure mask over it


@dataclass(frozen=True, eq=False)
class ClassMaps:
    classes: np.ndarray  # the background's 0, then the classes that may be in view
    planes: np.ndarray  # one for each of those
    peaks: np.ndarray  # each one's probability where it is likeliest

    @classmethod
    def of(cls, logits: np.ndarray) -> Self:
        """``logits`` has a plane of patches for the background, and one for each class."""
        flat = softmax(logits, axis=0).reshape(len(logits), -1)
        peaks = np.sort(flat, axis=1)[:, -PEAK_PATCHES:].mean(axis=1)
        count = np.clip(np.count_nonzero(peaks[1:] > MIN_PEAK), 1, MAX_CLASSES_IN_VIEW)
        classes = np.append(0, 1 + np.argsort(-peaks[1:], kind="stable")[:count])
        planes = softmax(on_grid(logits[classes]), axis=0)
        # A class that is sure of itself somewhere takes objects' doubtful parts from the others.
        objects = planes[1:] * np.square(peaks[classes[1:], None, None])
        planes[1:] = objects * (1 - planes[0]) / (objects.sum(axis=0) + 1e-12)
        return cls(classes, planes, peaks[classes])

    def pooled(self, proposals: Proposals) -> np.ndarray:
        """Each mask hands its mean to its cells, the more so the more it is of one class."""
        means = proposals.means(self.planes)
        sureness = proposals.qualities * stability(proposals.log_odds, 1)
        weights = (np.square(means.max(axis=1)) * sureness**3).astype(np.float32)
        votes = ((means.T * weights) @ proposals.members).reshape(self.planes.shape)
        totals = (weights @ proposals.members).reshape(self.planes.shape[1:])
        return (OWN_WEIGHT * self.planes + votes) / (OWN_WEIGHT + totals)
