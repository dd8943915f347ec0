"""An experiment, from its plan to the paper's tables. Every tuned figure is cross-validated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, Progress, no_progress
from embr_engine.base.wording import counted
from embr_engine.base.workers import Workers, core_count
from embr_engine.decision.presets import Preset
from embr_engine.decision.steering import Steering
from embr_engine.decision.tuning import VARIANTS, Variant
from embr_engine.evaluation.corpus import Answers
from embr_engine.evaluation.plan import Plan
from embr_engine.evaluation.study import GridSearch, searches_of
from embr_engine.evaluation.trials import Trials, make_trials
from embr_engine.tasks.cases import Case
from embr_engine.training.resampling import MIN_PHOTOS, Resamples

MAP, UNTUNED, EMBR, ROBUST = "MAP", "EMBR as set", "EMBR", "robust EMBR"
PERTURB, ORACLE = "Perturb-and-MAP", "oracle"
AXES = ("lambda", "temperature", "alpha")


@dataclass(frozen=True, kw_only=True)
class Result:
    """Figures are from 0 to 100, and intervals are 95% of a bootstrap over the photos."""

    method: str
    variant: Variant | None  # None where nothing is tuned
    steering: Steering | None  # as tuned on all the cases
    figure: float
    interval: tuple[float, float]
    gain: float  # over the MAP
    gain_interval: tuple[float, float]  # paired
    mean_of_folds: float  # differs from ``figure`` for a corpus-level measure
    fitted: float  # tuned and measured on the same cases, so too hopeful

    @property
    def tuned(self) -> str:
        return self.variant.tuned if self.variant else ""

    @property
    def settings(self) -> tuple[float, ...]:
        """λ, T, M and α, where there are any."""
        steering = self.steering
        if steering is None:
            return ()
        return steering.diversity, steering.temperature, steering.candidates, steering.alpha


def run_experiment(
    plan: Plan,
    cases: Sequence[Case],
    workers: Workers,
    progress: Progress = no_progress,
) -> "Experiment":
    _check_enough(cases, [])
    grids = [plan.grid] if plan.perturb_grid is None else [plan.grid, plan.perturb_grid]
    searches = [steering for grid in grids for steering in searches_of(grid)]
    trials = make_trials(plan.model, cases, searches, workers, progress)
    _check_enough(trials.cases, trials.failures)
    threads = min(workers.jobs or core_count(), core_count())
    return Experiment(plan, trials, threads, lambda: progress(len(cases), len(cases)))


class Experiment:
    def __init__(self, plan: Plan, trials: Trials, threads: int, checkpoint: Checkpoint) -> None:
        self.plan, self.cases, self.failures = plan, trials.cases, trials.failures
        self.samples = Resamples(trials.cases, plan.folds)
        self.study = GridSearch(plan.grid, trials, self.samples, threads, checkpoint)
        self._perturb_study = plan.perturb_grid and GridSearch(
            plan.perturb_grid, trials, self.samples, threads, checkpoint
        )
        self._plain = replace(plan.variant, robust=False)
        self._instance, self._corpus = plan.instance_measure, plan.model.task.measures[-1]

    @cached_property
    def results(self) -> list[Result]:
        """The MAP, EMBR as it was set, every variant, Perturb-and-MAP and the oracle."""
        study, measure, base = self.study, self.plan.measure, self.plan.grid.base
        results = [self._result(MAP, study, study.corpus.first_candidates())]
        if base.diversity in study.grid.diversities:
            results.append(self._result(UNTUNED, study, study.answers(base, measure), base))
        for method in (EMBR, ROBUST):
            results += [self._tuned(method, study, Variant(n, method == ROBUST)) for n in VARIANTS]
        if self._perturb_study:
            results.append(self._tuned(PERTURB, self._perturb_study, self._plain))
        return [*results, self._result(ORACLE, study, self._oracle(study.grid.counts[-1]))]

    def result(self, method: str, variant: Variant | None = None) -> Result:
        return {(each.method, each.variant): each for each in self.results}[method, variant]

    @property
    def chosen(self) -> Result:
        return self.result(ROBUST if self.plan.variant.robust else EMBR, self.plan.variant)

    @property
    def preset(self) -> Preset:
        plan, chosen = self.plan, self.chosen
        assert chosen.steering is not None
        note = (
            f"{plan.variant.tuned} tuned on {counted(self.samples.photos, 'photo')}. "
            f"Cross-validated {plan.measure_title}: {chosen.figure:.1f}, "
            f"against {self.result(MAP).figure:.1f} for the MAP."
        )
        task, cues = plan.model.task.name, plan.model.cue_kind
        return Preset(task=task, cues=cues, steering=chosen.steering, note=note)

    @cached_property
    def against_m(self) -> dict[str, list[float]]:
        """The figure of each method at each M of the grid, with all else tuned for that M."""
        study, measure, counts = self.study, self.plan.measure, self.plan.grid.counts
        curves = {MAP: [self.result(MAP).figure] * len(counts)}
        for method, source, variant in self._tuned_methods():
            answers = (source.held_out(variant, measure, measure, m) for m in range(len(counts)))
            curves[method] = [100 * source.figure(measure, each) for each in answers]
        return curves | {ORACLE: [100 * study.figure(measure, self._oracle(m)) for m in counts]}

    @cached_property
    def sensitivity(self) -> dict[str, dict[float, float]]:
        """The figure on all the cases as λ, T or α alone leaves its tuned value."""
        grid, place = self.plan.grid, self.study.best(self._plain, self.plan.measure)
        figures = 100 * self.study.figures(self.plan.measure)[-1, :, :, place.candidates]
        curves = (
            (grid.diversities, figures[:, place.temperature, 0]),
            (grid.temperatures, figures[place.diversity, :, 0]),
            (grid.alphas, figures[place.diversity, place.temperature]),
        )
        return {
            axis: dict(zip(values, curve.tolist(), strict=True))
            for axis, (values, curve) in zip(AXES, curves, strict=True)
        }

    @cached_property
    def table_one(self) -> dict[str, dict[str, float]]:
        """Tuned for each kind of measure, and reported by each."""
        study, measures = self.study, (self._corpus, self._instance)
        first = study.corpus.first_candidates()
        table = {MAP: {measure: 100 * study.figure(measure, first) for measure in measures}}
        for tuned_for in measures:
            table[f"tuned for {self.plan.model.task.measure_titles[tuned_for]}"] = {
                name: 100 * study.figure(name, study.held_out(self._plain, tuned_for, name))
                for name in measures
            }
        return table

    def by_case(self) -> dict[str, list[float]]:
        """Each method's instance-level accuracy in each case."""
        study = self.study
        answers = {MAP: (study, study.corpus.first_candidates())}
        for method, source, variant in self._tuned_methods():
            answers[method] = source, source.held_out(variant, self.plan.measure, self._instance)
        answers[ORACLE] = study, self._oracle(study.grid.counts[-1])
        return {
            method: (100 * source.corpus.accuracies(self._instance, found)[0]).tolist()
            for method, (source, found) in answers.items()
        }

    def _tuned_methods(self) -> Iterator[tuple[str, GridSearch, Variant]]:
        yield EMBR, self.study, self._plain
        yield ROBUST, self.study, replace(self._plain, robust=True)
        if self._perturb_study:
            yield PERTURB, self._perturb_study, self._plain

    def _oracle(self, count: int) -> Answers:
        """Among the candidates that EMBR chooses from."""
        diversity = self.study.best(self._plain, self.plan.measure).diversity
        return self.study.corpus.oracle(self._instance, diversity, count)

    def _tuned(self, method: str, study: GridSearch, variant: Variant) -> Result:
        measure = self.plan.measure
        place = study.best(variant, measure)
        answers = study.held_out(variant, measure, measure)
        result = self._result(method, study, answers, study.grid.steering(place))
        return replace(
            result, variant=variant, fitted=100 * float(study.figures(measure)[-1][place])
        )

    def _result(
        self, method: str, study: GridSearch, answers: Answers, steering: Steering | None = None
    ) -> Result:
        measure = self.plan.measure
        figures = 100 * study.corpus.measure(measure, answers, self._weights)[0]
        gains = figures - self._figures_of_map
        by_fold = 100 * study.corpus.measure(measure, answers, self.samples.held_out)
        return Result(
            method=method,
            variant=None,
            steering=steering,
            figure=float(figures[0]),
            interval=_middle(figures[1:]),
            gain=float(gains[0]),
            gain_interval=_middle(gains[1:]),
            mean_of_folds=float(by_fold.mean()),
            fitted=float(figures[0]),
        )

    @cached_property
    def _weights(self) -> np.ndarray:
        """All the cases once, then the resamples."""
        return np.hstack([self.samples.whole, self.samples.bootstrap()])

    @cached_property
    def _figures_of_map(self) -> np.ndarray:
        corpus = self.study.corpus
        return 100 * corpus.measure(self.plan.measure, corpus.first_candidates(), self._weights)[0]


def _middle(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return low, high


def _check_enough(cases: Sequence[Case], failures: Sequence[str]) -> None:
    if (photos := len({case.photo for case in cases})) < MIN_PHOTOS:
        raise EmbrError(
            f"Cross-validation needs at least {MIN_PHOTOS} photos, but has {photos}."
            + (f" {len(failures)} failed, the first with: {failures[0]}" if failures else "")
        )
