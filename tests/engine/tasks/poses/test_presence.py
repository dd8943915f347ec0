"""Where nobody is there, no pose is found, and a forced one is not rated."""

import numpy as np
import pytest
from skimage import data

from embr_engine.imaging.image import as_rgb, load_image
from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_engine.project.objects import PoseObject
from embr_engine.tasks.poses.detection import find_people
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person
from embr_engine.tasks.poses.presence import presence_of
from embr_engine.tasks.poses.problem import build_pose_problem
from embr_engine.tasks.poses.task import person_problem
from embr_engine.tasks.samples import pose_sample

BLANK = np.full((160, 200, 3), 128, np.uint8)
NOISE = np.random.default_rng(1).integers(256, size=BLANK.shape, dtype=np.uint8)


@pytest.mark.parametrize("image", [BLANK, NOISE], ids=["blank", "noise"])
def test_classic_cues_see_nobody(model, image):
    assert presence_of(prepare_person(image, model)) < 0
    assert find_people(image, model) == []


def test_deep_cues_tell_people_from_a_cat_and_from_nothing(deep_cues):
    model = load_pose_model(None, deep_cues)
    assert presence_of(prepare_person(load_image(pose_sample().path), model)) > 0
    for image in (BLANK, as_rgb(data.chelsea())):
        assert presence_of(prepare_person(image, model)) < 0
        assert find_people(image, model) == []


def test_a_published_model_is_judged_by_its_own_threshold(shared_data, stick_figure):
    model = load_pose_model(shared_data / "reference" / "pose" / "PARSE_model.mat")
    images = stick_figure(0)[0], BLANK
    assert [presence_of(prepare_person(image, model)) >= 0 for image in images] == [True, False]


def test_only_a_free_human_pose_on_a_person_may_be_rated(model, person):
    def reason(problem):
        return problem.why_unchecked(problem.open_solver().solve())

    human = PoseObject.blank(1, "person", "#000000", BODY)
    assert reason(person_problem(person, human)) is None
    assert "pinned" in reason(person_problem(person, human.with_pins({0: (40, 130)})))
    assert "no person" in reason(build_pose_problem(prepare_person(BLANK, model, (20, 9, 99, 150))))
    skeleton = Skeleton(joints=("snout", "neck", "tail"))
    mouse = PoseObject.blank(1, "mouse", "#000000", skeleton)
    assert "skeleton" in reason(person_problem(person, mouse))
