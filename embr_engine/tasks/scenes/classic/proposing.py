"""A photo's classic proposals with their descriptors, which no scorer changes."""

from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.threads import single_threaded_blas
from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.scenes.classic.cuts import CutGraph, segment_pool
from embr_engine.tasks.scenes.classic.merging import build_hierarchy, judge_with
from embr_engine.tasks.scenes.classic.mosaic import superpixel_mosaic
from embr_engine.tasks.scenes.classic.pooling import describe_segments
from embr_engine.tasks.scenes.classic.ranking import diversify, segment_measurements
from embr_engine.tasks.scenes.proposals import Proposals

PROPOSALS = 150
_MIN_SIDE = 8  # a photo with less has itself for its only proposal
CACHE_VERSION = 1  # raise it with any change to what is computed here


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
