"""The few large cards, their keys, and the two doubts."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from benchmarks.window.driver import RIGHT
from embr_engine.decision.cards import TWIN_LOSS
from embr_engine.decision.rating import Rating

SHIFT = Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def user(user):
    user.scribble()
    user.set_number("diversity", "0.1")
    user.set_number("temperature", "inf")
    user.settle()
    assert len(user.cards) >= 3
    return user


@pytest.fixture
def two_doubts(monkeypatch):
    """Rates the pick at 0.4, and the outline of any card at 0.9."""

    def rate(problem, steering, candidates, decision, chosen=None):
        return Rating(0.4 if chosen is None else 0.9)

    monkeypatch.setattr("embr_engine.tasks.answers.rate", rate)
    monkeypatch.setattr("embr_gui.state.gallery.rate", rate)


def labellings(user):
    return [card.labelling for card in user.cards]


def test_the_cards_are_few_large_and_no_twins_and_all_are_one_click_away(user):
    panel, few = user.panels.gallery, labellings(user)
    assert few[0] == user.gallery.pick and len(few) <= 6
    assert (
        user.gallery.candidates.losses[np.ix_(few, few)][np.triu_indices(len(few), 1)].min()
        > TWIN_LOSS
    )
    assert panel.gridSize().width() > 160 and not panel.verticalScrollBar().maximum()
    user.click(user.within(panel.switch))
    assert len(user.cards) == len(user.gallery.groups) > 6
    user.press("0")
    assert labellings(user) == few


def test_without_doubt_there_is_one_card(user):
    user.set_number("temperature", "0")
    assert labellings(user) == [0]
    user.press("2")
    assert user.gallery.chosen is None


def test_a_key_chooses_each_card_and_the_cards_stay_in_place(user):
    few = labellings(user)
    user.press("3")
    user.settle()
    assert user.gallery.chosen == few[2] and labellings(user) == few
    assert np.array_equal(user.mask, user.refined(few[2]))


def test_the_wheel_zooms_and_with_shift_it_steps_through_the_cards(user):
    few, zoom, place = labellings(user), user.canvas.view.zoom, user.at((90, 50))
    user.wheel(place, -2, SHIFT)
    assert user.gallery.chosen == few[2] and user.canvas.view.zoom == zoom
    user.wheel(place, 1)
    assert user.gallery.chosen == few[2] and user.canvas.view.zoom > zoom
    user.wheel(user.card(0), 1)  # over the cards it needs no Shift
    assert user.gallery.chosen == few[1]
    user.wheel(place, 5, SHIFT)
    assert user.gallery.chosen == few[0]


def test_a_choice_among_all_the_candidates_becomes_a_card(user):
    few = labellings(user)
    user.press("0")
    row, other = next(pair for pair in enumerate(labellings(user)) if pair[1] not in few)
    user.click(user.card(row))
    user.press("0")
    assert labellings(user) == [*few[:5], other]


@pytest.mark.parametrize("waits", [True, False])
def test_later_strokes_start_from_the_chosen_card(user, waits):
    chosen, pick = user.refined(labellings(user)[1]), user.mask
    user.press("2")
    if waits:
        user.settle()
    user.draw((176, 116), button=RIGHT)
    shown = user.editor.item.shown
    start = shown.mask.to_array(chosen.shape)
    assert shown.chosen and (start != chosen).sum() < (start != pick).sum()
    user.settle()
    user.draw((3, 116), button=RIGHT)
    assert user.editor.item.shown.chosen


@pytest.mark.parametrize("key", ["1", "2", "N", "Return"])
def test_once_a_card_is_chosen_or_the_pick_kept_only_its_outline_counts(two_doubts, user, key):
    verdict, files = user.window.status_bar.verdict, user.panels.files.list
    assert verdict.text.startswith("Risk 60%") and verdict.text.endswith("risk 10%")
    assert files.status_of("a.jpg")[2] == "Draft, risk 60%"
    user.press(key)
    user.settle()
    assert user.on_disk("a.jpg").objects[0].accuracy == 0.9
    if key.isdigit():
        assert verdict.text.startswith("Risk 10%")
        assert files.status_of("a.jpg")[2] == "Draft, risk 10%"
    user.press("Ctrl+Z")
    user.settle()
    assert user.on_disk("a.jpg").objects[0].accuracy == 0.4


def test_the_pointer_on_the_photo_ends_a_preview_that_its_card_has_kept(user):
    user.move(user.at((20, 20)))
    user.app.search.hover(user.cards[1].labelling)
    user.move(user.at((30, 30)))
    assert user.app.search.hovered is None
