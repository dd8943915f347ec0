"""Deep cues have the last word on whether a photo shows a person."""

import numpy as np
from PIL import Image

from embr_engine.imaging.image import load_image
from embr_engine.tasks.poses.task import PoseTask, prepare_box

BLANK = np.full((250, 330, 3), 128, np.uint8)


def deep_cues_see(image, networks, monkeypatch):
    def encode(_, model, focus, prepared):
        networks.run(networks.encoding)
        return prepare_box(image, model.stand_in.parameters, focus)

    monkeypatch.setattr(PoseTask, "encode", staticmethod(encode))


def test_they_find_a_person_whom_classic_cues_missed(networks, launch, people, monkeypatch):
    deep_cues_see(load_image(people / "a.png"), networks, monkeypatch)
    Image.fromarray(BLANK).save(people / "a.png")
    user = launch(people, "pose")
    assert not user.editor.objects
    networks.encoding.set()
    user.settle_fully()
    assert user.editor.is_suggesting and len(user.pose.labelled) == 14


def test_they_withdraw_a_pose_that_classic_cues_invented(networks, launch, people, monkeypatch):
    deep_cues_see(BLANK, networks, monkeypatch)
    user = launch(people, "pose")
    assert user.editor.is_suggesting
    networks.encoding.set()
    user.settle_fully()
    assert not user.editor.objects and not user.cards
