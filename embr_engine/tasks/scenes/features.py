"""What the re-ranker sees in whole labellings of a scene."""

import numpy as np

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.problem import Features
from embr_engine.tasks.scenes.proposals import Proposals

VOTE_POWER = 4  # so that only a proposal's high scores count in its vote


def scene_features(
    proposals: Proposals,
    table: np.ndarray,
    threshold: float,
    labellings: np.ndarray,
    maps: np.ndarray,
) -> Features:
    """``table`` is the problem's, and ``maps`` is K×N: each labelling's class of each region."""
    shares, areas = (each / proposals.sizes.sum() for each in (proposals.sizes, proposals.areas))
    taken, scores = labellings > 0, table[:, 1:].clip(0)
    taken_scores = np.where(taken, table[np.arange(len(table)), labellings], 0)
    classes = table.shape[1]
    maps = np.where(maps < classes, maps, 0)  # a class that only pinned segments have
    class_areas = np.array([np.bincount(each, shares, classes)[1:] for each in maps])
    present, covered = class_areas > 0, class_areas.sum(axis=1)
    peaks, means = scores.max(axis=0), scores.mean(axis=0)

    # Where all the proposals together put each class, which greedy pasting never asks.
    with single_threaded_blas():
        votes = proposals.members.T @ (scores / (peaks.max() + 1e-6)) ** VOTE_POWER
    votes = np.pad(votes * shares[:, None] / (votes.max() + 1e-9), ((0, 0), (1, 0)))
    regions = np.arange(len(shares))
    agreed = np.array([np.bincount(each, votes[regions, each], classes)[1:] for each in maps])
    ious = agreed / (class_areas + votes.sum(axis=0)[1:] - agreed + 1e-9)

    frame = np.concatenate([*proposals.regions[[0, -1]], *proposals.regions.T[[0, -1]]])
    lowest = np.where(taken, taken_scores, np.inf).min(axis=1)
    return {
        "segments": np.log1p(taken.sum(axis=1)),
        "classes": present.sum(axis=1, dtype=float),
        "nothing pasted": (~taken.any(axis=1)).astype(float),
        "area": covered,
        "root of area": np.sqrt(covered),
        "hidden area": (taken * areas).sum(axis=1) - covered,
        "score by area": (taken_scores * areas).sum(axis=1),
        "highest score": taken_scores.max(axis=1).clip(threshold),
        "lowest score": np.where(taken.any(axis=1), lowest, threshold),
        "peaks of classes": present @ (peaks - threshold),
        "peaks behind the best": present @ (peaks - peaks.max()),
        "means behind the best": present @ (means - means.max()),
        "IoU with votes": ious.sum(axis=1) / (1 + present.sum(axis=1)),
        "votes covered": agreed.sum(axis=1),
        "frame covered": (maps[:, frame] > 0).mean(axis=1),
        "like the MAP": (maps == maps[0]) @ shares,
    }
