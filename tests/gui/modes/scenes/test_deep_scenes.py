import threading
from dataclasses import replace

import pytest

from benchmarks.window.driver import RIGHT
from embr_engine.base.interruption import interruption_point
from embr_engine.formats.exchange import instances_of
from embr_engine.tasks.scenes.task import SceneModel
from embr_gui.jobs import encoding


@pytest.fixture
def networks(yard, monkeypatch):
    """Set, to let them end. They see a wolf where the classic cues see a dog."""
    gate = threading.Event()

    def scorer(model):
        if model.cues is None:
            return yard.scorer
        assert threading.current_thread().name in ("embr-encoder", "embr-job")
        while not gate.wait(0.01):
            interruption_point()
        return replace(yard.scorer, classes=("cat", "wolf"), cues=model.cues)

    monkeypatch.delenv("EMBR_CUES")
    monkeypatch.setattr(encoding, "fetch_weights", lambda *_: None)
    monkeypatch.setattr(encoding, "load_network", lambda *_: None)
    monkeypatch.setattr(SceneModel, "read_parameters", scorer)
    return gate


def test_the_classic_scene_stands_in_and_edits_outlast_it(networks, start, yard):
    user = start("scene")
    user.draw(yard.cat, button=RIGHT)
    user.settle()
    assert yard.labels(instances_of(user.on_disk())) == {"dog": "dog"}
    networks.set()
    user.settle_fully()
    assert yard.labels(instances_of(user.on_disk())) == {"dog": "wolf"}
    assert user.on_disk().scene.cues == "deep" and user.editor.session.history.count() == 1

    user.menu("Pre-label with the pasting model")
    user.wait_until(lambda: not user.app.jobs.running)
    user.settle_fully()
    far = user.on_disk("sub/c.png")
    assert far.scene.cues == "deep" and yard.labels(instances_of(far))["dog"] == "wolf"
