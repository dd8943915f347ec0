"""Selecting in the mask mode on a photo that has a scene, and the classes' keys."""

from PySide6.QtCore import Qt

from embr_engine.formats.exchange import instances_of
from embr_engine.project.store import Store

CONTROL = Qt.KeyboardModifier.ControlModifier
BOTH = CONTROL | Qt.KeyboardModifier.ShiftModifier


def selected_after(user, point, modifier):
    user.click(user.at(point), modifier=modifier)
    user.settle()
    return [item.label for item in user.editor.selection]


def test_shift_adds_segments_and_objects_to_the_selection(paster, yard):
    paster.press("Return", "A", "Ctrl+1")
    paster.settle()
    assert selected_after(paster, yard.dog, CONTROL) == ["dog"]
    assert selected_after(paster, yard.cat, BOTH) == ["dog", "cat"]
    assert selected_after(paster, yard.dog, BOTH) == ["cat"]
    assert selected_after(paster, yard.dog, BOTH) == ["dog", "cat"]


def test_a_shape_over_a_segment_is_selected_and_leaves_the_segment_alone(paster, yard):
    paster.press("Return", "A", "Ctrl+1", "Shift+K")
    paster.draw(yard.dog)
    paster.draw(yard.nothing)
    paster.settle()
    before = paster.editor.document
    selected_after(paster, yard.dog, CONTROL)
    assert paster.editor.item == before.shapes[0] and paster.editor.document == before


def test_a_class_key_names_the_selected_segment_or_else_the_next(start, yard, folder):
    Store(folder).update_classes(lambda old: old.with_names(["fox", "ball"]))
    user = start("scene")
    user.press("Shift+2")
    user.draw(yard.toy)
    user.settle()
    user.click(user.at(yard.dog), modifier=CONTROL)
    user.press("Shift+1")
    user.settle()
    labels = yard.labels(instances_of(user.on_disk()))
    assert (labels["toy"], labels["dog"]) == ("ball", "fox")
