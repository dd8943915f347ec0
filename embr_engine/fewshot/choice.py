"""Choosing the learner that suits the user's photos, by trying each on photos that it never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, in_stage, no_progress
from embr_engine.fewshot.learner import Detector, Example, Learner
from embr_engine.fewshot.matching import filled_box, matched_ious, pixel_f1, union
from embr_engine.fewshot.patches.learner import LEARNER as PATCHES
from embr_engine.fewshot.pixels.learner import LEARNER as PIXELS
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues

LEARNERS: dict[str, Learner] = {learner.name: learner for learner in (PIXELS, PATCHES)}
_MAX_LEARNED, _MAX_TRIED = 40, 6  # photos in a trial
# Objects at least this thick, as a share of the photo's side, span several of DINOv2's patches.
_LARGE = 0.05
_MARGIN = 0.1  # by which a trial on so few photos must overturn what the objects' size suggests


def choose_learner(
    examples: Sequence[Example], cues: DeepCues | None, progress: Progress = no_progress
) -> Learner:
    if cues is None:
        return PIXELS
    progress = in_stage(progress, "Comparing models")
    usual, other = (PATCHES, PIXELS) if _thickness(examples) >= _LARGE else (PIXELS, PATCHES)
    learned, tried = _split(examples)
    if not tried:
        return usual
    quality = _trial(usual, learned, tried, cues, progress)
    if quality + _MARGIN < 1 and _trial(other, learned, tried, cues, progress) > quality + _MARGIN:
        return other
    return usual


def _thickness(examples: Sequence[Example]) -> float:
    """The median of area over length, so that a long crack counts as thin."""
    shares = []
    for example in examples[:_MAX_LEARNED]:
        side = max(example.photo().shape[:2])
        masks = (known.mask for known in example.objects)
        shares += [mask.area / max(mask.width, mask.height) / side for mask in masks]
    return float(np.median(shares)) if shares else 0


def _split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """A photo is tried only if its classes can be learned from the others."""
    learned, tried = list(examples), list[Example]()
    for example in reversed(examples):
        rest = [each for each in learned if each is not example]
        if len(tried) < min(_MAX_TRIED, 0.4 * len(examples)) and _can_try(example, rest):
            learned = rest
            tried.append(example)
    if len(examples) == 1:
        left, right = _halves(examples[0])
        return [left], [right] if _can_try(right, [left]) else []
    wanted = _labels(tried)
    learned.sort(key=lambda example: not wanted & _labels([example]))
    return learned[:_MAX_LEARNED], tried


def _can_try(example: Example, learned: Sequence[Example]) -> bool:
    return bool(example.objects) and _labels([example]) <= _labels(learned)


def _labels(examples: Sequence[Example]) -> set[str]:
    return {known.label for example in examples for known in example.objects}


def _halves(example: Example) -> Iterator[Example]:
    """The photo twice, each time with the objects on one side of their median and no others."""
    shape = example.photo().shape[:2]
    ordered = sorted(example.objects, key=lambda known: known.mask.left + known.mask.width / 2)
    half = (len(ordered) + 1) // 2
    is_left = np.arange(shape[1]) < ordered[half - 1].mask.left + ordered[half - 1].mask.width
    left, right = ordered[:half], ordered[half:]
    for own, others, side in (left, right, is_left), (right, left, ~is_left):
        hidden = [*(known.mask for known in others), *filter(None, [example.ignored])]
        ignored = (union(hidden, shape) | ~side) & ~union([known.mask for known in own], shape)
        yield replace(example, objects=own, ignored=PixelMask.from_array(ignored))


def _trial(
    learner: Learner,
    learned: Sequence[Example],
    tried: Sequence[Example],
    cues: DeepCues,
    progress: Progress,
) -> float:
    try:
        detector = learner.learn(learned, [], cues, progress, quick=True)
    except EmbrError:  # these labels give it nothing to learn from
        return 0
    return float(np.mean([_quality(detector, example, progress) for example in tried]))


def _quality(detector: Detector, example: Example, progress: Progress) -> float:
    """Panoptic quality and the pixels' F1 alike: where one crack ends is a matter of taste."""
    image = example.photo()
    found = detector.detect(image, progress).objects
    if ignored := example.ignored:
        found = [each for each in found if 2 * each.mask.shared_area(ignored) < each.mask.area]
    scores = []
    for label in _labels([example]) | {each.label for each in found}:
        known = [each for each in example.objects if each.label == label]
        truth, masks = [k.mask for k in known], [f.mask for f in found if f.label == label]
        if not all(each.is_outline for each in known):
            truth, masks = list(map(filled_box, truth)), list(map(filled_box, masks))
        panoptic = 2 * matched_ious(truth, masks).sum() / (len(truth) + len(masks))
        scores.append((panoptic + pixel_f1(truth, masks, image.shape[:2])) / 2)
    return float(np.mean(scores))
