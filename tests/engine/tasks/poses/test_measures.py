import numpy as np
import pytest

from benchmarks.measures import apk
from embr_engine.imaging.pose_measures import pck, pck_loss, pcp, pcp_loss
from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.poses.detection import suppress
from embr_engine.tasks.poses.model import part_positions

# 100 pixels tall, so a joint is right within 10. The shins are 20 long.
TRUTH = np.array(
    [
        *((0, 99), (0, 79), (0, 50), (20, 50), (20, 79), (20, 99)),
        *((-10, 50), (-10, 35), (-10, 20), (30, 20), (30, 35), (30, 50)),
        *((10, 15), (10, 0)),
    ],
    float,
)


def moved(joint, dx, pose=TRUTH):
    pose = pose.copy()
    pose[joint, 0] += dx
    return pose


def test_sides_pair_up_by_name():
    mirrored = [BODY.joints[joint] for joint in BODY.mirror_order]
    assert mirrored[:3] + mirrored[6:9] == [
        f"left_{name}" for name in ("ankle", "knee", "hip", "wrist", "elbow", "shoulder")
    ]
    assert mirrored[12:] == ["neck", "head_top"]


def test_parts_lie_evenly_between_joints():
    parts = part_positions(TRUTH[None])[0]
    assert parts[12].tolist() == [0, 89]
    assert parts[7:9].ravel() == pytest.approx([-20 / 3, 30, -10 / 3, 40])


def test_pck():
    assert pck(moved(0, 10), TRUTH) == 1
    assert pck(moved(0, 10.1), TRUTH) == pytest.approx(13 / 14)
    assert pck(moved(0, np.nan), TRUTH) == pytest.approx(13 / 14)
    assert pck(moved(1, 50), moved(0, np.nan)) == pytest.approx(12 / 13)


def test_pcp():
    assert pcp(moved(1, 10), TRUTH) == 1
    assert pcp(moved(1, 11), TRUTH) == pytest.approx(0.9)  # the shin, but not the longer thigh
    assert pcp(moved(1, 15), TRUTH) == pytest.approx(0.8)
    assert pcp(moved(12, 18), TRUTH) == pytest.approx(0.8)  # head and torso


def test_losses():
    wider = moved(6, -100, moved(0, 12))  # 141 wide, so by its measure the ankle is right
    assert pck_loss(np.stack([TRUTH, wider])) == pytest.approx((1 - np.eye(2)) * 1.5 / 14)
    # The forearm is 15 long in the first and 17 in the second.
    losses = pcp_loss(np.stack([TRUTH, moved(6, 8)]))
    assert losses == pytest.approx(np.array([[0, 0], [0.1, 0]]))


def test_loss_matrices_are_the_measures_of_each_pair():
    # On a grid, so that many distances lie exactly at their limit.
    rng = np.random.default_rng(0)
    poses = TRUTH + 5 * rng.integers(-2, 3, (150, 14, 2))
    poses[rng.random((150, 14)) < 0.1] = np.nan
    poses[0, 1:] = np.nan  # it has no stick
    right = pck(poses[:, None], poses)
    assert pck_loss(poses) == pytest.approx(1 - (right + right.T) / 2)
    assert pcp_loss(poses) == pytest.approx(1 - pcp(poses[:, None], poses))


def test_apk():
    # For the ankle: hit, repeat, miss, hit, hit; and the fourth person is never found.
    poses = np.stack([TRUTH, TRUTH, moved(0, 50), TRUTH, TRUTH])[::-1]
    images = np.array([0, 0, 1, 1, 2])[::-1]
    precisions = apk(poses, np.arange(5), images, np.stack([TRUTH] * 4))
    assert precisions[0] == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert precisions[1] == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)


def test_one_covering_box_suppresses():
    best = [(0, 0, 10, 10), (50, 0, 60, 10)]
    covers_one = [(20, 0, 30, 10), (56, 0, 66, 10)]
    grazes_both = [(8, 0, 99, 10), (58, 0, 99, 10)]
    assert suppress(np.array([grazes_both, covers_one, best], float), np.arange(3)) == [2, 0]
