"""The inspector on a scene."""

import numpy as np
import pytest

from embr_engine.formats.candidates import read_candidates


def test_a_scene_is_graded_looked_into_and_exported(paster, answer, tmp_path):
    bench, panel = paster.window.research, paster.panels.gallery
    paster.press("Return", "A")
    paster.menu("From the accepted objects")
    for page in ("Decision", "Search", "Generators", "Model"):
        bench.dock.open_page(page)
        paster.settle()
    titles = [layer.title for layer in bench.dock.page.layers.layers]
    assert titles == ["Proposals", "dog 0.80", "cat 0.60"]
    gallery, accuracies = paster.gallery, panel.deck.grades.accuracies
    assert len(accuracies) > 1 and panel.deck.oracle == gallery.pick
    expected = 1 - gallery.search_result.candidates.losses[:, gallery.pick]
    assert accuracies == pytest.approx(expected, abs=0.01)

    answer("ask_to_save", path := tmp_path / "scene.npz")
    bench.exports.candidates()
    paster.settle()
    content = read_candidates(path)
    assert content.details["classes"] == ["cat", "dog"]
    assert np.array_equal(
        content.candidates[0], gallery.search_result.problem.label_map(gallery.labelling(0))
    )
    paster.open(path)
    assert paster.gallery.decision.risks == pytest.approx(gallery.decision.risks, abs=0.01)
    assert panel.deck.grades.accuracies[gallery.pick] == 1
