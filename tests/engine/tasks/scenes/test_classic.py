from itertools import combinations, product

import numpy as np
import pytest
from scipy.linalg import logm
from scipy.optimize import minimize

from embr_engine.tasks.scenes.classic import cuts, pooling, regression
from embr_engine.tasks.scenes.classic.hierarchy import RegionGraph
from embr_engine.tasks.scenes.classic.pooling import describe_grid
from embr_engine.tasks.scenes.classic.proposing import diversify, propose
from embr_engine.tasks.scenes.prepared import prepare_scene
from embr_engine.tasks.scenes.proposals import Proposals, object_overlaps
from embr_engine.tasks.scenes.scorer_file import load_scorer


@pytest.mark.parametrize("seed", range(10))
def test_each_parametric_cut_is_the_best_for_its_bias(seed):
    rng = np.random.default_rng(seed)
    edges = np.array([pair for pair in combinations(range(8), 2) if rng.random() < 0.4])
    areas, weights = rng.dirichlet(np.ones(8)), rng.uniform(0, 0.15, len(edges))
    log_odds, start = rng.normal(-0.5, 1.5, 8), np.arange(8) == 0
    tiles = RegionGraph(areas[:, None], edges, weights[:, None])
    every = np.array([(True, *rest) for rest in product([False, True], repeat=7)])
    size = np.sqrt(areas @ (start | (log_odds > 0)))
    outlines = size * (every[:, edges[:, 0]] != every[:, edges[:, 1]]) @ weights
    expected = [every[np.argmax(every @ ((log_odds + b) * areas) - outlines)] for b in cuts.BIASES]
    assert np.array_equal(cuts.parametric_cuts(tiles, start, log_odds, weights), expected)


def test_the_proposals_are_distinct_and_hold_each_object(drawn_scene):
    image, labels = drawn_scene(0)
    proposals, _ = propose(image)
    assert len(np.unique(proposals.members, axis=0)) == len(proposals) <= 150
    best = object_overlaps(proposals.members, proposals.label_counts(labels, 3)).max(axis=0)
    assert best.min() > 0.9


def test_a_short_list_prefers_a_new_segment_to_a_better_twin():
    segments = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]], bool)
    chosen = diversify(segments, np.array([0.5, 0.01, 0.49]), np.array([0.9, 0.8, 0.3]), 2)
    assert chosen.tolist() == [0, 2]


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (8, 8), (9, 400), (40, 40)])
def test_blank_and_tiny_photos_get_finite_scores(shape):
    scene = prepare_scene(np.full((*shape, 3), 128, np.uint8), load_scorer())
    assert scene.scores.shape == (len(scene.proposals), 20)
    assert np.isfinite(scene.scores).all()
    assert scene.proposals.areas.min() > 0


def test_pooling_over_regions_equals_pooling_the_segment_directly(drawn_scene):
    image, labels = drawn_scene(1)
    stripes = np.indices(labels.shape)[1] % 9 < 4
    segments = Proposals.from_masks([labels == 1, stripes], labels.shape)
    described = pooling.describe_segments(image, segments)[0]

    grid = describe_grid(image)
    inside = (labels == 1)[grid.rows, grid.columns]
    places = np.column_stack([grid.rows, grid.columns])[inside]
    places = 0.15 * (places - places.mean(axis=0)) / places.std(axis=0)
    places = np.column_stack([np.full(len(places), 0.3), places])
    local = np.vstack(
        [np.hstack([places, shapes]) for shapes in grid.shapes[inside].swapaxes(0, 1)]
    )
    matrix = logm(local.T @ local / len(local) / 1e-3 + np.eye(local.shape[1]))
    upper = matrix[np.triu_indices(len(matrix))]
    expected = np.sign(upper) * np.abs(upper) ** pooling.POWER
    assert described[: len(upper)] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)


def test_a_descriptor_can_be_mirrored_without_describing_the_mirrored_photo(drawn_scene):
    image, labels = drawn_scene(1)
    slanted = (labels == 2) & (np.indices(labels.shape).sum(axis=0) % 40 < 25)
    image = np.where(slanted[..., None], 255, image).astype(np.uint8)
    mask = (labels == 2)[2::4, 2::4].repeat(4, axis=0).repeat(4, axis=1)
    plain, mirrored = (
        pooling.describe_segments(image[view], Proposals.from_masks([mask[view]], mask.shape))
        for view in (np.s_[:], np.s_[:, ::-1])
    )
    partners, signs = pooling.mirror()
    unturned = np.linalg.norm(np.float32(plain - mirrored))
    assert np.linalg.norm(signs * plain[:, partners] - mirrored) < 0.5 * unturned
    assert pooling.folded(signs * plain[:, partners]) == pytest.approx(pooling.folded(plain))


@pytest.mark.parametrize("length", [6, 70], ids=["more rows than features", "fewer"])
def test_the_regressors_reach_the_least_loss_without_the_rows_left_out(length, monkeypatch):
    monkeypatch.setattr(regression, "ROUNDS", 400)
    rng = np.random.default_rng(0)
    features = rng.normal(0, length**-0.5, (5, 10, length)).astype(np.float32)
    targets = rng.uniform(-0.5, 1, (5, 10, 1)).clip(0).astype(np.float32)
    with regression.FeatureStore(lambda: None) as rows:
        for block in zip(features, targets, strict=True):
            rows.append(*block)
        found = regression.Regression(rows).fit(left_out=[4])[:, 0]

    x, y = features[:4].reshape(-1, length).astype(float), targets[:4].ravel()

    def loss(weights):
        errors = np.where(y > regression.EPSILON, np.abs(x @ weights - y), x @ weights - y)
        excess = np.maximum(errors - regression.EPSILON, 0)
        return excess @ excess + regression.PENALTY * weights @ weights

    assert found == pytest.approx(minimize(loss, np.zeros(length)).x, abs=5e-3)
