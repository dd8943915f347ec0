"""How far each of SAM's masks is to be believed. Its own estimate ignores what the user meant."""

import numpy as np

from embr_engine.networks.sam import stability
from embr_engine.tasks.masks.deep.encoding import Encoding
from embr_engine.tasks.masks.deep.prompts import Marks
from embr_engine.tasks.masks.deep.proposals import MASKS_A_ROUND, ROUNDS, SamProposals, values_at
from embr_engine.tasks.masks.photo_features import PhotoFeatures


def mask_measurements(
    proposals: SamProposals,
    marks: Marks,
    guess: np.ndarray,
    encoding: Encoding,
    scene: PhotoFeatures,
) -> np.ndarray:
    """K×D: how each mask fits the hints, the superpixels' guessed chances and the other masks."""
    logits, regions = proposals.logits, scene.superpixels.regions
    masks = logits > 0
    shares = (encoding.pooling @ masks.reshape(len(masks), -1).T.astype(np.float32)).T
    covered = shares * regions.sizes
    areas, guessed, shared = covered.sum(axis=1) + 1, guess @ regions.sizes + 1, covered @ guess
    overlaps = np.sqrt(covered) @ np.sqrt(covered).T
    ious = overlaps / (areas[:, None] + areas - overlaps)
    fits = shared / (areas + guessed - shared)
    outlines = np.abs(np.subtract(*shares.T[regions.edges.T])).T * regions.lengths
    lengths = outlines.sum(axis=1) + 1
    wrongly_in = values_at(masks, marks.outside).sum(axis=1) / max(len(marks.outside), 1)
    rounds, kinds = np.divmod(np.arange(len(masks)), MASKS_A_ROUND)
    columns = [
        proposals.qualities,
        stability(logits, 1),
        np.log(1.02 - values_at(masks, marks.inside).mean(axis=1)),
        np.log(0.01 + wrongly_in),
        fits,
        fits - fits.max(),
        shared / areas,
        shared / guessed,
        np.log(areas / guessed).clip(-2, 2),
        ious[:, kinds < 2].mean(axis=1),
        outlines @ scene.boundaries / lengths,
        outlines @ regions.gaps(encoding.looks) / lengths,
        np.log(lengths / np.sqrt(areas) + 1),
        shares[:, scene.superpixels.on_frame].mean(axis=1),
        *(rounds == one for one in range(1, ROUNDS)),
        *(kinds == one for one in range(1, MASKS_A_ROUND)),
        (rounds == ROUNDS - 1) & marks.strokes.any(),
        (rounds == 0) & (marks.box is not None),
    ]
    return np.array(columns, np.float32).T
