"""The shipped head on the real backbone, and the geometry of its looks."""

import json
from dataclasses import replace
from importlib.resources import files
from itertools import product

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.cards import cards_for
from embr_engine.decision.picking import settle
from embr_engine.imaging.image import load_image
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.answers import answer_fields
from embr_engine.tasks.poses.batch import nobody_entry, write_keypoints
from embr_engine.tasks.poses.deep.framing import Crop, turn
from embr_engine.tasks.poses.deep.levels import DeepLevel
from embr_engine.tasks.poses.deep.relations import TYPES, rest_offsets
from embr_engine.tasks.poses.defaults import default_steering
from embr_engine.tasks.poses.detection import find_people
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import POSES, person_problem

PHOTO = load_image(files("embr_resources") / "samples" / "firefighters.jpg")
# The ankles and neck of its two people, model-labelled. They stand 370 pixels tall.
JOINTS = [0, 5, 12]
LEFT = np.array([(112, 410), (270, 422), (168, 135)])
RIGHT = np.array([(465, 422), (548, 397), (475, 120)])


@pytest.fixture(scope="module")
def deep_model(deep_cues):
    return load_pose_model(None, deep_cues)


@pytest.fixture(scope="module")
def unboxed(deep_model):
    return prepare_person(PHOTO, deep_model)


def best_pose(person, pins=None):
    problem = build_pose_problem(person, pins)
    return problem.joints(problem.open_solver().solve())


def fits(pose, truth):
    """Either ankle may be called the right one, in a view from the side."""
    orders = truth, truth[[1, 0, 2]]
    return any(np.linalg.norm(pose[JOINTS] - order, axis=1).max() < 37 for order in orders)


def test_a_person_is_found_without_a_box(unboxed):
    assert fits(best_pose(unboxed), LEFT) or fits(best_pose(unboxed), RIGHT)


def test_each_found_box_leads_to_its_own_person(deep_model):
    boxes = sorted(found.box for found in find_people(PHOTO, deep_model))
    assert len(boxes) == 2
    for box, truth in zip(boxes, (LEFT, RIGHT), strict=True):
        assert fits(best_pose(prepare_person(PHOTO, deep_model, box)), truth)


def test_an_upturned_person_is_answered_in_the_photos_own_pixels(deep_model):
    upturned = Image.fromarray(PHOTO[:, :330]).rotate(180).resize((990, 1500))
    assert fits((330, 500) - best_pose(prepare_person(np.array(upturned), deep_model)) / 3, LEFT)


def test_a_pin_on_someone_else_moves_the_whole_pose(unboxed):
    other = RIGHT if fits(best_pose(unboxed), LEFT) else LEFT
    assert fits(best_pose(unboxed, {"neck": other[2]}), other)


@pytest.mark.parametrize("generator", POSES.generators)
def test_every_generator_keeps_a_pin_and_needs_no_network(unboxed, generator, monkeypatch):
    monkeypatch.setattr("embr_engine.tasks.poses.deep.levels.encode_cached", None)
    pin = best_pose(unboxed)[6] + (-10, -30)
    problem = build_pose_problem(unboxed, {"right_wrist": pin})
    steering = default_steering(generator, deep=True).changed(candidates=4, diversity=0.3)
    found = find_candidates(problem, steering)
    assert len(found.labellings) > 1 and found.scores[0] >= found.scores.max() - 1e-5
    misses = np.linalg.norm(unboxed.joints(found.labellings)[:, 6] - pin, axis=1)
    assert misses.max() < 1.5 * unboxed.cell_sizes.max()


def test_a_photo_prepared_ahead_is_not_encoded_again(unboxed, deep_model, monkeypatch):
    monkeypatch.setattr("embr_engine.tasks.poses.deep.backbone.encode", None)
    assert (best_pose(prepare_person(PHOTO, deep_model)) == best_pose(unboxed)).all()


def test_a_part_responds_most_where_it_is(unboxed):
    scores, (left, top, right, bottom) = unboxed.response_map("left_ankle", 0)
    row, column = np.unravel_index(np.nanargmax(scores), scores.shape)
    cell = np.array([right - left, bottom - top]) / scores.shape[::-1]
    peak = (left, top) + cell * (column + 0.5, row + 0.5)
    assert np.linalg.norm(peak - best_pose(unboxed)[5]) < 2 * cell.max()


def test_a_flat_strip_gets_an_answer_and_a_speck_is_refused(deep_model):
    assert np.isfinite(best_pose(prepare_person(np.zeros((20, 9000), np.uint8), deep_model))).all()
    for shape, box in (((19, 300), None), ((99, 99), (5, 5, 9, 9))):
        with pytest.raises(EmbrError, match="too small"):
            prepare_person(np.zeros(shape, np.uint8), deep_model, box)


