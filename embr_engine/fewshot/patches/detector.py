"""What was learned, and how it finds the objects on a photo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from embr_engine.base.interruption import interruptible
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.base.threads import single_threaded_blas
from embr_engine.fewshot.learner import Findings
from embr_engine.fewshot.patches.classifier import Classifier
from embr_engine.fewshot.patches.exemplars import Exemplars
from embr_engine.fewshot.patches.instances import MIN_SCORE, Instances
from embr_engine.fewshot.patches.measurements import Measured, Ratings, measure
from embr_engine.fewshot.patches.merging import Seen, merged
from embr_engine.fewshot.patches.probabilities import ClassMaps
from embr_engine.fewshot.patches.proposals import GRID, MIN_PEAK, SAM_SIDE, propose
from embr_engine.fewshot.patches.risk import misnamed_objects, missed_objects, photo_risk
from embr_engine.fewshot.patches.views import Features, Tiling, View
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam import encode_for_sam


@dataclass(frozen=True, eq=False)
class PatchDetector:
    classes: tuple[str, ...]
    classifier: Classifier
    exemplars: Exemplars
    tiling: Tiling
    max_prompts: int  # of one view
    cues: DeepCues

    def detect(
        self,
        image: np.ndarray,
        checkpoint: Checkpoint = no_progress,
        given: Sequence[PixelMask] = (),
    ) -> Findings:
        """Nothing is found on ``given``, which are this photo's own examples."""
        seen, count, faults = list[Seen](), 0, np.zeros(2)
        with interruptible(checkpoint), single_threaded_blas():
            for view in self.tiling.views(image.shape):
                checkpoint()
                if measured := self.measured(image, view, given):
                    instances = Instances(measured, Ratings.of(measured), self.classes, view)
                    seen += [(view, found) for found in instances.found()]
                    count += len(instances.objects)
                    faults += missed_objects(instances), misnamed_objects(instances)
        found = merged(seen, (image.shape[0], image.shape[1]), given)
        objects = [each for each in found if each.score >= MIN_SCORE]
        # Views overlap, so they count the faults as many times as the found objects.
        risk = photo_risk(objects, *(faults * len(objects) / max(count, 1)).tolist())
        return Findings(objects, risk, found[len(objects) :])

    def measured(
        self, image: np.ndarray, view: View, given: Sequence[PixelMask] = ()
    ) -> Measured | None:
        """One view's proposals, if it has any."""
        pixels, cells = view.of(image), np.zeros(GRID, bool)
        for mask in given:
            view.paint(cells, mask, True)
        features = Features.of(pixels, self.cues.dino)
        maps = ClassMaps.of(self.classifier.logits(features)).without(cells)
        if maps.planes[0].min() > 1 - MIN_PEAK:
            return None
        sam = encode_for_sam(pixels, self.cues.sam, SAM_SIDE)
        proposals = propose(sam, maps.planes, self.max_prompts)
        return measure(proposals, maps, features, self.exemplars, cells if given else None)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "classes": np.array(self.classes),
            "weights": self.classifier.weights,
            "prototypes": self.classifier.prototypes,
            "exemplar_classes": self.exemplars.classes,
            "exemplar_looks": self.exemplars.looks,
            "exemplar_sizes": self.exemplars.sizes,
            "tile_side": np.array(self.tiling.side),
            "has_large_objects": np.array(self.tiling.has_large_objects),
            "max_prompts": np.array(self.max_prompts),
        }
