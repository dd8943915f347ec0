"""A second opinion on the labels of everyday objects, from the networks alone.

A detector that learned from a few photos misses and misnames so much that its disagreement says
little. But a label tells where to look: SAM outlines what lies in its box, and DINOv2's patches
under it are compared with each other, and with the labels on other photos.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.fewshot.learner import Known
from embr_engine.fewshot.matching import filled_box
from embr_engine.fewshot.patches.proposals import SAM_SIDE
from embr_engine.fewshot.patches.samples import cover_of
from embr_engine.fewshot.patches.views import Features, View, unit
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import stretched
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.sam import BOTTOM_RIGHT, TOP_LEFT, encode_for_sam
from embr_engine.networks.sam_decoder import SamPrompt

MIN_SIZE = 12  # of the usual label, for SAM to have a say
NEIGHBOURS, MAX_NEIGHBOURS = 3, 200  # of a class: those that count, and those that are tried
# Chosen on VOC 2007's validation photos.
CLASS_MARGINS = 0.1, 0.4  # in cosine, by which another class is nearer: from no doubt to sure
# The log-odds of a bad outline: a constant, SAM's fit, the usual fit at its size, and its variety.
OUTLINE_WEIGHTS = -2.4, -6.8, 3.2, 16.0


@dataclass(frozen=True, eq=False)
class CloseLook:
    look: np.ndarray  # the mean of its patches
    outline: PixelMask  # of SAM's masks for the label's box, the nearest to the label
    fit: float  # their IoU
    size: float  # see ``size_of``
    variety: float  # 1 − the mean cosine of its patches to their mean

    @property
    def outline_doubt(self) -> float:
        """SAM fits a true label the less, the thinner that is. A stray one is more varied."""
        usual = 0.92 * self.size / (self.size + 3)
        return float(expit(np.dot(OUTLINE_WEIGHTS, (1, self.fit, usual, self.variety))))


def size_of(mask: PixelMask, shape: tuple[int, ...]) -> float:
    """Its thickness, in pixels of SAM's input."""
    return mask.area / max(mask.width, mask.height) * SAM_SIDE / max(shape[:2])


def look_closely(image: np.ndarray, labels: Sequence[Known], cues: DeepCues) -> list[CloseLook]:
    if not labels:
        return []
    sam, shape = encode_for_sam(image, cues.sam, SAM_SIDE), (image.shape[0], image.shape[1])
    features, view, looks = Features.of(image, cues.dino), View(0, 0, *shape), []
    directions = unit(features.smoothed)
    for known in labels:
        mask = known.mask
        corners = np.array(
            [(mask.left, mask.top), (mask.left + mask.width, mask.top + mask.height)]
        )
        prompt = SamPrompt(corners / shape[::-1], np.array([TOP_LEFT, BOTTOM_RIGHT]), None)
        (planes,), _ = sam.decode([prompt])
        outlines = [PixelMask.from_array(stretched(plane, shape) > 0) for plane in planes]
        fits = [mask.iou(each if known.is_outline else filled_box(each)) for each in outlines]
        best = int(np.argmax(fits))
        # A box holds ground too. Squares leave out the patches that it only grazes.
        own = mask if known.is_outline or outlines[best].is_empty else outlines[best]
        weights = cover_of(own, view, features) ** 2
        weights /= weights.sum()
        variety = 1 - float(np.linalg.norm(weights @ directions))
        size = size_of(mask, shape)
        looks.append(CloseLook(weights @ features.rows, outlines[best], fits[best], size, variety))
    return looks


def class_doubts(
    looks: np.ndarray, labels: Sequence[str], photos: Sequence[str]
) -> list[tuple[str, float]]:
    """For each of N×D looks, the other class that it is most like, and a doubt from 0 to 1.

    Only labels on other photos count, and a class that has none there is not doubted.
    """
    looks = unit(looks - looks.mean(axis=0))
    names, classes = np.unique(labels, return_inverse=True)
    places = np.unique(photos, return_inverse=True)[1]
    own, best = np.zeros(len(looks)), np.zeros(len(looks))
    rivals = classes.copy()
    for number in range(len(names)):
        members = np.random.default_rng(0).permutation(np.flatnonzero(classes == number))
        members = members[:MAX_NEIGHBOURS]
        is_elsewhere = places[:, None] != places[members]
        cosines = (looks @ looks[members].T).clip(0) * is_elsewhere
        nearest = np.sort(cosines, axis=1)[:, -NEIGHBOURS:].sum(axis=1)
        likeness = nearest / is_elsewhere.sum(axis=1).clip(1, NEIGHBOURS)
        is_member = classes == number
        own[is_member] = np.where(is_elsewhere.any(axis=1), likeness, 1)[is_member]
        is_better = ~is_member & (likeness > best)
        best[is_better], rivals[is_better] = likeness[is_better], number
    doubts = np.interp(best - own, CLASS_MARGINS, (0, 1))
    return list(zip(names[rivals].tolist(), doubts.tolist(), strict=True))
