"""Boxes, start masks, exact marks and doubt: what the window adds to strokes."""

import math
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embr_engine.decision.candidates import Candidates, find_candidates
from embr_engine.decision.losses import iou_loss
from embr_engine.decision.risk import decide
from embr_engine.imaging.hints import EXACT_IN, EXACT_OUT, Hints
from embr_engine.imaging.resample import shrink_marks
from embr_engine.project.document import Document
from embr_engine.project.marks import Polygon, Stroke
from embr_engine.project.objects import MaskObject
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.doubt import agreeing, disagreement, next_stroke, risk_removed
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.task import hints_for

STEERING = default_steering()


@pytest.fixture(scope="module")
def disc(disc_photo):
    image, scribbles, truth = disc_photo(600, 800)
    return prepare_photo(image), scribbles, truth


def solve(photo, hints):
    problem = build_problem(photo, hints)
    found = find_candidates(problem, STEERING)
    return problem.refine(found[decide(found, STEERING).pick])


def test_a_box_alone_finds_the_object(disc):
    photo, scribbles, truth = disc
    mask = solve(photo, Hints(np.zeros_like(scribbles), (240, 100, 640, 500)))
    assert (mask != truth).sum() < 0.01 * truth.sum()


def test_nothing_lies_outside_the_box_until_a_stroke_does(disc):
    photo, scribbles, truth = disc
    marks, box = np.zeros_like(scribbles), (240, 100, 451, 500)
    mask = solve(photo, Hints(marks, box))
    assert mask[300, 270:400].all() and not mask[:, 451:].any()
    marks[300, 400:600] = 1
    assert (solve(photo, Hints(marks, box)) != truth).sum() < 0.01 * truth.sum()


def test_a_box_that_clips_the_object_keeps_the_rest_of_it(disc):
    photo, scribbles, truth = disc
    mask = solve(photo, Hints(np.zeros_like(scribbles), (275, 135, 600, 470)))
    assert mask.sum() > 0.97 * truth[135:470, 275:600].sum()


def test_a_box_smaller_than_a_superpixel_gives_a_mask_within_it(disc):
    photo, scribbles, _ = disc
    mask = solve(photo, Hints(np.zeros_like(scribbles), (400, 300, 403, 303)))
    assert mask[300:303, 400:403].sum() == mask.sum()


def test_a_stroke_mends_a_start_mask_and_leaves_the_rest_of_its_pixels(disc):
    photo, scribbles, truth = disc
    start = truth.copy()
    start[:, 560:] = False
    start[20:40:2, 20:60] = True  # finer than any superpixel
    marks = np.zeros_like(scribbles)
    assert np.array_equal(solve(photo, Hints(marks, start=start)), start)
    marks[270:330, 590] = 1
    mask = solve(photo, Hints(marks, start=start))
    assert np.array_equal(mask[:, :500], start[:, :500])
    assert (mask != truth)[:, 500:].sum() < 0.05 * truth[:, 560:].sum()


def test_a_background_click_cannot_erase_a_small_start_mask(disc_photo):
    image, scribbles, start = disc_photo()
    marks = np.zeros_like(scribbles)
    marks[58:61, 56:59] = 2
    mask = solve(prepare_photo(image), Hints(marks, start=start))
    assert mask[60, 115] and not mask[59, 57]


def test_a_stroke_takes_a_wrong_part_from_a_start_mask(disc):
    photo, scribbles, truth = disc
    start, marks = truth.copy(), np.zeros_like(scribbles)
    start[250:350, 150:300] = True
    marks[300, 170:230] = 2
    assert (solve(photo, Hints(marks, start=start)) != truth).sum() < 300


def test_exact_marks_settle_their_own_pixels_only(disc):
    photo, scribbles, _ = disc
    marks, expected = scribbles.copy(), solve(photo, Hints(scribbles))
    marks[10, 700:710], marks[200:210, 440] = EXACT_IN, EXACT_OUT
    expected[10, 700:710], expected[200:210, 440] = True, False
    assert np.array_equal(solve(photo, Hints(marks)), expected)


def test_no_hints_give_no_object(disc):
    photo, scribbles, _ = disc
    problem = build_problem(photo, Hints(np.zeros_like(scribbles)))
    assert not problem.refine(problem.open_solver().solve()).any()


