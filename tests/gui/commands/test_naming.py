from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from embr_engine.project.store import Store
from embr_engine.tasks.masks.deep.affinity import Affinity
from embr_engine.tasks.masks.deep.encoding import Encoding
from embr_gui.state.class_guesser import ClassGuesser, Example, guess_class

LEFT_SIDE, RIGHT_SIDE = 20, 130


def draw_box(user, left, top=20):
    user.draw((left, top), (left + 25, top + 15))


def labels(user, key=None):
    user.settle()
    return [item.label for item in user.on_disk(key).objects]


@pytest.fixture
def asked(user):
    """A cup is named, and the window asks for a second box's class."""
    user.press("Shift+R")
    draw_box(user, LEFT_SIDE)
    assert not user.window.class_prompt.isVisible()
    user.press("C")
    user.type("cup")
    user.press("Shift+Return")
    user.paint()
    draw_box(user, RIGHT_SIDE)
    assert user.window.class_prompt.isVisible()
    return user


def test_each_new_object_is_asked_for_until_escape(asked):
    asked.type("dish 2")
    asked.press("Return")
    asked.paint()
    draw_box(asked, LEFT_SIDE, 50)
    asked.press("Return")  # it keeps the class, and accepts nothing
    draw_box(asked, RIGHT_SIDE, 50)
    asked.press("Shift+1")
    assert labels(asked) == ["cup", "dish 2", "dish 2", "cup"]
    assert asked.on_disk().status == "draft" and asked.editor.item is None
    draw_box(asked, LEFT_SIDE, 80)
    asked.type("c")
    asked.press("Alt+Return")
    assert labels(asked, "a.jpg")[-1] == "cup" and asked.on_disk("a.jpg").status == "accepted"
    draw_box(asked, LEFT_SIDE)
    asked.press("Esc")
    draw_box(asked, RIGHT_SIDE)
    asked.press("D")
    assert asked.app.navigator.key == "b.png" and labels(asked, "a.png") == ["cup", "cup"]


def test_the_question_leaves_cards_corrections_and_other_keys_to_the_photo(asked):
    asked.press("Ctrl+Z", "B")
    asked.scribble()
    asked.press("2", "Shift+U")
    assert asked.gallery.chosen is not None and not asked.mode("mask").overlay.shows_marker
    asked.type("bowl")
    asked.click(asked.at((10, 100)), modifier=Qt.KeyboardModifier.ShiftModifier)
    assert labels(asked) == ["cup", "bowl", "bowl"]


def test_a_shortcut_that_was_taken_for_a_name_names_nothing(asked, folder):
    asked.type("n")
    draw_box(asked, LEFT_SIDE, 50)
    assert labels(asked) == ["cup"] * 3 and Store(folder).classes().names == ["cup"]
    assert not asked.window.class_prompt.isVisible()


def test_alt_with_a_class_key_names_and_accepts(launch, folder):
    Store(folder).update_classes(lambda old: old.with_names(["cup", "dish"]))
    user = launch(folder)
    user.mark_cup()
    user.press("Alt+2")
    assert labels(user, "a.jpg") == ["dish"] and user.on_disk("a.jpg").status == "accepted"
    assert user.app.navigator.key == "a.png" and "“dish”" in user.notices


@pytest.fixture
def seeing(launch, folder, monkeypatch):
    """The two halves of each photo look different."""
    patches = np.eye(2, dtype=np.float32)[None]
    encoding = SimpleNamespace(
        affinity=Affinity(np.eye(2), np.zeros((1, 2)), None), patches=patches
    )
    encoding.look_at = partial(Encoding.look_at, encoding)
    photo = SimpleNamespace(encoding=encoding)
    monkeypatch.setattr(ClassGuesser, "_encoded_photo", lambda _: photo)
    Store(folder).update_classes(lambda old: old.with_names(["cup", "dish"]))
    user = launch(folder)
    user.press("Shift+R")
    return user


def first_classes(user, *steps):
    """What each box is called before its key is pressed."""
    shown = []
    for number, (left, key) in enumerate(steps):
        draw_box(user, left, 5 + 19 * number)
        shown.append(user.editor.item.label)
        user.press(key)
    return shown


def test_the_look_names_objects_once_it_has_beaten_the_last_class(seeing):
    cup, dish = (LEFT_SIDE, "Shift+1"), (RIGHT_SIDE, "Shift+2")
    assert first_classes(seeing, cup, dish, cup, dish) == ["cup", "cup", "dish", "dish"]
    assert "looks like your “dish”" in seeing.notices
    seeing.press("D")
    seeing.settle()
    assert first_classes(seeing, cup) == ["cup"]
    seeing.press("N")
    draw_box(seeing, RIGHT_SIDE, 30)
    seeing.press("Shift+1", "Shift+1")  # the second says what comes next
    draw_box(seeing, RIGHT_SIDE, 60)
    assert labels(seeing) == ["cup"] * 3


def test_the_last_class_carries_over_where_looks_do_not_tell_the_classes(seeing):
    keys = "Shift+1", "Shift+2", "Shift+2", "Shift+1", "Shift+1", "Shift+2"
    steps = zip([LEFT_SIDE, RIGHT_SIDE] * 3, keys, strict=True)
    assert first_classes(seeing, *steps) == ["cup", "cup", "dish", "dish", "cup", "cup"]


@pytest.mark.parametrize(
    ("look", "carried", "guess"),
    [
        ((1, 0, 0), "b", "a"),
        ((0.71, 0.70, 0), "b", "b"),  # about as like both
        ((0.2, 0, 0.98), "b", "b"),  # like neither
        ((1, 0, 0), "c", "c"),  # nobody knows what that looks like
    ],
)
def test_a_guess_needs_a_clear_likeness(look, carried, guess):
    examples = [Example(row, name, "", "") for row, name in zip(np.eye(3), "ab", strict=False)]
    assert guess_class(np.array(look), carried, examples) == guess
