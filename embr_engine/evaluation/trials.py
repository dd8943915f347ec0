"""The candidates of every case at every λ, judged by the truth: the slow part, made once."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, recall, remember
from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, Progress, no_progress
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.decision.candidates import find_candidates
from embr_engine.decision.picking import settle
from embr_engine.decision.picks import PLAIN_PICKS
from embr_engine.decision.steering import Steering
from embr_engine.imaging.clips import photo_digest
from embr_engine.imaging.image import load_image
from embr_engine.tasks.cases import Case, Labels
from embr_engine.tasks.task import Model

MAX_GIGABYTES = 4  # of loss matrices, which are all held in memory

FEATURE, ANSWER = "feature:", "answer:"


@dataclass(frozen=True, eq=False)
class Trials:
    """For each steering and each case: ``sequence``, ``scores``, ``losses`` and the ``Facts``.

    The paper's picks can be worked out from those. Any other brings the facts of its own
    answer, under names that start with ANSWER, and the re-ranker's features.
    """

    cases: list[Case]
    lists: dict[Steering, list[Arrays]]
    failures: list[str]  # of the cases that are left out


def make_trials(
    model: Model,
    cases: Sequence[Case],
    steerings: Sequence[Steering],
    workers: Workers,
    progress: Progress = no_progress,
) -> Trials:
    """Only what is not in the cache is made, so an interrupted run goes on where it stopped."""
    gigabytes = len(cases) * sum(8 * each.candidates**2 for each in steerings) / 1e9
    if gigabytes > MAX_GIGABYTES:
        raise EmbrError(
            f"The losses of {len(cases):,} cases would take {gigabytes:,.1f} GB, past the limit of "
            f"{MAX_GIGABYTES} GB. Use fewer cases, candidates or values of lambda."
        )
    finished = 0

    def report(done: int = 0, total: int = 0, stage: str = "") -> None:
        nonlocal finished
        finished = max(finished, done)
        progress(finished, len(cases))
        time.sleep(0)  # a graph cut holds the GIL, which a window's thread may be waiting for

    search = partial(_search, model, report if workers.stay_here else no_progress)
    make = partial(_recall_or_make, model.fingerprint(), search, steerings)
    kept, failures = workers.collect([partial(make, case) for case in cases], report)
    lists = {each: [found[n] for found in kept.values()] for n, each in enumerate(steerings)}
    return Trials([cases[index] for index in kept], lists, failures)


def _recall_or_make(
    model_key: str,
    search: Callable[..., list[Arrays]],
    steerings: Sequence[Steering],
    case: Case,
    compute: Compute,
) -> list[Arrays]:
    labels = case.read_labels()
    case_key = model_key, photo_digest(case.photo), fingerprints.of_value(labels)
    keys = [cache_key("trial", *case_key, *_what_matters(s)) for s in steerings]
    wanted = dict(zip(keys, steerings, strict=True))
    found = {key: arrays for key in wanted if (arrays := recall(key)) is not None}
    if missing := {key: steering for key, steering in wanted.items() if key not in found}:
        job = partial(search, load_image(case.photo), labels, list(missing.values()))
        with naming(case.photo):
            found.update(zip(missing, compute(job), strict=True))
        for key in missing:
            remember(key, found[key])
    return [found[key] for key in keys]


def _what_matters(steering: Steering) -> tuple:
    is_plain = steering.pick in PLAIN_PICKS
    return (steering.search_key, steering.candidates) if is_plain else (steering,)


def _search(
    model: Model,
    checkpoint: Checkpoint,
    image: np.ndarray,
    labels: Labels,
    steerings: Sequence[Steering],
) -> list[Arrays]:
    problem, judge = labels.set_up(image, model)
    lists: list[Arrays] = []
    for steering in steerings:
        found = find_candidates(problem, steering, checkpoint)
        arrays = {"sequence": found.sequence, "scores": found.scores, "losses": found.losses}
        arrays |= judge(found.labellings)
        if steering.pick not in PLAIN_PICKS:
            weighed, decision = settle(problem, found, steering)
            answer = judge(weighed[decision.pick][None])
            arrays |= {ANSWER + name: values for name, values in answer.items()}
            assert found.features is not None
            arrays |= {FEATURE + name: values for name, values in found.features().items()}
        lists.append(arrays)
    return lists
