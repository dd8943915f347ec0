"""The graph cut and the generators, against enumeration and the DivMBest authors' results."""

import json
from itertools import combinations, islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import io, sparse

from benchmarks.measures import mask_iou
from embr_engine.decision.candidates import CandidateSearch, find_candidates
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.steering import Steering
from embr_engine.tasks.masks.defaults import DEFAULTS
from embr_engine.tasks.masks.potts import PottsCrf

seeds = st.integers(0, 10_000)
# A bare CRF has no cues to pool.
generators = st.sampled_from([name for name in DEFAULTS.tuned if name != "pooled"])


def random_crf(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 9))
    pairs = np.array(list(combinations(range(count), 2)), int).reshape(-1, 2)
    edges = pairs[rng.random(len(pairs)) < 0.5]
    clamps = rng.choice([-1, 0, 0, 0, 1], count)
    return PottsCrf(
        rng.normal(size=(count, 2)), edges, rng.random(len(edges)), clamps, np.ones(count)
    )


def steering(generator, diversity, candidates, seed=0):
    return Steering(
        generator=generator,
        diversity=diversity,
        candidates=candidates,
        temperature=1,
        loss="iou",
        seed=seed,
    )


def plain_score(crf, unary, labels):
    paid = sum(
        w for (i, j), w in zip(crf.edges, crf.weights, strict=True) if labels[i] != labels[j]
    )
    return sum(unary[node, int(label)] for node, label in enumerate(labels)) - paid


def best_score(crf, unary):
    choices = [{-1: [0], 0: [0, 1], 1: [1]}[clamp] for clamp in crf.clamps]
    return max(plain_score(crf, unary, labels) for labels in product(*choices))


@given(seeds, st.sampled_from(["divmbest", "boundary", "perturb"]), st.floats(0, 2))
def test_every_candidate_is_the_best_under_its_own_unaries(seed, generator, strength):
    crf = random_crf(seed)
    unary = crf.unary.copy()
    for index, labels in enumerate(islice(GENERATORS[generator].run(crf, strength, 7), 6), 1):
        assert plain_score(crf, unary, labels) == pytest.approx(best_score(crf, unary))
        assert crf.score(labels) == pytest.approx(plain_score(crf, crf.unary, labels))
        if generator == "perturb":
            unary = crf.unary + np.random.default_rng((7, index)).gumbel(0, strength, unary.shape)
            continue
        on_boundary = {n for i, j in crf.edges if labels[i] != labels[j] for n in (i, j)}
        for node in on_boundary if generator == "boundary" else range(len(labels)):
            unary[node, int(labels[node])] -= strength


@given(seeds, generators)
def test_no_strength_overturns_a_clamp(seed, generator):
    crf = random_crf(seed)
    most = 1 if GENERATORS[generator].strength == "k" else 1e6
    found = find_candidates(crf, steering(generator, most, 20)).labellings
    assert found[:, crf.clamps > 0].all()
    assert not found[:, crf.clamps < 0].any()


@given(seeds, generators)
def test_an_extended_search_equals_a_longer_one(seed, generator):
    crf = random_crf(seed)
    search = CandidateSearch(crf, steering(generator, 0.5, 1))
    for count in range(1, 8):
        search.advance()
        extended, fresh = search.snapshot(), find_candidates(crf, steering(generator, 0.5, count))
        assert np.array_equal(extended.labellings, fresh.labellings)
        assert np.array_equal(extended.scores, fresh.scores)
        assert len(np.unique(fresh.labellings, axis=0)) == len(fresh.labellings)


def test_the_seed_decides_the_noise():
    crf = PottsCrf(np.zeros((40, 2)), np.empty((0, 2), int), np.empty(0), np.zeros(40), np.ones(40))
    one, again, other = (find_candidates(crf, steering("perturb", 1, 5, s)) for s in (1, 1, 2))
    assert np.array_equal(one.labellings, again.labellings)
    assert np.array_equal(one[0], other[0])
    assert not np.array_equal(one[1], other[1])


@pytest.mark.parametrize("weight", [-1.0, np.nan])
def test_weights_that_a_cut_cannot_take_are_refused(weight):
    with pytest.raises(ValueError, match="non-negative"):
        PottsCrf(np.zeros((2, 2)), np.array([[0, 1]]), np.array([weight]), np.zeros(2), np.ones(2))


@pytest.mark.parametrize(("name", "generator"), [("hamming", "divmbest"), ("boundary", "boundary")])
def test_the_authors_candidates(shared_data, name, generator):
    folder = shared_data / "reference" / "graphcut"
    expected = json.loads((folder / "expected.json").read_text())[name]
    energy = io.loadmat(folder / "2007_000170.mat")
    pairwise, labels = sparse.triu(energy["sparse_term"], 1).tocoo(), energy["labels"].astype(int)
    sizes = np.bincount(labels.ravel())
    edges = np.stack([pairwise.row, pairwise.col], axis=1)
    unary = -energy["data_term"][::-1].T.astype(float)
    crf = PottsCrf(unary, edges, pairwise.data, np.zeros(len(sizes)), sizes)

    found = find_candidates(crf, steering(generator, expected["lambda"], 10))

    assert -found.scores == pytest.approx(expected["energies"], abs=1e-3)
    truth = np.array(Image.open(folder / "2007_000170.png"))
    ious = [mask_iou(found[index][labels], truth > 0, truth == 255) for index in range(10)]
    assert ious == pytest.approx(expected["iou"], abs=1e-4)
