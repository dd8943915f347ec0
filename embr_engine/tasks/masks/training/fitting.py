"""A labelled case as the learners see it, and the two ways to fit a CRF's weights to such cases.

Both fits are convex, and held near the hand-set weights.
A round asks each sample for M diverse rivals to its target, and fits to all the rivals so far.
Diverse cutting planes: Guzman-Rivera, Kohli and Batra, AISTATS 2013.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import numpy as np
from scipy.optimize import minimize

from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.decision.generators import GENERATORS
from embr_engine.imaging.clips import photo_digest
from embr_engine.imaging.image import load_image
from embr_engine.tasks.cases import Case
from embr_engine.tasks.masks.evaluation import MaskLabels, MaskTruth
from embr_engine.tasks.masks.problem import MaskProblem
from embr_engine.tasks.masks.terms import CUE_TERMS, HAND_SET, Terms
from embr_engine.tasks.masks.zoom import ZoomedProblem
from embr_engine.tasks.task import Model
from embr_engine.training.ssvm import SparseFeatures, StructuredSvm

_PULL_OF_TRUTH = 1.0  # on each variable of the target, against hand-set gains of up to 1
_MIN_OBJECT = 5  # in variables

MAX_ROUNDS = 50
TOLERANCE = 1e-3  # as a share of the objective

# Chosen by cross-validation on the tuning half. A cost is that of one sample.
SVM_COST, SVM_MARGIN, SVM_DIVERSITY = 0.01, 0.5, 0.03
LIKELIHOOD_COST, LIKELIHOOD_TEMPERATURE, LIKELIHOOD_DIVERSITY = 0.01, 10.0, 0.2

_FLOORS = np.where(np.arange(len(HAND_SET)) < len(CUE_TERMS), -np.inf, 0)
_MAX_PASSES = 2000
_BYTES_A_PLANE = 9 * len(HAND_SET)


class CrfSample:
    """Scores and losses are in percent of the object's size, so that all objects count alike.

    The loss is the area that is wrong. That is near 1 − IoU, and a graph cut can maximise it.
    """

    def __init__(self, terms: Terms, truth: MaskTruth, has_strokes: bool = True) -> None:
        self.terms, self._truth, self.has_strokes = terms, truth, has_strokes
        variable = truth.areas[:-2].sum() / len(terms.sizes) + 1e-9
        self._harm = truth.areas[:-2] @ (1, -1) / variable  # of calling each variable the object
        # Some true masks have parts that no cue sees, and a few of those would decide the weights.
        # So the target is the mask that the hand-set model finds when it is pulled to the truth.
        target = self._best(HAND_SET, -_PULL_OF_TRUTH * self._harm)
        union = truth.overlaps(self._best(HAND_SET)[None])[0, 1, 1]
        self._scale = 100 / max(union / variable, _MIN_OBJECT)
        self._of_target = self._describe(target)

    def accuracy(self, weights: np.ndarray) -> float:
        """The IoU of the MAP's coarse mask."""
        return float(self._truth.accuracies(self._best(weights)[None])[0])

    def rivals(
        self, weights: np.ndarray, count: int, diversity: float, margin: float = 0.0
    ) -> np.ndarray:
        """A row for each distinct one of ``count`` diverse masks, by score + margin × loss."""
        crf = self.terms.crf(weights, margin * self._harm)
        masks = cast(Iterable[np.ndarray], GENERATORS["divmbest"].run(crf, diversity, 0))
        distinct = {mask.tobytes(): mask for mask in islice(masks, count)}.values()
        return np.array([self.against_target(mask) for mask in distinct])

    def against_target(self, mask: np.ndarray) -> np.ndarray:
        """The mask's joint features and last its loss, each less the target's."""
        return self._describe(mask) - self._of_target

    def _best(self, weights: np.ndarray, bonus: np.ndarray | float = 0.0) -> np.ndarray:
        return self.terms.crf(weights, bonus).open_solver().solve()

    def _describe(self, mask: np.ndarray) -> np.ndarray:
        return self._scale * np.append(self.terms.joint_features(mask), self._harm[mask].sum())


def make_samples(
    model: Model, cases: Sequence[Case], workers: Workers, progress: Progress
) -> tuple[dict[Case, CrfSample], list[str]]:
    """And a message for each case that is left out. The model's settings are a ``LearnedModel``.

    The slow part is cached, so an interrupted run goes on where it stopped.
    """
    make = partial(_recall_or_make, model, model.fingerprint())
    samples, failures = workers.collect([partial(make, case) for case in cases], progress)
    return {cases[index]: sample for index, sample in samples.items()}, failures


