"""All that is computed once for a photo: its proposals, and their score for each class."""

from dataclasses import dataclass

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import Shape
from embr_engine.tasks.scenes.proposals import Proposals, enlarged_mask
from embr_engine.tasks.scenes.scorer import Scorer


@dataclass(frozen=True, eq=False)
class PreparedScene:
    shape: Shape  # of the photo
    proposals: Proposals
    scores: np.ndarray  # K×C: the IoU that each is expected to have with an object of each class
    scorer: Scorer

    def proposals_at(self, x: float, y: float) -> list[int]:
        """Those that cover a point of the photo, the highest scoring first."""
        if not (0 <= y < self.shape[0] and 0 <= x < self.shape[1]):
            return []
        regions = self.proposals.regions
        row, column = (np.multiply((y, x), regions.shape) // self.shape).astype(int)
        found = np.flatnonzero(self.proposals.members[:, regions[row, column]])
        return found[np.argsort(-self.scores[found].max(axis=1), kind="stable")].tolist()

    def proposal_mask(self, index: int) -> PixelMask:
        """The whole of a proposal, at the photo's size."""
        return enlarged_mask(self.proposals.mask(index), self.shape)


def prepare_scene(image: np.ndarray, scorer: Scorer) -> PreparedScene:
    """``image`` is H×W×3 uint8. What does not depend on the scorer is cached on disk."""
    if scorer.cues is None:
        from embr_engine.tasks.scenes.classic.scoring import scored_proposals
    else:
        from embr_engine.tasks.scenes.deep.scoring import scored_proposals

    return PreparedScene(image.shape[:2], *scored_proposals(image, scorer), scorer)
