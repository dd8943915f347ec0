"""What one click may mean, with the real networks on scikit-image's astronaut."""

import numpy as np
import pytest
from skimage import data

from embr_engine import segment
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.cards import choose_cards
from embr_engine.decision.rating import rate
from embr_engine.decision.risk import decide
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.sam_decoder import SamPrompt
from embr_engine.project.document import Document
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject, ShownMask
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


def test_a_stored_choice_counts_with_any_cues():
    shown = ShownMask(mask=PixelMask.from_array(dots(NOSE) > 0), cues="classic", chosen=True)
    click = Stroke(ink="object", points=(NOSE[::-1],), radius=2)
    item = MaskObject(id=1, label="face", colour="#ff0000", marks=(click,), shown=shown)
    stored = Document(width=512, height=512).with_object(item).model_dump_json()
    hints = hints_for(Document.model_validate_json(stored), 1, "deep")
    assert hints.is_chosen and hints.shown.sum() == 25


def test_a_correction_offers_to_overturn_the_whole_mask(photo):
    shown = np.zeros(photo.shape, bool)
    shown[20:300, 100:480] = True
    marks = dots(SHUTTLE)
    marks[60:280, 320:324] = BACKGROUND
    problem = build_problem(photo, Hints(marks, shown=shown))
    found = find_candidates(problem, STEERING)
    offered = choose_cards(found, decide(found, STEERING), 3)
    mask = min((problem.refine(found[card.candidate]) for card in offered), key=np.sum)
    assert mask[SHUTTLE] and mask.sum() < 0.2 * shown.sum() and not mask[NOSE]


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