def _recall_or_make(model: Model, model_key: str, case: Case, compute: Compute) -> CrfSample:
    def make() -> Arrays:
        job = partial(_measure, model, load_image(case.photo), labels)
        with naming(case.photo):
            return compute(job)

    labels = cast(MaskLabels, case.read_labels())
    inputs = photo_digest(case.photo), fingerprints.of_value(labels)
    arrays = dict(cached(cache_key("sample", model_key, *inputs), make))
    truth = MaskTruth(arrays.pop("areas"))
    return CrfSample(Terms(**arrays), truth, bool(labels.hints.marks.any()))


def _measure(model: Model, image: np.ndarray, labels: MaskLabels) -> Arrays:
    if not labels.mask.any():
        raise EmbrError("its true mask is empty.")
    problem = cast(MaskProblem, labels.set_up(image, model)[0])
    areas = MaskTruth.of(problem, labels.mask, labels.ignored).areas
    if isinstance(problem, ZoomedProblem):
        # What lies outside the crop is background whatever the weights, as a marked pixel is.
        areas[-2] += areas[-3]
        problem, areas = problem.close_up, np.delete(areas, -3, axis=0)
    if problem.terms is None:
        raise EmbrError("its strokes mark no object.")
    return {**vars(problem.terms), "areas": areas}


class Fit(NamedTuple):
    weights: np.ndarray
    objective: float
    rounds: int


Checkpoint = Callable[[], None]


def fit_ssvm(samples: Sequence[CrfSample], planes: int, checkpoint: Checkpoint) -> Fit:
    """Each target must beat every mask by a margin that grows with that mask's loss.

    The first rival is the most violated one, so the objective is exact. The rounds end when it
    meets the SVM's lower bound.
    """
    starts, random = np.arange(len(HAND_SET)), np.random.default_rng(0)
    max_bytes = _BYTES_A_PLANE * len(samples) * (planes + 2 * len(HAND_SET))
    svm = StructuredSvm(_FLOORS, np.ones_like(starts), SVM_COST, max_bytes, HAND_SET)
    best = Fit(HAND_SET, math.inf, 0)
    for finished in range(1, MAX_ROUNDS + 1):
        weights, objective = svm.weights.astype(float), svm.regulariser
        for index, sample in enumerate(samples):
            checkpoint()
            rivals = sample.rivals(weights, planes, SVM_DIVERSITY, SVM_MARGIN)
            objective += SVM_COST * rivals[0] @ np.append(weights, SVM_MARGIN)
            svm.add(
                index, None, [(SparseFeatures(starts, r[:-1]), SVM_MARGIN * r[-1]) for r in rivals]
            )
        if objective < best.objective:
            best = Fit(weights, float(objective), finished)
        for _ in range(_MAX_PASSES):
            if svm.optimise(random) * 4 <= TOLERANCE * best.objective:
                break
        if svm.lower_bound >= (1 - TOLERANCE) * best.objective - 1e-9:
            break
    return best._replace(rounds=finished)


def fit_likelihood(samples: Sequence[CrfSample], planes: int, checkpoint: Checkpoint) -> Fit:
    """Each target's likelihood, with Z and the gradient's expectation over its distinct rivals.

    The rounds end when fitting to a round's new rivals no longer lowers the objective.
    """
    weights, lists = HAND_SET, [np.zeros((1, len(HAND_SET))) for _ in samples]  # the targets
    for finished in range(1, MAX_ROUNDS + 1):
        for index, sample in enumerate(samples):
            checkpoint()
            rivals = sample.rivals(weights, planes, LIKELIHOOD_DIVERSITY)[:, :-1]
            lists[index] = np.unique(np.vstack([lists[index], rivals]), axis=0)
        held = np.vstack(lists), np.array([len(each) for each in lists])
        before = negative_log_likelihood(weights, *held)[0]
        bounds = [(floor, None) for floor in _FLOORS]
        result = minimize(negative_log_likelihood, weights, held, jac=True, bounds=bounds)
        weights = result.x
        if result.fun >= (1 - TOLERANCE) * before:
            return Fit(weights, result.fun, finished)
    return Fit(weights, result.fun, MAX_ROUNDS)


def negative_log_likelihood(
    weights: np.ndarray, rivals: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """With the prior, and its gradient. ``counts`` says how many of the rows each sample has."""
    logits = rivals @ weights / LIKELIHOOD_TEMPERATURE
    log_partitions = np.logaddexp.reduceat(logits, np.cumsum(counts) - counts)
    chances = np.exp(logits - np.repeat(log_partitions, counts))
    offset = weights - HAND_SET
    value = offset @ offset / 2 + LIKELIHOOD_COST * LIKELIHOOD_TEMPERATURE * log_partitions.sum()
    return value, offset + LIKELIHOOD_COST * chances @ rivals


FITS = {"ssvm": fit_ssvm, "likelihood": fit_likelihood}
