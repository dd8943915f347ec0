"""Which photos to label next: those that stand for most of what is unlabelled and doubtful.

It is greedy facility location. Farthest-first would choose the oddities, which teach least.
"""

import heapq

import numpy as np
from PIL import Image

from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import class_token

DEEP_SIDE = 168  # a tenth of the time of a full look
CLASSIC_SIDE = 96
MAX_COMPARED = 2_000  # photos: in a larger folder, a sample stands for the rest
MIN_WEIGHT = 0.02  # of a photo that has no risk


def describe_photo(image: np.ndarray, cues: DeepCues | None) -> np.ndarray:
    """A float32 vector of unit length. Only those from the same cues can be compared."""
    vector = _colours_and_edges(image) if cues is None else class_token(image, cues.dino, DEEP_SIDE)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def _colours_and_edges(image: np.ndarray) -> np.ndarray:
    """Roots of histograms, whose distances are Hellinger's."""
    size = CLASSIC_SIDE, CLASSIC_SIDE
    small = Image.fromarray(image).resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    grey = small.convert("L")
    histograms = [
        np.bincount((np.asarray(small) // 64 @ (16, 4, 1)).ravel(), minlength=64),
        np.bincount(np.asarray(grey).ravel() // 16, minlength=16),
    ]
    for step in (1, 4):
        down, across = np.gradient(np.asarray(grey.reduce(step), np.float32))
        strengths = np.digitize(np.hypot(down, across), (1, 3, 8, 20))
        directions = np.round(np.arctan2(down, across) / (np.pi / 4)).astype(int) % 4
        histograms.append(np.bincount((4 * strengths + directions).ravel(), minlength=20))
    return np.sqrt(np.concatenate([counts / counts.sum() for counts in histograms]))


def choose_photos(
    descriptors: np.ndarray,
    count: int,
    labelled: np.ndarray | None = None,
    risks: np.ndarray | None = None,
) -> list[int]:
    """Rows of the N×D ``descriptors``, the most instructive first.

    Each is unlike those before it and the M×D ``labelled``. Risky photos count for more.
    """
    total = len(descriptors)
    if (count := min(count, total)) <= 0:
        return []
    weights = np.ones(total) if risks is None else np.maximum(risks, MIN_WEIGHT)
    # Drawn by weight, so that a few risky photos among many safe ones are not passed over.
    keys = np.random.default_rng(0).exponential(size=total) / weights
    order = np.argsort(keys)
    pool = np.sort(order[:MAX_COMPARED])
    if total > MAX_COMPARED:  # each stands for those that were not drawn
        weights = weights / -np.expm1(-weights * keys[order[MAX_COMPARED]])
    points, weights = np.asarray(descriptors[pool], np.float32), weights[pool]

    distances = _squared_distances(points, points)
    reach = 0.5 * np.median(distances) + 1e-6
    likeness, covered = np.exp(-distances / reach), np.zeros(len(pool), np.float32)
    if labelled is not None:
        for start in range(0, len(labelled), MAX_COMPARED):
            nearest = _squared_distances(points, labelled[start : start + MAX_COMPARED]).min(axis=1)
            covered = np.maximum(covered, np.exp(-nearest / reach))

    # Gains only fall, so one that is still the best when it is brought up to date is the best.
    queue, chosen = [(-np.inf, index) for index in range(len(pool))], list[int]()
    while queue and len(chosen) < count:
        _, index = heapq.heappop(queue)
        entry = -float(np.maximum(likeness[index] - covered, 0) @ weights), index
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(int(pool[index]))
            covered = np.maximum(covered, likeness[index])
    return chosen + order[len(pool) : count].tolist()


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.maximum(lengths - 2 * first @ second.T, 0)
