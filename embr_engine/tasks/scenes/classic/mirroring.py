"""Descriptors that a mirror leaves alone, which is as good as learning from mirrored photos too.

A mirror only reorders a local descriptor and changes some signs. That passes through the outer
product, the logarithm and the signed power, so the mirrored segment need not be described.
"""

from functools import cache

import numpy as np

from embr_engine.tasks.scenes.classic.descriptors import ORIENTATIONS, SHAPE_LENGTH, SLOWEST_WAVES
from embr_engine.tasks.scenes.classic.pooling import PLACE, SIDES


def folded(descriptors: np.ndarray) -> np.ndarray:
    """The mean of each descriptor and its mirror image's, at the same scale and with no repeats."""
    partners, signs = mirror()
    kept = _kept()
    values = descriptors.astype(np.float32)
    weights = np.where(partners[kept] == kept, 0.5, 0.5**0.5).astype(np.float32)
    return weights * (values[:, kept] + signs[kept] * values[:, partners[kept]])


@cache
def mirror() -> tuple[np.ndarray, np.ndarray]:
    """In a mirror, a descriptor is ``signs * descriptor[partners]``."""
    partners: list[np.ndarray] = []
    signs = []
    for side, has_sift in zip(SIDES, (True, False, True, False), strict=True):
        order, flips = (part[: PLACE + side] for part in _local_mirror(has_sift))
        rows, columns = np.triu_indices(len(order))
        places = np.zeros((len(order),) * 2, int)
        places[rows, columns] = places[columns, rows] = sum(map(len, partners)) + np.arange(
            len(rows)
        )
        partners.append(places[order[rows], order[columns]])
        signs.append(flips[rows] * flips[columns])
    return np.concatenate(partners), np.concatenate(signs)


def _kept() -> np.ndarray:
    partners, signs = mirror()
    own = np.arange(len(partners))
    return np.flatnonzero((partners > own) | ((partners == own) & (signs > 0)))


def _local_mirror(has_sift: bool) -> tuple[np.ndarray, np.ndarray]:
    order, flips = np.arange(PLACE + SHAPE_LENGTH), np.ones(PLACE + SHAPE_LENGTH, np.float32)
    flips[PLACE - 1] = -1  # x
    if has_sift:
        sift = slice(-len(SLOWEST_WAVES) * ORIENTATIONS, None)
        turned = (ORIENTATIONS // 2 - np.arange(ORIENTATIONS)) % ORIENTATIONS
        order[sift] = order[sift].reshape(-1, ORIENTATIONS)[:, turned].ravel()
        flips[sift] = np.repeat((-1) ** (SLOWEST_WAVES % 4), ORIENTATIONS)
    return order, flips


FOLDED_LENGTH = len(_kept())
