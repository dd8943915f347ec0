"""Deep proposals and their scores: SAM's masks, and the pieces that they and DINOv2 agree on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from skimage.measure import label

from embr_engine.imaging.resample import Shape, stretched, working_shape
from embr_engine.networks.dino import check_backbone, patch_features
from embr_engine.tasks.scenes.deep.proposals import find_masks
from embr_engine.tasks.scenes.proposals import Proposals, overlaps
from embr_engine.tasks.scenes.scorer import Scorer

FINE_SIDE = 644  # of a second look, in a mirror
MAX_CLASSES_IN_VIEW = 12
OWN_WEIGHT = 0.2  # of a pixel's own chances, against those of each sure and pure mask over it
_MIN_PEAK = 0.03
_PEAK_SHARE = 0.004  # of the photo: where a class is likeliest

MAX_PIECES = 25
MIN_PIECE = 0.0006  # as a share of the photo
SPECK = 0.002  # a segment of this share scores half: a patch's spill is often as large
WIDER, NARROWER = 0.35, 2.5  # weights of the background, for other outlines of each piece
PART_POWER = 0.25  # how much less a part of a piece scores than all of it


@dataclass(frozen=True, eq=False)
class ClassProbabilities:
    labels: np.ndarray  # the background's 0, then the classes that may be in view
    planes: np.ndarray  # len(labels)×h×w

    @classmethod
    def of(cls, image: np.ndarray, backbone: str, weights: np.ndarray, shape: Shape) -> Self:
        mirrored = np.ascontiguousarray(image[:, ::-1])
        looks = (
            patch_features(image, backbone),
            patch_features(mirrored, backbone, FINE_SIDE)[:, ::-1],
        )
        coarse, fine = (np.moveaxis(look @ weights[:-1] + weights[-1], 2, 0) for look in looks)
        return cls.from_logits((_resized(coarse, fine.shape[1:]) + fine) / 2, shape)

    @classmethod
    def from_logits(cls, logits: np.ndarray, shape: Shape) -> Self:
        """``logits`` has a plane of patches for the background, and one for each class."""
        peaks = _peaks(softmax(logits, axis=0))
        count = np.clip(np.count_nonzero(peaks[1:] > _MIN_PEAK), 1, MAX_CLASSES_IN_VIEW)
        labels = np.append(0, 1 + np.argsort(-peaks[1:], kind="stable")[:count])
        planes = softmax(_resized(logits[labels], shape), axis=0)
        # A class that is sure of itself somewhere takes objects' doubtful parts from the others.
        objects = planes[1:] * np.square(peaks[labels[1:], None, None])
        planes[1:] = objects * (1 - planes[0]) / (objects.sum(axis=0) + 1e-12)
        return cls(labels, planes)

    @property
    def peaks(self) -> np.ndarray:
        return _peaks(self.planes)

    def means(self, segments: Proposals) -> np.ndarray:
        """K×len(labels)."""
        regions, count = segments.regions.ravel(), len(segments.sizes)
        sums = np.array(
            [np.bincount(regions, plane.ravel(), count) for plane in self.planes], np.float32
        )
        return segments.members @ sums.T / segments.areas[:, None]

    def pooled(self, segments: Proposals, sureness: np.ndarray) -> Self:
        """Each segment hands its mean to its pixels, the more so the more it is of one class."""
        means = self.means(segments)
        weights = (np.square(means.max(axis=1)) * sureness**3)[:, None] * segments.members
        votes, totals = (
            (means.T @ weights)[:, segments.regions],
            weights.sum(axis=0)[segments.regions],
        )
        return type(self)(self.labels, (OWN_WEIGHT * self.planes + votes) / (OWN_WEIGHT + totals))

    def likeliest(self, background_weight: float = 1) -> np.ndarray:
        """h×w indices into ``labels``."""
        is_object = self.planes[1:].max(axis=0) > background_weight * self.planes[0]
        return (1 + self.planes[1:].argmax(axis=0)) * is_object


def _resized(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.array([stretched(plane, shape) for plane in planes])


def _peaks(planes: np.ndarray) -> np.ndarray:
    flat = planes.reshape(len(planes), -1)
    count = max(round(_PEAK_SHARE * flat.shape[1]), 1)
    return np.partition(flat, -count, axis=1)[:, -count:].mean(axis=1)


def scored_proposals(image: np.ndarray, scorer: Scorer) -> tuple[Proposals, np.ndarray]:
    assert scorer.cues is not None
    cues, shape = scorer.cues, working_shape(image.shape[:2])
    check_backbone(cues.dino, scorer.backbone_signature, "paste")
    chances = ClassProbabilities.of(image, cues.dino, scorer.weights, shape)
    masks, sureness = find_masks(image, cues.sam, _pieces(chances.likeliest()), shape)
    return score_segments(chances.pooled(masks, sureness), masks, len(scorer.classes))


def score_segments(
    chances: ClassProbabilities, masks: Proposals, classes: int
) -> tuple[Proposals, np.ndarray]:
    """The masks and the pieces of the likeliest classes, with each one's score for each class."""
    likeliest = chances.likeliest()
    pieces, variants = _pieces(likeliest), _pieces(chances.likeliest(NARROWER))
    for wider in _pieces(chances.likeliest(WIDER)):
        (variants if likeliest[wider].any() else pieces).append(wider)
    # The whole photo goes last, so that there is always a proposal.
    proposals = masks.with_masks([*pieces, *variants, np.ones(likeliest.shape, bool)])
    own = slice(len(masks), len(masks) + len(pieces))
    # A piece is as believable as its own pixels are, and as its class is anywhere in the photo.
    beliefs = np.sqrt(chances.means(proposals)[own] * chances.peaks)[:, 1:]
    ious, areas = overlaps(proposals.members, proposals.sizes), proposals.areas
    within = ious[:, own] * (areas[:, None] + areas[own]) / (1 + ious[:, own]) / areas[:, None]
    scores = np.zeros((len(proposals), classes), np.float32)
    likeness = within * ious[:, own] ** PART_POWER
    scores[:, chances.labels[1:] - 1] = (likeness[:, :, None] * beliefs).max(axis=1, initial=0)
    scores *= (areas / (areas + SPECK * likeliest.size))[:, None]
    is_new = ~np.triu(ious > 1 - 1e-6, 1).any(axis=0)
    return Proposals(proposals.regions, proposals.members[is_new]), scores[is_new]


def _pieces(labels: np.ndarray) -> list[np.ndarray]:
    """The largest connected pieces of one class each."""
    numbers = label(labels)
    areas = np.bincount(numbers.ravel())[1:]
    largest = np.argsort(-areas, kind="stable")[:MAX_PIECES]
    return [numbers == index + 1 for index in largest if areas[index] >= MIN_PIECE * labels.size]
