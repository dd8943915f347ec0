"""A learned model as a part tree, through the frozen sample of model file version 3."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import find_candidates
from embr_engine.fewshot.poses.examples import PoseClass, PoseExample
from embr_engine.fewshot.poses.labeller import learn_labeller
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.document import Document
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.poses.batch import PoseJob
from embr_engine.tasks.poses.guessing import Guess, animals_of_all_classes
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.learned.animals import find_animals, prepare_animal
from embr_engine.tasks.poses.learned.stored import are_equal
from embr_engine.tasks.poses.model_file import load_pose_model, save_pose_model
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import POSES
from tests.beetles import MODEL, SHAPE, SKELETON, beetles, learn_at_once, worst_error

STEERING = POSES.default_steering().changed(candidates=8)
NEAR = 4.4  # pixels: a tenth of a beetle


@pytest.fixture(scope="module")
def learned():
    return load_pose_model(MODEL)


def test_another_class_is_another_question_though_it_has_a_persons_joints(learned):
    player, referee = (replace(learned, skeleton=BODY, label=n) for n in ("player", "referee"))
    own = replace(POSES.load_model(MODEL), learned=replace(player, others=(referee,)))

    def question(model, label):
        item = PoseObject.blank(1, label, "#ffffff", BODY).model_copy(
            update={"box": (0, 0, 50, 50)}
        )
        return model.question(Document(width=60, height=60, objects=(item,)), 1)

    assert question(own, "player") != question(own, "referee")
    assert question(POSES.default_model, "player") == question(POSES.default_model, "referee")


def poses_on(image, model):
    return [Guess.of("", None, each, STEERING).joints for each in find_animals(image, model)]


@pytest.mark.parametrize("seed", range(100, 104))
def test_version_3_finds_every_animal_and_leaves_out_a_joint_that_is_not_there(learned, seed):
    image, poses = beetles(seed)
    found = poses_on(image, learned)
    assert (learned.label, learned.skeleton, len(found)) == ("beetle", SKELETON, 2)
    assert worst_error(found, poses) < NEAR


@pytest.mark.parametrize("image", [beetles(0, 0)[0], np.zeros((300, 9, 3), np.uint8)])
def test_an_empty_frame_has_no_animal_but_a_box_forces_one(learned, image):
    assert not find_animals(image, learned)
    problem = build_pose_problem(prepare_animal(image, learned, (0, 0, 50, 50)))
    assert problem.presence < 0
    assert np.isfinite(problem.joints(problem.open_solver().solve())).all()


def test_a_large_frame_is_searched_across_its_tiles(learned):
    image, poses = beetles(100)
    wide = np.tile(beetles(1, 0)[0], (1, 5, 1))
    wide[:, 650:850] = image
    assert worst_error(poses_on(wide, learned), poses + np.array([650, 0])) < NEAR


def test_the_learned_tree_equals_brute_force(learned):
    tree = learned.tree
    unary = np.random.default_rng(0).normal(0, 3, (5, 3, 2, 2)).astype(np.float32)
    kinds, ys, xs = np.indices(unary.shape[1:]).reshape(3, -1)
    states = np.indices((len(kinds),) * 5).reshape(5, -1)
    scores = unary.reshape(5, -1)[np.arange(5)[:, None], states].sum(axis=0)
    scores += tree.biases[0, 0, kinds[states[0]]]
    for part, parent in enumerate(tree.parents[1:], 1):
        own, above = states[part], states[parent]
        dx, dy = (np.c_[xs, ys][above] + tree.anchors[part, kinds[own]] - np.c_[xs, ys][own]).T
        a, b, c, d = tree.springs[part, kinds[own]].T
        scores += (
            tree.biases[part, kinds[above], kinds[own]] - (a * dx + b) * dx - (c * dy + d) * dy
        )
    level = Messages(tree, unary)
    assert level.score(level.best()) == pytest.approx(scores.max(), abs=1e-3)


@pytest.mark.parametrize("generator", POSES.generators)
def test_every_generator_works_on_it(learned, generator):
    problem = build_pose_problem(find_animals(beetles(100)[0], learned)[0])
    found = find_candidates(problem, POSES.default_steering(generator).changed(candidates=12))
    assert len(found.labellings) > 1
    assert found.scores[0] == pytest.approx(found.scores.max())


def test_a_pin_on_the_other_animal_takes_the_whole_body_there(learned):
    image, poses = beetles(100)
    first = prepare_animal(image, learned, (0, 0, 100, 120))
    for pins, pose in (({}, poses[0]), ({"nose": poses[1, 0]}, poses[1])):
        problem = build_pose_problem(first, pins)
        assert worst_error([problem.joints(problem.open_solver().solve())], pose[None]) < NEAR


def test_a_nose_pinned_at_the_tail_turns_the_body_round(learned):
    image, (pose,) = beetles(101, 1)
    problem = build_pose_problem(prepare_animal(image, learned, None), {"nose": pose[3]})
    tail = problem.joints(problem.open_solver().solve())[3]
    assert np.linalg.norm(tail - pose[0]) < 3 * NEAR


def test_a_stored_pose_is_solved_by_its_class_and_a_person_by_the_built_in_model(stick_figure):
    model, (image, poses) = POSES.load_model(MODEL), beetles(100)
    items = [
        PoseObject.blank(number, label, "#000000", skeleton).model_copy(update={"box": box})
        for number, label, skeleton, box in (
            (1, "renamed", SKELETON, (100, 0, 200, 120)),
            (2, "person", BODY, (0, 0, 100, 120)),
        )
    ]
    document = Document(width=SHAPE[1], height=SHAPE[0], objects=tuple(items))
    assert POSES.default_model.question(document, 1) is None
    assert model.question(document, 1) is not None
    beetle, person = solve_objects(model, image, document, [1, 2]).poses
    assert worst_error([SKELETON.arrange(beetle.labelled)], poses[1:]) < NEAR
    assert len(person.labelled) == 14


def test_people_keep_the_built_in_model_where_it_does_better(stick_figure, monkeypatch, tmp_path):
    calls = learn_at_once(monkeypatch, tmp_path)
    drawn = map(stick_figure, range(8))
    examples = [PoseExample(image.copy, image.shape[:2], joints[None]) for image, joints in drawn]
    labeller = learn_labeller([PoseClass("walker", BODY, examples)], None)
    assert labeller.model is None and [len(each) for each in calls] == [6]
    image, joints = stick_figure(9)
    (pose,) = labeller.label(image).poses
    assert pose.label == "walker" and pck(BODY.arrange(pose.labelled), joints) > 0.7


def test_a_pickle_holds_no_set_whose_order_would_change_a_fingerprint(learned):
    assert b"fields_set" not in (data := pickle.dumps(learned))
    assert are_equal(pickle.loads(data), learned)


def test_two_classes_survive_saving_and_do_not_share_an_animal(learned, tmp_path):
    both = replace(learned, others=(replace(learned, label="twin"),))
    save_pose_model(tmp_path / "m.npz", both)
    read = load_pose_model(tmp_path / "m.npz")
    assert are_equal(read, both) and not are_equal(read, learned)
    assert read.for_class("twin", SKELETON) is read.others[0]
    assert len(animals_of_all_classes(beetles(100)[0], read)) == 2


def test_the_pose_command_lists_every_animal_under_its_class(tmp_path):
    image, poses = beetles(100)
    Image.fromarray(image).save(tmp_path / "a.png")
    job, model = PoseJob(), POSES.load_model(MODEL)
    entries = [
        job.solve(model, STEERING, each, None)[1] | {"file": name}
        for name, each in (("a.png", image), ("b.png", beetles(0, 0)[0]))
    ]
    job.sum_up(tmp_path, entries)
    coco = json.loads((tmp_path / "keypoints.json").read_text())
    assert [(c["name"], c["keypoints"]) for c in coco["categories"]] == [
        ("beetle", list(SKELETON.joints))
    ]
    rows = np.reshape([each["keypoints"] for each in coco["annotations"]], (2, 5, 3))
    assert worst_error(np.where(rows[..., 2:] > 0, rows[..., :2], np.nan), poses) < NEAR


@pytest.mark.parametrize(
    "change",
    [
        {"0.joint_parts": [0, 0, 1, 2, 3]},
        {"0.locator.head": np.zeros((9, 4))},
        {"0.finder.stem": np.full((65, 8), np.inf)},
        {"0.steadiness": np.zeros(5)},
        {"classes": "[]"},
    ],
)
def test_an_inconsistent_learned_model_is_refused(tmp_path, change):
    np.savez(tmp_path / "m.npz", **dict(np.load(MODEL)) | change)
    with pytest.raises(EmbrError, match="not a pose model"):
        load_pose_model(tmp_path / "m.npz")
