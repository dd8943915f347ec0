import numpy as np
import pytest
from PIL import Image, ImageDraw

from embr_engine.imaging.skeleton import BODY
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.person import prepare_person

# Facing the camera, about 120 pixels tall.
STANDING = np.array(
    [
        *((-12, 58), (-11, 29), (-9, 0), (9, 0), (11, 29), (12, 58)),
        *((-30, -2), (-24, -20), (-13, -40), (13, -40), (24, -20), (30, -2)),
        *((0, -45), (0, -64)),
    ],
    float,
)


@pytest.fixture(scope="session")
def stick_figure():
    """A picture of a figure in a random pose, and its 14×2 joints."""

    def draw(seed):
        random = np.random.default_rng(seed)
        joints = STANDING + random.uniform((50, 72), (62, 80))
        joints[[1, 4, 7, 10]] += random.uniform(-5, 5, (4, 2))
        joints[[0, 5, 6, 11]] += random.uniform(-10, 10, (4, 2))
        picture = Image.fromarray(random.integers(200, 215, (156, 112, 3), np.uint8))
        pen = ImageDraw.Draw(picture)
        for start, end in BODY.limbs:
            pen.line([*joints[start], *joints[end]], "navy", 5)
        pen.circle(tuple(joints[12:].mean(axis=0)), 9, "navy")
        return np.array(picture), joints

    return draw


@pytest.fixture(scope="session")
def model():
    return load_pose_model()


@pytest.fixture(scope="session")
def person(model, stick_figure):
    return prepare_person(stick_figure(0)[0], model)
