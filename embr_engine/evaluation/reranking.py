"""Learning a re-ranker from cases whose truth is known, or from a user's own choices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embr_engine.base.cache import Arrays
from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, in_stage
from embr_engine.base.wording import counted
from embr_engine.base.workers import Workers
from embr_engine.decision.candidates import Candidates
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import shipped_reranker
from embr_engine.decision.risk import weigh
from embr_engine.decision.steering import Steering
from embr_engine.evaluation.accepted import MAX_CANDIDATES, MAX_CASES
from embr_engine.evaluation.data_sets import accepted_cases
from embr_engine.evaluation.trials import FEATURE, make_trials
from embr_engine.project.store import Store
from embr_engine.tasks.cases import Case, spaced
from embr_engine.tasks.task import Model
from embr_engine.training.ranking_svm import Ranked, fit_ranking
from embr_engine.training.resampling import MIN_PHOTOS

FOLDS = 5
COST = 3.0


class RankingSample(NamedTuple):
    photo: int  # the samples of one photo stay in one fold
    ranked: Ranked
    sequence: np.ndarray
    losses: np.ndarray

    def accuracy(self, weights: np.ndarray, steering: Steering) -> float:
        """Of EMBR's pick, when these weights of the features give the scores."""
        scores = (self.ranked.features @ weights)[self.sequence]
        listed = Candidates(self.ranked.features, self.sequence, scores, self.losses)
        pick = weigh(listed, steering.temperature, steering.alpha).pick
        return float(self.ranked.accuracies[self.sequence[pick]])


@dataclass(frozen=True)
class LearnedReranker:
    reranker: Reranker
    summary: str
    is_better: bool  # than the shipped one, on photos that it had not learned from
    failures: tuple[str, ...] = ()  # of the cases that were left out


def learn_from_choices(
    store: Store,
    model: Model,
    steering: Steering,
    progress: Progress,
) -> LearnedReranker:
    """From a folder's chosen and accepted answers, in the calling thread."""
    reading = in_stage(progress, "Reading labels")
    cases, _ = accepted_cases(store, model, reading, chosen_too=True)
    steering = steering.changed(candidates=min(steering.candidates, MAX_CANDIDATES))
    return learn_reranker(model, spaced(cases, MAX_CASES), steering, Workers(), progress)


def learn_reranker(
    model: Model,
    cases: Sequence[Case],
    steering: Steering,
    workers: Workers,
    progress: Progress,
) -> LearnedReranker:
    """It starts from the shipped one, so that a few cases move it only a little."""
    task, cues, measure = model.task.name, model.cue_kind, model.task.measures[0]
    shipped = shipped_reranker(task, cues)
    steering = steering.changed(pick="rerank-embr", reranker=shipped)
    trials = make_trials(model, cases, [steering], workers, progress)
    if (photos := len({case.photo for case in trials.cases})) < MIN_PHOTOS:
        raise EmbrError(
            f"A re-ranker needs at least {MIN_PHOTOS} photos to learn from, and there are "
            f"{photos}. {' '.join(trials.failures[:1])}".strip()
        )
    names, samples = samples_of(trials.cases, trials.lists[steering], measure)
    prior = np.array([dict(shipped.weights).get(name, 0.0) for name in names])
    first, before, after = 100 * np.mean(
        [
            (
                sample.ranked.accuracies[0],
                sample.accuracy(prior, steering),
                sample.accuracy(weights, steering),
            )
            for sample, weights in left_out_in_turn(samples, prior)
        ],
        axis=0,
    )
    summary = (
        f"On {counted(photos, 'photo')}, each left out of its own training, re-ranked EMBR "
        f"averages {after:.1f} in {model.task.measure_titles[measure]} with the new re-ranker, and "
        f"{before:.1f} with the shipped one. The first candidate alone reaches {first:.1f}."
    )
    weights = tuple(zip(names, fitted(samples, prior).tolist(), strict=True))
    reranker = Reranker(task=task, cues=cues, weights=weights)
    return LearnedReranker(
        reranker, summary, round(after, 1) > round(before, 1), tuple(trials.failures)
    )


def samples_of(
    cases: Sequence[Case], lists: Sequence[Arrays], measure: str
) -> tuple[list[str], list[RankingSample]]:
    """The names of the features, and a sample for each case.

    A case on which the deep cues had no say lacks their features, and gets 0 for each.
    """
    keys = sorted({key for arrays in lists for key in arrays if key.startswith(FEATURE)})
    photos = {photo: n for n, photo in enumerate(dict.fromkeys(case.photo for case in cases))}
    samples = [
        RankingSample(
            photos[case.photo],
            Ranked(
                np.column_stack([arrays.get(key, np.zeros(len(arrays[measure]))) for key in keys]),
                arrays[measure],
            ),
            arrays["sequence"],
            arrays["losses"],
        )
        for case, arrays in zip(cases, lists, strict=True)
    ]
    return [key.removeprefix(FEATURE) for key in keys], samples


def fitted(samples: Sequence[RankingSample], prior: np.ndarray, cost: float = COST) -> np.ndarray:
    """The SVM's weights, scaled so that scores spread as the prior's do and the same T suits."""
    lists = [sample.ranked for sample in samples]
    # The prior is in units of T, and the SVM's margin is 1.
    scored = [Ranked(each.features @ prior[:, None], each.accuracies) for each in lists]
    weights = fit_ranking(lists, cost, prior * fit_ranking(scored, cost, np.zeros(1)).clip(0))
    new, old = (score_spread(samples, each) for each in (weights, prior))
    return weights * old / new if new > 0 else prior


def score_spread(samples: Sequence[RankingSample], weights: np.ndarray) -> float:
    return float(np.mean([(sample.ranked.features @ weights).std() for sample in samples]))


def left_out_in_turn(
    samples: Sequence[RankingSample], prior: np.ndarray, cost: float = COST
) -> list[tuple[RankingSample, np.ndarray]]:
    """Each sample, with weights that were fitted without its photo."""
    folds = {
        fold: fitted([each for each in samples if each.photo % FOLDS != fold], prior, cost)
        for fold in {sample.photo % FOLDS for sample in samples}
    }
    return [(sample, folds[sample.photo % FOLDS]) for sample in samples]
