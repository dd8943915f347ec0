"""Poses with deep cues: a box for each encoding, model files, and long jobs."""

import threading

from embr_engine.networks.cues import DeepCues
from embr_engine.tasks.poses.model_file import SHIPPED_DEEP_MODEL, SHIPPED_MODEL
from embr_gui.modes.poses import label_check
from embr_gui.modes.poses import people as finding


def test_a_suggested_pose_improves_unstored_and_a_pin_made_meanwhile_holds(
    networks, launch, people, said
):
    user = launch(people, "pose")
    classic = user.pose.points
    networks.encoding.set()
    user.settle_fully()
    assert user.pose.points != classic and said(user) == "Deep cues"
    assert not user.on_disk().objects and networks.loaded == [DeepCues.dino]

    networks.encoding.clear()
    user.press("R")
    user.draw((20, 10), (170, 245))
    user.press("J")
    user.settle()
    user.click(user.handle("left_wrist"), user.at((60, 60)))
    user.settle()
    before = user.on_disk().objects[0]
    assert before.cues == "classic" and networks.begun[-1].focus == before.box
    networks.encoding.set()
    user.settle_fully()
    after, (pin,) = user.on_disk().objects[0], before.pins
    assert after.cues == "deep" and after.points != before.points
    assert after.points[pin] == before.points[pin]


def test_a_model_file_decides_the_cues(networks, launch, people, answer, said):
    networks.encoding.set()
    user = launch(people, "pose")
    user.menu("Classic cues")
    for file, words in ((SHIPPED_DEEP_MODEL, "Deep cues"), (SHIPPED_MODEL, "Classic cues")):
        answer("ask_file", file)
        user.menu("Load a pose model…")
        user.settle_fully()
        assert said(user) == words and user.gallery.search_result.problem_key.model.path == file


def test_long_jobs_with_deep_cues_keep_off_the_solver_and_outlive_a_switch(
    networks, launch, people, monkeypatch
):
    rating = threading.Event()

    def find(image, model, known):
        networks.run(networks.encoding)
        return [(20, 10, 170, 245)] if model.cues else []

    def rate(image, model, *_):
        if model.cues:
            rating.set()
            networks.run(threading.Event())
        return 0.25

    monkeypatch.setattr(finding, "new_people", find)
    monkeypatch.setattr(label_check, "label_risk", rate)
    networks.encoding.set()
    user = launch(people, "pose")
    user.settle_fully()
    user.press("P")
    user.settle_fully()
    assert [item.box for item in user.on_disk().objects] == [(20, 10, 170, 245)]

    user.click(user.card(1))
    user.settle()
    user.menu("Compare all labels with the candidates")
    user.wait_until(rating.is_set)
    user.menu("Classic cues")
    user.settle_fully()
    assert user.on_disk().objects[0].risk == 0.25 and "failed" not in user.notices
