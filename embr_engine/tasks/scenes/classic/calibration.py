"""Each class's scale, and the threshold, from scores of photos that the regressors did not see."""

from dataclasses import dataclass

import numpy as np

from embr_engine.imaging.mask_measures import mean_iou
from embr_engine.tasks.scenes.classic.scoring import in_context
from embr_engine.tasks.scenes.greedy import GreedySolver

THRESHOLD_SHARES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # of the typical best score of a class in view
DEFAULT_THRESHOLD, RISE = 0.25, 0.03
_TIE = 0.005  # of mean IoU


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    members: np.ndarray  # K×N
    counts: np.ndarray  # N×(1+C): each region's pixels of the background and of each class
    scores: np.ndarray  # K×C


@dataclass(frozen=True, eq=False)
class ScoreScaling:
    scales: np.ndarray
    threshold: float
    mean_iou: float  # of the MAP on the trials


def calibrate(trials: list[HeldOutScores]) -> ScoreScaling:
    """Regression shrinks the scores of a rare class, which would then never be pasted.

    So each class is raised until, in as many photos as have it, its best score averages the same.
    """
    peaks = -np.sort([-trial.scores.max(axis=0) for trial in trials], axis=0)
    photos = np.sum([trial.counts[:, 1:].any(axis=0) for trial in trials], axis=0).clip(1)
    typical = (peaks.cumsum(axis=0)[photos - 1, np.arange(len(photos))] / photos).clip(0.05)
    level = float(max(typical.max(), DEFAULT_THRESHOLD))
    # A class of one photo was unknown whenever it was there.
    scales = np.where(photos > 1, level / typical, 1).astype(np.float32)
    ious = np.array([_accuracy(trials, scales, level * share) for share in THRESHOLD_SHARES])
    good = np.flatnonzero(ious >= ious.max() - _TIE)
    middle = good[len(good) // 2]
    return ScoreScaling(scales, level * THRESHOLD_SHARES[middle], float(ious[middle]))


def _accuracy(trials: list[HeldOutScores], scales: np.ndarray, threshold: float) -> float:
    confusion = np.zeros((len(scales) + 1,) * 2)
    for trial in trials:
        table = np.column_stack(
            [np.full(len(trial.scores), threshold), in_context(trial.scores * scales)]
        )
        weighted = trial.members * (trial.counts.sum(axis=1) + 1e-3)
        shares = weighted / weighted.sum(axis=1, keepdims=True)
        painted = np.zeros(len(trial.counts), int)
        labelling = GreedySolver(table, shares, painted > 0, RISE).solve()
        pasted = np.flatnonzero(labelling)
        for index in pasted[table[pasted, labelling[pasted]].argsort()]:
            painted[trial.members[index]] = labelling[index]
        np.add.at(confusion, painted, trial.counts)
    unions = confusion.sum(axis=0) + confusion.sum(axis=1) - confusion.diagonal()
    return float(mean_iou(confusion.diagonal()[None], unions[None])[0])
