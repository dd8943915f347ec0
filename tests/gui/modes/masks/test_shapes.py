"""Drawing and reshaping boxes, polygons, lines and points."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from benchmarks.window.driver import RIGHT
from embr_engine.project.objects import MaskObject

SQUARE = (40, 30), (100, 30), (100, 90), (40, 90)


def points(user):
    return np.array(user.editor.item.parts[0])


def near(wanted):
    return pytest.approx(np.array(wanted), abs=0.5)


def click(user, *places):
    for place in places:
        user.draw(place)


def test_every_form_is_drawn_and_saved_and_none_is_solved(user):
    user.press("Shift+R")
    user.draw((60, 50), (10, 10))
    assert points(user) == near([(10, 10), (60, 50)])
    click(user, (70, 10), (182, 40))  # the second is off the photo
    assert points(user) == near([(70, 10), (180, 40)])
    user.press("Shift+O")
    user.draw((20, 80), (50, 110))
    click(user, (40, 80))
    assert points(user) == near([(20, 80), (50, 110), (60, 100), (30, 70)])
    user.press("Ctrl+N")
    click(user, (100, 60), (140, 60), (170, 70), (150, 110))
    user.press("Backspace", "Backspace")
    click(user, (120, 100), (100, 60))
    assert points(user) == near([(100, 60), (140, 60), (120, 100)])
    user.press("Shift+L")
    click(user, (5, 5), (5, 60))
    user.press("Esc")
    click(user, (150, 80), (170, 110))
    user.press("Return", "Shift+K")
    click(user, (90, 110))
    user.settle()
    forms = [item.form for item in user.on_disk().shapes]
    assert forms == ["box", "box", "oriented_box", "polygon", "polyline", "point"]
    assert user.editor.session.history.count() == len(forms)
    assert user.app.search.gallery is None
    for keys in ("Ctrl+2", "Ctrl+1", "Return"):
        user.press(keys)
    user.settle()
    assert user.on_disk("a.jpg").status == "accepted"
    assert len(user.on_disk("a.jpg").shapes) == len(forms)


def test_a_box_is_moved_resized_nudged_and_rotated_in_one_step_each(user):
    user.press("Shift+R")
    user.draw(*SQUARE[::2])
    user.press("Z")
    user.draw((70, 60), (75, 58), (80, 55))
    assert points(user) == near([(50, 25), (110, 85)])
    user.draw((110, 85), (120, 90), (130, 65))
    assert points(user) == near([(50, 25), (130, 65)])
    user.draw((50, 45), (30, 80))  # a side moves along one axis
    before = points(user)
    assert before == near([(30, 25), (130, 65)])
    user.press("Right", "Shift+Down")
    assert points(user) - before == pytest.approx(np.array([(1, 10), (1, 10)]))
    user.draw((81, 75 + 20 / user.canvas.view.zoom), (20, 55))
    assert user.editor.item.form == "oriented_box"
    assert np.ptp(points(user), axis=0) == pytest.approx([40, 100], abs=2)
    assert user.editor.session.history.count() == 7
    user.press("Ctrl+Z")
    assert user.editor.item.form == "box"


def test_a_drag_stops_at_the_photos_edge_and_esc_drops_it(user):
    user.press("Shift+R")
    user.draw(*SQUARE[::2])
    user.press("Z")
    before = user.editor.item
    with user.holding([user.at((70, 60)), user.at((90, 60))]):
        user.press("Esc")
    assert user.editor.item is before
    user.draw((90, 60), (2, 60))
    assert points(user) == near([(0, 30), (60, 90)])


def test_vertices_are_moved_added_and_deleted(user):
    user.press("Shift+P")
    click(user, *SQUARE)
    user.press("Return", "Z")
    user.draw((100, 30), (120, 20))
    user.draw((70, 90), (70, 110))
    assert points(user) == near([(40, 30), (120, 20), (100, 90), (70, 110), (40, 90)])
    user.draw((40, 30), button=RIGHT)
    user.move(user.at((40, 90)))
    user.press("Backspace")
    user.draw((70, 110), button=RIGHT)  # three must stay
    assert points(user) == near([(120, 20), (100, 90), (70, 110)])
    user.move(user.at((10, 10)))
    user.press("Backspace")
    assert not user.editor.objects


def test_a_click_selects_the_smallest_and_a_frame_or_shift_several(user):
    user.press("Shift+R")
    for corners in ((50, 40), (70, 60)), ((120, 40), (150, 60)), ((30, 20), (110, 100)):
        user.draw(*corners)
    user.press("Z")
    click(user, (60, 50))
    assert user.editor.item.id == 1
    user.click(user.at((135, 50)), modifier=Qt.KeyboardModifier.ShiftModifier)
    user.draw((135, 50), (135, 70))
    tops = [item.parts[0][0][1] for item in user.editor.objects]
    assert tops == near([60, 60, 20])
    click(user, (170, 110))
    assert user.editor.item is None
    user.draw((115, 110), (5, 5))
    assert [item.id for item in user.editor.selection] == [1, 3]


def test_a_stroke_on_a_polygon_refines_it_and_one_far_off_starts_an_object(user):
    user.press("Shift+P")
    click(user, (60, 20), (115, 20), (115, 75), (60, 75))
    user.press("Return", "B")
    user.draw((10, 110))
    assert [item.kind for item in user.editor.objects] == ["shape", "mask"]
    user.press("Ctrl+Z")
    user.draw((62, 73), button=RIGHT)
    user.settle()
    (item,) = user.editor.objects
    assert isinstance(item, MaskObject)
    assert item.start.area == pytest.approx(55 * 55, rel=0.04)
    assert user.mask[45, 88] and not user.mask[73, 62]


def test_what_is_drawn_in_patches_is_what_a_fresh_drawing_shows(user):
    user.press("Shift+R")
    for left in range(10, 150, 25):
        user.draw((left, 20 + left / 4), (left + 30, 70 + left / 4))
    user.press("P", "N")
    click(user, (20, 60), (90, 50), (60, 110))
    user.press("Return", "Z")
    for place in (25, 30), (150, 95), (60, 100), (100, 55):
        user.draw(place, (place[0] + 4, place[1] + 3))
        user.settle()
    user.press("Del")
    user.settle()

    def shown():
        picture = user.canvas.grab().toImage()
        return np.frombuffer(picture.constBits(), np.uint8).astype(int)

    patched = shown()
    user.press("D", "A")
    user.settle()
    assert np.abs(patched - shown()).max() <= 8


def test_a_class_is_written_above_its_object_until_that_is_switched_off(user):
    user.press("Shift+R")
    user.draw(*SQUARE[::2])
    tag = 40.3, 28
    named = user.pixel(tag)
    assert "#{:02x}{:02x}{:02x}".format(*named) == user.editor.item.colour.lower()
    user.menu("Classes on the photo")
    assert user.pixel(tag) != named
