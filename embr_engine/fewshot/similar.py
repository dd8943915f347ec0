"""Find the rest: from one or two objects on a photo, all the others like them."""

from collections.abc import Sequence

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.progress import Checkpoint, no_progress
from embr_engine.fewshot.learner import NO_EXAMPLE, Found, Known
from embr_engine.fewshot.patches.similar import PatchSearch
from embr_engine.fewshot.pixels.likeness import PixelSearch
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.networks.cues import DeepCues

# Micrographs and road surfaces measure 0.57 or more, and everyday scenes 0.38 or less.
MIN_PLAINNESS = 0.47
MAX_LINE_SHARE = 0.06  # of the square on its longer side, that a line fills


class SimilarSearch:
    """Of one photo. It keeps its slow work, so that it answers a rejection at once.

    Colour and shape find what stands out from a plain ground, and lines. The networks find the
    objects of a scene, whose colours say little.
    """

    def __init__(self, image: np.ndarray, cues: DeepCues | None) -> None:
        self._pixels = PixelSearch(image)
        self._patches = PatchSearch(image, cues) if cues else None

    def find(
        self,
        objects: Sequence[Known],
        rejected: Sequence[PixelMask] = (),
        checkpoint: Checkpoint = no_progress,
    ) -> list[Found]:
        """The likest first, each with its likeness as its score. No two share a pixel."""
        objects = [known for known in objects if not known.mask.is_empty]
        if not objects:
            raise EmbrError(NO_EXAMPLE)
        patches, are_lines = self._patches, all(_is_line(known.mask) for known in objects)
        if patches and not are_lines and patches.plainness(checkpoint) < MIN_PLAINNESS:
            return patches.find(objects, rejected, checkpoint)
        return self._pixels.find(objects, rejected, checkpoint)


def _is_line(mask: PixelMask) -> bool:
    return mask.area < MAX_LINE_SHARE * max(mask.width, mask.height) ** 2
