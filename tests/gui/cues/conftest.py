import threading
from collections import namedtuple
from dataclasses import replace

import pytest

from embr_engine.base.interruption import interruption_point
from embr_engine.tasks.masks.model import PAPER_MODEL
from embr_engine.tasks.masks.photo import prepare_photo
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.task import MaskTask
from embr_engine.tasks.poses.task import PoseTask, prepare_box
from embr_gui.jobs import encoding

Encoded = namedtuple("Encoded", "image focus")


class Networks:
    """Stand-ins that take as long as the test says, and whose answers differ from the classic."""

    def __init__(self):
        self.encoding, self.zooming = threading.Event(), threading.Event()  # set, to let them end
        self.begun, self.ended, self.loaded = [], [], []
        self.zooms_begun, self.wants_zoom, self.fault = 0, False, None

    def run(self, gate):
        assert threading.current_thread().name in ("embr-encoder", "embr-job")
        while not gate.wait(0.01):
            interruption_point()
        if self.fault:
            raise self.fault

    def encode_photo(self, image, model, focus, prepared):
        self.begun.append(Encoded(image, focus))
        self.run(self.encoding)
        self.ended.append(Encoded(image, focus))
        return prepare_photo(image, replace(PAPER_MODEL, superpixels=60))

    def zoom(self, problem):
        self.zooms_begun += 1
        self.run(self.zooming)
        photo = prepare_photo(problem.photo.image, replace(PAPER_MODEL, superpixels=150))
        return build_problem(photo, problem.hints)

    def encode_person(self, image, model, focus, prepared):
        self.begun.append(Encoded(image, focus))
        self.run(self.encoding)
        return prepare_box(image[:, 12:], model.stand_in.parameters, focus)


@pytest.fixture
def networks(launch, monkeypatch):
    """Stand-ins for the networks, with no cues chosen yet."""
    fake = Networks()
    monkeypatch.delenv("EMBR_CUES")
    monkeypatch.setattr(encoding, "fetch_weights", lambda name, report: None)
    monkeypatch.setattr(encoding, "load_network", lambda name, family: fake.loaded.append(name))
    monkeypatch.setattr(MaskTask, "encode", staticmethod(fake.encode_photo))
    monkeypatch.setattr(MaskTask, "wants_zoom", lambda *_: fake.wants_zoom)
    monkeypatch.setattr(MaskTask, "zoom", staticmethod(fake.zoom))
    monkeypatch.setattr(PoseTask, "encode", staticmethod(fake.encode_person))
    return fake


@pytest.fixture
def said():
    """What the status bar says of the cues."""

    def read(user):
        user.paint()
        return user.window.cues.indicator.text().removesuffix("  ▾")

    return read
