"""The pick rules, the consensus card, calibrated wording, and the user's own models."""

from dataclasses import replace

import numpy as np
import pytest

from embr_engine.decision import calibration
from embr_engine.decision.calibration import Bin, Calibration
from embr_engine.decision.estimates import estimate
from embr_engine.decision.picks import PICKS
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import load_reranker, save_reranker
from embr_engine.evaluation import reranking
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.model import DEFAULT_MODEL, LearnedModel, save_scribble_model
from embr_gui.panels.card import badges
from tests.answers import answer_to

PAPER = default_steering("divmbest")
CONTRARY = Reranker(task="segment", cues="classic", weights=(("score", -1000.0),))


@pytest.fixture
def user(user):
    user.editor.steer(replace(PAPER, candidates=12, diversity=0.05))
    user.scribble()
    return user


def pick_by(user, rule):
    user.menu(PICKS[rule].title)
    user.settle()


def row_of(user, card):
    return user.panels.gallery.row_of(card)


def face(user, card):
    gallery = user.panels.gallery
    area = gallery.visualRect(gallery.cards.index(row_of(user, card)))
    return gallery.viewport().grab(area.adjusted(0, 0, 0, -30)).toImage()


def test_each_rule_stores_the_engines_answer_and_the_paper_is_one_click_away(user):
    problem = user.gallery.search_result.problem
    user.menu("DivMBest, pooled")
    for rule in PICKS:
        pick_by(user, rule)
        assert (user.editor.steering.pick, user.editor.steering.generator) == (rule, "pooled")
        labelling, fields = answer_to(problem, user.editor.steering)
        assert np.array_equal(user.mask, problem.refine(labelling))
        assert {name: getattr(user.on_disk().objects[0], name) for name in fields} == fields
    user.menu("Use the paper’s plain EMBR")
    assert user.editor.steering == PAPER and user.checked("picks") == PICKS["embr"].title


def test_the_consensus_is_a_card_like_any_other_but_follows_the_sliders(user):
    user.press("0")
    pick_by(user, "consensus")
    card, search = user.gallery.consensus, user.app.search
    blend, picture = user.gallery.labelling(card), face(user, card)
    assert "Consensus" in badges(user.gallery, card)
    assert not (user.gallery.search_result.candidates.labellings == blend).all(axis=1).any()
    user.move(user.card(row_of(user, card)))
    assert search.hovered == card and "consensus" in user.window.status_bar.verdict.text
    user.move(user.within(user.canvas))

    temperature = user.editor.steering.temperature
    user.set_number("temperature", "10")
    assert user.gallery.consensus == card and (user.gallery.labelling(card) != blend).any()
    assert face(user, card) != picture
    user.set_number("temperature", str(temperature))
    user.click(user.card(row_of(user, card)))
    user.settle()
    mask = user.refined(card)
    assert np.array_equal(user.mask, mask) and user.gallery.chosen == card

    pick_by(user, "embr")  # its number now belongs to the last candidate
    assert user.gallery.chosen is None and search.hovered is None
    assert np.array_equal(user.on_disk().objects[0].mask.to_array(mask.shape), mask)
    user.press("G")
    user.settle()
    assert not np.array_equal(user.mask, mask)
    user.press("Ctrl+Z")
    assert np.array_equal(user.mask, mask)


def test_the_inspector_grades_the_consensus_and_leaves_it_out_of_the_estimates(user):
    pick_by(user, "consensus")
    user.press("Return", "A")
    user.menu("From the accepted objects")
    dock = user.window.research.dock
    for temperature in ("100", "10"):
        user.set_number("temperature", temperature)
        dock.open_page("Decision")
        user.settle()
        gallery, (matrix, cloud, plane) = user.gallery, dock.page.exhibits
        truth, blend = user.mask, gallery.labelling(gallery.consensus)
        mask = gallery.search_result.problem.coarse_mask(blend)
        accuracy = user.panels.gallery.deck.grades.accuracies[gallery.consensus]
        assert accuracy == pytest.approx((mask & truth).sum() / (mask | truth).sum(), abs=1e-5)
        losses = gallery.search_result.problem.losses["iou"](gallery.candidates.labellings)
        assert matrix.losses[-1] == pytest.approx(losses[-1, gallery.decision.sequence])
        assert cloud.gallery.identity(gallery.consensus) == blend.tobytes()
        assert gallery.consensus not in plane.plane.middles
    dock.open_page("Search")
    user.settle()
    picked = user.panels.gallery.deck.grades.accuracies[gallery.pick]
    assert dock.page.exhibits[2].curves["EMBR"][-1] == pytest.approx(100 * picked)

    dock.open_page("Estimates")
    user.settle()
    marginals, entropy, partition, _ = dock.page.exhibits
    expected = estimate(gallery.search_result.candidates, 10, 11)
    assert entropy.curves[:, -1] == pytest.approx([expected.likeness_entropy, expected.entropy])
    assert partition.curves[0, -1] == pytest.approx(expected.log_partition)
    plain = user.pixel((150, 60))
    user.click(user.within(marginals, marginals.frames()[0].center().toPoint()))
    assert user.pixel((150, 60)) != plain
    user.set_number("temperature", "0")
    user.settle()
    assert "T = 0" in partition.placeholder and not entropy.curves.any()


