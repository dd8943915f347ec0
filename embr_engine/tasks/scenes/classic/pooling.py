"""Second-order pooling (Carreira, Caseiro, Batista and Sminchisescu, ECCV 2012).

Descriptors that a mirror leaves alone, which is as good as learning from mirrored photos too.

A mirror only reorders a local descriptor and changes some signs. That passes through the outer
product, the logarithm and the signed power, so the mirrored segment need not be described.
"""

from functools import cache

import numpy as np

from embr_engine.tasks.scenes.classic.descriptors import (
    ORIENTATIONS,
    SHAPE_LENGTH,
    SLOWEST_WAVES,
    SURFACE_LENGTH,
    describe_grid,
)
from embr_engine.tasks.scenes.proposals import Proposals

POWER = 0.85
_FLOOR = 1e-3  # added to the eigenvalues before their logarithm
PLACE = 3  # each local descriptor begins with 1, y and x
_PLACE_WEIGHTS = 0.3, 0.15, 0.15
# The figure's shapes and surfaces, then the ground's: the size of each matrix, and its weight.
SIDES = SHAPE_LENGTH, SURFACE_LENGTH, SHAPE_LENGTH - 4 * ORIENTATIONS, SURFACE_LENGTH
_WEIGHTS = 1.0, 0.7, 0.7, 0.5


def describe_segments(image: np.ndarray, segments: Proposals) -> np.ndarray:
    """K×D float16. ``image`` is at the size of the segments' regions."""
    grid = describe_grid(image)
    region_of = segments.regions[grid.rows, grid.columns]
    places = np.column_stack([grid.rows, grid.columns]) / segments.regions.shape - 0.5
    places = np.column_stack([np.ones(len(places)), 3 * places]).astype(np.float32)
    figures, grounds = [], []
    for local in (grid.shapes, grid.surfaces[:, None]):
        placed = np.concatenate([places[:, None].repeat(local.shape[1], axis=1), local], axis=2)
        sums = _outer_sums(placed, region_of, segments.members.shape[1])
        inside = np.tensordot(segments.members.astype(np.float32), sums, 1)
        grounds.append(sums.sum(axis=0) - inside)
        figures.append(_from_own_centre(inside))
    parts = zip(figures + grounds, SIDES, _WEIGHTS, strict=True)
    vectors = [
        weight * _as_vectors(sums[:, : side + PLACE, : side + PLACE])
        for sums, side, weight in parts
    ]
    return np.hstack(vectors, dtype=np.float16)


def _outer_sums(local: np.ndarray, region_of: np.ndarray, count: int) -> np.ndarray:
    """P×S×D -> count×D×D, so that any segment's is a sum over its regions."""
    length = local.shape[2]
    ends = np.bincount(region_of, minlength=count).cumsum()
    groups = np.split(local[np.argsort(region_of, kind="stable")], ends[:-1])
    return np.stack([rows.T @ rows for rows in (group.reshape(-1, length) for group in groups)])


def _from_own_centre(sums: np.ndarray) -> np.ndarray:
    """As if places had been measured from each segment's centre, in units of its spread."""
    counts = np.maximum(sums[:, :1, 0], 1)
    centres = sums[:, 0, 1:PLACE] / counts
    squares = sums[:, (1, 2), (1, 2)] / counts
    spreads = np.sqrt(np.maximum(squares - centres**2, 1e-3))[..., None]
    for _ in range(2):  # the rows, then the columns
        sums[:, 1:PLACE] = (sums[:, 1:PLACE] - centres[..., None] * sums[:, :1]) / spreads
        sums = sums.transpose(0, 2, 1)
    return sums


def _as_vectors(sums: np.ndarray) -> np.ndarray:
    """The mean's matrix logarithm, its upper triangle and a signed power, at unit length."""
    counts = sums[:, :1, :1]
    weights = np.ones(sums.shape[1], np.float32)
    weights[:PLACE] = _PLACE_WEIGHTS
    # An empty ground is all rounding error.
    means = sums * np.outer(weights, weights) * (counts > 0.5) / np.maximum(counts, 1)
    values, vectors = np.linalg.eigh(means)
    logarithms = (vectors * np.log1p(values.clip(0) / _FLOOR)[:, None]) @ vectors.transpose(0, 2, 1)
    rows, columns = np.triu_indices(len(weights))
    upper = logarithms[:, rows, columns]
    powers = np.sign(upper) * np.abs(upper) ** POWER
    return powers / (np.linalg.norm(powers, axis=1, keepdims=True) + 1e-9)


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
