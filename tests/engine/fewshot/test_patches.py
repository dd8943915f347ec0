import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled, no_progress
from embr_engine.fewshot.learner import DEFAULT_LIKENESS, Known
from embr_engine.fewshot.matching import instance_f1
from embr_engine.fewshot.patches import classifier
from embr_engine.fewshot.patches.instances import Instances
from embr_engine.fewshot.patches.learner import LEARNER
from embr_engine.fewshot.patches.measurements import Ratings
from embr_engine.fewshot.patches.risk import misnamed_objects, missed_objects, photo_risk
from embr_engine.fewshot.patches.samples import choose_examples
from embr_engine.fewshot.patches.similar import PatchSearch
from embr_engine.fewshot.patches.views import MAX_TILES, Tiling, View
from embr_engine.fewshot.similar import SimilarSearch
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from tests.engine.fewshot.drawn_networks import boxes, use_drawn_networks

TAUGHT = boxes(("red", 20, 20, 50), ("green", 80, 120, 45))
OTHER = boxes(("red", 10, 130, 45), ("red", 85, 20, 50), ("green", 80, 100, 55))


@pytest.fixture(autouse=True)
def networks(monkeypatch):
    use_drawn_networks(monkeypatch)


def masks(objects, label=None):
    return [each.mask for each in objects if label in (None, each.label)]


def learn(*examples, unlabelled=(), quick=False):
    return LEARNER.learn(examples, unlabelled, DeepCues(), quick=quick)


def assert_finds(detector, truth):
    found = detector.detect(truth.photo()).objects
    for label in {each.label for each in (*truth.objects, *found)}:
        assert instance_f1(masks(truth.objects, label), masks(found, label)) == 1


@pytest.mark.parametrize("unlabelled", [[], [OTHER.photo]])
def test_it_finds_each_object_with_its_class(unlabelled):
    assert_finds(learn(TAUGHT, unlabelled=unlabelled), OTHER)


def test_each_object_has_its_pick_as_first_card_and_nothing_as_last():
    found = learn(TAUGHT).detect(OTHER.photo()).objects
    assert len(found) == 3
    for each in found:
        assert each.cards[0].masks == (each.mask,)
        assert each.cards[-1].masks == ()
        assert sum(card.chance for card in each.cards) == pytest.approx(1)


def test_loose_boxes_teach_the_objects_in_them():
    loose = boxes(("red", 8, 8, 74), ("green", 68, 108, 69)).objects
    taught = replace(TAUGHT, objects=[replace(each, is_outline=False) for each in loose])
    assert_finds(learn(taught), OTHER)


def test_points_teach_the_objects_under_them():
    disc = np.hypot(*np.ogrid[-3:4, -3:4]) <= 3
    points = [
        Known(each.label, PixelMask.from_array(disc, each.mask.left + 9, each.mask.top + 9), False)
        for each in TAUGHT.objects
    ]
    assert_finds(learn(replace(TAUGHT, objects=points)), OTHER)


def test_an_object_of_one_pixel_is_still_an_example():
    detector = learn(boxes(("red", 40, 42, 1), shape=(600, 600)), quick=True)
    assert detector.exemplars.classes.tolist() == [1]


def test_a_photo_where_nothing_is_found_is_not_safe():
    findings = learn(TAUGHT).detect(boxes().photo())
    assert (findings.objects, findings.risk) == ([], 1)


def test_a_half_found_photo_is_not_safe():
    crowd = boxes(*(("red", 8 + 48 * row, 8 + 48 * column, 36) for row, column in np.ndindex(3, 4)))
    detector = learn(TAUGHT)
    every = detector.detect(crowd.photo())
    assert len(every.objects) == 12
    measured = detector.measured(crowd.photo(), view := View(0, 0, 150, 200))
    scores = np.where(np.arange(len(measured.proposals)) < 6, 0.99, 0)
    half = Instances(measured, Ratings(scores, scores), detector.classes, view)
    assert len(half.objects) == 6
    assert photo_risk(half.found(), missed_objects(half), 0) > 0.2


def test_a_sure_object_is_not_safe_if_another_class_looks_as_much_like_it():
    detector, image = learn(TAUGHT), boxes(("red", 10, 130, 45)).photo()
    assert (findings := detector.detect(image)).objects
    measured = detector.measured(image, view := View(0, 0, 150, 200))
    scores = np.where(
        np.arange(len(measured.proposals)) == Ratings.of(measured).ious.argmax(), 0.99, 0
    )
    risks = []
    for margins in measured.margins, 0 * measured.margins:
        sure = Instances(replace(measured, margins=margins), Ratings(scores, scores), "ab", view)
        risks.append(photo_risk(sure.found(), 0, misnamed_objects(sure)))
    assert risks[0] < 0.2 < risks[1] and findings.risk >= risks[0]


def test_small_objects_on_a_large_photo_are_found_once_even_on_a_seam():
    shape = 500, 1200
    detector = learn(boxes(("red", 50, 60, 44), ("red", 300, 900, 48), shape=shape))
    tiles = detector.tiling.views(shape)
    seam = tiles[0].left + tiles[0].width
    assert len(tiles) > 2
    assert_finds(detector, boxes(("red", 200, seam - 20, 46), ("red", 0, 1154, 46), shape=shape))


def test_an_object_that_no_tile_holds_whole_is_stitched_together():
    detector = replace(learn(TAUGHT), tiling=Tiling(448, has_large_objects=False))
    truth = boxes(("red", 100, 300, 210), shape=(448, 800))
    assert_finds(detector, truth)
    assert detector.detect(truth.photo()).objects[0].mask.iou(truth.objects[0].mask) > 0.93


