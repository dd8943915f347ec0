"""The gallery, the chart, the sliders, and answering in or out."""

import math

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from benchmarks.window.driver import LEFT, RIGHT
from embr_engine.decision.candidates import CandidateSearch
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.doubt import disagreement
from embr_engine.tasks.masks.model import PAPER_MODEL
from embr_gui.panels.card import badges
from embr_gui.widgets.scales import STEPS, LogScale


@pytest.fixture
def user(user):
    user.panels.steering.follow_the_paper()
    user.scribble()
    user.press("0")
    return user


def test_cards_fold_repeats_and_sort_either_way(user):
    cards, decision = user.cards, user.gallery.decision
    assert sum(card.count for card in cards) == len(decision.sequence)
    assert sum(card.weight for card in cards) == pytest.approx(1)
    assert np.diff([card.risk for card in cards]).min() > -1e-9
    assert "EMBR" in badges(user.gallery, cards[0].labelling)
    user.panels.gallery.order.setCurrentIndex(1)
    assert [card.first for card in user.cards] == sorted(card.first for card in cards)
    assert "MAP" in badges(user.gallery, user.cards[0].labelling)

    user.set_number("diversity", "0")
    user.settle()
    assert [card.count for card in user.cards] == [len(decision.sequence)]


def test_hover_previews_but_is_never_stored(user):
    pick, row = user.mask, user.rival_row()
    before = user.canvas.grab().toImage()
    user.move(user.card(row))
    user.settle()
    assert user.app.search.hovered == user.cards[row].labelling
    assert user.canvas.grab().toImage() != before
    user.press("Return")
    user.settle()
    assert np.array_equal(user.on_disk("a.jpg").objects[0].mask.to_array(pick.shape), pick)


def test_a_choice_outlasts_the_sliders_until_the_pick_is_followed_again(user):
    pick, row = user.mask, user.rival_row()
    card = user.cards[row].labelling
    chosen = user.refined(card)
    user.click(user.card(row))
    assert "Yours" in badges(user.gallery, card)
    user.set_number("diversity", "0.3")
    user.settle()
    assert np.array_equal(user.mask, chosen) and user.editor.item.state == "fixed"

    user.click(user.within(user.panels.steering.resets["diversity"]))
    user.take_offer("Follow EMBR’s pick")
    assert np.array_equal(user.mask, pick)
    user.press("Ctrl+Z")
    assert np.array_equal(user.mask, chosen) and user.gallery.chosen == card


def test_arrow_keys_and_the_chart_choose(user):
    user.press("Right", "Right", "Left")
    assert user.gallery.chosen == user.cards[1].labelling
    user.press("Down")
    assert user.gallery.chosen == user.cards[1 + user.panels.gallery.columns].labelling

    user.menu("Risk chart")
    user.wait_until(lambda: user.panels.chart)
    user.settle()
    chart = user.panels.chart
    bar = chart.transform.map(QPointF(30, 0.1)).toPoint()
    user.move(user.within(chart, bar))
    assert user.app.search.hovered == user.gallery.decision.sequence[29]
    user.click(user.within(chart, bar))
    assert user.gallery.chosen == user.gallery.decision.sequence[29]


def test_only_the_missing_work_is_done(user, monkeypatch):
    cuts, advance = [], CandidateSearch.advance
    monkeypatch.setattr(CandidateSearch, "advance", lambda self: cuts.append(advance(self)))
    count = user.editor.steering.candidates
    user.click(user.on_slider("temperature", 0))
    assert user.editor.steering.temperature == 0 and user.gallery.decision.pick == 0  # at once
    user.click(user.on_slider("temperature", 1))
    assert user.panels.steering.boxes["temperature"].text() == "∞"
    assert np.allclose(user.gallery.decision.weights, 1 / count)
    user.set_number("alpha", "0,05")
    assert user.gallery.decision.risks.max() <= 0.05
    user.set_number("candidates", "5")
    assert len(user.gallery.decision.risks) == 5
    user.settle()
    assert not cuts
    assert np.array_equal(user.mask, user.refined(user.gallery.pick))

    user.set_number("candidates", str(count + 7))
    user.settle()
    assert len(cuts) == 7 and len(user.gallery.decision.risks) == count + 7
    assert user.editor.session.history.count() == 2  # the strokes


