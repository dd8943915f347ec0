"""Learning a detector from labelled photos. It needs no pretrained network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Progress, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Example, Photo
from embr_engine.fewshot.pixels.boxes import outlined
from embr_engine.fewshot.pixels.calibration import calibrate
from embr_engine.fewshot.pixels.classes import describe_classes
from embr_engine.fewshot.pixels.detector import PixelDetector, detector_from
from embr_engine.fewshot.pixels.patches import Patches
from embr_engine.fewshot.pixels.risk import clutter, look_of
from embr_engine.fewshot.pixels.scenes import crowded, cut_scenes, touching
from embr_engine.fewshot.pixels.training import train
from embr_engine.fewshot.pixels.views import grown, measure_levels
from embr_engine.networks.cues import DeepCues

MAX_PIXELS = 3_000_000  # of all the scenes together
MAX_TINT_PHOTOS, MAX_TINT_OBJECTS = 10, 30
MIN_TOUCHING, MAX_CROWDED = 12, 10
NOTHING = "There is no labelled object to learn from. Label the objects of one photo first."


@dataclass(frozen=True)
class PixelLearner:
    name: str = "pixels"
    steps: int = 4000
    quick_steps: int = 300

    def learn(
        self,
        examples: Sequence[Example],
        unlabelled: Sequence[Photo],
        cues: DeepCues | None,
        progress: Progress = no_progress,
        *,
        quick: bool = False,
    ) -> PixelDetector:
        rng = np.random.default_rng(0)
        examples = [_with_outlines(example, progress) for example in examples]
        if not any(example.objects for example in examples):
            raise EmbrError(NOTHING)
        with single_threaded_blas():
            classes = describe_classes(*(example.objects for example in examples))
            scenes, looks, clutters = [], [], [0.0]
            tint = _tint(examples, progress)
            for number, example in enumerate(examples):
                progress(number, len(examples), "Reading the labelled photos")
                image = example.photo()
                levels = measure_levels(image, tint)
                scenes += cut_scenes(
                    image, levels, example, classes, MAX_PIXELS // len(examples), rng
                )
                looks.append(look_of(image, levels))
                if example.is_complete:
                    masks = [known.mask for known in example.objects]
                    masks += [example.ignored] if example.ignored else []
                    clutters.append(clutter(image, levels, masks))
            if not any((scene.ids > 0).any() for scene in scenes):
                raise EmbrError(NOTHING)
            # Pasted copies teach less well than real neighbours, so they only stand in for them.
            if sum(map(touching, scenes)) < MIN_TOUCHING:
                scenes += [crowded(scene, classes.is_thin, rng) for scene in scenes[:MAX_CROWDED]]
            patches = Patches(scenes, classes.is_thin, rng)
            steps = self.quick_steps if quick else self.steps
            weights = train(patches, len(classes.names), steps, rng, progress)
            scorer = calibrate(weights, scenes, classes, max(steps // 160, 2), rng, progress)
        return PixelDetector(
            weights, classes, scorer, tint, np.array(looks), max(clutters), 2 if quick else 4
        )

    def from_arrays(self, arrays: Mapping[str, np.ndarray], cues: DeepCues | None) -> PixelDetector:
        return detector_from(arrays)


def _with_outlines(example: Example, progress: Progress) -> Example:
    progress()
    objects = [known for known in example.objects if not known.mask.is_empty]
    if not all(known.is_outline for known in objects):
        objects = outlined(example.photo(), objects)
    return replace(example, objects=objects)


def _tint(examples: Sequence[Example], progress: Progress) -> np.ndarray:
    """The way from the ground's colour to the objects', or zeros if they do not agree on one."""
    ways = []
    for example in [example for example in examples if example.objects][:MAX_TINT_PHOTOS]:
        progress()
        image = example.photo()
        for known in example.objects[:: -(-len(example.objects) // MAX_TINT_OBJECTS)]:
            inner = image[known.mask.window][known.mask.crop()]
            around = image[grown(known.mask.window, 6, image.shape)].reshape(-1, 3)
            way = inner.mean(axis=0) - around.mean(axis=0)
            ways.append(way / (np.linalg.norm(way) + 1e-6))
    mean = np.mean(ways, axis=0)
    return (mean * (np.linalg.norm(mean) > 0.8)).astype(np.float32)


LEARNER = PixelLearner()
