"""Learning a PatchDetector from labelled photos, in a time that does not grow with their number."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.fewshot.learner import Example, Photo
from embr_engine.fewshot.patches.classifier import Classifier, learn_classifier
from embr_engine.fewshot.patches.detector import PatchDetector
from embr_engine.fewshot.patches.samples import Sample, choose_examples, samples_of
from embr_engine.fewshot.patches.views import Tiling
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.interruption import interruptible

MAX_VIEWS, MAX_QUICK_VIEWS = 100, 10
MIN_PROMPTS, MAX_PROMPTS = 16, 200


class PatchLearner:
    name = "patches"

    def learn(
        self,
        examples: Sequence[Example],
        unlabelled: Sequence[Photo],
        cues: DeepCues | None,
        progress: Progress = no_progress,
        *,
        quick: bool = False,
    ) -> PatchDetector:
        cues, budget = _required(cues), MAX_QUICK_VIEWS if quick else MAX_VIEWS
        classes = sorted({known.label for example in examples for known in example.objects})
        if not classes:
            raise EmbrError("There is nothing to learn from: label the objects of a photo first.")
        chosen = choose_examples(examples, budget)
        tiling, samples = _tiling_for(chosen), list[Sample]()
        with interruptible(progress):
            for done, example in enumerate(chosen):
                progress(done, len(chosen), "Learning")
                samples += samples_of(example, classes, tiling, budget // len(chosen) or 1, cues)
        classifier = learn_classifier(samples, len(classes), progress)
        crowd = np.percentile([len(sample.classes) for sample in samples], 80)
        prompts = min(max(math.ceil(2.5 * crowd), MIN_PROMPTS), MAX_PROMPTS)
        return PatchDetector(tuple(classes), classifier, tiling, prompts, cues)

    def from_arrays(self, arrays: Mapping[str, np.ndarray], cues: DeepCues | None) -> PatchDetector:
        return PatchDetector(
            tuple(arrays["classes"].tolist()),
            Classifier(arrays["weights"]),
            Tiling(int(arrays["tile_side"]), bool(arrays["has_large_objects"])),
            int(arrays["max_prompts"]),
            _required(cues),
        )


def _required(cues: DeepCues | None) -> DeepCues:
    if cues is None:
        raise EmbrError("Learning everyday objects needs the networks: use --cues deep.")
    return cues


def _tiling_for(examples: Sequence[Example]) -> Tiling:
    extents, sides = list[int](), list[int]()
    for example in examples:
        if example.objects:
            extents += [max(known.mask.width, known.mask.height, 1) for known in example.objects]
            sides += [max(example.photo().shape[:2])] * len(example.objects)
    return Tiling.for_objects(extents, sides)


LEARNER = PatchLearner()
