"""The dock, and its links to the gallery and the sliders."""

import threading

import numpy as np
import pytest

from embr_engine.decision.candidates import find_candidates
from embr_engine.tasks.masks.model import DEFAULT_MODEL
from embr_gui.inspector.plots import scatter
from embr_gui.jobs.worker import Worker


def test_a_hidden_inspector_does_no_work(context, monkeypatch):
    assert context.dock.page is None
    for page in ("Generators", "Model", "Decision"):
        context.turn_to(page)
    context.press("F9")
    workers, submit = [], Worker.submit
    monkeypatch.setattr(
        Worker, "submit", lambda self, *a, **k: (workers.append(self), submit(self, *a, **k))
    )
    context.click(context.on_slider("diversity", 0.5))
    assert not context.dock.is_behind
    context.settle()
    assert context.app.workers.solver in workers and context.app.workers.bench not in workers


def test_plots_and_gallery_point_at_the_same_card(context):
    matrix, cloud, _ = context.turn_to("Decision").exhibits
    search, sequence = context.app.search, context.gallery.decision.sequence
    assert np.array_equal(
        matrix.losses, context.gallery.search_result.candidates.losses[sequence][:, sequence]
    )
    context.move(context.on(matrix, matrix.to_pixels(np.array(2), np.array(-9))))
    assert search.hovered == sequence[8]

    context.move(context.card(len(context.cards) - 1))
    assert (context.cards[-1].labelling, context.window.themes.current.text) in cloud.marks(
        context.gallery
    )
    centres, radii, _ = cloud.dots(context.gallery)
    assert radii.argmax() == context.gallery.decision.labelling_weights.argmax()
    loneliest = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, 1].argmax()
    context.click(context.on(cloud, centres[loneliest]))
    context.settle()
    assert context.gallery.chosen == loneliest and np.array_equal(
        context.mask, context.refined(loneliest)
    )

    scores, distances, _ = context.turn_to("Search").exhibits
    found = context.gallery.search_result.candidates
    assert scores.values == pytest.approx(found.scores - found.scores[0])
    assert distances.values == pytest.approx(100 * found.losses[sequence, 0])
    context.click(context.on(scores, scores.to_pixels(np.array(1), np.array(0))))
    assert context.gallery.chosen == 0


def test_a_click_on_the_plane_moves_the_sliders_to_that_winner(context):
    plane = context.turn_to("Decision").exhibits[2]
    assert len(plane.plane.middles) > 1
    for card, (row, column, _) in plane.plane.middles.items():
        place = plane.to_pixels(np.array(10 * column), np.array(25 * row))
        context.click(context.on(plane, place))
        assert context.gallery.pick == card
        assert context.panels.steering.boxes["alpha"].text() == f"{plane.plane.alphas[row]:g}"


def test_plots_catch_up_with_sliders_and_loss_without_holding_them_back(context, monkeypatch):
    reached, opened, lay_out = threading.Event(), threading.Event(), scatter.lay_out

    def slowly(*arguments):
        reached.set()
        assert opened.wait(30)
        return lay_out(*arguments)

    monkeypatch.setattr(scatter, "lay_out", slowly)
    context.press("F9")
    context.wait_until(reached.is_set)
    context.set_number("diversity", "0.02")
    context.wait_until(lambda: context.gallery.is_complete)
    opened.set()
    context.settle()
    cloud = context.dock.page.exhibits[1]
    assert cloud.gallery.search_result is context.gallery.search_result

    matrix = context.dock.page.exhibits[0]
    context.dock.loss.setFocus()
    context.press("End")
    context.settle()
    assert context.gallery.steering.loss == "zero-one" and set(matrix.losses.flat) == {0, 1}


def test_a_rival_generator_is_shown_without_touching_the_answer(context):
    page, mask, steering = context.turn_to("Generators"), context.mask, context.editor.steering
    page.right.generator.setCurrentText("DivMBest, boundary")
    context.click(context.within(page.right.slider))
    context.settle()
    rival = page.right.grid.deck.gallery
    expected = find_candidates(context.gallery.search_result.problem, rival.steering)
    assert rival.steering.generator == "boundary" and len(expected) == 12
    assert np.array_equal(rival.search_result.candidates.labellings, expected.labellings)
    assert context.editor.steering == steering and np.array_equal(context.mask, mask)

    context.click(context.within(page.swap))
    context.settle()
    assert context.checked("generators") == "DivMBest, boundary"
    assert (context.editor.steering, page.right.steering) == (rival.steering, steering)


def test_every_generator_completes_and_names_its_strength(context):
    panel, titles = context.panels.steering, {}
    context.set_number("candidates", "4")
    for choice in context.window.mode.controls.generators:
        context.menu(choice.title)
        context.settle()
        assert context.gallery.is_complete and not context.notices
        is_on = panel.sliders["diversity"].isEnabled()
        titles[context.editor.steering.generator] = panel.labels["diversity"].text()[0] * is_on
    assert titles == dict.fromkeys(
        ["divmbest", "pooled", "boundary", "perturb", "cardinality"], "λ"
    ) | {
        "mbest": "",
        "bisection": "k",
        "subgradient": "k",
    }
    reach = context.turn_to("Search").exhibits[2]
    assert reach.values[1:] == pytest.approx(
        100 * context.gallery.search_result.candidates.distances[1:]
    )


def test_the_model_is_adjusted_and_its_layers_lie_on_the_photo(context):
    page = context.turn_to("Model")
    layers, plain = page.layers, context.pixel((150, 60))
    assert [layer.title for layer in layers.layers] == ["Superpixels", "Unaries", "Edge weights"]
    context.click(context.within(layers, layers.frames()[1].center().toPoint()))
    assert context.pixel((150, 60)) != plain

    variables, slider = len(context.gallery.labelling(0)), page.dials.sliders["superpixels"]
    context.click(context.on(slider, (20, slider.height() / 2)))
    context.wait_until(lambda: context.editor.model.settings != DEFAULT_MODEL)
    context.settle()
    assert len(context.gallery.labelling(0)) < variables / 2
    context.click(context.within(page.dials.reset))
    context.turn_to("Search")
    assert context.editor.model.settings == DEFAULT_MODEL and context.pixel((150, 60)) == plain


def test_poses_have_their_own_layers_settings_and_generators(poser):
    page = poser.turn_to("Model")
    assert len(page.layers.layers) == 14
    score, slider = (
        poser.gallery.search_result.candidates.scores[0],
        page.dials.sliders["stiffness"],
    )
    poser.click(poser.on(slider, (10, slider.height() / 2)))
    poser.wait_until(lambda: poser.editor.model.stiffness < 1)
    poser.settle()
    assert poser.gallery.search_result.candidates.scores[0] > score  # slack springs cost less
    for title in ("M-best MAP", "Max diversity"):
        poser.menu(title)
        poser.settle()
        assert poser.gallery.is_complete and len(poser.cards) > 1 and not poser.notices
