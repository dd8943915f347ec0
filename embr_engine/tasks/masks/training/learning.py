"""From labelled cases to a learned model, and to a fair figure of what it gains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, in_stage, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.base.wording import counted
from embr_engine.base.workers import Workers
from embr_engine.networks.cues import CueKind
from embr_engine.tasks.cases import Case
from embr_engine.tasks.masks.model import LearnedModel, ScribbleModel
from embr_engine.tasks.masks.task import MaskModel
from embr_engine.tasks.masks.terms import CUE_TERMS, HAND_SET, with_weights
from embr_engine.tasks.masks.training.fitting import FITS, CrfSample, make_samples
from embr_engine.training.resampling import MIN_PHOTOS, Resamples

MAX_CASES = 1000  # all are held in memory, and a dozen weights need no more
FOLDS = 3


@dataclass(frozen=True)
class LearnedCrf:
    model: LearnedModel
    rounds: int
    objects: int
    without_strokes: int
    # The MAP's mean IoU. For the learned weights, each photo was left out of its own fit.
    hand_set_iou: float
    learned_iou: float
    failures: list[str]

    def lines(self) -> Iterator[str]:
        """What learning gained, for the user."""
        before, after = (round(100 * iou, 1) for iou in (self.hand_set_iou, self.learned_iou))
        yield (
            f"Mean IoU on photos left out in turn: {after}, "
            f"against {before} with the hand-set weights."
        )
        if after <= before:
            yield "Learning gained nothing on this data: the hand-set weights do as well."
        if self.without_strokes:
            yield (
                f"A box stood in for the strokes of {counted(self.without_strokes, 'object')}. "
                "Weights learned from boxes suit boxes, and may do worse with strokes."
            )


def learn_model(
    model: MaskModel,
    cases: Sequence[Case],
    fit: str,
    planes: int,
    workers: Workers,
    progress: Progress = no_progress,
) -> LearnedCrf:
    """``fit`` is a key of ``FITS``, and ``planes`` is its M."""
    settings = unlearned(model.settings, model.cue_kind)
    start = replace(model, settings=settings)
    made, failures = make_samples(start, cases, workers, in_stage(progress, "Describing photos"))
    if (photos := len({case.photo for case in made})) < MIN_PHOTOS:
        cause = f"It takes at least {MIN_PHOTOS} labelled photos, but {photos} could be used."
        raise EmbrError(" ".join([cause, *failures[:3]]))
    samples, folds = list(made.values()), Resamples(list(made), FOLDS).fold_of
    ious = []
    with single_threaded_blas():
        for fold in range(FOLDS + 1):  # the last has no photos, so that fit learns from all
            kept = [samples[index] for index in np.flatnonzero(folds != fold)]
            result = FITS[fit](kept, planes, partial(progress, fold, FOLDS + 1, "Learning"))
            for index in np.flatnonzero(folds == fold):
                ious.append([samples[index].accuracy(w) for w in (HAND_SET, result.weights)])
    progress(FOLDS + 1, FOLDS + 1, "Learning")
    hand_set_iou, learned_iou = np.mean(ious, axis=0).tolist()
    return LearnedCrf(
        model=with_weights(settings, at_hand_set_scale(result.weights, samples)),
        rounds=result.rounds,
        objects=len(samples),
        without_strokes=sum(not sample.has_strokes for sample in samples),
        hand_set_iou=hand_set_iou,
        learned_iou=learned_iou,
        failures=failures,
    )


def unlearned(model: ScribbleModel, cue_kind: CueKind) -> LearnedModel:
    """The model's settings, with the mixes that change nothing."""
    settings = {each.name: getattr(model, each.name) for each in fields(ScribbleModel)}
    return LearnedModel(**settings, learned_on=cue_kind)


def at_hand_set_scale(weights: np.ndarray, samples: Sequence[CrfSample]) -> np.ndarray:
    """The same MAP with gains of the usual spread, so that λ and T keep their meaning."""
    both = np.stack([HAND_SET, weights], axis=1)[: len(CUE_TERMS)]
    usual, learned = np.sum([(each.terms.gains @ both).std(axis=0) for each in samples], 0)
    return (weights * (usual / learned if usual and learned else 1)).round(4) + 0.0  # no −0.0
