"""Strokes drawn across the mask on show."""

import numpy as np
import pytest

from embr_engine.imaging.hints import BACKGROUND, EXACT_OUT, OBJECT, Hints
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import PAPER_MODEL
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from tests.answers import answer_to


@pytest.fixture(scope="module")
def disc(disc_photo):
    """Larger than the working size."""
    image, scribbles, truth = disc_photo(600, 800)
    return prepare_photo(image), scribbles, truth


def solve(photo, hints):
    problem = build_problem(photo, hints)
    return problem.refine(answer_to(problem, default_steering())[0])


def test_an_object_stroke_fills_its_gap_and_leaves_the_other_pixels(disc):
    photo, scribbles, truth = disc
    shown, marks = truth.copy(), scribbles.copy()
    shown[:, 560:] = False
    shown[280:320:2, 262:270] = False  # finer than any superpixel
    marks[270:330, 585:590] = OBJECT
    mask = solve(photo, Hints(marks, shown=shown))
    assert np.array_equal(mask[:, :500], shown[:, :500])
    assert (mask != truth)[:, 500:].sum() < 0.05 * truth[:, 560:].sum()


def test_a_background_stroke_takes_a_wrong_part_and_adds_nothing(disc):
    photo, scribbles, truth = disc
    shown, marks = truth.copy(), scribbles.copy()
    shown[250:350, 150:300] = True
    shown[:, 560:] = False
    marks[298:303, 170:230] = BACKGROUND
    mask = solve(photo, Hints(marks, shown=shown))
    assert (mask & ~truth).sum() < 300 and not mask[:, 560:].any()


def test_a_thin_stroke_along_the_outline_takes_no_bite(disc):
    photo, scribbles, truth = disc
    marks = scribbles.copy()
    marks[122, 425:455] = BACKGROUND
    assert truth[122, 425:455].all()
    mask = solve(photo, Hints(marks, shown=truth))
    assert not mask[122, 425:455].any() and np.array_equal(
        mask[132:400, 380:500], truth[132:400, 380:500]
    )


@pytest.mark.parametrize("why", ["agrees", "exact", "empty"])
def test_without_a_stroke_across_it_the_shown_mask_is_ignored(disc, why):
    photo, scribbles, truth = disc
    marks = scribbles.copy()
    marks[200, 440] = EXACT_OUT * (why == "exact")
    problem = build_problem(photo, Hints(marks, shown=truth & (why != "empty")))
    assert np.array_equal(problem.unary, build_problem(photo, Hints(marks)).unary)


def test_the_papers_model_always_solves_afresh(disc_photo):
    image, scribbles, truth = disc_photo()
    photo = prepare_photo(image, PAPER_MODEL)
    problem = build_problem(photo, Hints(scribbles, shown=~truth))
    assert np.array_equal(problem.unary, build_problem(photo, Hints(scribbles)).unary)


@pytest.mark.parametrize("seed", range(8))
def test_any_marks_on_any_mask_are_obeyed(disc_photo, seed):
    rng = np.random.default_rng(seed)
    shape = [(1, 9), (7, 1), (30, 40), (24, 24)][seed % 4]
    photo = prepare_photo(disc_photo(*shape)[0])
    marks = (rng.integers(1, 5, shape) * (rng.random(shape) < 0.05)).astype(np.uint8)
    shown = rng.random(shape) < (1 if seed < 4 else 0.5)
    marks[0, 0], shown[0, 0] = BACKGROUND, True
    mask = solve(photo, Hints(marks, (0, 0, 20, 20) if seed % 3 else None, shown=shown))
    assert np.array_equal(mask[marks > 0], marks[marks > 0] % 2 == 1)
