from dataclasses import replace

import numpy as np
import pytest

from embr_engine.tasks.scenes.prepared import PreparedScene
from embr_engine.tasks.scenes.proposals import Proposals
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.scenes.task import SceneModel

SHAPE = 120, 180
# Rows, columns, and the scores of cat and dog.
BOXES = {
    "dog": (np.s_[20:80, 20:70], (0.1, 0.8)),
    "dog and rug": (np.s_[6:112, 6:90], (0.1, 0.22)),
    "dog’s head": (np.s_[40:60, 30:50], (0.1, 0.2)),
    "cat": (np.s_[30:90, 110:160], (0.6, 0.56)),
    "toy": (np.s_[96:116, 100:170], (0.2, 0.1)),
}


class Yard:
    """A hand-built scene that stands in for every photo's, at half the photo's size."""

    dog, rug, cat, toy, nothing = (40, 50), (80, 100), (135, 60), (135, 106), (170, 10)

    def __init__(self):
        self.masks = {}
        for name, (window, _) in BOXES.items():
            self.masks[name] = np.zeros(SHAPE, bool)
            self.masks[name][window] = True
        self.scorer = Scorer(
            classes=("cat", "dog"), examples=(9, 9), weights=np.zeros(1), threshold=0.3, rise=0.0
        )

    def prepare(self, image, scorer):
        proposals = Proposals.from_masks((mask[::2, ::2] for mask in self.masks.values()), (60, 90))
        scores = np.array([scores for _, scores in BOXES.values()])
        return PreparedScene(SHAPE, proposals, scores, scorer)

    def name_of(self, mask):
        """The proposal that a stored mask is, but for its rounded corners."""
        pixels = mask.to_array(SHAPE)
        return next((name for name, own in self.masks.items() if (own != pixels).sum() < 9), None)

    def labels(self, segments):
        return {self.name_of(each.mask): each.label for each in segments}


@pytest.fixture
def yard(monkeypatch):
    yard = Yard()
    monkeypatch.setattr("embr_engine.tasks.scenes.prepared.prepare_scene", yard.prepare)
    monkeypatch.setattr(SceneModel, "read_parameters", lambda *_: yard.scorer)
    monkeypatch.setattr(SceneModel, "classes", lambda _: yard.scorer.classes)
    return yard


@pytest.fixture
def start(yard, launch, folder):
    """Opens the folder with a steering under which the best scores win."""

    def start(kind=""):
        user = launch(folder, kind)
        steering = replace(
            user.editor.default_steering("divmbest"), diversity=0.02, temperature=0.03
        )
        user.editor.steer(steering)
        user.settle()
        return user

    return start


@pytest.fixture
def paster(start):
    return start("scene")
