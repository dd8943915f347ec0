"""Finding the other objects on a photo that are like a few marked ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from embr_engine.base.interruption import interruptible
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.fewshot.learner import Example, Found, Known
from embr_engine.fewshot.matching import areas, shared_areas
from embr_engine.fewshot.patches.detector import PatchDetector
from embr_engine.fewshot.patches.learner import LEARNER
from embr_engine.fewshot.patches.samples import cover_of
from embr_engine.fewshot.patches.views import Features, unit
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues

MAX_PROMPTS = 64  # of a view: how many objects it holds is not known
HALF_ALIKE = 0.25  # the score from which a proposal is worth showing
MIN_LIKENESS = 0.05
# A rejection tells against what is about as near to it as to the examples, or nearer, by cosine.
REJECTION_WEIGHT, REJECTION_MARGIN = 8, 0.08


def detector_for(
    image: np.ndarray, objects: Sequence[Known], cues: DeepCues, checkpoint: Checkpoint
) -> PatchDetector:
    example = Example(lambda: image, objects, is_complete=False)
    detector = LEARNER.learn([example], (), cues, lambda *_: checkpoint(), quick=True)
    return replace(detector, max_prompts=MAX_PROMPTS)


class PatchSearch:
    """Keeps its proposals and their looks, so that a rejection only rates them again."""

    def __init__(self, image: np.ndarray, cues: DeepCues) -> None:
        self._image, self._cues = image, cues
        self._objects: tuple[Known, ...] = ()
        self._found: list[Found] = []
        self._looks: np.ndarray = np.zeros((0, 0))
        self._nearness = np.zeros(0)  # each one's cosine to the nearest example
        self._plainness: float | None = None

    def plainness(self, checkpoint: Checkpoint = no_progress) -> float:
        """The mean cosine between two of the photo's patches."""
        if self._plainness is None:
            with interruptible(checkpoint):
                directions = unit(Features.of(self._image, self._cues.dino).rows)
            self._plainness = float(np.square(directions.mean(axis=0)).sum())
        return self._plainness

    def find(
        self,
        objects: Sequence[Known],
        rejected: Sequence[PixelMask] = (),
        checkpoint: Checkpoint = no_progress,
    ) -> list[Found]:
        """The likest first. A score is a likeness, and from 0.5 on it is worth proposing."""
        if tuple(objects) != self._objects:
            self._search(tuple(objects), checkpoint)
        masks = [found.mask for found in self._found]
        is_dropped = shared_areas(masks, rejected).sum(axis=1) > areas(masks) / 2
        nearest = (self._looks @ self._looks[is_dropped].T).max(axis=1, initial=-1)
        odds = logit([found.score for found in self._found]) - logit(HALF_ALIKE)
        odds -= REJECTION_WEIGHT * (nearest - self._nearness + REJECTION_MARGIN).clip(0)
        likenesses = np.where(is_dropped, 0, expit(odds))
        return [
            replace(self._found[index], score=float(likenesses[index]))
            for index in np.argsort(-likenesses, kind="stable")
            if likenesses[index] >= MIN_LIKENESS
        ]

    def _search(self, objects: tuple[Known, ...], checkpoint: Checkpoint) -> None:
        detector = detector_for(self._image, objects, self._cues, checkpoint)
        findings = detector.detect(self._image, checkpoint, [known.mask for known in objects])
        found = [*findings.objects, *findings.doubtful]
        exemplars, views = detector.exemplars, detector.tiling.views(self._image.shape)
        looks = np.zeros((len(found), exemplars.looks.shape[1]), np.float32)
        # The last of the best, so that a tile is preferred to the whole photo.
        homes = [max(views[::-1], key=lambda view: view.shared_box(each.mask)) for each in found]
        for view in set(homes):
            checkpoint()
            features = Features.of(view.of(self._image), self._cues.dino)
            for index in (index for index, home in enumerate(homes) if home == view):
                looks[index] = unit(cover_of(found[index].mask, view, features) @ features.rows)
        self._nearness = (looks @ unit(exemplars.looks).T).max(axis=1)
        self._objects, self._found, self._looks = objects, found, looks
