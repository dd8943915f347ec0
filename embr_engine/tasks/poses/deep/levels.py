"""One look of the network at a frame, as a level that the tree can solve."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.special import log_softmax

from embr_engine.networks.backbone_check import check_backbone
from embr_engine.tasks.poses.deep.backbone import encode_cached
from embr_engine.tasks.poses.deep.framing import Crop
from embr_engine.tasks.poses.deep.head import PARTS, apply_head
from embr_engine.tasks.poses.deep.relations import MIRRORED_TYPES, TYPES, resized, rest_offsets
from embr_engine.tasks.poses.inference import Messages
from embr_engine.tasks.poses.layout import FULL_BODY_MIRROR
from embr_engine.tasks.poses.model import DEEP_CELL, DeepModel, Tree
from embr_engine.tasks.poses.prepared import PreparedPerson

_PART_SIDE = 3  # cells: about the distance within which a joint counts as right
_BORDER = 2  # cells around the frame, where a part may lie out of view
# Being out of view has log odds 0, which some hundreds of cells share. The neck must be in view.
_OUT_OF_VIEW = np.where(np.arange(PARTS) == 1, -20.0, -6.0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class DeepLevel:
    model: DeepModel
    frame: Crop
    odds: np.ndarray  # P × rows × columns
    relations: np.ndarray  # 2 × P × T × rows × columns log-probabilities; see apply_head

    def prepared(self, scale: float = 1.0, below: int = 0, firmness: float = 1.0) -> PreparedPerson:
        """For a person ``scale`` times CLOSE_SIZE, who may go on ``below`` cells past the frame."""
        tree, weight = resized(self.model.tree, scale, firmness), self.model.relation_weight / PARTS
        border = (_BORDER, _BORDER + below), (_BORDER, _BORDER)
        odds = np.pad(self.odds, ((0, 0), *border), constant_values=np.nan)
        odds = np.where(np.isnan(odds), _OUT_OF_VIEW[:, None, None], odds)
        from_child, from_parent = np.pad(
            weight * self.relations,
            ((0, 0),) * 3 + border,
            constant_values=-weight * np.log(TYPES),
        )
        from_child[0] = 0
        unary = odds[:, None] / PARTS + from_child
        level = Messages(tree, unary, relations=_best_agreeing(tree, from_parent))
        cells = np.array([(0, 0), (1, 0), (0, 1)]) + 0.5 - _BORDER
        points = self.frame.to_photo(DEEP_CELL * cells) - 0.5
        return PreparedPerson(
            model=self.model,
            levels=(level,),
            origins=points[None, 0],
            steps=(points[1:] - points[0])[None],
            part_side=_PART_SIDE,
            nudges=np.stack([_towards_peak(odds, 2), _towards_peak(odds, 1)], axis=3),
        )


def take_look(
    photo: Image.Image, frame: Crop, model: DeepModel, mirror_too: bool = False
) -> DeepLevel:
    """``mirror_too`` takes twice as long, and averages with a look at the mirror image."""
    check_backbone(model.cues.dino, model.backbone_signature, "pose")
    picture = frame.render(photo)
    pictures = [picture, picture[:, ::-1]] if mirror_too else [picture]
    odds, logits = apply_head(model.head, encode_cached(pictures, model.cues.dino))
    if mirror_too:
        odds[1] = odds[1][FULL_BODY_MIRROR, :, ::-1]
        logits[1] = logits[1][:, FULL_BODY_MIRROR[:, None], MIRRORED_TYPES, :, ::-1]
    return DeepLevel(model, frame, odds.mean(axis=0), log_softmax(logits.mean(axis=0), axis=2))


def _best_agreeing(tree: Tree, from_parent: np.ndarray) -> np.ndarray:
    """The parent picks a type of its own for the edge, and pays that type's spring for the
    distance to where the child's type rests. So an edge needs T distance transforms, not T²."""
    rest = rest_offsets(tree)
    apart = np.square(rest[:, :, None] - rest[:, None])
    costs = (tree.springs[:, :, None, ::2] * apart).sum(axis=3).astype(np.float32)
    best = np.full_like(from_parent, -np.inf)
    for kind in range(TYPES):
        np.maximum(best, from_parent[:, kind, None] - costs[:, kind, :, None, None], out=best)
    return best


def _towards_peak(odds: np.ndarray, axis: int) -> np.ndarray:
    """Within each cell, the top of the parabola through it and its two neighbours."""
    before, after = np.roll(odds, 1, axis), np.roll(odds, -1, axis)
    bend = np.maximum(2 * odds - before - after, 0.3)
    return ((after - before) / (2 * bend)).clip(-0.5, 0.5)
