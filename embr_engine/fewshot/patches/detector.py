"""What was learned, and how it finds the objects on a photo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.fewshot.learner import Findings, Found
from embr_engine.fewshot.patches.classifier import Classifier
from embr_engine.fewshot.patches.instances import MIN_SCORE, Instances
from embr_engine.fewshot.patches.measurements import rate
from embr_engine.fewshot.patches.merging import merged
from embr_engine.fewshot.patches.probabilities import ClassMaps
from embr_engine.fewshot.patches.proposals import MIN_PEAK, SAM_SIDE, propose
from embr_engine.fewshot.patches.views import Features, Tiling, View
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.interruption import interruptible
from embr_engine.networks.sam import encode_for_sam


@dataclass(frozen=True, eq=False)
class PatchDetector:
    classes: tuple[str, ...]
    classifier: Classifier
    tiling: Tiling
    max_prompts: int  # of one view
    cues: DeepCues

    def detect(self, image: np.ndarray, checkpoint: Checkpoint = no_progress) -> Findings:
        shape = image.shape[:2]
        with interruptible(checkpoint):
            by_view = []
            for view in self.tiling.views(shape):
                checkpoint()
                by_view.append((view, self._found_in(view, view.of(image))))
        found = merged(by_view, shape)
        objects = [each for each in found if each.score >= MIN_SCORE]
        doubtful = found[len(objects) :]
        return Findings(objects, photo_risk(objects, doubtful), doubtful)

    def _found_in(self, view: View, pixels: np.ndarray) -> list[Found]:
        maps = ClassMaps.of(self.classifier.logits(Features.of(pixels, self.cues.dino)))
        if maps.planes[0].min() > 1 - MIN_PEAK:
            return []
        sam = encode_for_sam(pixels, self.cues.sam, SAM_SIDE)
        if not len(proposals := propose(sam, maps.planes, self.max_prompts)):
            return []
        ratings = rate(proposals, maps, maps.pooled(proposals))
        labels = [self.classes[number - 1] for number in maps.classes[ratings.classes]]
        return Instances(proposals, ratings, labels, view).found()

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "classes": np.array(self.classes),
            "weights": self.classifier.weights,
            "tile_side": np.array(self.tiling.side),
            "has_large_objects": np.array(self.tiling.has_large_objects),
            "max_prompts": np.array(self.max_prompts),
        }


def photo_risk(objects: Sequence[Found], doubtful: Sequence[Found]) -> float:
    """1 − the expected F1. Each doubtful proposal may be an object that was missed."""
    matched = sum(found.score for found in objects)
    expected = sum(1 - found.cards[-1].chance for found in (*objects, *doubtful))
    return 1 - 2 * matched / (len(objects) + expected + 0.3)
