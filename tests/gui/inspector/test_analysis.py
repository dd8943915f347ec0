"""The sums behind the plots, against the decision itself."""

from dataclasses import replace

import numpy as np
import pytest

from embr_engine.decision.candidates import Candidates
from embr_engine.decision.risk import decide
from embr_engine.tasks.masks.defaults import default_steering
from embr_gui.inspector.plots.plane import winners
from embr_gui.inspector.plots.scatter import lay_out


@pytest.mark.parametrize("seed", range(12))
def test_each_cell_of_the_plane_holds_the_pick_at_its_settings(seed):
    random = np.random.default_rng(seed)
    sequence = np.r_[np.arange(6), random.integers(0, 6, 5)]
    losses = random.integers(1, 5, (6, 6)) / 4 * (1 - np.eye(6))  # asymmetric, and full of ties
    candidates = Candidates(np.arange(6), sequence, random.normal(size=6)[sequence], losses)
    allowed = np.r_[True, random.random(5) < 0.8]
    temperatures, alphas = [0, 0.1, 1, np.inf], [0.1, 0.5, 1]
    cards = winners(candidates, allowed[sequence[:9]], temperatures, alphas, lambda: None)
    for (row, column), card in np.ndenumerate(cards):
        settings = {"temperature": temperatures[column], "alpha": alphas[row], "candidates": 9}
        decision = decide(candidates, replace(default_steering(), **settings), allowed)
        assert card == sequence[decision.pick]


@pytest.mark.parametrize("count", [1, 2, 3, 20])
def test_losses_that_fit_a_plane_are_mapped_to_scale(count):
    points = np.random.default_rng(count).random((count, 2)) / 2
    losses = np.linalg.norm(points[:, None] - points, axis=2)
    places = lay_out(losses, lambda: None)
    assert np.linalg.norm(places[:, None] - places, axis=2) == pytest.approx(losses, abs=1e-6)
