"""A photo's classic proposals with their descriptors, which no scorer changes."""

import heapq
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.threads import single_threaded_blas
from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.scenes.classic.cuts import CutGraph, segment_pool
from embr_engine.tasks.scenes.classic.hierarchy import (
    LENGTH,
    build_hierarchy,
    judge_with,
    region_measurements,
    superpixel_mosaic,
)
from embr_engine.tasks.scenes.classic.pooling import describe_segments
from embr_engine.tasks.scenes.proposals import Proposals, overlaps

MAX_CONSIDERED = 3000
TWIN_POWER = 0.7

PROPOSALS = 150
_MIN_SIDE = 8  # a photo with less has itself for its only proposal
CACHE_VERSION = 1  # raise it with any change to what is computed here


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


def propose(image: np.ndarray) -> tuple[Proposals, np.ndarray]:
    """The proposals in order of rank, and the IoU that each is expected to have with an object."""
    if min(image.shape[:2]) < _MIN_SIDE:
        return Proposals(np.zeros(image.shape[:2], np.int16), np.ones((1, 1), bool)), np.zeros(1)
    mosaic, labels = superpixel_mosaic(image)
    terrain = CutGraph(build_hierarchy(mosaic, judge_with(shipped_network("merging", "paste"))))
    segments, log_odds = segment_pool(terrain, shipped_network("figure", "paste"))
    ranker = shipped_network("ranker", "paste")
    qualities = np.sqrt(expit(ranker(segment_measurements(terrain, segments, log_odds))))
    chosen = diversify(segments, terrain.tiles.areas, qualities, PROPOSALS)
    regions = terrain.hierarchy.tile_of.astype(np.int16)[labels]
    return Proposals(regions, segments[chosen]), qualities[chosen]


def described_proposals(image: np.ndarray) -> tuple[Proposals, np.ndarray, np.ndarray]:
    """``propose`` and then the descriptors, for an image at the working size. Cached on disk."""

    def compute() -> Arrays:
        with single_threaded_blas():
            proposals, qualities = propose(image)
            descriptors = describe_segments(image, proposals)
        return {
            "regions": proposals.regions,
            "members": proposals.members,
            "qualities": qualities,
            "descriptors": descriptors,
        }

    found = cached(cache_key("paste", CACHE_VERSION, _networks_digest(), image), compute)
    return Proposals(found["regions"], found["members"]), found["qualities"], found["descriptors"]


@cache
def _networks_digest() -> str:
    names = "scribble_boundary", "paste_merging", "paste_figure", "paste_ranker"
    models = files("embr_resources") / "models"
    return cache_key(
        *(np.frombuffer((models / f"{name}.npz").read_bytes(), np.uint8) for name in names)
    )
