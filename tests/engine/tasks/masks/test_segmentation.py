"""The public ``segment``, from clean cases to awkward ones."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from benchmarks.scribble_sets import read_scribble_cases
from embr_engine import PAPER_MODEL, EmbrError, ScribbleModel, load_image, segment
from embr_engine.project.marks import rasterise
from embr_engine.tasks.masks.model import CUE_NAMES
from embr_engine.tasks.samples import mask_sample


def iou(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def obeys(mask, scribbles):
    return mask[scribbles == 1].all() and not mask[scribbles == 2].any()


@pytest.fixture(scope="module")
def sample():
    sample = mask_sample()
    image = load_image(sample.path)
    return image, rasterise(sample.marks, image.shape[:2])


@pytest.mark.parametrize("model", [ScribbleModel(), PAPER_MODEL, ScribbleModel(superpixels=200)])
@pytest.mark.parametrize("noise", [0, 15])
def test_two_strokes_find_a_disc(disc_photo, model, noise):
    image, scribbles, truth = disc_photo(noise=noise)
    assert iou(segment(image, scribbles, model=model).mask, truth) > 0.97


@pytest.mark.parametrize("shape", [(20, 20), (48, 700), (1500, 2100)])
def test_defaults_suit_any_size_and_the_edge_is_exact_to_a_pixel(disc_photo, shape):
    image, scribbles, truth = disc_photo(*shape)
    scribbles[(scribbles == 1) & ~truth] = 0
    mask = segment(image, scribbles).mask
    assert mask.shape == shape and mask.dtype == bool
    assert (mask != truth).sum() <= 0.1 * (truth ^ ndimage.binary_erosion(truth)).sum()


@pytest.mark.parametrize("model", [ScribbleModel(), PAPER_MODEL])
@pytest.mark.parametrize("kept", ["one dot", "object", "background"])
def test_one_class_of_strokes_is_enough(disc_photo, kept, model):
    image, scribbles, truth = disc_photo()
    scribbles[scribbles != (2 if kept == "background" else 1)] = 0
    if kept == "one dot":
        scribbles[:] = 0
        scribbles[60, 88] = 1
    assert iou(segment(image, scribbles, model=model).mask, truth) > 0.95


def test_a_flat_image_is_divided_between_the_strokes():
    image, scribbles = np.full((100, 200, 3), 128, np.uint8), np.zeros((100, 200), np.uint8)
    scribbles[20:80, 40], scribbles[20:80, 160] = 1, 2
    mask = segment(image, scribbles).mask
    assert mask[30:70, 30:55].all() and not mask[:, 130:].any()
    assert ndimage.label(mask)[1] == 1


def test_background_strokes_on_a_flat_image_find_no_object():
    scribbles = np.zeros((60, 60), np.uint8)
    scribbles[10, 5:50] = 2
    assert not segment(np.zeros((60, 60), np.uint8), scribbles).mask.any()


@settings(max_examples=30)
@given(
    st.integers(0, 1000),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([1, 5, 2500]),
    st.sampled_from(["divmbest", "boundary", "perturb"]),
    st.sampled_from([0, 255]),
)
def test_every_candidate_obeys_strokes_that_share_superpixels(
    seed, shape, count, generator, spread
):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, spread + 1, (*shape, 3), dtype=np.uint8)
    scribbles = rng.integers(1, 3, shape) * (rng.random(shape) < rng.choice([0.02, 0.3, 1]))
    scribbles[0, 0] = rng.integers(1, 3)
    model = ScribbleModel(superpixels=count)
    result = segment(image, scribbles, model=model, generator=generator, diversity=50, candidates=4)
    assert np.isfinite(result.risks).all()
    assert all(obeys(result.candidate_mask(index), scribbles) for index in range(4))


def test_hairline_strokes_hold_on_a_large_photo(disc_photo):
    image, scribbles, _ = disc_photo(1200, 1600)
    scribbles[601, 800:900], scribbles[5, 5] = 2, 1
    assert obeys(segment(image, scribbles).mask, scribbles)


def test_the_result_describes_its_candidates(sample):
    result = segment(*sample, candidates=30, temperature=math.inf)
    assert result.scores.argmax() == 0
    assert result.weights == pytest.approx(np.full(30, 1 / 30))
    assert result.risk == result.risks[result.pick] == pytest.approx(result.risks.min())
    assert np.array_equal(result.candidate_mask(result.pick), result.mask)
    shorter = segment(*sample, candidates=10, pick="map")
    assert np.array_equal(shorter.scores, result.scores[:10])
    assert np.array_equal(shorter.mask, result.candidate_mask(0))


def test_on_the_sample_the_pick_visibly_differs_from_the_map(sample):
    result = segment(*sample)
    assert iou(result.mask, result.candidate_mask(0)) < 0.9


@pytest.mark.parametrize("setting", ["edge_weight", *CUE_NAMES])
def test_every_setting_takes_effect(sample, setting):
    image, scribbles = sample[0][::4, ::4], sample[1][::4, ::4]
    model = ScribbleModel(superpixels=400)
    with_it, without = (
        segment(image, scribbles, model=one, candidates=1).scores[0]
        for one in (model, replace(model, **{setting: 0}))
    )
    assert with_it != pytest.approx(without)


def test_grey_deep_and_transparent_arrays_give_the_same_mask(disc_photo):
    image, scribbles, _ = disc_photo(40, 50)
    grey = image[..., 0]
    expected = segment(np.dstack([grey] * 3), scribbles).scores
    opaque = np.dstack([grey] * 3 + [np.full_like(grey, 255)])
    for variant in (grey, grey / 255, grey.astype(np.uint16) * 257, opaque):
        assert np.array_equal(segment(variant, scribbles.astype(float)).scores, expected)


@pytest.mark.parametrize(
    ("scribbles", "message"),
    [
        (np.ones((9, 10)), r"\(9, 10\).*\(10, 10\)"),
        (np.zeros((10, 10)), "no strokes"),
        (np.full((10, 10), 255), "255"),
        (np.full((10, 10), np.nan), "nan"),
    ],
)
def test_bad_scribbles_are_explained(scribbles, message):
    with pytest.raises(EmbrError, match=message):
        segment(np.zeros((10, 10, 3), np.uint8), scribbles)


@pytest.mark.parametrize("setting", [{"superpixels": 0}, {"superpixels": 10**6}, {"svm": math.nan}])
def test_a_bad_model_setting_is_named(setting):
    with pytest.raises(EmbrError, match=f"{next(iter(setting))}.*limit"):
        ScribbleModel(**setting)


def test_real_photos_beat_the_geodesic_baseline(shared_data):
    cases = [
        case for case in read_scribble_cases(shared_data, "tuning") if case.set_name == "sparse"
    ]
    ious = [case.iou(segment(load_image(case.photo), case.scribbles).mask) for case in cases]
    assert np.mean(ious) > 0.80
