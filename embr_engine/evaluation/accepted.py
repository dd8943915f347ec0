"""Tuning on a folder's accepted work, for the window."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from embr_engine.base.wording import counted
from embr_engine.base.workers import OnProgress, Workers
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.presets import Preset
from embr_engine.decision.steering import Steering
from embr_engine.evaluation.accepted_cases import accepted_cases
from embr_engine.evaluation.experiment import MAP, UNTUNED, run_experiment
from embr_engine.evaluation.plan import MEASURE_TITLES, Plan, default_grid
from embr_engine.evaluation.trials import ANSWER, make_trials
from embr_engine.networks.cues import DeepCues
from embr_engine.project.store import Store
from embr_engine.tasks.cases import spaced
from embr_engine.tasks.registry import TASKS, Method

MAX_CASES = 300  # for the window: more would add minutes and change little
MAX_CANDIDATES = 100


@dataclass(frozen=True)
class Tuned:
    preset: Preset
    summary: str
    is_better: bool  # than the steering that was given


def tune_on_accepted(
    store: Store,
    task: str,
    model: Any,
    cues: DeepCues | None,
    steering: Steering,
    on_progress: OnProgress,
) -> Tuned:
    """Tune λ and T, in the calling thread. What was made before a cancel stays in the cache."""
    method = Method(TASKS[task], model, cues)
    cases, _ = accepted_cases(store, method, lambda: on_progress(0, 0))
    cases = spaced(cases, MAX_CASES)
    steering = steering.changed(candidates=min(steering.candidates, MAX_CANDIDATES))
    base = replace(steering, pick="embr", reranker=None)
    measure = method.task.measures[0]
    plan = Plan(method=method, grid=default_grid(method.task, base, alphas=[1]), measure=measure)
    experiment = run_experiment(plan, cases, Workers(), on_progress)
    tuned, first = experiment.chosen.figure, experiment.result(MAP).figure
    now = first if steering.pick == "map" else experiment.result(UNTUNED).figure
    if steering.pick not in PLAIN_PICKS:
        lists = make_trials(method, cases, [steering], Workers(), on_progress).lists[steering]
        now = 100 * float(np.mean([arrays[ANSWER + measure] for arrays in lists]))
    is_better = round(tuned, 1) > round(now, 1)
    summary = (
        f"On {counted(experiment.samples.photos, 'accepted photo')}, each left out of its own "
        f"tuning, plain EMBR’s tuned settings average {tuned:.1f} in {MEASURE_TITLES[measure]}. "
        f"The current ones reach {now:.1f}, and the first candidate alone {first:.1f}."
    )
    return Tuned(experiment.preset, summary, is_better)