def test_a_drag_of_lambda_shows_results_on_the_way_and_ends_on_the_last(user):
    first = user.gallery.search_result.search_key
    with user.holding([user.on_slider("diversity", 0.1)]):
        for step in range(2000):
            user.move(user.on_slider("diversity", 0.2 + step % 50 / 100))
            user.pause(0.002)
            if user.gallery.search_result.search_key != first:
                break
        assert user.gallery.search_result.search_key != first
        user.move(user.on_slider("diversity", 0.9))
    user.settle()
    assert user.gallery.is_complete
    assert user.gallery.search_result.search_key == user.editor.steering.search_key
    assert np.array_equal(user.mask, user.refined(user.gallery.pick))


def test_each_generator_and_model_starts_from_its_own_defaults(user):
    user.menu("Perturb-and-MAP")
    user.settle()
    assert user.gallery.steering == default_steering("perturb") and user.gallery.is_complete
    user.menu("The paper’s: colour and texture only")
    user.settle()
    assert user.gallery.steering == default_steering("perturb")
    assert user.gallery.search_result.problem.photo.model == PAPER_MODEL
    assert np.array_equal(user.mask, user.refined(user.gallery.pick))


def test_a_lambda_above_one_comes_back_after_a_generator_that_takes_a_distance(user):
    user.set_number("candidates", "3")
    user.set_number("diversity", "2")
    user.menu("Distance, subgradient")
    user.settle()
    user.menu("DivMBest")
    user.settle()
    assert user.gallery.steering.diversity == 2 and user.gallery.is_complete


def test_a_bad_number_is_refused_and_typing_fires_no_shortcut(user):
    steering = user.editor.steering
    for field, text, cause in (
        ("candidates", "201", "200"),
        ("alpha", "0", "alpha"),
        ("temperature", "nan", "temperature"),
        ("diversity", "dafn", "not a number"),
    ):
        user.set_number(field, text)
        assert cause in user.notices
    assert user.editor.steering == steering
    assert user.app.navigator.key == "a.jpg" and user.editor.session.history.count() == 2


def test_an_answer_narrows_the_gallery_at_once(user):
    gallery, everything = user.gallery, len(user.cards)
    problem, candidates = gallery.search_result.problem, gallery.search_result.candidates
    doubt = disagreement(candidates, gallery.decision) * (problem.sizes >= 4)
    spot = np.argwhere(problem.regions == doubt.argmax())[0][::-1] + 0.5
    spot = tuple(spot * 180 / problem.regions.shape[1])
    plain = user.pixel(spot)
    user.press("Shift+U", "Q")
    user.wait_until(lambda: user.window.mode.overlay.drawing.disagreement)
    assert user.pixel(spot) != plain

    variable = problem.variable_at(*spot)
    is_inside = not gallery.labelling(gallery.pick)[variable]
    user.draw(spot, button=LEFT if is_inside else RIGHT)
    assert 0 < len(user.cards) < everything
    assert all(gallery.labelling(card.labelling)[variable] == is_inside for card in user.cards)
    user.settle()
    assert np.array_equal(user.mask, user.refined(user.gallery.pick))

    user.draw((86, 42), button=RIGHT)  # on an object stroke
    assert "No candidate" in user.notices and len(user.editor.overrides.answers) == 1
    user.press("Ctrl+Z")
    assert len(user.cards) == everything


def test_an_answer_outlasts_a_stroke_and_a_restart(user, launch, folder):
    problem = user.gallery.search_result.problem
    doubt = disagreement(user.gallery.search_result.candidates, user.gallery.decision)
    x, y = np.argwhere(problem.regions == doubt.argmax())[0][::-1] + 0.5
    is_inside = not user.gallery.labelling(user.gallery.pick)[doubt.argmax()]
    user.press("Q")
    user.draw((x, y), button=LEFT if is_inside else RIGHT)
    user.press("B")
    user.draw((80, 35), (82, 36))
    user.settle()
    gallery = user.gallery
    assert (
        gallery.labelling(gallery.pick)[gallery.search_result.problem.variable_at(x, y)]
        == is_inside
    )
    assert gallery.is_narrowed
    stored = user.on_disk()
    user.window.close()
    again = launch(folder)
    again.set_number("temperature", "0")
    again.settle()
    assert again.on_disk() == stored


def test_a_log_scale_reaches_both_ends_and_rises():
    scale = LogScale(0.1, 3000, from_zero=True, to_infinity=True)
    values = [scale.value(position) for position in range(STEPS + 1)]
    assert values[0] == 0 and values[-1] == math.inf and values == sorted(values)
    assert all(abs(scale.position(value) - place) <= 1 for place, value in enumerate(values))
    assert 0 < scale.position(1e-9) < scale.position(1e9) < STEPS
