"""Our scribble tool as the window drives it, for the simulated user."""

import time

import numpy as np

from benchmarks.accuracy.effort_user import GOAL, MAX_INTERACTIONS, Turn, annotate
from benchmarks.scribble_sets import ScribbleCase
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.resample import resize_mask
from embr_engine.project.marks import Stroke, rasterise
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem

CARDS = 8


class Ours:
    def __init__(self, photo: PreparedPhoto, is_map: bool = False) -> None:
        self._photo, self._is_map = photo, is_map
        self._shown: np.ndarray | None = None

    def __call__(self, strokes: tuple[Stroke, ...]) -> np.ndarray:
        hints = Hints(rasterise(strokes, self._photo.shape), shown=self._shown)
        problem = build_problem(self._photo, hints)
        self._problem = problem = zoomed_problem(problem) or problem
        if self._is_map:
            labelling = problem.open_solver().solve()
        else:
            steering = default_steering(None, self._photo.cues is not None)
            found, decision = settle(problem, find_candidates(problem, steering), steering)
            safest = sorted(decision.groups(), key=lambda group: group.risk)[:CARDS]
            self._cards = found.labellings[[group.labelling for group in safest]]
            labelling = found[decision.pick]
        self._shown = problem.refine(labelling)
        return self._shown

    def choose(self, case: ScribbleCase) -> Turn:
        """What the best-looking of the least risky cards would give. Nothing changes."""
        coarse = (resize_mask(self._problem.coarse_mask(c), case.truth.shape) for c in self._cards)
        card = self._cards[np.argmax([case.iou(mask) for mask in coarse])]
        start = time.process_time()
        mask = self._problem.refine(card)
        return Turn(case.iou(mask), time.process_time() - start)


def turns_with_cards(case: ScribbleCase, ours: Ours) -> tuple[list[Turn], list[Turn]]:
    """With the pick alone, and for a user who chooses a card as soon as one finishes the job."""
    turns, with_cards = [], None
    for turn in annotate(case, ours):
        turns.append(turn)
        may_choose = with_cards is None and turn.iou < GOAL and len(turns) < MAX_INTERACTIONS
        if may_choose and (choice := ours.choose(case)).iou >= GOAL:
            with_cards = [*turns, choice]
    return turns, with_cards or turns
