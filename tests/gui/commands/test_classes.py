import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from embr_engine.folder.exporting import export_annotations
from embr_engine.project.store import Store
from embr_gui.window.prompts import DeleteClassesDialog


def name(user, text, *keys):
    user.press("C")
    user.type(text)
    user.press(*keys, "Return")
    user.settle()


def offers(box):
    model = box.offers.model()
    return [model.index(row, 0).data() for row in range(model.rowCount())]


@pytest.fixture
def stocked(launch, folder):
    Store(folder).update_classes(lambda old: old.with_names(["person", "pen holder", "dog"]))
    user = launch(folder)
    user.scribble()
    return user


@pytest.mark.parametrize(
    ("text", "keys", "label"),
    [
        ("pe", (), "person"),
        ("PE", (), "person"),
        ("pe", ("Down",), "pen holder"),
        ("pe", ("Down", "Down"), "pe"),
        (" dog ", (), "dog"),
        ("Dog", (), "dog"),
        ("Dog", ("Down",), "Dog"),
        ("tea  cup", (), "tea cup"),
    ],
)
def test_enter_takes_the_marked_offer(stocked, folder, text, keys, label):
    name(stocked, text, *keys)
    assert stocked.on_disk().objects[0].label == label and stocked.on_disk().status == "draft"
    assert set(Store(folder).classes().names) == {"person", "pen holder", "dog", label}
    assert stocked.canvas.hasFocus()


def test_a_new_class_is_offered_in_words_and_can_be_clicked_or_given_up(stocked):
    box, before = stocked.panels.objects.classes, stocked.editor.item.label
    stocked.press("C")
    stocked.type("do")
    assert box.offers.isVisible() and offers(box) == ["dog", "New class “do”"]
    stocked.press("Esc")
    stocked.settle()
    assert stocked.editor.item.label == before and stocked.canvas.hasFocus()
    stocked.press("C")
    stocked.type("do")
    place = box.offers.visualRect(box.offers.model().index(1, 0)).center()
    QTest.mouseClick(box.offers.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert stocked.editor.item.label == "do"


@pytest.mark.parametrize("kind", ["mask", "pose", "scene"])
def test_a_name_typed_with_nothing_selected_is_no_row_of_shortcuts(launch, folder, kind):
    user = launch(folder, kind)
    user.panels.docks["Objects"].hide()
    key = user.app.navigator.key
    name(user, "mouse and fan")
    assert user.app.navigator.key == key and user.on_disk().status != "accepted"
    assert "mouse and fan" in Store(folder).classes().names
    if kind == "mask":
        user.scribble()
        assert user.editor.item.label == "mouse and fan"
    elif kind == "scene":
        assert user.window.modes["scene"].tool_options.wanted == "mouse and fan"


def test_an_unused_class_is_deleted_and_not_exported(stocked, folder, tmp_path):
    name(stocked, "pe", "Down", "Down")
    name(stocked, "dog")
    stocked.menu("Delete classes…")
    stocked.wait_until(lambda: stocked.window.findChild(DeleteClassesDialog))
    dialog = stocked.window.findChild(DeleteClassesDialog)
    rows = {dialog.list.item(row).text(): dialog.list.item(row) for row in range(4)}
    for text, can_delete in (("“dog”: used in a.jpg", False), ("“pe”: not used", True)):
        place = dialog.list.visualItemRect(rows[text]).center()
        QTest.mouseClick(dialog.list.viewport(), Qt.MouseButton.LeftButton, pos=place)
        assert dialog.button.isEnabled() == can_delete
    QTest.mouseClick(dialog.button, Qt.MouseButton.LeftButton)
    stocked.settle()
    export_annotations(Store(folder), "coco", tmp_path / "out")
    (written,) = (tmp_path / "out").glob("[!.]*.json")
    names = [each["name"] for each in json.loads(written.read_text())["categories"]]
    assert names == ["person", "pen holder", "dog"]


def test_a_name_is_taken_after_another_was_given_up_with_escape(stocked):
    stocked.press("C")
    stocked.type("0")
    stocked.press("Esc")
    stocked.paint()
    name(stocked, "cat")
    assert stocked.editor.item.label == "cat"