def test_an_edge_scores_the_best_type_from_each_of_its_ends(deep_model):
    random, model = np.random.default_rng(0), deep_model
    odds, relations = random.normal(size=(26, 8, 8)), random.normal(size=(2, 26, TYPES, 8, 8))
    frame = Crop(np.eye(2), np.zeros(2), (4, 4))

    def level(weight):
        look = DeepLevel(
            replace(model, relation_weight=weight), frame, *map(np.float32, (odds, relations))
        )
        return look.prepared().levels[0]

    placement = random.integers((0, 2, 2), (TYPES, 10, 10), (26, 3))  # within the border
    rest, added = rest_offsets(model.tree), 0
    for part, parent in enumerate(model.tree.parents[1:], 1):
        (kind, x, y), (_, parent_x, parent_y) = placement[[part, parent]] - (0, 2, 2)
        strain = (model.tree.springs[part, :, ::2] * (rest[part] - rest[part, kind]) ** 2).sum(1)
        added += relations[0, part, kind, y, x] / 26
        added += (relations[1, part, :, parent_y, parent_x] / 26 - strain).max()
    assert level(1).score(placement) - level(0).score(placement) == pytest.approx(added, abs=1e-4)


@pytest.mark.parametrize(("zoom", "degrees"), list(product((0.23, 1.7), (0, 115))))
def test_a_frame_shows_each_point_where_it_says(zoom, degrees):
    pixels = np.zeros((400, 300, 3), np.uint8)
    pixels[190:210, 120:140] = (255, 0, 0)
    linear = turn(zoom, degrees)
    middle = linear @ (130, 200)
    frame = Crop.over(linear, middle - (25, 40), middle + 30, (300, 400))
    shown = frame.render(Image.fromarray(pixels)).astype(float)
    red = (shown[..., 0] - shown[..., 1] - 20).clip(0)
    centre = (np.indices(red.shape) * red).sum(axis=(1, 2))[::-1] / red.sum() + 0.5
    assert centre == pytest.approx(frame.from_photo(np.array([130, 200])), abs=0.2)
    assert frame.to_photo(centre) == pytest.approx((130, 200), abs=1)


@pytest.mark.parametrize("pick", ["embr", "rerank-consensus"])
def test_the_likelier_sides_are_picked_and_the_other_counts_in_the_risk(unboxed, pick):
    steering = default_steering(deep=True).changed(pick=pick)
    item = PoseObject.blank(1, "person", "#000000", unboxed.model.skeleton)
    mirror = item.skeleton.mirror_order

    def solved(chance, item=item):
        problem = person_problem(replace(unboxed, from_behind=chance), item)
        weighed = problem, steering, *settle(problem, find_candidates(problem, steering), steering)
        cards = cards_for(*weighed)
        answers = [problem.answer(weighed[2].labellings[card.labelling]) for card in cards]
        return [item.model_copy(update=each) for each in answers], cards, answer_fields(*weighed)

    (plain, *_), _, sure = solved(0)
    joints = np.array(plain.points)
    apart = 1 - pck(joints, joints[mirror])
    assert apart > 0.125
    (turned, rival, *_), cards, doubtful = solved(0.6)
    assert (turned.points, turned.turned) == (plain.with_sides_swapped().points, True)
    assert rival == plain and cards[1].chance == pytest.approx(0.4, abs=0.05)
    assert doubtful["risk"] == pytest.approx(0.4 * apart + 0.6 * sure["risk"], abs=0.01)
    for chance in (0.6, 0.1, 0.9):  # an unlikely swap has no card, and still counts
        shown, _, fields = solved(chance)
        lost = min(chance, 1 - chance) * apart
        assert fields["accuracy"] == pytest.approx(sure["accuracy"] * (1 - lost), abs=0.005)
        assert len({each.turned for each in shown}) == 1 + (chance == 0.6)

    # A pin, a swap or a track keeps the sides that were on show, whatever the probe says.
    for shown, wanted in ((turned, turned), (rival, plain), (turned.with_sides_swapped(), plain)):
        settled = solved(0.6, shown.model_copy(update={"track": 1}))[0][0]
        assert settled.points == wanted.points
    pinned = solved(0.1, turned.with_pins({0: turned.points[0]}))[0][0]
    assert pck(np.array(pinned.points), np.array(turned.points)) > 0.9


def test_cocos_joints_get_the_likelier_sides_and_the_models_own_keep_the_images(tmp_path):
    joints = np.arange(28.0).reshape(14, 2) + 1
    entry = nobody_entry(50, 50) | {"file": "a.png", "score": 1, "joints": joints.tolist()}

    def left_ankle(as_coco, chance):
        write_keypoints(tmp_path / "k.json", [entry | {"from_behind": chance}], BODY, as_coco)
        written = json.loads((tmp_path / "k.json").read_text())
        place = written["categories"][0]["keypoints"].index("left_ankle")
        return written["annotations"][0]["keypoints"][3 * place]

    assert [left_ankle(True, 0.9), left_ankle(True, 0.1), left_ankle(False, 0.9)] == [1, 11, 11]
