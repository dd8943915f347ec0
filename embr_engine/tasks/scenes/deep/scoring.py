"""Deep proposals and their scores: SAM's masks, and the pieces that they and DINOv2 agree on."""

import numpy as np
from skimage.measure import label

from embr_engine.imaging.resample import working_shape
from embr_engine.networks.backbone_check import check_backbone
from embr_engine.tasks.scenes.deep.probabilities import ClassProbabilities
from embr_engine.tasks.scenes.deep.proposals import find_masks
from embr_engine.tasks.scenes.proposals import Proposals, overlaps
from embr_engine.tasks.scenes.scorer import Scorer

MAX_PIECES = 25
MIN_PIECE = 0.0006  # as a share of the photo
SPECK = 0.002  # a segment of this share scores half: a patch's spill is often as large
WIDER, NARROWER = 0.35, 2.5  # weights of the background, for other outlines of each piece
PART_POWER = 0.25  # how much less a part of a piece scores than all of it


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
