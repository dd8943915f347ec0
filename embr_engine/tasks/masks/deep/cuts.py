"""The fused cues as variables of the CRF: superpixels, divided where an outline crosses one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from embr_engine.decision.losses import iou_loss
from embr_engine.imaging.hints import Hints
from embr_engine.imaging.regions import Regions
from embr_engine.imaging.resample import stretched
from embr_engine.tasks.masks.deep.fusion import Fusion
from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.seeds import Constraints, Seeds, constrain

MAX_ALTERNATIVES = 5
MIN_DIFFERENCE = 0.03  # in IoU, from the fused mask and the other alternatives
OPEN_MIND = 0.5  # the power of a mask's belief that counts when they are chosen
MIN_PIECE = 0.08  # the share of a superpixel that an alternative must cut off to divide it


@dataclass(frozen=True, eq=False)
class DeepEvidence:
    """Arrays hold a value for each variable."""

    constraints: Constraints
    chances: np.ndarray
    votes: np.ndarray  # SAM's masks, each weighed by the belief in it
    alternatives: tuple[np.ndarray, ...]  # labellings that obey the constraints


def divide(fusion: Fusion, scene: PhotoFeatures, hints: Hints, seeds: Seeds) -> DeepEvidence:
    """``hints`` are at the working size."""
    superpixels = scene.superpixels.regions
    shape = superpixels.labels.shape
    fused = stretched(fusion.fused, shape)
    masks = [stretched(logits, shape) > 0 for logits in _distinct(fusion)]
    chances = expit(fused)
    if seeds.object_is_from_box:
        seeds = _reseeded(seeds, superpixels.means([chances])[:, 0])
    constraints = constrain(scene, hints, seeds, outline_sides(superpixels, fused > 0, masks))
    vote = stretched(np.tensordot(fusion.beliefs, fusion.masks > 0, 1), shape)
    means, votes, *shares = constraints.parts.means([chances, vote, *masks]).T
    clamps = constraints.clamps
    alternatives = tuple(np.where(clamps, clamps > 0, share > 0.5) for share in shares)
    return DeepEvidence(constraints, means, votes.clip(0, 1), alternatives)


def _distinct(fusion: Fusion) -> np.ndarray:
    """A few of SAM's masks. Each adds most to the IoU to be had, were any of its masks the truth.

    The most plausible few would all be alike, and leave out the part and the whole.
    """
    flags = (
        np.array([fusion.fused, *fusion.masks])[:, ::2, ::2].reshape(len(fusion.masks) + 1, -1) > 0
    )
    ious = 1 - iou_loss(flags, np.ones(flags.shape[1]))[:, 1:]
    within_reach, ious = ious[0], ious[1:]
    weights, chosen = fusion.beliefs**OPEN_MIND * flags[1:].any(axis=1), []
    for _ in range(MAX_ALTERNATIVES):
        is_new = (within_reach < 1 - MIN_DIFFERENCE) & (weights > 0)
        if not is_new.any():
            break
        gains = (ious - within_reach).clip(0) @ weights
        chosen.append(np.where(is_new, gains, -1).argmax())
        within_reach = np.maximum(within_reach, ious[chosen[-1]])
    return fusion.masks[sorted(chosen)]


def outline_sides(
    superpixels: Regions, likeliest: np.ndarray, masks: list[np.ndarray]
) -> np.ndarray:
    """Each superpixel is divided once at most, by the most plausible outline that crosses it.

    Outlines that nearly agree would otherwise leave slivers, each with a whole variable's say.
    """
    outlines = np.stack([likeliest, *masks])
    shares = superpixels.means(outlines)
    smaller = np.minimum(shares, 1 - shares)
    smaller[:, 1:] -= MIN_PIECE
    crosses = smaller > 0
    dividers = crosses.argmax(axis=1).take(superpixels.labels)
    return np.take_along_axis(outlines, dividers[None], axis=0)[0]


def _reseeded(seeds: Seeds, chances: np.ndarray) -> Seeds:
    """The middle of a box may miss its object, so the surest superpixel is held instead."""
    surest = np.where(seeds.background, -1, chances).argmax()
    return replace(seeds, object=np.arange(len(chances)) == surest)
