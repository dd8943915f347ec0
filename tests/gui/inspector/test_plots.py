"""The dock, and its links to the gallery and the sliders."""

import threading

import numpy as np
import pytest

from embr_engine.decision.candidates import find_candidates
from embr_engine.tasks.masks.model import DEFAULT_MODEL
from embr_gui.inspector.plots import scatter
from embr_gui.jobs.worker import Worker


def test_a_hidden_inspector_does_no_work(lab, monkeypatch):
    assert lab.dock.page is None
    for page in ("Generators", "Model", "Decision"):
        lab.turn_to(page)
    lab.press("F9")
    workers, submit = [], Worker.submit
    monkeypatch.setattr(
        Worker, "submit", lambda self, *a, **k: (workers.append(self), submit(self, *a, **k))
    )
    lab.click(lab.on_slider("diversity", 0.5))
    assert not lab.dock.is_behind
    lab.settle()
    assert lab.studio.workers.solver in workers and lab.studio.workers.bench not in workers


def test_plots_and_gallery_point_at_the_same_card(lab):
    matrix, cloud, _ = lab.turn_to("Decision").exhibits
    explorer, sequence = lab.studio.explorer, lab.board.decision.sequence
    assert np.array_equal(
        matrix.losses, lab.board.findings.candidates.losses[sequence][:, sequence]
    )
    lab.move(lab.on(matrix, matrix.to_pixels(np.array(2), np.array(-9))))
    assert explorer.hovered == sequence[8]

    lab.move(lab.card(len(lab.cards) - 1))
    assert (lab.cards[-1].labelling, lab.window.themes.current.text) in cloud.marks(lab.board)
    centres, radii, _ = cloud.dots(lab.board)
    assert radii.argmax() == lab.board.decision.labelling_weights.argmax()
    loneliest = np.sort(np.linalg.norm(centres[:, None] - centres, axis=2))[:, 1].argmax()
    lab.click(lab.on(cloud, centres[loneliest]))
    lab.settle()
    assert lab.board.chosen == loneliest and np.array_equal(lab.mask, lab.refined(loneliest))

    scores, distances, _ = lab.turn_to("Search").exhibits
    found = lab.board.findings.candidates
    assert scores.values == pytest.approx(found.scores - found.scores[0])
    assert distances.values == pytest.approx(100 * found.losses[sequence, 0])
    lab.click(lab.on(scores, scores.to_pixels(np.array(1), np.array(0))))
    assert lab.board.chosen == 0


def test_a_click_on_the_plane_moves_the_sliders_to_that_winner(lab):
    plane = lab.turn_to("Decision").exhibits[2]
    assert len(plane.plane.middles) > 1
    for card, (row, column, _) in plane.plane.middles.items():
        place = plane.to_pixels(np.array(10 * column), np.array(25 * row))
        lab.click(lab.on(plane, place))
        assert lab.board.pick == card
        assert lab.panels.steering.boxes["alpha"].text() == f"{plane.plane.alphas[row]:g}"


def test_plots_catch_up_with_sliders_and_loss_without_holding_them_back(lab, monkeypatch):
    reached, opened, lay_out = threading.Event(), threading.Event(), scatter.lay_out

    def slowly(*arguments):
        reached.set()
        assert opened.wait(30)
        return lay_out(*arguments)

    monkeypatch.setattr(scatter, "lay_out", slowly)
    lab.press("F9")
    lab.wait_until(reached.is_set)
    lab.set_number("diversity", "0.02")
    lab.wait_until(lambda: lab.board.is_complete)
    opened.set()
    lab.settle()
    cloud = lab.dock.page.exhibits[1]
    assert cloud.board.findings is lab.board.findings

    matrix = lab.dock.page.exhibits[0]
    lab.dock.loss.setFocus()
    lab.press("End")
    lab.settle()
    assert lab.board.steering.loss == "zero-one" and set(matrix.losses.flat) == {0, 1}


def test_a_rival_generator_is_shown_without_touching_the_answer(lab):
    page, mask, steering = lab.turn_to("Generators"), lab.mask, lab.editor.steering
    page.right.generator.setCurrentText("DivMBest, boundary")
    lab.click(lab.within(page.right.slider))
    lab.settle()
    rival = page.right.grid.deck.board
    expected = find_candidates(lab.board.findings.problem, rival.steering)
    assert rival.steering.generator == "boundary" and len(expected) == 12
    assert np.array_equal(rival.findings.candidates.labellings, expected.labellings)
    assert lab.editor.steering == steering and np.array_equal(lab.mask, mask)

    lab.click(lab.within(page.swap))
    lab.settle()
    assert lab.panels.steering.generator.currentText() == "DivMBest, boundary"
    assert (lab.editor.steering, page.right.steering) == (rival.steering, steering)


def test_every_generator_completes_and_names_its_strength(lab):
    panel, titles = lab.panels.steering, {}
    lab.set_number("candidates", "4")
    for row in range(panel.generator.count()):
        panel.generator.setCurrentIndex(row)
        lab.settle()
        assert lab.board.is_complete and not lab.notices
        is_on = panel.sliders["diversity"].isEnabled()
        titles[lab.editor.steering.generator] = panel.labels["diversity"].text()[0] * is_on
    assert titles == dict.fromkeys(
        ["divmbest", "pooled", "boundary", "perturb", "cardinality"], "λ"
    ) | {
        "mbest": "",
        "bisection": "k",
        "subgradient": "k",
    }
    reach = lab.turn_to("Search").exhibits[2]
    assert reach.values[1:] == pytest.approx(100 * lab.board.findings.candidates.distances[1:])


def test_the_model_is_adjusted_and_its_layers_lie_on_the_photo(lab):
    page = lab.turn_to("Model")
    layers, plain = page.layers, lab.pixel((150, 60))
    assert [layer.title for layer in layers.layers] == ["Superpixels", "Unaries", "Edge weights"]
    lab.click(lab.within(layers, layers.frames()[1].center().toPoint()))
    assert lab.pixel((150, 60)) != plain

    variables, slider = len(lab.board.labelling(0)), page.dials.sliders["superpixels"]
    lab.click(lab.on(slider, (20, slider.height() / 2)))
    lab.wait_until(lambda: lab.editor.model != DEFAULT_MODEL)
    lab.settle()
    assert len(lab.board.labelling(0)) < variables / 2
    lab.click(lab.within(page.dials.reset))
    lab.turn_to("Search")
    assert lab.editor.model == DEFAULT_MODEL and lab.pixel((150, 60)) == plain


def test_poses_have_their_own_layers_settings_and_generators(poser):
    page = poser.turn_to("Model")
    assert len(page.layers.layers) == 14
    score, slider = poser.board.findings.candidates.scores[0], page.dials.sliders["stiffness"]
    poser.click(poser.on(slider, (10, slider.height() / 2)))
    poser.wait_until(lambda: poser.editor.model.stiffness < 1)
    poser.settle()
    assert poser.board.findings.candidates.scores[0] > score  # slack springs cost less
    for title in ("M-best MAP", "Max diversity"):
        poser.panels.steering.generator.setCurrentText(title)
        poser.settle()
        assert poser.board.is_complete and len(poser.cards) > 1 and not poser.notices
