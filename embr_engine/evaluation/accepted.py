"""Tuning on a folder's accepted work, for the window."""

from dataclasses import dataclass, replace

import numpy as np

from embr_engine.base.progress import Progress, in_stage
from embr_engine.base.wording import counted
from embr_engine.base.workers import Workers
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.presets import Preset
from embr_engine.decision.steering import Steering
from embr_engine.evaluation.data_sets import accepted_cases
from embr_engine.evaluation.experiment import MAP, UNTUNED, run_experiment
from embr_engine.evaluation.plan import Plan, default_grid
from embr_engine.evaluation.trials import ANSWER, make_trials
from embr_engine.project.store import Store
from embr_engine.tasks.cases import spaced
from embr_engine.tasks.task import Model

MAX_CASES = 300  # for the window: more would add minutes and change little
MAX_CANDIDATES = 100


@dataclass(frozen=True)
class Tuned:
    preset: Preset
    summary: str
    is_better: bool  # than the steering that was given


def tune_on_accepted(
    store: Store,
    model: Model,
    steering: Steering,
    progress: Progress,
) -> Tuned:
    """Tune λ and T, in the calling thread. What was made before a cancel stays in the cache."""
    cases, _ = accepted_cases(store, model, in_stage(progress, "Reading labels"))
    cases = spaced(cases, MAX_CASES)
    steering = steering.changed(candidates=min(steering.candidates, MAX_CANDIDATES))
    base = replace(steering, pick="embr", reranker=None)
    measure = model.task.measures[0]
    plan = Plan(model=model, grid=default_grid(model.task, base, alphas=[1]), measure=measure)
    experiment = run_experiment(plan, cases, Workers(), progress)
    tuned, first = experiment.chosen.figure, experiment.result(MAP).figure
    now = first if steering.pick == "map" else experiment.result(UNTUNED).figure
    if steering.pick not in PLAIN_PICKS:
        lists = make_trials(model, cases, [steering], Workers(), progress).lists[steering]
        now = 100 * float(np.mean([arrays[ANSWER + measure] for arrays in lists]))
    is_better = round(tuned, 1) > round(now, 1)
    summary = (
        f"On {counted(experiment.samples.photos, 'accepted photo')}, each left out of its own "
        f"tuning, plain EMBR’s tuned settings average {tuned:.1f} in {plan.measure_title}. "
        f"The current ones reach {now:.1f}, and the first candidate alone {first:.1f}."
    )
    return Tuned(experiment.preset, summary, is_better)
