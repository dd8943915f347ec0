"""The thin reading of a stroke."""

import numpy as np
import pytest
from scipy import ndimage

from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.cards import cards_for
from embr_engine.decision.picking import settle
from embr_engine.imaging.hints import BACKGROUND, EXACT_IN, EXACT_OUT, OBJECT, Hints
from embr_engine.imaging.strokes import find_curves
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import PAPER_MODEL
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.segmentation import segment
from tests.answers import answer_to


def wire(scale=1, width=3, contrast=-45, noise=8):
    """A winding line on a grainy ground, and a straight wide stroke that is a little off it."""
    rows, columns = np.indices((200 * scale, 300 * scale))
    middle = scale * (100 + 6 * np.sin(columns / scale / 17))
    truth = (np.abs(rows - middle) < width / 2) & (np.abs(columns / scale - 150) < 120)
    greys = 130 + contrast * truth + np.random.default_rng(0).normal(0, noise, truth.shape)
    marks = np.zeros(truth.shape, np.uint8)
    marks[98 * scale : 107 * scale, 34 * scale : 266 * scale] = OBJECT
    return np.dstack([greys.clip(0, 255).astype(np.uint8)] * 3), marks, truth


def iou(mask, truth):
    return (mask & truth).sum() / (mask | truth).sum()


def solve(photo, hints):
    problem = build_problem(photo, hints)
    return problem.refine(answer_to(problem, default_steering())[0])


@pytest.fixture(scope="module")
def prepared():
    image, marks, truth = wire()
    return prepare_photo(image), marks, truth


@pytest.mark.parametrize(
    ("scale", "width", "contrast"), [(1, 3, -45), (1, 3, 45), (1, 9, -45), (8, 4, -45), (8, 30, 45)]
)
def test_a_rough_stroke_gives_the_line_at_its_own_width(scale, width, contrast):
    image, marks, truth = wire(scale, width, contrast)
    result = segment(image, marks)
    assert iou(result.mask, truth) > 0.8
    assert result.expected_iou is None and result.cards()[0].expected_iou is None


def test_the_sketch_that_comes_before_the_line_has_the_same_map(prepared):
    photo, marks, _ = prepared
    sketches = []
    problem = build_problem(photo, Hints(marks), sketches.append)
    assert problem.line and not sketches[0].line
    assert np.array_equal(*(one.open_solver().solve() for one in (problem, *sketches)))


def test_the_area_stays_among_the_candidates_and_holds_the_whole_stroke():
    image, marks, truth = wire()
    area = segment(image, marks).candidate_mask(0)
    assert area[marks == OBJECT].all() and area.sum() > 3 * truth.sum()


def test_a_stroke_that_keeps_to_the_line_is_kept_whole(prepared):
    photo, _, truth = prepared
    stroke = truth | np.roll(truth, 1, axis=0)
    mask = solve(photo, Hints(stroke.astype(np.uint8)))
    assert mask[stroke].all() and iou(mask, truth) > 0.65


@pytest.mark.parametrize("noise", [0, 8])
def test_a_stroke_on_a_plain_surface_or_along_an_edge_has_no_line(noise):
    image, marks, _ = wire(contrast=0, noise=noise)
    marks[70:74] = marks[130:134] = BACKGROUND
    assert build_problem(prepare_photo(image), Hints(marks)).line is None
    image[100:] += 60
    assert build_problem(prepare_photo(image), Hints(marks)).line is None


def test_a_seam_in_a_clear_object_is_offered_but_not_picked():
    image, marks, seam = wire()
    body = np.zeros(seam.shape, bool)
    body[50:150, 20:280] = True
    image[~body] = (20, 90, 230)
    photo = prepare_photo(image)
    assert iou(build_problem(photo, Hints(marks)).line.mask, seam) > 0.7
    assert iou(solve(photo, Hints(marks)), body) > 0.9


def test_background_on_both_sides_overturns_an_area_on_show(prepared):
    photo, marks, truth = prepared
    shown, marks = np.zeros(truth.shape, bool), marks.copy()
    shown[20:180, 10:290] = True
    marks[60:64, 80:220] = BACKGROUND
    assert solve(photo, Hints(marks, shown=shown)).sum() > 10 * truth.sum()
    marks[140:144, 80:220] = BACKGROUND
    assert iou(solve(photo, Hints(marks, shown=shown)), truth) > 0.8


