"""From the network's maps to objects, on maps that are drawn rather than learned."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from embr_engine.base.progress import no_progress
from embr_engine.fewshot.pixels.candidates import Candidate, find_candidates, walk
from embr_engine.fewshot.pixels.cards import Drawer
from embr_engine.fewshot.pixels.classes import Classes
from embr_engine.fewshot.pixels.maps import Maps
from embr_engine.fewshot.pixels.patches import CLASSES, targets_of
from embr_engine.fewshot.pixels.scenes import Scene
from embr_engine.fewshot.pixels.scoring import MIN_CHANCE, PRIOR, Scorer, choose
from embr_engine.fewshot.pixels.views import FLOOR, NEAR, compressed, strength_of

DISCS = Classes(("disc",), np.array([False]), np.log([22.0]), np.array([0.2]), 1.0)


def pair_maps(belief):
    """Two touching discs, as a network would answer that has this belief in there being two."""
    down, across = np.ogrid[:40, :60]
    is_inside = np.hypot(down - 20, abs(across - 29.5) - 8) < 10
    two, one = (
        targets_of(Scene(np.empty(0), is_inside * ids, np.zeros(3, int)), DISCS.is_thin)
        for ids in (1 + (across > 29), 1)
    )
    planes = np.zeros((CLASSES + 1, 40, 60), np.float16)
    planes[:CLASSES] = (belief * two + (1 - belief) * one)[..., :CLASSES].transpose(2, 0, 1)
    return Maps(planes, np.empty((2, 0, 0)), np.empty((0, 0)))


def objects_in(maps):
    roots = find_candidates(maps, DISCS, no_progress)
    Scorer(PRIOR).score(roots)
    return Drawer(roots, DISCS.names, maps.shape, maps.shape).draw(choose(roots))


def test_a_doubtful_split_is_riskier_and_offers_the_merged_object():
    sure, doubtful = objects_in(pair_maps(1)), objects_in(pair_maps(0.6))
    assert len(sure) == len(doubtful) == 2
    assert doubtful[0].risk > sure[0].risk
    assert doubtful[0].score < sure[0].score
    whole = sum(one.mask.area for one in doubtful)
    assert [whole] in [[mask.area for mask in card.masks] for card in doubtful[0].cards]


def test_a_merged_object_offers_its_split():
    (found,) = objects_in(pair_maps(0))
    (split,) = [card for card in found.cards if len(card.masks) == 2]
    assert sum(mask.area for mask in split.masks) == found.mask.area


def random_tree(rng, depth):
    children = [random_tree(rng, depth - 1) for _ in range(2 * (rng.random() < 0.4 * depth))]
    return Candidate(None, None, 0, 0, 1, False, None, children, rng.random())


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_is_the_best_of_all_disjoint_sets(seed):
    root = random_tree(np.random.default_rng(seed), 2)
    nodes = list(walk([root]))
    sets = [
        some
        for count in range(len(nodes) + 1)
        for some in itertools.combinations(nodes, count)
        if not any(other in walk(one.children) for one in some for other in some)
    ]
    best = max(sets, key=lambda some: sum(one.chance - MIN_CHANCE for one in some))
    assert set(choose([root])) == set(best)


@pytest.mark.parametrize("shape", [(1, 1), (5, 30), (21, 9)])
def test_colours_are_shares_of_the_strongest_nearby(shape):
    pixels = np.random.default_rng(0).standard_normal((*shape, 3), np.float32)
    strongest = ndimage.maximum_filter(np.pad(strength_of(pixels), NEAR), NEAR)
    strength = ndimage.uniform_filter(strongest, NEAR)[NEAR:-NEAR, NEAR:-NEAR] + FLOOR
    wanted = np.dstack([2 * pixels / strength[..., None], np.log(strength / FLOOR)])
    np.testing.assert_allclose(compressed(pixels), wanted, atol=1e-5)
