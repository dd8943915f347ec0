"""A labelled case as the learners see it: the terms of its CRF, a target, and a loss."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import cast

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.cache import Arrays, cache_key, cached
from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress
from embr_engine.base.workers import Compute, Workers, naming
from embr_engine.decision.generators import GENERATORS
from embr_engine.imaging.image import load_image
from embr_engine.tasks.cases import Case
from embr_engine.tasks.masks.evaluation import MaskLabels, MaskTruth
from embr_engine.tasks.masks.problem import MaskProblem
from embr_engine.tasks.masks.terms import HAND_SET, Terms
from embr_engine.tasks.masks.zoom import ZoomedProblem
from embr_engine.tasks.task import Model

_PULL_OF_TRUTH = 1.0  # on each variable of the target, against hand-set gains of up to 1
_MIN_OBJECT = 5  # in variables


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
    inputs = fingerprints.of_file(case.photo), fingerprints.of_value(labels)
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
