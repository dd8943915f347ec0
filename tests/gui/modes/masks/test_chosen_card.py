"""A chosen card outlasts the eraser and a box."""

import pytest

from benchmarks.window.driver import RIGHT


@pytest.fixture
def chosen(user):
    user.scribble()
    user.draw((176, 116), button=RIGHT)
    user.set_number("diversity", "0.1")
    user.set_number("temperature", "inf")
    user.settle()
    pick = user.mask
    user.press("2")
    user.settle()
    assert (user.mask != pick).any()
    return user.mask


def starts_from(user, mask):
    shown = user.editor.item.shown
    return shown is not None and shown.chosen and (shown.mask.to_array(mask.shape) == mask).all()


def test_erasing_a_stray_stroke_keeps_the_card(user, chosen):
    user.press("E")
    user.draw((176, 116))
    assert user.editor.item.state == "pending" and starts_from(user, chosen)


def test_a_box_keeps_the_card(user, chosen):
    user.press("R")
    user.draw((40, 10), (150, 100))
    assert user.editor.item.box and starts_from(user, chosen)


def test_erasing_the_strokes_on_the_card_lets_it_go(user, chosen):
    stroke = user.editor.item.marks[0]
    user.press("E", *["]"] * 6)
    user.draw(*stroke.points)
    assert user.editor.item.marks and user.editor.item.shown is None
