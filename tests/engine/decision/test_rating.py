"""Only answers of a kind that was checked get an expected accuracy."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

from benchmarks.public_data import DATA
from embr_engine import segment
from embr_engine.decision import calibration
from embr_engine.decision.calibration import Bin, Calibration
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.rating import rate
from embr_engine.imaging.hints import Hints
from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.answers import answer_fields, decided
from embr_engine.tasks.masks.model import ScribbleModel
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.seeds import constrain, find_seeds
from embr_engine.tasks.registry import TASKS
from embr_engine.tasks.scenes.prepared import PreparedScene
from embr_engine.tasks.scenes.problem import build_scene_problem
from embr_engine.tasks.scenes.proposals import Proposals
from embr_engine.tasks.scenes.scorer_file import load_scorer
from tests.answers import answer_to

DEFAULT = TASKS["segment"].default_steering(None, False)
SHAPE = 160, 240


def rating(problem, steering=DEFAULT):
    return rate(problem, steering, *settle(problem, find_candidates(problem, steering), steering))


def strokes(on_object=np.s_[60, 85:150], on_background=np.s_[10:150, [12, 228]]):
    marks = np.zeros(SHAPE, np.uint8)
    marks[on_object], marks[on_background] = 1, 2
    return marks


def painted(shape, noise=4):
    image = np.where(shape[..., None], (220, 130, 40), (40, 80, 150))
    return (image + np.random.default_rng(0).normal(0, noise, image.shape)).astype(np.uint8)


@pytest.fixture(scope="module")
def cup():
    return np.asarray(Image.fromarray(data.coffee()).resize(SHAPE[::-1]))


@pytest.fixture(scope="module")
def ordinary(cup):
    return build_problem(prepare_photo(cup), Hints(strokes()))


def test_an_ordinary_mask_has_one_rating_in_python_reports_and_documents(cup, ordinary):
    settled = settle(ordinary, find_candidates(ordinary, DEFAULT), DEFAULT)
    fields = answer_fields(ordinary, DEFAULT, *settled)
    assert fields["checked"] and 0.5 < fields["accuracy"] < 1
    assert decided(ordinary, DEFAULT, *settled)["expected_accuracy"] == fields["accuracy"]
    assert segment(cup, strokes()).expected_iou == fields["accuracy"]


def test_other_models_and_settings_are_not_rated(cup, ordinary):
    own = build_problem(prepare_photo(cup, ScribbleModel(superpixels=1500)), Hints(strokes()))
    assert "model" in rating(own).reason
    assert "settings" in rating(ordinary, DEFAULT.changed(diversity=0.001)).reason


@pytest.mark.parametrize("bins", [(), (Bin(0.9, 0.84, 100),)])
def test_a_calibration_that_is_untested_or_missed_its_check_rates_nothing(
    ordinary, monkeypatch, bins
):
    fits = {("segment", "classic", DEFAULT): Calibration(3, -5, bins)}
    monkeypatch.setattr(calibration, "shipped_calibrations", lambda: fits)
    assert rating(ordinary).accuracy is None


def test_a_choice_other_than_the_free_pick_is_not_rated(ordinary):
    found, decision = settle(ordinary, find_candidates(ordinary, DEFAULT), DEFAULT)
    pick = decision.sequence[decision.pick]
    assert answer_fields(ordinary, DEFAULT, found, decision, pick)["checked"]
    assert not answer_fields(ordinary, DEFAULT, found, decision, int(pick == 0))["checked"]
    narrowed = settle(ordinary, found, DEFAULT, np.arange(len(found.labellings)) == pick)
    assert rate(ordinary, DEFAULT, *narrowed).accuracy is None


def test_corrections_boxes_and_scant_strokes_are_not_rated(ordinary):
    shown = np.zeros(SHAPE, bool)
    shown[30:100, 70:120] = True
    for hints, sign in (
        (Hints(strokes(), shown=shown), "corrected"),
        (Hints(strokes(), start=shown), "corrected"),
        (Hints(strokes(), box=(60, 5, 180, 130)), "box"),
        (Hints(strokes(on_background=np.s_[:0])), "background strokes"),
        (Hints(strokes(on_object=np.s_[60, 118:121])), "longer stroke"),
    ):
        assert sign in rating(build_problem(ordinary.photo, hints)).reason


def test_an_outline_through_superpixels_is_judged_by_the_edge_beside_it():
    rows, columns = np.indices(SHAPE)
    distance = np.hypot(rows - 70, columns - 120)
    problem = build_problem(prepare_photo(painted(distance < 50)), Hints(strokes()))
    scene, hints = problem.photo.scene, problem.working_hints
    for radius, reason in ((49, None), (42, "the outline follows no clear edge")):
        inside = distance < radius
        divided = constrain(scene, hints, find_seeds(scene, hints), inside)
        parts = replace(
            problem, constraints=divided, sizes=divided.parts.sizes, clamps=divided.clamps
        )
        assert parts.why_unchecked(divided.parts.touching(inside)) == reason


def test_an_empty_mask_is_not_rated_though_all_candidates_agree(ordinary):
    problem = build_problem(ordinary.photo, Hints(np.full(SHAPE, 2, np.uint8)))
    mask, fields = answer_to(problem, DEFAULT)
    assert not mask.any() and fields["risk"] == 0
    assert (fields["accuracy"], fields["checked"]) == (None, False)


@pytest.mark.parametrize("noise", [0, 5, 60])
def test_a_frame_with_nothing_in_it_is_not_rated(noise):
    frame = np.random.default_rng(0).normal(128, noise, (*SHAPE, 3)).clip(0, 255).astype(np.uint8)
    assert segment(frame, strokes()).expected_iou is None


def test_grey_photos_and_small_or_thin_objects_are_not_rated(cup):
    rows, columns = np.indices(SHAPE)
    speck = np.hypot(rows - 60, columns - 120) < 12
    comb = (abs(columns - 120) < 90) & (abs(rows - 80) < 60) & ((columns % 20 < 8) | (rows < 30))
    for image, marks, sign in (
        (np.repeat(cup[..., 1:2], 3, axis=2), strokes(), "little colour"),
        (painted(speck), strokes(np.s_[60, 112:128]), "too small"),
        (painted(comb), strokes(np.s_[25, 40:200]), "thin"),
    ):
        assert sign in rating(build_problem(prepare_photo(image), Hints(marks))).reason


@pytest.mark.skipif(not (DATA / "cracks").is_dir(), reason="needs the public data")
def test_a_crack_is_not_rated_however_well_the_candidates_agree():
    from benchmarks.accuracy.rating_cases import cracks

    case = next(cracks("tuning"))
    result = segment(case.image, case.hints["cracks"].marks)
    counted = ~case.ignored
    true = (result.mask & case.truth).sum() / ((result.mask | case.truth) & counted).sum()
    assert result.risk < 0.2 and true < 0.7 and result.expected_iou is None


@pytest.mark.parametrize("cues", [None, DeepCues()])
def test_a_pasted_scene_is_not_rated_however_sure_the_model_is(cues):
    scorer, masks = load_scorer(cues=cues), np.zeros((1, 12, 16), bool)
    masks[0, 2:9, 3:10] = True
    scores = np.zeros((1, len(scorer.classes)))
    scores[0, 0] = 10
    scene = PreparedScene((12, 16), Proposals.from_masks(masks, (12, 16)), scores, scorer)
    problem = build_scene_problem(scene)
    steering = TASKS["paste"].default_steering(None, cues is not None)
    labelling, fields = answer_to(problem, steering)
    assert problem.origin.is_shipped and labelling.any()
    assert fields["risk"] < 0.05 and fields["accuracy"] is None
