"""Our mask tool as the window drives it, for the simulated user."""

import time

import numpy as np

from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.cards import Card, cards_for
from embr_engine.decision.picking import settle
from embr_engine.decision.rating import rate
from embr_engine.imaging.hints import Hints
from embr_engine.project.marks import Stroke, rasterise
from embr_engine.tasks.masks.defaults import default_steering
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.problem import build_problem
from embr_engine.tasks.masks.zoom import zoomed_problem


class Ours:
    def __init__(self, photo: PreparedPhoto) -> None:
        self._photo = photo
        self._steering = default_steering(None, photo.cues is not None)
        self._shown: np.ndarray | None = None
        self._is_chosen = False
        self._masks: dict[int, np.ndarray] = {}
        self._strokes: tuple[Stroke, ...] = ()
        self.seconds = 0.0  # of processor time, for the latest cards without the zoomed pass
        self.offered: list[Card] = []
        self.expected: float | None = None

    def __call__(self, strokes: tuple[Stroke, ...]) -> np.ndarray:
        if strokes != self._strokes:
            marks, self._strokes = rasterise(strokes, self._photo.shape), strokes
            self.solve(Hints(marks, shown=self._shown, is_chosen=self._is_chosen))
        self._shown = self.card(0)
        return self._shown

    def solve(self, hints: Hints) -> None:
        start = time.process_time()
        problem, steering = build_problem(self._photo, hints), self._steering
        self.seconds = time.process_time() - start
        self._problem = problem = zoomed_problem(problem) or problem
        start = time.process_time()
        self._settled = settle(problem, find_candidates(problem, steering), steering)
        self.offered, self._masks = cards_for(problem, steering, *self._settled), {}
        self.seconds += time.process_time() - start
        self.expected = rate(problem, steering, *self._settled).accuracy

    def card(self, index: int) -> np.ndarray:
        if index not in self._masks:
            labelling = self._settled[0].labellings[self.offered[index].labelling]
            self._masks[index] = self._problem.refine(labelling)
        return self._masks[index]

    def cards(self) -> list[np.ndarray]:
        return [self.card(index) for index in range(len(self.offered))]

    def outline(self, index: int) -> float | None:
        """A card's expected IoU once it is chosen."""
        chosen = self.offered[index].labelling
        return rate(self._problem, self._steering, *self._settled, chosen).accuracy

    def choose(self, index: int) -> None:
        self._shown, self._is_chosen, self.expected = self.card(index), True, self.outline(index)
