import numpy as np
import pytest

from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.poses.deep import relations
from embr_engine.tasks.poses.model import part_positions
from embr_engine.tasks.poses.training.deep_views import Batch, make_views, wide_patch


def test_every_view_carries_its_joints_along(stick_figure):
    picture, joints = stick_figure(0)
    x, y = np.rint(joints[8]).astype(int)
    picture[y - 3 : y + 4, x - 3 : x + 4] = (255, 0, 0)
    seen_as = set()
    for view in make_views([[wide_patch(picture, joints)]], [], 16, seed=0):
        pixels = view.render()
        dot = np.argwhere((pixels[..., 0] > 150) & (pixels[..., 1] < 80)).mean(axis=0)[::-1] + 0.5
        joint = 9 if np.linalg.det(view.frame.linear) < 0 else 8
        assert dot == pytest.approx(view.joints[joint], abs=1.5)
        assert view.joints[8, 0] < view.joints[9, 0]
        seen_as.add(joint)
    assert seen_as == {8, 9}


def test_a_mirrored_batch_has_the_labels_of_the_mirrored_person(stick_figure):
    joints = stick_figure(0)[1] / 7
    cells, expected = (
        part_positions(pose[None])
        for pose in (joints, (16, 0) + joints[BODY.mirror_order] * (-1, 1))
    )
    lengths = relations.typical_lengths(cells)
    batch = Batch([np.zeros((11, 8, 3))], cells, relations.memberships(cells, lengths)).mirrored()
    np.testing.assert_allclose(batch.cells, expected)
    np.testing.assert_allclose(batch.types, relations.memberships(expected, lengths), atol=1e-9)
