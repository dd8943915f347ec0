"""Deep cues, with the real networks on one photo: scikit-image's astronaut."""

import numpy as np
import pytest
from skimage import data

from embr_engine import segment
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.risk import decide
from embr_engine.imaging.hints import BACKGROUND, EXACT_IN, EXACT_OUT, OBJECT, Hints
from embr_engine.tasks.masks.crop import zoom_window
from embr_engine.tasks.masks.defaults import DEFAULTS, default_steering
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem

STEERING = default_steering(deep=True)

# (row, column)
HAIR, FACE, SUIT, ARM = (40, 225), (125, 225), (300, 200), (380, 60)
FLAG, WALL, SHUTTLE = (100, 40), (100, 330), (200, 410)


@pytest.fixture(scope="module")
def photo(deep_cues):
    return prepare_photo(data.astronaut(), cues=deep_cues)


@pytest.fixture
def marks():
    """A stroke from the chin to the chest, and one on each side of her."""
    marks = np.zeros((512, 512), np.uint8)
    marks[140:330, 222:226] = OBJECT
    marks[30:180, 60:64] = marks[30:180, 330:334] = BACKGROUND
    return marks


def solve(problem):
    found = find_candidates(problem, STEERING)
    return problem.refine(found[decide(found, STEERING).pick])


def holds(mask, *places):
    return [bool(mask[place]) for place in places]


def test_one_stroke_takes_the_whole_person_and_no_more(photo, marks):
    mask = segment(photo.image, marks, cues=photo.cues).mask
    assert all(holds(mask, HAIR, FACE, SUIT, ARM))
    assert not any(holds(mask, FLAG, WALL, SHUTTLE))


@pytest.mark.parametrize("generator", DEFAULTS.tuned)
def test_every_candidate_obeys_strokes_and_box_that_go_against_sam(photo, marks, generator):
    marks[100:104, 200:250] = BACKGROUND  # across her eyes
    marks[200:204, 400:420] = OBJECT  # on the shuttle
    problem = build_problem(photo, Hints(marks, (100, 0, 450, 400)))
    steering = default_steering(generator, deep=True).changed(candidates=6)
    for labelling in find_candidates(problem, steering).labellings:
        mask = labelling[problem.regions]
        shrunk = problem.working_hints.marks
        assert mask[shrunk == OBJECT].all() and not mask[shrunk == BACKGROUND].any()
        assert not mask[360:].any() and not mask[:, :85].any()


def test_a_box_alone_finds_its_object(photo):
    mask = solve(build_problem(photo, Hints(np.zeros(photo.shape, np.uint8), (350, 0, 470, 290))))
    assert mask[SHUTTLE] and not mask[20, 360] and not mask[:, :350].any()


def test_exact_marks_settle_their_own_pixels_only(photo, marks):
    expected, strokes = solve(build_problem(photo, Hints(marks))), marks.copy()
    marks[FLAG], marks[SUIT] = EXACT_IN, EXACT_OUT
    expected[FLAG], expected[SUIT] = True, False
    assert np.array_equal(solve(build_problem(photo, Hints(marks, strokes=strokes))), expected)


def test_a_stroke_mends_a_start_mask_and_leaves_the_rest_of_it(photo, marks):
    whole = solve(build_problem(photo, Hints(marks)))
    start, marks = whole.copy(), np.zeros_like(marks)
    start[:70] = False
    assert np.array_equal(solve(build_problem(photo, Hints(marks, start=start))), start)
    marks[40:44, 195:255] = OBJECT
    mask = solve(build_problem(photo, Hints(marks, start=start)))
    assert np.array_equal(mask[200:], start[200:])
    assert (mask != whole)[:70].sum() < 0.2 * whole[:70].sum()


def test_a_small_object_gets_a_closer_look_that_later_strokes_reuse(photo):
    marks = np.zeros(photo.shape, np.uint8)
    marks[350:353, 290:320] = OBJECT  # her name tag
    marks[5, 5] = EXACT_IN
    box = 272, 325, 338, 385
    problem = build_problem(photo, Hints(marks, box))
    assert problem.wants_zoom
    zoomed = zoomed_problem(problem)
    assert not zoomed.wants_zoom and zoomed.sizes[:-1].sum() == 128**2
    mask, first = solve(zoomed), solve(problem)
    assert mask[5, 5] and (mask & first).sum() > 0.8 * (mask | first).sum()
    marks[360:363, 290:320] = OBJECT
    again = zoomed_problem(build_problem(photo, Hints(marks, box)))
    assert again.close_up.photo is zoomed.close_up.photo


def test_taking_the_cues_away_gives_the_classic_problem(photo, marks):
    classic = build_problem(prepare_photo(photo.image), Hints(marks))
    problem = build_problem(photo.with_cues(None), Hints(marks))
    assert np.array_equal(problem.unary, classic.unary)
    assert not problem.suggestions() and not problem.wants_zoom


@pytest.mark.parametrize("shape", [(3000, 4000), (4000, 300), (375, 500)])
def test_a_zoom_window_holds_its_object_and_stays_on_the_photo(shape):
    rng, zooms = np.random.default_rng(0), 0
    for _ in range(300):
        first = rng.uniform(0, shape)
        extent = np.array([first, np.minimum(first + np.exp(rng.uniform(0, 9, 2)), shape)])
        if (window := zoom_window(extent, shape)) is not None:
            zooms += 1
            for side, (low, high), size in zip(window, extent.T, shape, strict=True):
                assert 0 <= side.start <= low and high <= side.stop <= size
    assert 0 < zooms < 300


def test_a_correction_adds_the_thing_that_it_lies_on_and_keeps_the_rest(photo, marks):
    shown = solve(build_problem(photo, Hints(marks)))
    marks[120:220, 408:413] = OBJECT
    mask = solve(build_problem(photo, Hints(marks, shown=shown)))
    assert mask[200, 425] and not any(holds(mask, FLAG, WALL))
    assert (mask != shown)[:, :250].sum() < 0.001 * shown.sum()
