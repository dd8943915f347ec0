"""What one click may mean, with the real networks on scikit-image's astronaut."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from embr_engine import segment
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.cards import choose_cards
from embr_engine.decision.rating import rate
from embr_engine.decision.risk import decide
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.dino import patch_features
from embr_engine.networks.sam_decoder import SamPrompt
from embr_engine.project.document import Document
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject, ShownMask
from embr_engine.tasks.masks.deep import affinity
from embr_engine.tasks.masks.deep.shapes import shape_measurements
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.doubt import next_stroke
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.preview import preview_mask
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.task import hints_for

STEERING = default_steering(deep=True)

# (row, column)
NOSE, CHEEK, HAIR, SUIT = (125, 225), (125, 250), (40, 225), (300, 200)
WALL, SHUTTLE = (100, 330), (200, 410)


@pytest.fixture(scope="module")
def photo(deep_cues):
    return prepare_photo(data.astronaut(), cues=deep_cues)


@pytest.fixture(scope="module")
def problem(photo):
    return build_problem(photo, Hints(dots(NOSE)))


@pytest.fixture(scope="module")
def found(problem):
    return find_candidates(problem, STEERING)


@pytest.fixture(scope="module")
def cards(problem, found):
    """Their masks, by the index of their labellings."""
    chosen = choose_cards(found, decide(found, STEERING))
    return {card.labelling: problem.refine(found.labellings[card.labelling]) for card in chosen}


def dots(*places):
    marks = np.zeros((512, 512), np.uint8)
    for row, column in places:
        marks[row - 2 : row + 3, column - 2 : column + 3] = OBJECT
    return marks


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def picked(problem):
    found = find_candidates(problem, STEERING)
    return problem.refine(found[decide(found, STEERING).pick])


def test_the_cards_of_one_click_hold_the_face_the_head_and_the_person(cards):
    kinds = {(mask[HAIR], mask[SUIT]) for mask in cards.values() if mask[CHEEK] and not mask[WALL]}
    assert kinds >= {(False, False), (True, False), (True, True)}
    assert all(mask[NOSE] for mask in cards.values())


def test_a_single_pixel_is_enough(photo):
    marks = np.zeros(photo.shape, np.uint8)
    marks[SHUTTLE] = OBJECT
    result = segment(photo.image, marks, cues=photo.cues)
    assert result.mask.sum() > 1000 and not result.mask[SUIT] and 0 < result.expected_iou < 1


def test_a_ground_that_fills_the_frame_is_not_rated(problem, found):
    ground = problem.fullest() & ~found[0] | (problem.clamps > 0)
    assert problem.why_unchecked(found[0]) is None
    assert problem.why_unchecked(ground) == "the object fills the photo"


def test_a_click_on_a_plain_surface_is_not_rated(deep_cues):
    road = np.random.default_rng(0).normal(130, 6, (160, 240)).astype(np.uint8)
    road[80:82] = 90
    marks = np.zeros_like(road)
    marks[88, 120] = OBJECT
    assert segment(road, marks, cues=deep_cues).expected_iou is None


def test_on_a_grey_picture_only_a_mask_that_stands_out_is_rated(deep_cues):
    rows, columns = np.indices((160, 240))
    cell = np.hypot(rows - 80, columns - 60) < 16
    greys = np.random.default_rng(0).normal(20 + 40 * ndimage.gaussian_filter(1.0 * cell, 1), 2)
    photo = prepare_photo(np.dstack(3 * [greys.astype(np.uint8)]), cues=deep_cues)
    marks = np.zeros(cell.shape, np.uint8)
    marks[80, 60] = OBJECT
    problem = build_problem(photo, Hints(marks))
    found = find_candidates(problem, STEERING)
    assert iou(picked(problem), cell) > 0.8
    assert rate(problem, STEERING, found, decide(found, STEERING)).accuracy > 0.7
    ground = problem.constraints.parts.touching(np.roll(cell, 100, axis=1))
    assert problem.why_unchecked(ground) == "the photo has little contrast"


def test_at_the_default_temperature_the_weights_are_the_learned_chances(problem, found):
    suggestions, weights = problem.suggestions(), decide(found, STEERING).labelling_weights
    assert np.array_equal(found[0], suggestions[0].labelling) and found.scores.argmax() == 0
    for labelling, chance in suggestions[1:]:
        (index,) = np.flatnonzero((found.labellings == labelling).all(axis=1))
        assert weights[index] == pytest.approx(chance, rel=0.15, abs=0.002)


def test_the_four_parameters_keep_their_meaning(problem, found):
    assert decide(found, STEERING.changed(temperature=0)).pick == 0
    assert np.ptp(decide(found, STEERING.changed(temperature=np.inf)).weights) == 0
    assert decide(found, STEERING.changed(alpha=0.2)).risk < decide(found, STEERING).risk
    few = find_candidates(problem, STEERING.changed(candidates=12))
    assert np.array_equal(few.scores, found.scores[:12])
    bolder = find_candidates(problem, STEERING.changed(candidates=12, diversity=0.3))
    assert bolder.scores.sum() < few.scores.sum()


def test_a_choice_leaves_only_the_doubt_about_the_outline(problem, found, cards):
    decision = decide(found, STEERING)
    both = rate(problem, STEERING, found, decision).accuracy
    outlines = [rate(problem, STEERING, found, decision, card).accuracy for card in cards]
    assert outlines[0] > both + 0.03 and min(outlines) > 0.5
    assert rate(problem, STEERING.changed(diversity=0.5), found, decision).accuracy is None


def test_the_marker_asks_which_thing_until_a_card_is_chosen(problem, found, cards):
    decision = decide(found, STEERING)
    x, y = next_stroke(problem, found, decision)
    assert {bool(mask[int(y), int(x)]) for mask in cards.values()} == {False, True}
    for card, mask in cards.items():
        if place := next_stroke(problem, found, decision, card):
            x, y = map(int, place)
            nearby = mask[max(y - 25, 0) : y + 25, max(x - 25, 0) : x + 25]
            assert nearby.any() and not nearby.all()


def test_later_strokes_start_from_the_chosen_card(photo, cards):
    for chosen in (mask for mask in cards.values() if mask[CHEEK] and not mask[WALL]):
        marks = dots(NOSE, CHEEK)
        marks[WALL] = BACKGROUND
        mask = picked(build_problem(photo, Hints(marks, shown=chosen, is_chosen=True)))
        assert iou(mask, chosen) > 0.97


def test_a_box_trims_a_chosen_card_unless_it_is_drawn_around_something_larger(photo, cards):
    face = min((mask for mask in cards.values() if mask[CHEEK]), key=np.sum)
    rows, columns = ndimage.find_objects(face.view(np.uint8))[0]
    box = columns.start - 8, rows.start + 10, columns.stop + 8, rows.stop + 8
    trimmed = face & (np.arange(512) >= box[1])[:, None]
    hints = Hints(dots(NOSE), box, shown=face, is_chosen=True)
    assert iou(picked(build_problem(photo, hints)), trimmed) > 0.97
    assert picked(build_problem(photo, replace(hints, box=(10, 5, 370, 512))))[SUIT]


def test_a_click_on_a_bite_in_the_outline_fills_it_and_moves_nothing_else(photo, cards):
    person = next(mask for mask in cards.values() if mask[SUIT] and mask[HAIR] and not mask[WALL])
    row, column = 300, np.flatnonzero(person[300])[0]
    away = np.hypot(*np.indices(person.shape) - np.array([row, column])[:, None, None])
    hints = Hints(dots(NOSE, (row, column + 12)), shown=person & (away > 25), is_chosen=True)
    mask = picked(build_problem(photo, hints))
    assert mask[person & (away <= 25)].mean() > 0.7
    assert (mask != person)[away > 80].sum() < 0.002 * person.sum()


def test_the_learned_affinity_joins_a_face_to_its_body_as_plain_cosines_do_not(photo, monkeypatch):
    def with_the_nose(found, place):
        chances = found.with_places(np.array([NOSE[::-1]]) / 512).reshape(found.objectness.shape)
        return chances[tuple(np.array(place) * len(chances) // 512)]

    learned = photo.encoding.affinity
    assert with_the_nose(learned, SUIT) > 3 * with_the_nose(learned, WALL)
    monkeypatch.setattr(affinity, "signature", lambda name: np.array([64.0, 1.0]))
    narrower = patch_features(photo.image, photo.cues.dino)[..., :64]
    plain = affinity.find_affinity(narrower, "another", learned.pooling)
    assert with_the_nose(plain, SUIT) < with_the_nose(learned, SUIT)
    assert with_the_nose(plain, CHEEK) > 0.5 > with_the_nose(plain, WALL)


def test_a_shape_is_measured_as_scipy_measures_it():
    masks = (
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(8, 64, 64)), (0, 4, 4)) > 0
    )
    place, cell = (30, 21), np.array([0.5, 2])
    found = shape_measurements(masks, (np.array([place[::-1]]) + 0.5) / 64, (100, 400))
    for index, mask in enumerate(np.pad(masks, ((0, 0), (1, 1), (1, 1)))):
        depths = ndimage.distance_transform_edt(mask, cell)[1:-1, 1:-1]
        assert found["depth"][index] == pytest.approx(depths[place] / depths.max())
        assert found["size"][index] == pytest.approx(np.log(np.sqrt(mask.sum() + 1) / 64))
        holes = ndimage.label(~mask, np.ones((3, 3)))[1] - 1
        euler = ndimage.label(mask)[1] - holes
        assert np.sinh(found["pieces less holes"][index]) + 1 == pytest.approx(euler)
    assert np.isfinite(
        [*shape_measurements(masks[:1] & False, np.zeros((1, 2)), (9, 9)).values()]
    ).all()


def test_a_stored_choice_counts_with_any_cues():
    shown = ShownMask(mask=PixelMask.from_array(dots(NOSE) > 0), cues="classic", chosen=True)
    click = Stroke(ink="object", points=(NOSE[::-1],), radius=2)
    item = MaskObject(id=1, label="face", colour="#ff0000", marks=(click,), shown=shown)
    stored = Document(width=512, height=512).with_object(item).model_dump_json()
    hints = hints_for(Document.model_validate_json(stored), 1, "deep")
    assert hints.is_chosen and hints.shown.sum() == 25


def test_the_pick_obeys_a_correction_and_a_card_overturns_the_whole_mask(photo):
    shown = np.zeros(photo.shape, bool)
    shown[20:300, 100:480] = True
    marks = dots(SHUTTLE)
    marks[60:280, 320:324] = BACKGROUND
    problem = build_problem(photo, Hints(marks, shown=shown))
    found = find_candidates(problem, STEERING)
    offered = choose_cards(found, decide(found, STEERING))
    masks = [problem.refine(found[card.candidate]) for card in offered]
    assert all(
        mask[marks == OBJECT].all() and not mask[marks == BACKGROUND].any() for mask in masks
    )
    assert masks[0][60:200, 305:340].mean() < 0.05  # the wall around the stroke goes with it
    smallest = min(masks, key=np.sum)
    assert smallest.sum() < 0.2 * shown.sum() and not smallest[NOSE]


def test_the_preview_is_the_thing_under_the_pointer(photo):
    mask = preview_mask(photo, *SUIT[::-1], longest_side=256)
    assert mask.shape == (256, 256) and mask[150, 100] and not mask[50, 165]
    assert preview_mask(photo, 512, -3).shape == photo.shape
    assert preview_mask(photo.with_cues(None), 10, 10) is None


@pytest.mark.parametrize("extent", [[[0.33, 0.05], [0.58, 0.36]], [[0, 0], [1, 1]]])
def test_a_quick_decode_agrees_with_a_sharp_one(photo, extent):
    prompt = SamPrompt(np.array([HAIR, NOSE])[:, ::-1] / 512, np.ones(2, int))
    (sharp,), _ = photo.encoding.sam.decode([prompt])
    (quick,), _ = photo.encoding.sam.decode_quickly([prompt], [np.array(extent)])
    head = min(sharp > 0, key=lambda mask: mask.sum() + 1e9 * (not mask[20, 112]))
    assert max(iou(mask, head) for mask in quick > 0) > 0.85
