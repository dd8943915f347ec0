"""Learning a PatchDetector from labelled photos, in a time that does not grow with their number."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.interruption import interruptible
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Example, Known, Photo
from embr_engine.fewshot.patches.classifier import Classifier, learn_classifier
from embr_engine.fewshot.patches.detector import PatchDetector
from embr_engine.fewshot.patches.exemplars import Exemplars
from embr_engine.fewshot.patches.samples import Sample, choose_examples, samples_of
from embr_engine.fewshot.patches.views import Features, Tiling
from embr_engine.networks.cues import DeepCues

# A view that is not cached yet takes about 0.4 CPU seconds.
MAX_VIEWS, MAX_LABELLED_VIEWS, MAX_QUICK_VIEWS = 160, 120, 12
MIN_PROMPTS, MAX_PROMPTS, MAX_QUICK_PROMPTS = 24, 160, 48
NOTHING_TO_LEARN = "There is nothing to learn from: label the objects of a photo first."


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
        cues, budget = _required(cues), MAX_QUICK_VIEWS if quick else MAX_LABELLED_VIEWS
        classes = sorted({known.label for example in examples for known in example.objects})
        chosen = choose_examples(examples, budget)
        tiling, samples = _tiling_for(chosen), list[Sample]()
        with interruptible(progress), single_threaded_blas():
            for done, example in enumerate(chosen):
                progress(done, len(chosen), "Looking at the labelled photos")
                samples += samples_of(example, classes, tiling, budget // len(chosen) or 1, cues)
            if not samples or not len((exemplars := Exemplars.of(samples)).classes):
                raise EmbrError(NOTHING_TO_LEARN)
            count = 0 if quick else MAX_VIEWS - len(samples)
            others = _unlabelled_views(unlabelled, count, tiling, cues, progress)
            classifier = learn_classifier(samples, exemplars, len(classes), others, progress)
        crowd = np.percentile([len(sample.classes) for sample in samples], 80)
        prompts = min(
            max(math.ceil(2.5 * crowd), MIN_PROMPTS), MAX_QUICK_PROMPTS if quick else MAX_PROMPTS
        )
        return PatchDetector(tuple(classes), classifier, exemplars, tiling, prompts, cues)

    def from_arrays(self, arrays: Mapping[str, np.ndarray], cues: DeepCues | None) -> PatchDetector:
        return PatchDetector(
            tuple(arrays["classes"].tolist()),
            Classifier(arrays["weights"], arrays["prototypes"]),
            Exemplars(*(arrays[f"exemplar_{name}"] for name in ("classes", "looks", "sizes"))),
            Tiling(int(arrays["tile_side"]), bool(arrays["has_large_objects"])),
            int(arrays["max_prompts"]),
            _required(cues),
        )


def _required(cues: DeepCues | None) -> DeepCues:
    if cues is None:
        raise EmbrError("Learning everyday objects needs the networks: use --cues deep.")
    return cues


def _tiling_for(examples: Sequence[Example]) -> Tiling:
    objects, sides = list[Known](), list[int]()
    for example in examples:
        if example.objects:
            objects += example.objects
            sides += [max(example.photo().shape[:2])] * len(example.objects)
    if not objects:
        raise EmbrError(NOTHING_TO_LEARN)
    extents = np.array([max(known.mask.width, known.mask.height, 1) for known in objects])
    return Tiling.for_objects([known.label for known in objects], extents, np.array(sides))


def _unlabelled_views(
    photos: Sequence[Photo], count: int, tiling: Tiling, cues: DeepCues, progress: Progress
) -> Iterator[Features]:
    """Up to ``count``. Their cached features serve again when those photos are labelled."""
    used = min(max(count, 0), len(photos))
    for done, index in enumerate(np.linspace(0, len(photos), used, endpoint=False, dtype=int)):
        progress(done, used, "Looking at the other photos")
        image = photos[index]()
        views = tiling.views(image.shape[:2])
        for place in np.random.default_rng(done).permutation(len(views))[: count // used]:
            yield Features.of(views[place].of(image), cues.dino)


LEARNER = PatchLearner()
