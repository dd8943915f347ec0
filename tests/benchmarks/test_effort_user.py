"""The simulated user of the effort benchmark."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from benchmarks.accuracy.effort_user import MAX_INTERACTIONS, annotate, next_stroke
from benchmarks.scribble_sets import ScribbleCase
from embr_engine.project.marks import rasterise


def case_of(truth, ignored=None):
    nothing = np.zeros_like(truth)
    return ScribbleCase("drawn", Path(), nothing, truth, nothing if ignored is None else ignored)


@pytest.mark.parametrize("seed", range(30))
def test_a_stroke_lies_in_the_largest_wrong_region_and_has_its_true_side(seed):
    noise = np.random.default_rng(seed).normal(size=(3, 120, 160))
    truth, mask, ignored = ndimage.gaussian_filter(noise, (0, *[2 + seed / 2] * 2)) > 0
    ignored &= seed % 2 == 0
    wrong = (truth & ~mask & ~ignored), (mask & ~truth & ~ignored)
    regions = [
        numbers == number
        for numbers, count in map(ndimage.label, wrong)
        for number in range(1, count + 1)
    ]
    stroke = next_stroke(case_of(truth, ignored), mask)
    stroked = rasterise([stroke], truth.shape) > 0
    assert max(regions, key=np.sum)[stroked].all()
    assert (truth[stroked] == (stroke.ink == "object")).all()


def test_the_user_stops_at_the_goal_or_the_cap():
    truth = np.pad(np.ones((10, 10), bool), 10)
    case = case_of(truth)
    assert len(list(annotate(case, lambda strokes: truth & (len(strokes) >= 3)))) == 3
    assert len(list(annotate(case, lambda strokes: ~truth))) == MAX_INTERACTIONS


def test_a_card_that_finishes_the_job_is_one_interaction():
    truth = np.pad(np.ones((20, 20), bool), 10)
    case = ScribbleCase("", Path(), truth, truth, np.zeros_like(truth))

    class Offering:
        expected = None

        def __call__(self, strokes):
            return np.ones_like(truth)

        def cards(self):
            return [~truth, truth]

        def choose(self, index):
            self.expected = index / 2

    turns = list(annotate(case, Offering()))
    assert [turn.is_choice for turn in turns] == [False, True] and turns[1].expected == 0.5
    assert len(list(annotate(case, Offering(), cards=False))) == MAX_INTERACTIONS