def test_a_further_stroke_adds_its_line_to_the_one_on_show():
    image, marks, truth = wire()
    image[20:80, 149:152] -= 45
    photo, both = prepare_photo(image), truth.copy()
    both[20:80, 149:152] = True
    shown = solve(photo, Hints(marks))
    assert not shown[:80].any()
    marks[22:78, 151:158] = OBJECT
    mask = solve(photo, Hints(marks, shown=shown))
    assert iou(mask, both) > 0.8 and mask[25:75, 150].all()


def test_a_gap_in_the_line_is_left_out():
    image, marks, truth = wire()
    image[:, 120:180] = wire(contrast=0)[0][:, 120:180]
    truth[:, 120:180] = False
    line = build_problem(prepare_photo(image), Hints(marks)).line.mask
    assert iou(line, truth) > 0.75 and line[:, 130:170].sum() < 30


def test_the_line_obeys_every_other_hint(prepared):
    photo, strokes, truth = prepared
    strokes = strokes.copy()
    strokes[80:120, 100:104] = BACKGROUND
    strokes[30:35, 200:205] = OBJECT  # a dot, which follows no line
    marks = strokes.copy()
    marks[170:173, 50:53], marks[80:120, 200:203] = EXACT_IN, EXACT_OUT
    line = build_problem(photo, Hints(marks, (33, 10, 267, 190), strokes=strokes)).line.mask
    assert line[30:35, 200:205].all() and line[170:173, 50:53].all()
    assert not line[np.isin(marks, (BACKGROUND, EXACT_OUT))].any()
    assert not line[:, :33].any() and not line[:, 267:].any()
    assert iou(line, truth) > 0.7


def test_a_small_preview_misses_none_of_a_fine_line():
    image, marks, _ = wire(scale=4, width=2)
    problem = build_problem(prepare_photo(image), Hints(marks))
    labelling = answer_to(problem, default_steering())[0]
    for small in (problem.refine(labelling, 150), problem.coarse_mask(labelling)):
        assert ndimage.label(small, np.ones((3, 3)))[1] == 1 and 0 < small.mean() < 0.03


def test_the_papers_model_reads_no_lines():
    image, marks, _ = wire()
    assert segment(image, marks, model=PAPER_MODEL).mask[marks == OBJECT].all()


def test_curves_follow_a_loop_and_its_branch_but_no_dot():
    rows, columns = np.indices((120, 200))
    stroked = np.abs(np.hypot(rows - 60, columns - 60) - 40) < 3
    stroked[58:63, 100:170] = True
    stroked[5:12, 180:187] = True
    covered = np.zeros(stroked.shape, bool)
    covered[*np.concatenate(find_curves(stroked).curves).round().astype(int).T] = True
    missed = stroked & (ndimage.distance_transform_edt(~covered) > 6)
    assert missed.sum() == missed[5:12, 180:187].sum() == 49


def test_an_area_that_was_preferred_to_the_line_stays_through_a_correction(prepared):
    photo, marks, truth = prepared
    shown, marks = np.zeros(truth.shape, bool), marks.copy()
    shown[75:125, 20:250] = True
    marks[60:64, 30:270] = marks[140:144, 30:270] = BACKGROUND
    assert iou(solve(photo, Hints(marks)), truth) > 0.8
    assert iou(solve(photo, Hints(marks, shown=shown)), shown) > 0.7


def test_a_correction_also_offers_the_strokes_read_afresh(disc_photo):
    image, marks, truth = disc_photo()
    shown = np.ones(truth.shape, bool)
    shown[:, :25] = False
    marks[8:11, 140:146] = BACKGROUND
    problem = build_problem(prepare_photo(image), Hints(marks, shown=shown))
    steering = default_steering()
    found, decision = settle(problem, find_candidates(problem, steering), steering)
    cards = cards_for(problem, steering, found, decision, 2)
    pick, other = (problem.refine(found.labellings[card.labelling]) for card in cards)
    assert iou(pick, shown) > 0.7 and iou(other, truth) > 0.9
