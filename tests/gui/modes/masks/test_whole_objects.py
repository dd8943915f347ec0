"""Converting, splitting, merging and copying objects."""

import threading

import numpy as np
import pytest
from PySide6.QtCore import Qt

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.objects import MaskObject, PoseObject, ShapeObject
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MaskTask
from embr_gui.modes.masks import shape_edits

FIELDS = {"label": "cup", "colour": "#3ddc84", "attributes": {"full": True}, "source": "import"}
BOX = ShapeObject(id=4, form="box", parts=(((52, 5), (125, 92)),), **FIELDS)


def store(folder, key, *objects, status="draft"):
    file = Store(folder).open(key)
    file.save(file.document.model_copy(update={"objects": objects, "status": status}))


def test_a_box_becomes_a_mask_and_then_a_polygon(launch, folder):
    store(folder, "a.jpg", BOX)
    user = launch(folder)
    user.press("Y", "Shift+Y")  # the second comes before the mask does
    user.wait_until(lambda: user.editor.item.kind == "shape")
    polygon = user.editor.item
    assert (polygon.id, polygon.form, polygon.attributes) == (4, "polygon", {"full": True})
    user.press("Ctrl+Z")
    assert user.mask[45, 88] and not user.mask[:, :52].any()
    user.press("Ctrl+Z")
    assert user.editor.item == BOX


def test_a_command_that_waits_for_a_mask_is_dropped_if_that_is_undone(launch, folder, hold):
    store(folder, "a.jpg", BOX)
    user, gate = launch(folder), hold("make_problem")
    user.press("Y", "Shift+Y", "Ctrl+Z")
    gate.opened.set()
    user.wait_until(lambda: "nothing was done" in user.notices)
    assert user.editor.item == BOX and user.editor.session.history.canRedo()


def test_a_command_that_waits_for_a_mask_is_dropped_in_another_mode(launch, folder, hold):
    pose = PoseObject.blank(5, "person", "#3ddc84", BODY).model_copy(update={"state": "fixed"})
    store(folder, "a.jpg", BOX, pose)
    user, gate = launch(folder, "mask"), hold("make_problem")
    user.press("Y", "Shift+Y", "Ctrl+2")
    gate.opened.set()
    user.settle()
    user.pause(0.02)
    assert [item.kind for item in user.on_disk("a.jpg").objects] == ["mask", "pose"]


def test_a_mask_is_split_merged_and_copied(launch, folder, disc):
    mask = PixelMask.from_array(disc)
    store(folder, "a.jpg", MaskObject(id=1, start=mask, mask=mask, state="fixed", **FIELDS))
    user = launch(folder)
    user.press("Shift+J")
    user.draw((88, 45), (92, 50))
    assert "split nothing" in user.notices
    user.draw((100, 5), (100, 85))
    large, small = user.editor.objects
    assert (large.id, small.label) == (1, "cup")
    assert large.mask.area + small.mask.area == mask.area and small.mask.left >= 100
    both = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
    user.click(user.at((110, 45)), modifier=both)
    user.press("J")
    assert [(item.id, item.mask) for item in user.editor.objects] == [(1, mask)]
    user.press("Ctrl+B", "Z")
    user.draw((88, 45), (98, 45))
    user.settle()
    (copy,) = user.on_disk("a.png").masks
    assert np.array_equal(copy.mask.to_array(disc.shape), np.roll(disc, 10, axis=1))
    assert user.on_disk("a.jpg").masks[0].mask == mask


def test_the_folders_boxes_become_a_models_masks_and_come_back(launch, folder):
    point = ShapeObject(id=9, form="point", parts=(((5, 5),),), **FIELDS)
    store(folder, "a.jpg", BOX)
    store(folder, "b.png", BOX, point, status="accepted")
    before = Store(folder).open("b.png").document
    user = launch(folder)
    user.press("Ctrl+Shift+Y")
    user.wait_until(lambda: "2 photos" in user.notices)
    user.settle()
    after = user.on_disk("b.png")
    assert [item.id for item in after.unreviewed] == [4] and after.objects[1] == point
    assert after.masks[0].mask.area > 1000
    user.press("Return")
    user.menu("Undo boxes to masks in the folder")
    user.wait_until(lambda: "Undid “Boxes to masks” on 1 photo" in user.notices)
    assert user.on_disk("b.png") == before
    assert user.on_disk("a.jpg").masks  # it was accepted meanwhile


