"""The search that begins while the button is still down."""

import numpy as np
import pytest

import embr_engine
from embr_engine.base.errors import EmbrError
from embr_engine.tasks.masks.task import MaskTask, hints_for

STROKE = (70, 30), (86, 42), (100, 35)


@pytest.fixture
def asked(user, monkeypatch):
    """The last stroke's count of points, in each problem that is made from here on."""
    user.mark_table()
    user.settle()
    counts, really = [], MaskTask.make_problem

    def make_problem(task, prepared, document, object_id, show=None):
        counts.append(len(document.find_mask(object_id).marks[-1].points))
        return really(task, prepared, document, object_id, show)

    monkeypatch.setattr(MaskTask, "make_problem", make_problem)
    return counts


def assert_is_solved_as_drawn(user):
    user.settle()
    marks = hints_for(user.editor.document, user.editor.item.id).marks
    expected = embr_engine.segment(embr_engine.load_image(user.editor.session.path), marks)
    assert user.gallery.is_complete and user.gallery.decision.pick == expected.pick
    assert np.array_equal(user.mask, expected.mask)


@pytest.mark.parametrize("is_done", [False, True])
def test_the_release_takes_over_the_search(user, asked, is_done):
    before = user.editor.document, user.app.search.gallery
    with user.holding(list(map(user.at, STROKE))):
        user.wait_until(lambda: 3 in asked)
        if is_done:
            user.settle()
        assert (user.editor.document, user.app.search.gallery) == before
    assert_is_solved_as_drawn(user)
    assert asked.count(3) == 1


def test_a_stroke_that_goes_on_after_a_rest_is_solved_whole(user, asked):
    places = list(map(user.at, STROKE))
    with user.holding(places[:2]):
        user.wait_until(lambda: 2 in asked)
        user.move(places[2])
    assert len(user.editor.item.marks[-1].points) > 2
    assert_is_solved_as_drawn(user)


def test_a_slider_moved_meanwhile_counts(user, asked):
    with user.holding(list(map(user.at, STROKE))):
        user.wait_until(lambda: 3 in asked)
        user.editor.steer(steering := user.editor.steering.changed(diversity=0.02, candidates=7))
    user.settle()
    assert user.gallery.search_result.search_key == steering.search_key
    assert len(user.gallery.decision.sequence) == 7


def test_a_stroke_that_is_given_up_leaves_the_cards(user, asked):
    before = user.editor.document, user.app.search.gallery
    with user.holding(list(map(user.at, STROKE))):
        user.wait_until(lambda: 3 in asked)
        user.press("Esc")
    user.settle()
    assert (user.editor.document, user.app.search.gallery) == before


def test_an_error_is_told_only_once_the_stroke_is_made(user, asked, monkeypatch):
    def refuse(*_):
        asked.append(0)
        raise EmbrError("No room.")

    monkeypatch.setattr(MaskTask, "make_problem", refuse)
    with user.holding(list(map(user.at, STROKE))):
        user.wait_until(lambda: asked)
        user.settle()
        assert "No room" not in user.notices and user.app.search.gallery
    user.wait_until(lambda: "No room" in user.notices)
