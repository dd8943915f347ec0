"""Grid search with cross-validation, over one generator's candidates."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.steering import Steering
from embr_engine.decision.tuning import Grid, Place, Variant
from embr_engine.evaluation.corpus import Answers, Corpus
from embr_engine.evaluation.trials import Trials
from embr_engine.training.resampling import Resamples


def searches_of(grid: Grid) -> list[Steering]:
    """The lists of candidates that a grid needs."""
    longest = grid.base.changed(candidates=grid.counts[-1])
    return [longest.changed(diversity=diversity) for diversity in grid.diversities]


class GridSearch:
    def __init__(
        self,
        grid: Grid,
        trials: Trials,
        samples: Resamples,
        threads: int = 1,
        checkpoint: Checkpoint = no_progress,
    ) -> None:
        self.grid, self.samples = grid, samples
        self.corpus = Corpus([trials.lists[steering] for steering in searches_of(grid)])
        self._threads, self._checkpoint = threads, checkpoint
        self._figures: dict[str, np.ndarray] = {}

    def figures(self, measure: str) -> np.ndarray:
        """(F + 1)×λ×T×M×α: without each of the F folds in turn, and last on all the cases."""
        if measure not in self._figures:
            self._figures[measure] = self._sweep(measure)
        return self._figures[measure]

    def best(self, variant: Variant, measure: str) -> Place:
        """By all the cases: the setting to use, though its own figure there is too hopeful."""
        return variant.choose(self.figures(measure)[-1])

    def held_out(
        self, variant: Variant, tuned_for: str, measure: str, count: int | None = None
    ) -> Answers:
        """Each fold's answers at the setting that did best on the other folds.

        ``count`` holds M at the value of that index.
        """
        places = (variant.choose(figures, count) for figures in self.figures(tuned_for)[:-1])
        answers = [self.answers(self.grid.steering(place), measure) for place in places]
        return self.corpus.spliced(answers, self.samples.fold_of)

    def answers(self, steering: Steering, measure: str) -> Answers:
        """Its λ is one of the grid's."""
        diversity = self.grid.diversities.index(steering.diversity)
        return self.corpus.decisions(
            measure, diversity, steering.temperature, [steering.candidates], [steering.alpha]
        )

    def figure(self, measure: str, answers: Answers) -> float:
        return float(self.corpus.measure(measure, answers, self.samples.whole)[0, 0])

    def _sweep(self, measure: str) -> np.ndarray:
        grid = self.grid

        def at(setting: tuple[int, float]) -> np.ndarray:
            answers = self.corpus.decisions(measure, *setting, grid.counts, grid.alphas)
            return self.corpus.measure(measure, answers, self.samples.training)

        settings, figures = product(range(len(grid.diversities)), grid.temperatures), []
        with single_threaded_blas(), ThreadPoolExecutor(self._threads) as threads:
            try:
                for block in threads.map(at, settings):
                    figures.append(block)
                    self._checkpoint()
            finally:
                threads.shutdown(cancel_futures=True)
        return np.moveaxis(np.reshape(figures, (*grid.shape, -1)), -1, 0)
