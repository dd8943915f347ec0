"""The published models, against the output of the authors' program."""

import json

import numpy as np
import pytest

from embr_engine.decision.candidates import find_candidates
from embr_engine.imaging.image import load_image
from embr_engine.tasks.poses.defaults import default_steering
from embr_engine.tasks.poses.hog import hog
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.problem import build_pose_problem


@pytest.fixture(scope="module")
def reference(shared_data):
    return shared_data / "reference" / "pose"


def test_hog_matches(reference):
    expected = np.load(reference / "im0103_hog_level0.npz")["hog"]
    found = hog(load_image(reference / "im0103.png"), cell_size=4, padding=4)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("number", range(101, 106))
def test_every_score_and_the_first_pose_match(reference, number):
    name, content = f"im{number:04}.png", json.loads((reference / "expected.json").read_text())
    model = load_pose_model(reference / "PARSE_model.mat")
    problem = build_pose_problem(prepare_person(load_image(reference / name), model))
    expected, steering = content["images"][name], default_steering("divmbest")
    steering = steering.changed(diversity=content["lambda"], candidates=len(expected["scores"]))
    found = find_candidates(problem, steering)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=0.02)
    np.testing.assert_allclose(problem.joints(found[0]), expected["joints"][0], atol=0.01)


def test_the_upper_body_model_leaves_the_legs_unlabelled(reference):
    model = load_pose_model(reference / "BUFFY_model.mat")
    person = prepare_person(load_image(reference / "im0101.png"), model)
    problem = build_pose_problem(person, {"left_knee": (5, 6)})
    found = find_candidates(problem, default_steering().changed(candidates=5))
    joints = problem.joints(found[0])
    assert np.flatnonzero(np.isnan(joints[:, 0])).tolist() == [0, 1, 5]
    assert joints[4].tolist() == [5, 6]
    assert np.isfinite(found.losses).all()
