"""Which proposal the pointer offers, and under which class."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from embr_engine.project.scene_object import StoredSegment
from embr_gui.canvas.raster import Raster

if TYPE_CHECKING:
    from embr_engine.tasks.scenes.prepared import PreparedScene
    from embr_engine.tasks.scenes.problem import SceneProblem


@dataclass(frozen=True)
class SegmentOffer:
    scene: "PreparedScene"
    proposal: int
    wanted: str  # the class to paste it as, or "" for its best

    @property
    def label(self) -> str:
        return self.wanted or self.scene.scorer.classes[self.scene.scores[self.proposal].argmax()]

    @property
    def score(self) -> float | None:
        classes = self.scene.scorer.classes
        if self.label not in classes:
            return None
        return round(float(self.scene.scores[self.proposal, classes.index(self.label)]), 3)

    @cached_property
    def raster(self) -> Raster:
        return Raster.covering(self.scene.proposals.mask(self.proposal), self.scene.shape)

    def segment(self, problem: "SceneProblem") -> StoredSegment:
        mask = problem.proposal_mask(self.proposal)
        return StoredSegment(label=self.label, mask=mask, score=self.score)


def offers_at(scene: "PreparedScene", x: float, y: float, wanted: str) -> tuple[list[int], int]:
    """The proposals that cover a point, the smallest first, and the place of the best one."""
    found, classes = scene.proposals_at(x, y), scene.scorer.classes
    if not found:
        return [], 0
    best = found[0]
    if wanted in classes:
        best = found[scene.scores[found, classes.index(wanted)].argmax()]
    found.sort(key=scene.proposals.areas.__getitem__)
    return found, found.index(best)


def best_in_box(scene: "PreparedScene", box: tuple[float, float, float, float]) -> int | None:
    """The proposal whose own box has the greatest IoU with this one."""
    corners = _boxes(scene)
    wanted = np.clip(box, 0, scene.shape[::-1] * 2)
    starts, ends = np.maximum(corners[:, :2], wanted[:2]), np.minimum(corners[:, 2:], wanted[2:])
    shared = (ends - starts).clip(0).prod(axis=1)
    if not shared.any():
        return None
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1) + (wanted[2:] - wanted[:2]).prod()
    return int((shared / (areas - shared)).argmax())


@lru_cache(maxsize=1)
def _boxes(scene: "PreparedScene") -> np.ndarray:
    """K×4: left, top, right and bottom, on the photo."""
    from scipy import ndimage

    regions, members = scene.proposals.regions, scene.proposals.members
    windows = ndimage.find_objects(regions + 1, members.shape[1])
    # The far edges are negated, so that the least of each column is the proposal's.
    edges = np.array(
        [
            (each[1].start, each[0].start, -each[1].stop, -each[0].stop) if each else [np.inf] * 4
            for each in windows
        ]
    )
    boxes = np.abs([edges[inside].min(axis=0) for inside in members])
    return boxes * np.tile(np.divide(scene.shape, regions.shape)[::-1], 2)
