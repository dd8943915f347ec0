"""The filters of the photos, several selected objects, and attributes."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store

NESTED = {"history": [1, {"by": None}], "count": 2, "note": "two\nlines"}


@pytest.fixture
def user(launch, folder, disc):
    mask = PixelMask.from_array(disc)
    imported = {"mask": mask, "start": mask, "state": "fixed", "source": "import", "score": 0.93}
    for key, labels, split in (
        ("a.jpg", ["cat", "dog", "cat", "cow"], "train"),
        ("b.png", ["dog"], "val"),
        ("sub/c.png", ["cat"], "val"),
    ):
        file = Store(folder).open(key)
        objects = tuple(
            MaskObject(id=n, label=label, colour="#e69f00", attributes=NESTED, **imported)
            for n, label in enumerate(labels, 1)
        )
        fields = {"objects": objects, "split": split, "status": "accepted"}
        file.save(file.document.model_copy(update=fields))
    return launch(folder)


def choose(user, box, title):
    box.setFocus()
    user.press("Home", *["Down"] * box.findText(title))
    user.canvas.setFocus()


def test_filters_combine_and_the_keys_follow_them(user):
    files, listing, navigator = user.panels.files, user.app.listing, user.app.navigator
    user.press("D")
    choose(user, files.class_filter, "cat")
    assert listing.keys == ["a.jpg", "sub/c.png"]
    user.press("D")  # from a photo that is not listed
    assert navigator.key == "sub/c.png"
    user.press("A")
    assert navigator.key == "a.jpg"
    choose(user, files.split_filter, "val")
    assert listing.keys == ["sub/c.png"]
    choose(user, files.class_filter, "Any class")
    user.fill_in(files.search, "B.P")
    assert listing.keys == ["b.png"]


def test_a_split_is_set_for_one_photo_or_all_that_are_listed(user):
    def set_split(row, scope, title):
        place = QPoint(100, 20 + 40 * row)
        viewport = user.panels.files.list.viewport()
        user.click(user.within(viewport, place), button=Qt.MouseButton.RightButton)
        if not QApplication.activePopupWidget():
            reason = QContextMenuEvent.Reason.Mouse
            QApplication.sendEvent(viewport, QContextMenuEvent(reason, place, place))
        menu = QApplication.activePopupWidget()
        choices = menu.actions()[scope].menu().actions()
        next(each for each in choices if each.text() == title).trigger()
        menu.close()
        user.settle()
        documents = map(user.on_disk, user.app.listing.keys)
        return [(document.split, document.status) for document in documents][:2]

    assert set_split(1, 0, "test") == [("train", "accepted"), ("test", "new")]
    assert set_split(0, 1, "val") == [("val", "accepted"), ("val", "new")]
    user.take_offer("Undo")
    assert [user.on_disk(key).split for key in ("a.jpg", "a.png")] == ["train", "test"]


def test_several_objects_are_renamed_and_deleted_in_one_step(user):
    def click(row, held):
        place = user.within(user.panels.objects.list, QPoint(80, 12 + 24 * row))
        user.click(place, modifier=held)

    click(2, Qt.KeyboardModifier.ShiftModifier)
    click(1, Qt.KeyboardModifier.ControlModifier)
    user.fill_in(user.panels.objects.classes, "hen")
    assert [item.label for item in user.editor.objects] == ["cat", "hen", "cat", "hen"]
    assert [item.source for item in user.editor.objects] == ["import", "person"] * 2
    user.press("Del")
    assert [item.id for item in user.editor.objects] == [1, 3]
    user.press("Ctrl+A", "Del")
    assert not user.editor.objects
    user.press("Ctrl+Z", "Ctrl+Z")
    assert len(user.editor.objects) == 4


def test_attributes_are_edited_by_kind_and_nested_ones_survive(user):
    panel = user.panels.attributes
    assert "Imported · score 0.93" in panel.summary.text
    user.press("Ctrl+D")
    user.type("hidden side")
    user.press("Tab", "Tab", "Down", "Down", "Shift+Tab", "Return")
    user.settle()
    history, count, note, side = panel.rows
    assert history.nested.text == '[1, {"by": null}]' and not note.box.isVisible()
    user.fill_in(count.box, "many")
    assert "Type a number" in panel.origin.text and count.box.currentText() == "2"
    user.fill_in(count.box, "2.5")
    user.settle()
    assert user.on_disk().objects[-1].attributes == NESTED | {"count": 2.5, "hidden side": True}
    user.press("Ctrl+Z", "S", "Ctrl+D")
    assert user.editor.document.objects[-1].attributes["count"] == 2 and not side.isVisible()
    assert panel.name.findText("hidden side") >= 0
    assert panel.kind.currentText() == "Text"
    user.type("count")
    assert panel.kind.currentText() == "Number"


def test_enter_after_an_attributes_name_leads_to_its_value(user):
    user.press("Ctrl+D")
    user.type("side")
    user.press("Return")
    user.wait_until(user.panels.attributes.value.hasFocus, seconds=5)
    user.type("sandy")
    user.press("Return")
    user.settle()
    assert user.on_disk().objects[-1].attributes["side"] == "sandy" and user.canvas.hasFocus()


def test_a_photo_has_attributes_of_its_own(user):
    panel = user.panels.attributes
    user.press("D", "Ctrl+D")
    user.type("light")
    user.fill_in(panel.value, "dusk")
    user.fill_in(panel.split, "spare")
    user.settle()
    assert (user.on_disk().attributes, user.on_disk().split) == ({"light": "dusk"}, "spare")
    user.click(user.within(panel.rows[0].remove))
    user.settle()
    assert not user.on_disk().attributes


def test_escape_from_a_box_leaves_no_list_of_offers_to_take_the_next_keys(user):
    panel = user.panels.attributes
    user.press("Ctrl+D")
    user.paint()
    user.click(user.within(panel.tabs[1]))
    user.paint()
    for text in ("7", "tr"):  # without offers on show, and with them
        user.click(user.within(panel.split))
        user.press("Ctrl+A")
        user.type(text)
        assert panel.split.currentText() == text
        assert bool(QApplication.activePopupWidget()) == (text == "tr")
        user.press("Esc")
        user.settle()
        user.activate()
        assert panel.split.currentText() == "train" and user.canvas.hasFocus()
    user.press("F2")
    user.type("dog")
    user.press("Return")
    user.settle()
    assert (user.on_disk().split, user.on_disk().objects[-1].label) == ("train", "dog")
