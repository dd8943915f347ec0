"""The learner of poses itself: what it reads from labels and a short real run."""

import threading

import numpy as np
import pytest

from embr_engine.base.progress import Cancelled
from embr_engine.fewshot.poses import learner
from embr_engine.fewshot.poses.examples import PoseExample
from embr_engine.fewshot.poses.shapes import learn_shapes, likely_mirror_order
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.tasks.poses.learned import finder, looks
from embr_engine.tasks.poses.learned.animals import prepare_animal
from embr_engine.tasks.poses.learned.stored import are_equal, from_arrays, to_arrays
from embr_engine.tasks.poses.placement import as_complex
from embr_engine.tasks.poses.problem import build_pose_problem
from tests.beetles import SHAPE, SKELETON, beetles, examples


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    monkeypatch.setattr(finder, "_WIDTHS", (8, 12, 12))
    monkeypatch.setattr(looks, "WIDTHS", (12, 12, 16))
    monkeypatch.setattr(learner, "_BATCH_PIXELS", 15_000)


def joints_in(image, model, box=None):
    problem = build_pose_problem(prepare_animal(image, model, box))
    return problem.joints(problem.open_solver().solve())


@pytest.mark.parametrize(
    ("names", "mirror"),
    [
        (SKELETON.joints, [0, 2, 1, 3, 4]),
        (("nose", "clawL4", "clawR4", "tail", "tag"), [0, 2, 1, 3, 4]),
        (("nose", "claw1", "claw2", "tail", "tag"), []),  # a mirror would confuse them
        (("left_end", "claw1", "claw2", "right_end", "tag"), []),
    ],
)
def test_animals_are_mirrored_only_where_the_labels_bear_it_out(names, mirror):
    poses = as_complex(np.concatenate([each.poses for each in examples()]))
    shapes = learn_shapes(poses, likely_mirror_order(Skeleton(joints=names)), 200)
    assert shapes.mirror.tolist() == mirror and not shapes.is_upright
    assert np.nanmax(np.abs(shapes.own - shapes.mean)) < 0.2


def test_a_rig_is_not_turned_by_a_joint_that_roams():
    roaming = np.random.default_rng(0).uniform(0, 300, (20, 2)) @ (1, 1j)
    shapes = learn_shapes(np.c_[np.full((20, 2), (50 + 50j, 60 + 250j)), roaming], range(3), 300)
    assert shapes.is_upright and np.ptp([each.axis for each in shapes.placements]) == 0


def test_a_short_run_places_the_joints_of_unseen_animals():
    model = learner.learn_poses(examples(), SKELETON, effort=0.15)
    errors = [
        np.linalg.norm(joints_in(image, model) - pose, axis=1)[:4]
        for image, (pose,) in (beetles(seed, 1) for seed in range(100, 108))
    ]
    assert np.mean(np.array(errors) < 4.4) > 0.8


@pytest.mark.parametrize("joints", [[0], [0, 3], [0, 4]])
def test_one_frame_of_a_scant_skeleton_gives_a_model_and_the_same_again(joints):
    image, poses = beetles(1, 1)  # it has no tag
    skeleton = Skeleton(joints=tuple(SKELETON.joints[joint] for joint in joints))
    taught = [PoseExample(image.copy, SHAPE, poses[:, joints])]
    model, again = (learner.learn_poses(taught, skeleton, effort=0.002) for _ in range(2))
    assert are_equal(from_arrays(to_arrays(model)), again)
    assert np.isnan(joints_in(image, model)[:, 0]).tolist() == [joint == 4 for joint in joints]


def test_cancelling_stops_both_threads():
    def progress(done=0, total=0, stage=""):
        if done == 2 and stage.startswith("Learning"):
            raise Cancelled

    with pytest.raises(Cancelled):
        learner.learn_poses(examples(2), SKELETON, progress, effort=1000)
    assert not [each for each in threading.enumerate() if each.name.startswith("finder")]
