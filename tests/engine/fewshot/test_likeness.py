import numpy as np
import pytest

from embr_engine.fewshot.learner import Known
from embr_engine.fewshot.matching import filled_box, instance_f1, pixel_f1
from embr_engine.fewshot.pixels.likeness import PixelSearch
from embr_engine.imaging.pixel_mask import PixelMask
from tests.engine.fewshot.drawn_photos import discs, lines, masks


def shown(found):
    return [one for one in found if one.score >= 0.5]


@pytest.mark.parametrize("radius", [6, 25])
@pytest.mark.parametrize("is_outline", [True, False])
def test_one_object_finds_the_others_of_its_colour(radius, is_outline):
    image, truth = discs(0, radius)
    label, mask = truth[2].label, truth.pop(2).mask
    given = Known(label, mask if is_outline else filled_box(mask), is_outline)
    found = shown(PixelSearch(image).find([given]))
    assert instance_f1(masks(truth, label), masks(found)) == 1


def test_each_class_finds_its_own():
    image, truth = discs(1)
    given = list({one.label: one for one in truth}.values())
    found = shown(PixelSearch(image).find(given))
    rest = [one for one in truth if one not in given]
    assert all(instance_f1(masks(rest, k.label), masks(found, k.label)) == 1 for k in given)


def test_a_rejection_drops_those_like_it_and_keeps_the_others():
    bright, truth = discs(2, labels=["red"])
    dim, _ = discs(3, labels=["red"], gain=0.55)
    search = PixelSearch(np.vstack([bright, dim + 13]))
    wrong = [one for one in shown(search.find(truth[2:3])) if one.mask.top > len(bright)]
    assert len(wrong) > 5
    found = shown(search.find(truth[2:3], masks(wrong[:2])))
    assert instance_f1(masks(truth[:2] + truth[3:]), masks(found)) == 1


def test_one_line_finds_the_other():
    image, truth = lines(0)
    found = shown(PixelSearch(image).find(truth[:1]))
    assert pixel_f1(masks(truth[1:]), masks(found), image.shape[:2]) > 0.95


@pytest.mark.parametrize("side", [1, 5, 30])
def test_a_blank_photo_has_no_others(side):
    given = Known("it", PixelMask.from_array(np.ones((side, side), bool)))
    assert PixelSearch(np.zeros((30, 30, 3), np.uint8)).find([given]) == []
