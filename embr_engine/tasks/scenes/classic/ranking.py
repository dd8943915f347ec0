"""From thousands of segments to a short list that is likely to hold every object."""

import heapq

import numpy as np
from scipy.special import expit

from embr_engine.tasks.scenes.classic.cuts import CutGraph
from embr_engine.tasks.scenes.classic.mosaic import LENGTH, region_measurements
from embr_engine.tasks.scenes.proposals import overlaps

MAX_CONSIDERED = 3000
TWIN_POWER = 0.7


def segment_measurements(
    terrain: CutGraph, segments: np.ndarray, log_odds: np.ndarray
) -> np.ndarray:
    """K×D inputs of the network that expects a segment's best IoU with an object."""
    tiles, inside = terrain.tiles, segments.astype(np.float32)
    cut = terrain.cut_edges(segments).astype(np.float32)
    lengths, outlines = tiles.edge_sums[:, [LENGTH]], terrain.outlines
    along = np.hstack(
        [lengths, lengths * outlines, lengths * (outlines < 0.1), lengths * (outlines > 0.5)],
        dtype=np.float32,
    )
    rim = cut @ along
    within = (inside @ _at_both_ends(terrain, along) - rim) / 2
    sums = inside @ tiles.sums
    area = sums[:, :1]
    weighted = inside * tiles.areas
    chances = expit(log_odds).astype(np.float32)
    shared = weighted @ chances.T
    agreement = np.sort(shared / (area + chances @ tiles.areas - shared), axis=1)
    columns = [
        region_measurements(tiles, sums, cut @ tiles.edge_sums),
        rim[:, 1:] / (rim[:, :1] + 1e-4),
        within[:, 1:] / (within[:, :1] + 1e-4),
        np.log(np.maximum(within[:, :4], 0) / np.sqrt(area) + 0.02),
        weighted @ terrain.tile_measurements[:, :6] / area,
        agreement[:, -1],
        agreement[:, -5:].mean(axis=1),
        agreement.mean(axis=1),
        weighted @ chances.mean(axis=0) / area[:, 0],
    ]
    return np.column_stack(columns).astype(np.float32)


def _at_both_ends(terrain: CutGraph, along: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(terrain.tiles), along.shape[1]), np.float32)
    np.add.at(sums, terrain.tiles.edges, along[:, None])
    return sums


def diversify(
    segments: np.ndarray, areas: np.ndarray, qualities: np.ndarray, count: int
) -> np.ndarray:
    """The indices of up to ``count`` segments that together come close to every likely object.

    Each segment of the pool is a guess at an object, weighed by its quality and shared with its
    near twins. The list greedily raises the expected best IoU with those guesses.
    """
    considered = np.argsort(-qualities, kind="stable")[:MAX_CONSIDERED]
    ious = overlaps(segments[considered], areas)
    twins = np.square(np.square(ious)).sum(axis=1)
    weights = (qualities[considered] / twins**TWIN_POWER).astype(np.float32)
    # A gain can only fall as the list grows, so only the head of the queue is computed again.
    queue = sorted((-gain, index) for index, gain in enumerate((ious @ weights).tolist()))
    chosen: list[int] = []
    nearest = np.zeros(len(considered), np.float32)
    while queue and len(chosen) < count:
        index = heapq.heappop(queue)[1]
        gain = float(np.maximum(ious[index] - nearest, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
        else:
            chosen.append(index)
            nearest = np.maximum(nearest, ious[index])
    return considered[chosen]
