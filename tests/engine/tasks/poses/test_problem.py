import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.risk import decide
from embr_engine.imaging.pose_measures import pck
from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.poses.defaults import default_steering
from embr_engine.tasks.poses.detection import find_people
from embr_engine.tasks.poses.doubt import joint_doubt, label_disagreement
from embr_engine.tasks.poses.person import MAX_CELLS, prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem

FEW = default_steering().changed(candidates=8)


def best_pose(person, pins=None, **options):
    problem = build_pose_problem(person, pins, **options)
    return problem.joints(problem.open_solver().solve())


def test_the_shipped_model_finds_a_figure_facing_the_camera(person, stick_figure):
    assert pck(best_pose(person), stick_figure(0)[1]) > 0.8
    assert pck(best_pose(person, from_behind=True), stick_figure(0)[1][BODY.mirror_order]) > 0.8


@pytest.mark.parametrize("generator", ["divmbest", "perturb"])
@pytest.mark.parametrize("strength", [0.05, 1e6])
def test_no_generator_overturns_a_pin(person, generator, strength):
    pins = {"left_wrist": (90.25, 30.5), "right_ankle": (40.0, 133.75)}
    problem = build_pose_problem(person, pins)
    found = find_candidates(problem, FEW.changed(generator=generator, diversity=strength))
    assert len(found.labellings) > 1
    assert (problem.joints(found.labellings)[:, [11, 0]] == list(pins.values())).all()
    parts = person.joints(found.labellings)[:, [11, 0]]
    cells = person.cell_sizes[found.labellings[:, :1, 0]]
    assert (np.abs(parts - list(pins.values())) <= cells / 2 + 1e-9).all()


def test_a_pin_pulls_its_limb_along_and_leaves_the_preparation_alone(person):
    before = best_pose(person)
    after = best_pose(person, {"left_wrist": (85, 0)})
    assert after[10, 1] < before[10, 1] - 10
    assert (best_pose(person) == before).all()


def test_pins_anywhere_give_an_answer(person):
    pins = {"head_top": (-1e30, 1e9), "neck": (500, -500), "left_knee": (0, 0), "nose": (1, 1)}
    problem = build_pose_problem(person, pins)
    found = find_candidates(problem, FEW)
    assert np.isfinite(found.scores).all() and np.isfinite(found.losses).all()
    assert problem.joints(found[3])[13].tolist() == [-1e30, 1e9]
    with pytest.raises(EmbrError, match="two numbers"):
        build_pose_problem(person, {"neck": (np.nan, 1)})


def test_a_large_photo_is_shrunk_and_answered_in_its_own_pixels(model, stick_figure):
    picture, joints = stick_figure(1)
    large = Image.fromarray(picture).resize((112 * 15, 156 * 15), Image.Resampling.BICUBIC)
    person = prepare_person(np.array(large), model)
    assert person.levels[0].unary[0, 0].size < 1.1 * MAX_CELLS
    assert pck(best_pose(person), (joints + 0.5) * 15 - 0.5) > 0.8


def test_each_found_box_leads_to_its_own_person(model, stick_figure):
    (left, left_joints), (right, right_joints) = stick_figure(2), stick_figure(3)
    photo = np.hstack([left, right])
    model = replace(model, threshold=model.threshold - 0.2)  # stick figures are not quite people
    people = find_people(photo, model)
    assert len(people) == 2 and people[0].score >= people[1].score
    boxes = sorted(found.box for found in people)
    for box, joints in zip(boxes, (left_joints, np.add(right_joints, (112, 0))), strict=True):
        assert pck(best_pose(prepare_person(photo, model, box)), joints) > 0.8
    assert find_people(np.full((200, 200), 128, np.uint8), model) == []


@pytest.mark.parametrize(
    ("shape", "box"),
    [((19, 300), None), ((30, 30), None), ((99, 99), (5, 5, 9, 9)), ((99, 99), (120, 0, 200, 90))],
)
def test_too_small_is_refused(model, shape, box):
    with pytest.raises(EmbrError, match="too small"):
        prepare_person(np.zeros(shape, np.uint8), model, box)


@pytest.mark.parametrize(
    ("shape", "box"), [((20, 40), None), ((20, 9000), None), ((99, 99), (90, 98, -40, 96))]
)
def test_odd_shapes_and_flat_photos_work(model, shape, box):
    assert np.isfinite(best_pose(prepare_person(np.zeros(shape, np.uint8), model, box))).all()


def test_doubt_is_where_the_candidates_differ(person):
    problem = build_pose_problem(person)
    found = find_candidates(problem, FEW.changed(candidates=2, diversity=1))
    decision = decide(found, FEW.changed(temperature=np.inf))
    poses = np.repeat(problem.joints(found[0])[None], 2, axis=0)
    assert not joint_doubt(poses, decision).chance_wrong.any()
    poses[1, 6] += (30, 40)
    doubt = joint_doubt(poses, decision)
    assert doubt.spread == pytest.approx(np.eye(14)[6] * 50 / np.sqrt(2))
    assert doubt.chance_wrong == pytest.approx(np.eye(14)[6] / 2)


def test_disagreement_goes_by_name_and_allows_a_view_from_behind(person):
    problem = build_pose_problem(person)
    found = find_candidates(problem, FEW.changed(candidates=1))
    poses, decision = problem.joints(found.labellings), decide(found, FEW)

    def disagreement(labels, image_sides_only=True):
        return label_disagreement(labels, poses, decision, image_sides_only=image_sides_only)

    behind = dict(zip(BODY.joints, poses[0, BODY.mirror_order], strict=True))
    assert disagreement(behind).overall == 0 and disagreement(behind).from_behind
    assert disagreement(behind, image_sides_only=False).overall > 0.5
    partial = {"Head Top": poses[0, 13], "neck": poses[0, 12] + 50, "nose": (0, 0)}
    assert disagreement(partial).overall == 0.5
    assert disagreement({"nose": (0, 0)}) is None


def test_kernels_run_where_no_cache_can_be_written():
    # A function without a source file has no cache folder either.
    code = "from embr_engine.base.compiled import kernel; assert kernel(lambda x: x + 1)(1) == 2"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_what_the_window_needs_at_start_is_light():
    code = (
        "import sys, embr_engine.imaging.skeleton, embr_engine.tasks.poses.defaults;"
        "import embr_engine.cli.main;"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