@pytest.mark.parametrize("kind", ["pose", "scene"])
def test_the_other_modes_store_and_inspect_a_consensus(launch, kind):
    user = launch(None, kind)
    user.editor.steer(replace(user.editor.steering, candidates=12, pick="rerank-consensus"))
    user.window.research.dock.open_page("Estimates")
    user.settle()
    gallery = user.gallery
    labelling, fields = answer_to(gallery.search_result.problem, gallery.steering)
    assert np.array_equal(gallery.labelling(gallery.pick), labelling) and gallery.found == 11
    assert user.editor.item.entropy == fields["entropy"]
    assert len(user.window.research.dock.page.marginals.layers) == 1
    user.click(user.card(row_of(user, int(gallery.decision.sequence[-1]))))
    user.settle()
    assert user.editor.item.state == "fixed" and not user.notices


def test_an_accuracy_is_promised_only_at_the_calibrated_settings(user, monkeypatch):
    steering = replace(user.editor.steering, temperature=50.0)
    fit = Calibration(1.0, 0.0, (Bin(0.6, 0.5, 10), Bin(0.9, 0.9, 30)))
    monkeypatch.setattr(
        calibration, "shipped_calibrations", lambda: {("segment", "classic", steering): fit}
    )
    monkeypatch.setattr("embr_engine.tasks.masks.problem.why_unfamiliar", lambda *_: None)
    verdict, files, dock = (
        user.window.status_bar.verdict,
        user.panels.files,
        user.window.research.dock,
    )
    dock.open_page("Estimates")
    user.set_number("temperature", "50")
    user.settle()
    assert "Risk 25%" in verdict.text and "0.025" in dock.page.exhibits[-1].caption
    assert files.list.status_of("a.jpg")[2] == "Draft, risk 25%"
    user.set_number("alpha", "0.5")
    user.settle()
    assert "Not rated" in verdict.text and files.list.status_of("a.jpg")[2] == "Draft, not rated"
    assert user.on_disk().objects[0].accuracy is None and dock.page.exhibits[-1].gallery is None

    user.press("D")
    user.set_number("diversity", "0.3")
    user.scribble()
    files.filter.setFocus()
    user.press("Down", "Down")
    first, second = (user.on_disk(key).objects[0].entropy for key in user.app.listing.keys)
    assert first > second and files.list.status_of("a.jpg")[2].startswith("Entropy")


def test_a_reranker_file_is_used_kept_with_the_folder_and_forgotten(user, launch, answer, tmp_path):
    answer("ask_file", path := tmp_path / "mine.json")
    for wrong, cause in (
        (replace(CONTRARY, task="pose"), "task pose"),
        (replace(CONTRARY, weights=(("luck", 1.0),)), "luck"),
    ):
        save_reranker(path, wrong)
        user.menu("Load a re-ranker…")
        user.settle()
        assert cause in user.notices and user.gallery.steering.reranker is None
    assert user.editor.item.state == "picked"
    save_reranker(path, CONTRARY)
    user.menu("Load a re-ranker…")
    user.settle()
    worst = user.gallery.decision.sequence[user.gallery.candidates.scores.argmin()]
    assert np.array_equal(user.mask, user.refined(worst))
    assert "My re-ranked" in user.checked("picks")

    stored, again = user.on_disk(), launch(user.app.workspace.folder)
    assert again.gallery.steering.reranker == CONTRARY and again.on_disk() == stored
    again.menu("Forget my re-ranker")
    again.settle()
    assert again.gallery.steering == default_steering()
    assert not list(user.app.workspace.folder.rglob("rerank*"))


def test_a_reranker_is_learned_from_choices_behind_the_work(user, hold, picture, disc, monkeypatch):
    folder, rows = user.app.workspace.folder, user.window.job_bar.rows
    user.menu("Learn from my choices")
    user.settle()
    assert "at least 5 photos" in user.notices and not rows
    mask = PixelMask.from_array(disc[::3, ::3])
    item = MaskObject(id=1, label="cup", colour="#000000", mask=mask, state="fixed")
    for number in range(5):
        picture.rotate(number).reduce(3).save(folder / f"t{number}.png")
        file = Store(folder).open(f"t{number}.png")
        file.save(file.document.model_copy(update={"objects": (item,), "status": "accepted"}))
    gate = hold("learn_reranker", reranking)
    user.menu("Learn from my choices")
    user.wait_until(gate.reached.is_set)
    user.paint()
    user.click(user.within(next(iter(rows.values())).stop))
    gate.opened.set()
    user.settle()
    assert not (rows or user.notices or user.gallery.steering.reranker)

    monkeypatch.setattr(
        reranking, "learn_reranker", lambda *given: replace(gate.function(*given), is_better=False)
    )
    user.menu("Learn from my choices")
    user.settle()
    assert "On 5 photos" in user.notices and user.gallery.steering.reranker is None
    user.take_offer("Use mine anyway")
    kept = Store(folder).find_kept("rerank-segment-classic.json")
    assert user.gallery.steering.reranker == load_reranker(kept)


def test_a_learned_scribble_model_comes_back_with_its_folder(user, launch, answer, tmp_path):
    answer("ask_file", path := tmp_path / "cups.json")
    path.write_text("{}")
    user.menu("Load a scribble model…")
    user.settle()
    assert "cups.json" in user.notices and user.editor.model.settings == DEFAULT_MODEL
    save_scribble_model(path, model := LearnedModel(learned_on="classic", superpixels=100))
    user.menu("Load a scribble model…")
    user.settle()
    assert len(user.gallery.labelling(0)) < 200
    user.menu("All cues")
    user.menu("cups.json")
    user.settle()
    again = launch(user.app.workspace.folder)
    assert again.editor.model.settings == model
    again.open(None)
    assert again.editor.model.settings == DEFAULT_MODEL
