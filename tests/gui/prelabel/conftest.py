import pytest

from embr_engine.fewshot import choice
from embr_engine.project.store import Store
from tests.dots import ThresholdLearner, accept_dots, write_dots


@pytest.fixture
def learner(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "PIXELS", learner := ThresholdLearner())
    monkeypatch.setitem(choice.LEARNERS, learner.name, learner)
    monkeypatch.setenv("EMBR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("embr_gui.prelabel.rounds.PAUSE_MS", 1)
    return learner


@pytest.fixture
def dots(tmp_path):
    return tmp_path / "dots"


@pytest.fixture
def truth(dots, learner):
    """The masks of 0.png to 6.png, of which the first three are accepted."""
    truth = write_dots(dots, 7)
    for key in list(truth)[:3]:
        accept_dots(Store(dots), key, truth[key])
    return truth
