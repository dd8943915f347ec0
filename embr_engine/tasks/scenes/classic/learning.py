"""A classic scorer from labelled photos."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from embr_engine.base.cache import cache_key, cached
from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.mask_measures import mean_iou
from embr_engine.tasks.scenes.classic.pooling import describe_segments, folded
from embr_engine.tasks.scenes.classic.proposing import CACHE_VERSION, described_proposals
from embr_engine.tasks.scenes.classic.regression import FeatureStore, Regression
from embr_engine.tasks.scenes.classic.scoring import emphasis, features_of, in_context
from embr_engine.tasks.scenes.greedy import GreedySolver
from embr_engine.tasks.scenes.proposals import Proposals, object_overlaps
from embr_engine.tasks.scenes.scorer import Scorer
from embr_engine.tasks.scenes.training_set import TrainingSample, TrainingSet

THRESHOLD_SHARES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # of the typical best score of a class in view
DEFAULT_THRESHOLD, RISE = 0.25, 0.03
_TIE = 0.005  # of mean IoU

FOLDS = 4
MAX_TRIALS = 600  # photos that the threshold is chosen on
_MAX_TRUE_SEGMENTS = 50  # of one photo
_PHOTOS_FOR_CENTRE = 40
_TRUSTED_CORRELATION = 0.5
_TRUE_QUALITY = 0.7  # what the ranker might say of a true object


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    members: np.ndarray  # K×N
    counts: np.ndarray  # N×(1+C): each region's pixels of the background and of each class
    scores: np.ndarray  # K×C


@dataclass(frozen=True, eq=False)
class ScoreScaling:
    scales: np.ndarray
    threshold: float
    mean_iou: float  # of the MAP on the trials


def calibrate(trials: list[HeldOutScores]) -> ScoreScaling:
    """Regression shrinks the scores of a rare class, which would then never be pasted.

    So each class is raised until, in as many photos as have it, its best score averages the same.
    """
    peaks = -np.sort([-trial.scores.max(axis=0) for trial in trials], axis=0)
    photos = np.sum([trial.counts[:, 1:].any(axis=0) for trial in trials], axis=0).clip(1)
    typical = (peaks.cumsum(axis=0)[photos - 1, np.arange(len(photos))] / photos).clip(0.05)
    level = float(max(typical.max(), DEFAULT_THRESHOLD))
    # A class of one photo was unknown whenever it was there.
    scales = np.where(photos > 1, level / typical, 1).astype(np.float32)
    ious = np.array([_accuracy(trials, scales, level * share) for share in THRESHOLD_SHARES])
    good = np.flatnonzero(ious >= ious.max() - _TIE)
    middle = good[len(good) // 2]
    return ScoreScaling(scales, level * THRESHOLD_SHARES[middle], float(ious[middle]))


def _accuracy(trials: list[HeldOutScores], scales: np.ndarray, threshold: float) -> float:
    confusion = np.zeros((len(scales) + 1,) * 2)
    for trial in trials:
        table = np.column_stack(
            [np.full(len(trial.scores), threshold), in_context(trial.scores * scales)]
        )
        weighted = trial.members * (trial.counts.sum(axis=1) + 1e-3)
        shares = weighted / weighted.sum(axis=1, keepdims=True)
        painted = np.zeros(len(trial.counts), int)
        labelling = GreedySolver(table, shares, painted > 0, RISE).solve()
        pasted = np.flatnonzero(labelling)
        for index in pasted[table[pasted, labelling[pasted]].argsort()]:
            painted[trial.members[index]] = labelling[index]
        np.add.at(confusion, painted, trial.counts)
    unions = confusion.sum(axis=0) + confusion.sum(axis=1) - confusion.diagonal()
    return float(mean_iou(confusion.diagonal()[None], unions[None])[0])


class _Study(NamedTuple):
    """Of one photo. The last three have a row for each proposal, and then for each true object."""

    members: np.ndarray
    counts: np.ndarray
    descriptors: np.ndarray
    qualities: np.ndarray
    targets: np.ndarray


def learn_classic(training_set: TrainingSet) -> tuple[Scorer, float | None]:
    """Also the mean IoU on photos that were left out in turn, if there are enough for that."""
    known: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    qualities, overlaps = [], []
    studies = (_study(sample, len(training_set.classes)) for sample in training_set.samples())
    first = list(islice(studies, _PHOTOS_FOR_CENTRE))
    centre = np.mean([folded(study.descriptors).mean(axis=0) for study in first], axis=0)
    with FeatureStore(training_set.checkpoint) as rows:
        for members, counts, descriptors, quality, targets in chain(first, studies):
            qualities.append(quality)
            overlaps.append(targets[: len(members)].max(axis=1))
            if len(rows.counts) * MAX_TRIALS % len(training_set) < MAX_TRIALS:  # evenly spread
                known[len(rows.counts)] = members, counts
            rows.append(features_of(descriptors, centre), targets)
        trust = _ranker_trust(qualities, overlaps)
        rows.factors = [emphasis(quality, trust) for quality in qualities]
        photos = len(rows.counts)
        folds = [range(start, photos, FOLDS) for start in range(FOLDS) if photos >= FOLDS]
        training_set.report("Learning", 0, len(folds) + 2)
        regression, trials = Regression(rows), []
        for done, fold in enumerate(folds, 1):
            training_set.report("Learning", done, len(folds) + 2)
            weights, blocks = regression.fit(fold), [block for block in fold if block in known]
            for block, (features, _) in zip(blocks, rows.read(blocks), strict=True):
                members, counts = known[block]
                trials.append(HeldOutScores(members, counts, features[: len(members)] @ weights))
        training_set.report("Learning", len(folds) + 1, len(folds) + 2)
        weights = regression.fit()
        training_set.report("Learning", len(folds) + 2, len(folds) + 2)
    scorer = replace(
        training_set.scorer(weights, DEFAULT_THRESHOLD, RISE), ranker_trust=trust, centre=centre
    )
    if not trials:
        return scorer, None
    with single_threaded_blas():
        found = calibrate(trials)
    return replace(
        scorer, weights=weights * found.scales, threshold=found.threshold
    ), found.mean_iou


def _ranker_trust(qualities: list[np.ndarray], overlaps: list[np.ndarray]) -> float:
    """From 0 to 1: how well the ranker, which knows everyday things, knows these objects."""
    guessed = np.concatenate([q[: len(o)] for q, o in zip(qualities, overlaps, strict=True)])
    true = np.concatenate(overlaps)
    if not (guessed.std() and true.std()):
        return 0.0
    return float(np.clip(np.corrcoef(guessed, true)[0, 1] / _TRUSTED_CORRELATION, 0, 1))


def _study(sample: TrainingSample, classes: int) -> _Study:
    proposals, qualities, descriptors = described_proposals(sample.working_image)
    count = len(sample.object_classes)
    ious = object_overlaps(proposals.members, proposals.label_counts(sample.objects, count + 1))
    areas = np.bincount(sample.objects[sample.objects > 0], minlength=count + 1)[1:]
    shown = np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), _MAX_TRUE_SEGMENTS)]
    if len(shown):
        descriptors = np.vstack([descriptors, _describe_objects(sample, shown)])
        qualities = np.append(qualities, np.full(len(shown), _TRUE_QUALITY))
        ious = np.vstack([ious, shown[:, None] == np.arange(count)])
    targets = np.zeros((classes, len(ious)), np.float32)
    np.maximum.at(targets, sample.object_classes - 1, ious.T)
    counts = proposals.label_counts(sample.class_map, classes + 1)
    return _Study(proposals.members, counts, descriptors, qualities, targets.T)


def _describe_objects(sample: TrainingSample, shown: np.ndarray) -> np.ndarray:
    image, regions = sample.working_image, np.zeros(len(sample.object_classes) + 2, np.int16)
    regions[shown + 1] = 1 + np.arange(len(shown))
    segments = Proposals(regions[sample.objects], np.eye(len(shown) + 1, dtype=bool)[1:])
    key = cache_key("paste objects", CACHE_VERSION, image, segments.regions)
    with single_threaded_blas():
        return cached(key, lambda: {"rows": describe_segments(image, segments)})["rows"]
