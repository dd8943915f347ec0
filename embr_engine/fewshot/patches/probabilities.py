"""The classes' probabilities over one view, on SAM's grid."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from embr_engine.fewshot.patches.proposals import Proposals, on_grid

MAX_CLASSES_IN_VIEW = 12
MIN_PEAK = 0.03
PEAK_PATCHES = 3
OWN_WEIGHT = 0.2  # of a cell's own probabilities, against those of each sure and pure mask over it


@dataclass(frozen=True, eq=False)
class ClassMaps:
    classes: np.ndarray  # the background's 0, then the classes that may be in view
    planes: np.ndarray  # one for each of those
    peaks: np.ndarray  # each one's probability where it is likeliest
    certainties: np.ndarray  # its log-odds there against the other classes of object

    @classmethod
    def of(cls, logits: np.ndarray) -> Self:
        """``logits`` has a plane of patches for the background, and one for each class."""
        flat = softmax(logits, axis=0).reshape(len(logits), -1)
        peaks = peaks_of(flat)
        count = np.clip(np.count_nonzero(peaks[1:] > MIN_PEAK), 1, MAX_CLASSES_IN_VIEW)
        classes = np.append(0, 1 + np.argsort(-peaks[1:], kind="stable")[:count])
        planes = favouring_peaks(softmax(on_grid(logits[classes]), axis=0), peaks[classes])
        best = flat[:, flat[classes].argmax(axis=1)]
        own = best[classes, np.arange(len(classes))]
        rivals = np.maximum(1 - best[0] - own, 0)
        return cls(classes, planes, peaks[classes], np.log((own + 0.01) / (rivals + 0.01)))

    def without(self, cells: np.ndarray) -> Self:
        """Those cells become background."""
        planes = np.where(cells, 0, self.planes)
        planes[0, cells] = 1
        return replace(self, planes=planes)

    def pooled(self, proposals: Proposals) -> np.ndarray:
        """Each mask hands its mean to its cells, the more so the more it is of one class."""
        means = proposals.means(self.planes)
        sureness = proposals.qualities * proposals.stabilities
        weights = (np.square(means.max(axis=1)) * sureness**3).astype(np.float32)
        votes = ((means.T * weights).astype(np.float32) @ proposals.members).reshape(
            self.planes.shape
        )
        totals = (weights @ proposals.members).reshape(self.planes.shape[1:])
        return (OWN_WEIGHT * self.planes + votes) / (OWN_WEIGHT + totals)


def peaks_of(chances: np.ndarray) -> np.ndarray:
    """Of classes × patches."""
    return np.sort(chances, axis=1)[:, -PEAK_PATCHES:].mean(axis=1)


def favouring_peaks(planes: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """A class that is sure of itself somewhere takes objects' doubtful parts from the others."""
    objects = (planes[1:].T * np.square(peaks[1:])).T
    return np.concatenate([planes[:1], objects * (1 - planes[0]) / (objects.sum(axis=0) + 1e-12)])
