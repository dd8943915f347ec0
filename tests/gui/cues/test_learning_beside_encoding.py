import threading

from embr_engine.base.interruption import interruption_point
from embr_engine.evaluation import reranking


def test_learning_makes_way_for_the_photo_on_show(networks, launch, folder, monkeypatch):
    entered, may_go_on, has_gone_on = threading.Event(), threading.Event(), threading.Event()

    def learn(*_):
        entered.set()
        assert may_go_on.wait(60)
        interruption_point()
        has_gone_on.set()
        networks.run(threading.Event())  # never ends

    monkeypatch.setattr(reranking, "learn_from_choices", learn)
    networks.encoding.set()
    user = launch(folder / "a.png")
    user.settle_fully()
    user.menu("Learn from my choices")
    user.wait_until(entered.is_set)

    networks.encoding.clear()
    user.app.photos.clear()
    user.app.navigator.go_to("a.png")
    user.wait_until(lambda: len(networks.begun) > len(networks.ended))
    may_go_on.set()
    user.scribble()
    assert user.on_disk().objects[0].cues == "classic" and not has_gone_on.is_set()

    networks.encoding.set()
    user.wait_until(lambda: user.on_disk().objects[0].cues == "deep" and has_gone_on.is_set())
    assert user.app.jobs.running