def test_the_variables_themselves_obey_strokes_that_cross_one_superpixel(disc_photo):
    image, scribbles, _ = disc_photo()
    scribbles[61, 80:95] = 2
    problem = build_problem(prepare_photo(image, ScribbleModel(superpixels=30)), Hints(scribbles))
    for labelling in find_candidates(problem, STEERING.changed(diversity=100)).labellings:
        assert np.array_equal(
            labelling[problem.regions][scribbles > 0], scribbles[scribbles > 0] == 1
        )


def test_a_preview_fits_the_screen_and_can_be_cancelled(disc):
    photo, scribbles, _ = disc
    problem = build_problem(photo, Hints(scribbles))
    labelling = problem.open_solver().solve()
    assert problem.refine(labelling, 500).shape == (300, 400)
    assert problem.refine(labelling, 100).shape == (75, 100)
    with pytest.raises(ZeroDivisionError):
        problem.refine(labelling, checkpoint=lambda: 1 / 0)


def test_doubt_points_at_the_larger_of_two_disputed_parts(disc):
    photo, scribbles, _ = disc
    problem = build_problem(photo, Hints(scribbles))
    core, large, small = np.zeros((3, len(problem.sizes)), bool)
    core[problem.regions[150:250, 200:300]] = True
    large[problem.regions[20:100, 20:100]] = True
    small[problem.regions[340:360, 400:420]] = True
    masks = np.array([core, core | large, core | small, core | large | small])
    found = Candidates(masks, np.arange(4), np.zeros(4), iou_loss(masks, problem.sizes))
    decision = decide(found, STEERING.changed(temperature=math.inf, alpha=1))

    assert np.array_equal(disagreement(found, decision), large | small)
    x, y = next_stroke(problem, found, decision)
    assert large[problem.variable_at(x, y)]
    answers = [agreeing(problem, found, [(x, y, inside)]) for inside in (True, False)]
    assert answers[0].tolist() == [False, True, False, True]
    after = np.mean([decide(found, STEERING, allowed).expected_loss for allowed in answers])
    assert risk_removed(found, decision).max() == pytest.approx(decision.risk - after)
    assert next_stroke(problem, found, decide(found, STEERING.changed(candidates=1))) is None


def test_doubt_passes_over_a_superpixel_that_a_line_has_left_no_pixel(disc):
    photo, scribbles, _ = disc
    problem = build_problem(photo, Hints(scribbles))
    regions, (gone, heir) = problem.regions.copy(), problem.regions[[20, 150], [20, 200]]
    regions[regions == gone] = heir
    sizes = np.bincount(regions.ravel(), minlength=len(problem.sizes))
    problem = replace(problem, line=SimpleNamespace(regions=regions), sizes=sizes)
    masks = np.zeros((4, len(sizes)), bool)
    masks[:, regions[200, 250]] = masks[2:, gone] = True
    masks[2, regions[:100, 200:]] = masks[3, regions[:100, 250:]] = masks[1, regions[:100]] = True
    found = Candidates(masks, np.arange(4), np.zeros(4), iou_loss(masks, sizes))
    decision = decide(found, STEERING.changed(temperature=math.inf, alpha=1))
    removed = np.eye(len(sizes))[gone] + 0.1 * risk_removed(found, decision)
    with patch("embr_engine.tasks.masks.doubt.risk_removed", return_value=removed):
        assert masks[1, problem.variable_at(*next_stroke(problem, found, decision))]


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(1, 30))
def test_shrinking_keeps_every_mark_under_its_own_centre(seed, height, width):
    rng = np.random.default_rng(seed)
    marks = (rng.integers(1, 5, (height, width)) * (rng.random((height, width)) < 0.1)).astype("u1")
    shape = rng.integers(1, height + 1), rng.integers(1, width + 1)
    expected = np.zeros(shape, np.uint8)
    for row, column in np.argwhere(marks):
        place = int((row + 0.5) * shape[0] / height), int((column + 0.5) * shape[1] / width)
        expected[place] = min(expected[place] or 255, marks[row, column])
    assert np.array_equal(shrink_marks(marks, shape), expected)


def test_an_exact_polygon_over_a_stroke_leaves_the_solver_that_stroke(disc):
    photo, _, truth = disc
    stroke = Stroke(ink="object", points=((400, 300), (480, 300)), radius=3)
    cover = Polygon(ink="exact_in", points=((380, 280), (500, 280), (500, 320), (380, 320)))
    item = MaskObject(id=1, label="disc", colour="#000000", marks=(stroke, cover))
    mask = solve(photo, hints_for(Document(width=800, height=600, objects=(item,)), 1))
    assert (mask != truth).sum() < 0.01 * truth.sum()
