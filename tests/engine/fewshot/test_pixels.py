import pickle

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Cancelled
from embr_engine.fewshot.learner import Example, Known
from embr_engine.fewshot.matching import filled_box, instance_f1, pixel_f1, union
from embr_engine.fewshot.pixels import maps
from embr_engine.fewshot.pixels.boxes import outlined
from embr_engine.fewshot.pixels.classes import describe_classes
from embr_engine.fewshot.pixels.learner import LEARNER, PixelLearner
from embr_engine.fewshot.pixels.scenes import UNKNOWN, cut_scenes
from embr_engine.fewshot.pixels.views import measure_levels
from embr_engine.imaging.pixel_mask import PixelMask
from tests.engine.fewshot.drawn_photos import discs, exposed, lines, masks


def example(image, objects, **more):
    return Example(lambda: image, objects, **more)


@pytest.fixture(scope="module")
def detector():
    return PixelLearner(steps=200).learn([example(*discs(0))], [], None)


@pytest.mark.parametrize(("radius", "gain"), [(9, 1), (24, 1), (9, 0.3)])
def test_touching_objects_of_two_classes_are_found_at_any_size_and_light(detector, radius, gain):
    image, truth = discs(1, radius, gain=gain, rows=2)
    found = detector.detect(image).objects
    for label in ("red", "green"):
        assert instance_f1(masks(truth, label), masks(found, label)) == 1
    assert union(masks(found), image.shape[:2]).sum() == sum(one.mask.area for one in found)


def test_cards_start_with_the_pick_and_offer_absence(detector):
    for found in detector.detect(discs(2)[0]).objects:
        assert found.cards[0].masks == (found.mask,)
        assert found.cards[0].risk == found.risk
        assert any(not card.masks for card in found.cards)
        assert sum(card.chance for card in found.cards) <= 1 + 1e-6


def test_an_empty_a_half_found_and_a_foreign_photo_are_not_safe(detector):
    image, truth = discs(3)
    assert detector.detect(image).risk < 0.2
    empty = detector.detect(exposed(np.full(image.shape, 30.0), np.random.default_rng(0)))
    assert not empty.objects
    assert empty.risk == 1
    smeared = image.copy()
    smeared[:50] = image[truth[0].mask.window][9, 9]
    assert detector.detect(smeared).risk > 0.3
    assert detector.detect(255 - image).risk > 0.5


def test_objects_that_the_turned_copies_disagree_on_may_hide_others(detector, monkeypatch):
    def unsteady(*arguments):
        found = maps.predict(*arguments)
        found.planes[maps.SPREAD] = 0.12
        return found

    monkeypatch.setattr("embr_engine.fewshot.pixels.detector.predict", unsteady)
    findings = detector.detect(discs(3)[0])
    assert np.mean([found.score for found in findings.objects]) > 0.85 and findings.risk > 0.25


def test_tiles_leave_no_seam(detector, monkeypatch):
    image = discs(4)[0]
    whole = detector.detect(image).objects
    monkeypatch.setattr(maps, "TILE", 80)
    tiled = detector.detect(image).objects
    assert len(tiled) == len(whole)
    assert all(max(one.mask.iou(other.mask) for other in tiled) > 0.99 for one in whole)


def test_a_few_objects_on_a_large_photo_keep_their_contrast():
    small = discs(4)[0]
    large = np.random.default_rng(0).integers(26, 35, (2000, 3000, 3), np.uint8)
    large[1300:, 2400:][: small.shape[0], : small.shape[1]] = small
    assert measure_levels(large).contrast == pytest.approx(measure_levels(small).contrast, 0.1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 2)])
def test_a_tiny_photo_has_no_objects(detector, shape):
    assert not detector.detect(np.zeros((*shape, 3), np.uint8)).objects


def test_it_is_the_same_from_arrays_and_in_another_process(detector):
    image, arrays = discs(5, rows=1)[0], detector.to_arrays()
    assert all(array.dtype.kind in "biufU" for array in arrays.values())
    copy = pickle.loads(pickle.dumps(LEARNER.from_arrays(arrays, None)))
    assert copy.detect(image) == detector.detect(image)


def test_thin_things_are_recognised_and_found_whole():
    detector = PixelLearner(steps=100).learn([example(*lines(0))], [], None)
    image, truth = lines(1)
    found = detector.detect(image).objects
    assert len(found) == 2
    assert pixel_f1(masks(truth), masks(found), image.shape[:2]) > 0.95


def test_learning_is_the_same_on_any_number_of_cores():
    learned = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            detector = PixelLearner(steps=3).learn([example(*discs(0, rows=1))], [], None)
        learned.append(detector.to_arrays())
    np.testing.assert_equal(*learned)


def test_boxes_become_outlines():
    image, truth = discs(6)
    boxes = [Known(one.label, filled_box(one.mask), is_outline=False) for one in truth]
    overlaps = [a.mask.iou(b.mask) for a, b in zip(outlined(image, boxes), truth, strict=True)]
    assert min(overlaps) > 0.8


def test_what_nobody_judged_is_not_taken_for_ground():
    image, truth = discs(7)
    partial = example(image, truth[2:3], is_complete=False, rejected=[truth[3].mask])
    classes, rng = describe_classes(truth[2:3]), np.random.default_rng(0)
    (scene,) = cut_scenes(image, measure_levels(image), partial, classes, 10**6, rng)
    zoom = len(scene.ids) / len(image)
    centres = [[int(zoom * (s.start + s.stop) / 2) for s in one.mask.window] for one in truth[2:5]]
    assert [scene.ids[*centre] for centre in centres] == [1, 0, UNKNOWN]


def test_without_objects_it_says_what_to_label():
    with pytest.raises(EmbrError, match="Label the objects of one photo"):
        LEARNER.learn([example(discs(0)[0], [Known("red", PixelMask())])], [], None)


def test_learning_can_be_cancelled():
    def progress(done=0, total=0, stage=""):
        if done == 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        LEARNER.learn([example(*discs(0, rows=1))], [], None, progress)
