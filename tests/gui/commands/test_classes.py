import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from embr_engine.folder.exporting import export_annotations
from embr_engine.project.store import Store
from embr_gui.panels import class_dialog


def name(user, text, *keys):
    user.press("C")
    user.type(text)
    user.press(*keys, "Return")
    user.settle()


def offers(box):
    model = box.offers.model()
    return [model.index(row, 0).data() for row in range(model.rowCount())]


def choose(user, label):
    user.activate()
    user.press("Ctrl+K")
    dialog = user.panels.class_dialog
    user.wait_until(dialog.isActiveWindow)
    (row,) = dialog.list.findItems(label, Qt.MatchFlag.MatchExactly)
    place = dialog.list.visualItemRect(row).center()
    QTest.mouseClick(dialog.list.viewport(), Qt.MouseButton.LeftButton, pos=place)
    return dialog


def push(user, dialog, text):
    (button,) = [each for each in dialog.findChildren(QPushButton) if each.text() == text]
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)
    user.settle()
    dialog.close()
    user.activate()


def labels(user, key=None):
    return [item.label for item in user.on_disk(key).objects]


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
    push(stocked, choose(stocked, "pe"), "Delete…")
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


def test_a_class_key_names_the_object_and_the_next_click_starts_another(stocked):
    stocked.press("Shift+3")
    stocked.draw((10, 100), (20, 100))
    stocked.press("C")
    stocked.type("table")
    stocked.press("Shift+Return")
    stocked.settle()
    assert labels(stocked) == ["dog", "table"] and stocked.editor.item is None
    stocked.press("D")
    stocked.mark_cup()
    stocked.settle()
    assert labels(stocked) == ["table"]
    chips = stocked.panels.class_bar.chips
    stocked.click(stocked.within(chips, chips.places()[0][1][1].center()))
    stocked.press("A", "N")
    stocked.settle()
    assert labels(stocked) == ["dog", "table", "pen holder"]


def test_a_key_is_changed_unless_the_window_has_a_use_for_it(stocked, folder):
    dialog = choose(stocked, "dog")
    for key, expected in ((Qt.Key.Key_2, "Shift+3"), (Qt.Key.Key_7, "7")):
        dialog.key.setFocus()
        QTest.keyClick(dialog.key, key)
        assert ("Card 2" in dialog.note.text()) == (expected != "7")
        assert stocked.app.workspace.classes.find("dog").key == expected
    push(stocked, dialog, "Close")
    stocked.press("7")
    stocked.settle()
    assert labels(stocked) == ["dog"] and Store(folder).classes().find("dog").key == "7"


def test_a_rename_is_one_step_among_the_photos_own(stocked, folder):
    name(stocked, "dog")
    stocked.press("D")
    stocked.mark_cup()
    stocked.settle()
    dialog = choose(stocked, "dog")
    dialog.name.selectAll()
    QTest.keyClicks(dialog.name, "cup")
    push(stocked, dialog, "Rename")
    assert labels(stocked, "a.jpg") == labels(stocked) == ["cup"] == [stocked.editor.item.label]
    assert "Renamed “dog” to “cup” on 2 photos." in stocked.notices
    for key, expected in (("Ctrl+Z", "dog"), ("Ctrl+Shift+Z", "cup"), ("Ctrl+Z", "dog")):
        stocked.press(key)
        stocked.settle()
        stocked.activate()  # as a window manager would, once the progress has gone
        assert labels(stocked, "a.jpg") == labels(stocked) == [expected]
        assert (
            Store(folder).classes().names[2] == stocked.app.workspace.classes.names[2] == expected
        )
    stocked.press("Ctrl+Z")
    stocked.settle()
    assert not labels(stocked) and labels(stocked, "a.jpg") == ["dog"]


def test_merging_and_deleting_are_undone_after_later_edits(stocked, monkeypatch):
    name(stocked, "dog")
    dialog = choose(stocked, "dog")
    dialog.others.setCurrentText("person")
    push(stocked, dialog, "Merge")
    assert labels(stocked) == ["person"]
    monkeypatch.setattr(class_dialog, "confirm_deleting", lambda *_: True)
    push(stocked, choose(stocked, "person"), "Delete…")
    assert not labels(stocked) and stocked.app.workspace.classes.names == ["pen holder"]
    stocked.mark_cup()
    for text in ("Undo delete class in the folder", "Undo merge classes in the folder"):
        stocked.menu(text)
        stocked.settle()
    assert sorted(labels(stocked)) == ["dog", "pen holder"]


def test_a_class_key_names_a_pose_and_keeps_its_joints(launch, people):
    Store(people).update_classes(lambda old: old.with_names(["person", "runner"]))
    user = launch(people, "pose")
    user.draw((160, 232), (26, 26))
    user.settle()
    before = user.editor.item
    user.press("Shift+2")
    user.settle()
    (pose,) = user.on_disk().poses
    assert (pose.label, pose.points) == ("runner", before.points) and user.editor.item == pose
    user.press("Ctrl+Z")
    user.settle()
    assert labels(user) == ["person"]


@pytest.mark.parametrize("leave", ["Esc", "Return", "click"])
def test_leaving_the_class_box_untouched_renames_nothing(stocked, leave):
    name(stocked, "person")
    stocked.press("N")
    name(stocked, "dog")
    stocked.press("S", "Ctrl+A", "C")
    before = stocked.editor.document
    assert [item.label for item in stocked.editor.selection] == ["person", "dog"]
    stocked.canvas.setFocus() if leave == "click" else stocked.press(leave)
    assert stocked.editor.document == before
