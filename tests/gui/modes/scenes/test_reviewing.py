"""A machine's label becomes a person's by their edit or choice, and only then is exported."""

import json

import pytest
from PySide6.QtWidgets import QMessageBox

from benchmarks.window.driver import RIGHT
from embr_engine.project.mask_settings import mask_settings
from embr_engine.project.objects import MaskObject, SceneObject
from embr_engine.project.store import Store


def put(folder, key, item):
    file = Store(folder).open(key)
    file.save(file.document.model_copy(update={"objects": (item,), "status": "draft"}))


@pytest.fixture
def guessed(yard, launch, folder):
    put(folder, "a.jpg", SceneObject(id=1, source="model"))
    user = launch(folder, "scene")
    user.settle()
    assert user.on_disk().unreviewed
    return user


def test_an_edit_makes_a_guess_the_persons_until_it_is_undone(guessed, yard):
    guessed.click(guessed.on_slider("diversity", 0.9))
    guessed.settle()
    assert guessed.on_disk().unreviewed
    guessed.draw(yard.cat, button=RIGHT)
    guessed.settle()
    assert guessed.on_disk().scene.source == "person"
    guessed.press("Ctrl+Z")
    guessed.settle()
    assert guessed.on_disk().unreviewed


def test_choosing_a_card_makes_a_guess_the_persons(guessed):
    guessed.click(guessed.card(1))
    guessed.settle()
    assert guessed.on_disk().scene.source == "person"


def test_the_window_exports_a_guess_only_when_told_to(guessed, answer, tmp_path):
    answer("ask_folder", tmp_path / "out")
    answer("ask_export", ("coco", False, False))
    guessed.press("Ctrl+E")
    guessed.settle()
    assert "nobody has reviewed: 1" in guessed.notices and not (tmp_path / "out").exists()
    answer("ask_export", ("coco", False, True))
    guessed.activate()
    guessed.press("Ctrl+E")
    guessed.settle()
    written = json.loads((tmp_path / "out" / "instances.json").read_text())["annotations"]
    assert sorted(each["score"] for each in written) == [0.6, 0.8]
    guessed.window.findChild(QMessageBox).close()


def test_an_imported_box_is_exported_with_the_mask_that_the_window_shows(
    launch, folder, answer, tmp_path
):
    box = MaskObject(id=1, label="cup", colour="#000000", source="import", box=(50, 4, 130, 95))
    for key in ("a.png", "sub/c.png"):
        put(folder, key, box)
    user = launch(folder)
    user.app.navigator.go_to("a.png")
    user.settle()
    assert mask_settings(Store(folder)).is_shipped and user.on_disk("sub/c.png").objects == (box,)
    answer("ask_folder", tmp_path / "out")
    answer("ask_export", ("coco", False, True))
    user.press("Ctrl+E")
    user.settle()
    shown, solved = json.loads((tmp_path / "out" / "instances.json").read_text())["annotations"]
    assert shown["area"] == user.mask.sum() and shown["segmentation"] == solved["segmentation"]
    user.window.findChild(QMessageBox).close()

    user.activate()
    user.mark_cup()
    user.settle()
    assert user.on_disk().objects[0].source == "person"
