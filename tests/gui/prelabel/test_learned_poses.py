"""A skeleton of one's own in the window: learned, corrected with a pin, and audited."""

import shutil

import numpy as np
import pytest

from embr_engine.imaging.skeleton import BODY
from embr_engine.project.classes import ClassList, LabelClass
from embr_engine.project.objects import PoseObject
from embr_engine.project.store import Store
from embr_engine.tasks.poses import person
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.task import LEARNED_FILE
from tests.beetles import (
    MODEL,
    SKELETON,
    accept_poses,
    learn_at_once,
    pose_object,
    two_classes,
    worst_error,
    write_beetles,
)


@pytest.fixture
def truth(tmp_path, monkeypatch):
    learn_at_once(monkeypatch, tmp_path / "cache")
    return write_beetles(tmp_path / "beetles", 4, 3)


def test_the_learned_model_solves_a_pin_and_comes_back_with_the_folder(launch, tmp_path, truth):
    user = launch(tmp_path / "beetles", "pose")
    user.menu("Pre-label the folder")
    user.settle()
    assert "Pre-labelled 1 photo" in user.notices
    assert str(user.editor.model) == "Learned from this folder"

    user = launch(tmp_path / "beetles" / "03.png", "pose")
    user.settle()
    before = SKELETON.arrange(user.pose.labelled)
    assert user.editor.follows_pick and user.app.search.gallery is not None
    with user.holding([user.handle("nose"), user.at(before[0] + 5), user.at(before[3])]):
        user.settle()
    user.settle()
    tail = user.on_disk().find_pose(user.pose.id).labelled["tail"]
    assert np.linalg.norm(tail - before[0]) < 14  # the body has turned round


def test_swapped_sides_are_mended_from_the_queue(launch, tmp_path, truth):
    swapped = truth["01.png"][:, SKELETON.mirror_order]
    accept_poses(Store(tmp_path / "beetles"), "01.png", [swapped[0], truth["01.png"][1]])
    user = launch(tmp_path / "beetles", "pose")
    user.menu("Audit the labels")
    user.settle()
    user.take_offer("Show the queue")
    assert "swapped: left claw" in user.window.prelabelling.suspect_bar.reason.text
    user.press("Ctrl+Return")
    user.settle()
    found = [SKELETON.arrange(pose.labelled) for pose in user.on_disk().poses]
    assert worst_error(found, truth["01.png"]) == 0


def test_p_finds_every_learned_class_and_no_model_of_people_runs(launch, tmp_path, monkeypatch):
    write_beetles(tmp_path / "beetles", 1, 0)
    store, model = Store(tmp_path / "beetles"), two_classes(tmp_path / "model.npz")
    classes = tuple(
        LabelClass(name=each.label, colour="#ff0000", skeleton=each.skeleton)
        for each in load_pose_model(model).classes
    )
    store.update_classes(lambda _: ClassList(classes=classes))
    model.rename(store.place_to_keep(LEARNED_FILE))
    people, prepare = [], person._prepare
    monkeypatch.setattr(person, "_prepare", lambda *given: people.append(1) or prepare(*given))
    user = launch(tmp_path / "beetles")
    user.press("Ctrl+2")
    user.settle()
    for news in ("Found 2. ", "Found no more"):
        user.press("P")
        user.settle()
        assert news in user.notices
        assert [pose.label for pose in user.on_disk().poses if pose.labelled] == ["beetle"] * 2
    assert not people
    user.menu("Open the sample")
    assert {(each.label, len(each.points)) for each in user.editor.objects} == {("person", 14)}


def test_one_class_in_two_skeletons_is_tracked_by_two_models(launch, tmp_path, answer):
    poses = write_beetles(tmp_path / "beetles", 2, 0)["00.png"]
    store = Store(tmp_path / "beetles")
    beetle = pose_object(1, poses[0]).model_copy(update={"box": (10, 20, 90, 100)})
    fields = {"box": (110, 10, 190, 110), "points": ((150, 60),) * 14, "state": "fixed"}
    other = PoseObject.blank(2, "beetle", "#ff0000", BODY).model_copy(update=fields)
    file = store.open("00.png")
    file.save(file.document.model_copy(update={"status": "draft", "objects": (beetle, other)}))
    shutil.copy(MODEL, store.place_to_keep(LEARNED_FILE))
    answer("confirm_tracking", True)
    user = launch(tmp_path / "beetles", "pose")
    user.set_number("candidates", "3")
    user.press("T")
    user.wait_until(lambda: user.window.tracks.listed and not user.window.tracks.is_busy)
    searched = [(len(each.track), each.track.skeleton) for each in user.window.tracks.listed]
    assert searched == [(2, SKELETON), (2, BODY)]