@pytest.mark.parametrize("keys", [("a.jpg", "b.png"), ("b.png",)])
def test_the_plain_undo_takes_back_the_folders_masks(launch, folder, keys):
    for key in keys:
        store(folder, key, BOX, status="accepted")
    user = launch(folder)
    user.press("Ctrl+Shift+Y")
    user.wait_until(lambda: "wait for your review" in user.notices)
    for shortcut, expected in (
        ("Ctrl+Z", ("accepted", "shape")),
        ("Ctrl+Shift+Z", ("draft", "mask")),
        ("Ctrl+Z", ("accepted", "shape")),
    ):
        user.press(shortcut)
        user.settle()
        user.activate()
        assert {(each.status, each.objects[0].kind) for each in map(user.on_disk, keys)} == {
            expected
        }


def test_an_edit_made_while_boxes_turn_into_masks_is_undone_first(launch, folder, hold):
    store(folder, "b.png", BOX)
    user, gate = launch(folder), hold("finish", MaskTask)
    user.press("Ctrl+Shift+Y")
    user.wait_until(gate.reached.is_set)
    user.press("Shift+K")
    user.draw((20, 20))
    gate.opened.set()
    user.settle()
    assert user.on_disk().shapes
    user.press("Ctrl+Z")
    user.settle()
    assert not user.on_disk().objects and user.on_disk("b.png").masks


def test_a_large_mask_is_split_merged_and_traced_in_another_thread(
    launch, folder, disc, monkeypatch
):
    def noting(function):
        return lambda *given: threads.append(threading.current_thread()) or function(*given)

    threads, mask = [], PixelMask.from_array(disc)
    monkeypatch.setattr(shape_edits, "MAX_INSTANT_PIXELS", 100)
    for name in ("split_mask", "merged", "as_polygon_object"):
        monkeypatch.setattr(shape_edits, name, noting(getattr(shape_edits, name)))
    store(folder, "a.jpg", MaskObject(id=1, start=mask, mask=mask, state="fixed", **FIELDS))
    user = launch(folder)
    user.press("Shift+J")
    user.draw((100, 5), (100, 85))
    for keys, kinds in (((), ["mask"] * 2), (("Ctrl+A", "J"), ["mask"]), (("Shift+Y",), ["shape"])):
        user.press(*keys)
        user.settle()
        user.activate()
        assert [item.kind for item in user.on_disk().objects] == kinds
    assert len(threads) == 3 and threading.main_thread() not in threads


def test_a_click_with_shift_starts_the_next_object_of_the_class(launch, folder, disc):
    mask = PixelMask.from_array(disc)
    first = MaskObject(id=1, start=mask, mask=mask, state="fixed", **FIELDS)
    Store(folder).update_classes(lambda old: old.with_names(["table", "cup"]))
    store(folder, "a.jpg", first)
    user = launch(folder)
    user.click(user.at((10, 100)), modifier=Qt.KeyboardModifier.ShiftModifier)
    user.draw((20, 105))
    user.settle()
    kept, second = user.on_disk().objects
    assert kept == first and (second.label, len(second.marks)) == ("cup", 2)


def test_stopping_leaves_the_boxes_that_are_not_done(launch, folder, hold):
    store(folder, "b.png", BOX)
    user, gate = launch(folder), hold("finish", MaskTask)
    user.press("Ctrl+Shift+Y")
    user.wait_until(gate.reached.is_set)
    user.take_offer("Stop")
    gate.opened.set()
    user.settle()
    assert user.on_disk("b.png").objects == (BOX,)
