import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import find_candidates
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.tasks.scenes.defaults import DEFAULTS, default_steering
from embr_engine.tasks.scenes.edits import Edits, Segment
from embr_engine.tasks.scenes.prepared import PreparedScene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.proposals import Proposals, enlarged, shrunk
from embr_engine.tasks.scenes.scorer import Scorer

SHAPE = 12, 16
CLASSES = "cat", "dog", "cow"
seeds = st.integers(0, 10**6)


def block(top, left, bottom, right, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def random_block(rng, shape=SHAPE):
    (top, bottom), (left, right) = (np.sort(rng.choice(n + 1, 2, replace=False)) for n in shape)
    return block(top, left, bottom, right, shape)


def scene_of(masks, scores, shape=SHAPE, rise=0.05):
    scorer = Scorer(
        classes=CLASSES, examples=(1,) * 3, weights=np.zeros(0), threshold=0.3, rise=rise
    )
    return PreparedScene(shape, Proposals.from_masks(masks, SHAPE), np.array(scores, float), scorer)


def random_scene(rng, shape=SHAPE):
    masks = [random_block(rng) for _ in range(9)]
    return scene_of(masks, rng.uniform(0, 0.7, (9, 3)), shape), masks


def paste_by_hand(masks, table, rise):
    """Pixel by pixel, over every (proposal, class) pair."""
    pairs = [(table[k, c] - table[k, 0], k, c) for k in range(len(masks)) for c in (1, 2, 3)]
    labelling, covered = [0] * len(masks), np.zeros(SHAPE, bool)
    for margin, k, c in sorted(pairs, reverse=True):
        if margin > rise * np.count_nonzero(labelling) and covered[masks[k]].mean() <= 0.5:
            labelling[k] = c
            covered |= masks[k]
    return labelling


def paint_by_hand(masks, scores, labelling):
    labels = np.zeros(SHAPE, np.uint8)
    for _, k in sorted((scores[k, c - 1], k) for k, c in enumerate(labelling) if c):
        labels[masks[k]] = labelling[k]
    return labels


@given(seeds)
def test_divmbest_its_pictures_and_their_losses_equal_those_made_by_hand(seed):
    scene, masks = random_scene(np.random.default_rng(seed))
    problem = build_scene_problem(scene)
    steering = default_steering("divmbest").changed(diversity=0.08, candidates=6)
    found = find_candidates(problem, steering)
    table = np.column_stack([np.full(9, 0.3), scene.scores])
    for index in range(6):
        assert found[index].tolist() == paste_by_hand(masks, table, 0.05)
        table[np.arange(9), found[index]] -= 0.08
    maps = [paint_by_hand(masks, scene.scores, labelling) for labelling in found.labellings]
    for row, (labelling, one) in enumerate(zip(found.labellings, maps, strict=True)):
        assert np.array_equal(problem.label_map(labelling), one)
        for column, other in enumerate(maps):
            pairs = [(one == c, other == c) for c in np.union1d(one, other)]
            ious = [(a & b).sum() / (a | b).sum() for a, b in pairs]
            assert found.losses[row, column] == pytest.approx(1 - np.mean(ious))


def test_the_threshold_rises_and_the_score_counts_from_it():
    masks = [block(0, left, 4, left + 4) for left in (0, 4, 8)]
    problem = build_scene_problem(scene_of(masks, [[0.6, 0, 0], [0, 0.38, 0], [0, 0, 0.37]]))
    labelling = problem.open_solver().solve()
    assert labelling.tolist() == [1, 2, 0]
    assert problem.score(labelling) == pytest.approx((0.6 - 0.3) + (0.38 - 0.35))
    assert [(each.label, each.score) for each in problem.pasted(labelling)] == [
        ("dog", 0.38),
        ("cat", 0.6),
    ]


@given(seeds, st.sampled_from(list(DEFAULTS.tuned)), st.sampled_from([SHAPE, (41, 53)]))
def test_no_candidate_overturns_an_edit(seed, generator, shape):
    rng = np.random.default_rng(seed)
    scene, _ = random_scene(rng, shape)
    first, second, gone = (random_block(rng, shape) for _ in range(3))
    pins = Segment("dog", PixelMask.from_array(first)), Segment("yak", PixelMask.from_array(second))
    problem = build_scene_problem(scene, Edits(pins, (Segment("cat", PixelMask.from_array(gone)),)))
    steering = default_steering(generator).changed(diversity=0.4, candidates=4)
    for labelling in find_candidates(problem, steering).labellings:
        labels = problem.label_map(labelling)
        assert (labels[second] == 4).all()
        assert (labels[first & ~second] == 2).all()
        assert not (labels[gone] == 1).any()
        rest = np.zeros(shape, np.uint8)
        for _, segment in problem.segments(labelling):
            assert not rest[segment.mask.to_array(shape)].any()
            rest[segment.mask.to_array(shape)] = CLASSES.index(segment.label) + 1
        assert np.array_equal(rest, labels * ~(first | second))


def test_a_removed_segment_does_not_come_back_as_its_twin_or_another_class():
    masks = [block(0, 0, 8, 8), block(0, 0, 8, 9), block(2, 2, 4, 4)]
    scene = scene_of(masks, [[0.9, 0.8, 0], [0.85, 0.7, 0], [0.5, 0, 0.4]])
    removal = Segment("cat", PixelMask.from_array(masks[0]))
    problem = build_scene_problem(scene, Edits(removed=(removal,)))
    assert problem.open_solver().solve().tolist() == [0, 0, 3]


def test_an_edit_outside_the_photo_is_refused():
    scene, _ = random_scene(np.random.default_rng(0))
    outside = Segment("cat", PixelMask.from_array(np.ones((3, 3), bool), left=15))
    with pytest.raises(EmbrError, match="outside the photo"):
        build_scene_problem(scene, Edits(pinned=(outside,)))


def test_the_proposals_under_a_point_come_best_first():
    masks = [block(0, 0, 6, 8), block(0, 0, 12, 16), block(6, 8, 12, 16)]
    scene = scene_of(masks, [[0.2, 0, 0], [0, 0.5, 0], [0.9, 0, 0]], shape=(120, 160))
    assert scene.proposals_at(79.9, 59.9) == [1, 0]
    assert scene.proposals_at(80, 60) == [2, 1]
    assert scene.proposals_at(160, 60) == scene.proposals_at(-0.5, 0) == []


@given(seeds)
def test_regions_hold_any_masks_exactly_and_are_no_more_than_needed(seed):
    masks = np.random.default_rng(seed).random((5, *SHAPE)) < 0.5
    proposals = Proposals.from_masks(masks[:2], SHAPE).with_masks(masks[2:])
    assert np.array_equal([proposals.mask(index) for index in range(5)], masks)
    assert len(proposals.sizes) == np.unique(masks.reshape(5, -1), axis=1).shape[1]


@given(seeds, st.integers(1, 5))
def test_a_map_survives_enlarging_and_shrinking(seed, half):
    labels = np.random.default_rng(seed).choice(np.uint8([0, 7, 254]), SHAPE)
    shape = tuple((2 * half + 1) * side for side in SHAPE)
    large = enlarged(labels, shape)
    small = shrunk(PixelMask.from_array(large == 7), shape, SHAPE)
    assert np.array_equal(small.to_array(SHAPE), labels == 7)