def test_a_rare_small_class_is_tiled_for_and_the_large_ones_are_still_seen_whole():
    tiling = Tiling.for_objects(list("aaab"), np.array([900, 800, 1000, 40]), np.full(4, 2000))
    whole, *tiles = tiling.views((1500, 2000))
    assert whole.shape == (1500, 2000)
    assert {tile.shape for tile in tiles} == {(448, 448)}


@given(st.integers(1, 30_000), st.integers(1, 30_000), st.sampled_from([448, 634, 1792]))
def test_tiles_are_few_and_cover_the_photo(height, width, side):
    tiles = Tiling(side, False).views((height, width))
    rows, columns = np.zeros(height, bool), np.zeros(width, bool)
    for tile in tiles:
        assert tile.top + tile.height <= height
        assert tile.left + tile.width <= width
        rows[tile.top :][: tile.height] = columns[tile.left :][: tile.width] = True
    assert rows.all()
    assert columns.all()
    assert len(tiles) == len({t.top for t in tiles}) * len({t.left for t in tiles}) <= MAX_TILES


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (400, 2), (20, 20)])
def test_a_tiny_or_thin_photo_gives_objects_that_fit_it(shape):
    image = np.full((*shape, 3), (230, 50, 50), np.uint8)
    findings = learn(TAUGHT, quick=True).detect(image)
    found = [*findings.objects, *findings.doubtful]
    assert 0 <= findings.risk <= 1
    assert all(each.mask.fits(shape) and not each.mask.is_empty for each in found)
    assert not any(one.shared_area(two) for one, two in combinations(masks(found), 2))


def test_a_stored_or_pickled_detector_finds_the_same():
    detector = learn(TAUGHT)
    arrays, expected = detector.to_arrays(), detector.detect(OTHER.photo())
    assert not any(array.dtype.hasobject for array in arrays.values())
    for copy in LEARNER.from_arrays(arrays, DeepCues()), pickle.loads(pickle.dumps(detector)):
        assert copy.detect(OTHER.photo()) == expected


def test_a_rare_class_is_among_the_few_photos_that_it_learns_from():
    common = [boxes(("red", 5, left, 30)) for left in range(40)]
    rare = boxes(("green", 5, 5, 30))
    chosen = choose_examples([*common, rare], 4)
    assert len(chosen) == 4
    assert rare in chosen


@pytest.mark.parametrize(
    "example",
    [
        boxes(),
        replace(TAUGHT, objects=[Known("red", PixelMask())]),
        replace(TAUGHT, ignored=PixelMask.from_array(np.ones((150, 200), bool))),
    ],
)
def test_it_says_when_there_is_nothing_to_learn_from(example):
    with pytest.raises(EmbrError, match="nothing to learn from"):
        learn(example)


def test_it_can_be_stopped():
    def stop(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        LEARNER.learn([TAUGHT], [], DeepCues(), stop)
    with pytest.raises(Cancelled):
        learn(TAUGHT).detect(OTHER.photo(), stop)


def test_its_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=300)
    rows = (2 * rng.normal(size=(300, 6)) + 3 * np.eye(3, 6)[classes] + 5).astype(np.float32)
    weights = classifier._fit_softmax(rows, np.eye(3)[classes], 0.05, no_progress)
    peer = LogisticRegression(C=1 / (0.05 * 300), tol=1e-8).fit(rows, classes)
    assert weights[:-1] == pytest.approx(peer.coef_.T, abs=0.01)


def shown(found):
    return masks([each for each in found if each.score >= DEFAULT_LIKENESS])


def test_one_object_finds_the_others_like_it():
    found = PatchSearch(OTHER.photo(), DeepCues()).find(OTHER.objects[:1])
    assert instance_f1(masks(OTHER.objects[1:2]), shown(found)) == 1


def test_a_rejection_lowers_its_likes_without_running_a_network(monkeypatch):
    places = [(top, left, 40) for top in (15, 90) for left in (15, 135)]
    photo = boxes(*((c, *p) for c, p in zip(["red", "red", "pink", "pink"], places, strict=True)))
    search, truth = PatchSearch(photo.photo(), DeepCues()), masks(photo.objects)

    def likenesses(rejected):
        found = search.find(photo.objects[:1], rejected)
        return [sum(f.score for f in found if f.mask.iou(mask) > 0.5) for mask in truth]

    before = likenesses([])
    monkeypatch.setattr("embr_engine.fewshot.patches.views.encode_patches", None)
    after = likenesses([truth[2]])
    assert before[2] > after[2] == after[0] == 0
    assert after[3] / before[3] < after[1] / before[1]


@pytest.mark.parametrize(
    ("is_plain", "is_line", "uses_networks"),
    [(False, False, True), (True, False, False), (False, True, False)],
)
def test_the_networks_search_a_scene_but_not_a_plain_ground_or_for_lines(
    monkeypatch, is_plain, is_line, uses_networks
):
    monkeypatch.setattr(PatchSearch, "find", lambda *_: "by the networks")
    image = TAUGHT.photo().copy()
    if not is_plain:
        image[:50, 70:], image[100:, :120] = (40, 40, 230), (230, 230, 230)
    line = Known("it", PixelMask.from_array(np.eye(60, dtype=bool)))
    found = SimilarSearch(image, DeepCues()).find([line] if is_line else TAUGHT.objects[:1])
    assert (found == "by the networks") == uses_networks
