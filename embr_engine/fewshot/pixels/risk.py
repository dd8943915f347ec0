"""A photo's risk: one less its expected F1.

The network cannot doubt what it does not see. So what stands out and was not found counts as
missed, an unsteady object may hide others, and a photo unlike every labelled one is not trusted.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.matching import union
from embr_engine.fewshot.pixels.candidates import THIN_LEVEL, TOLERANCE, Candidate
from embr_engine.fewshot.pixels.maps import Maps
from embr_engine.fewshot.pixels.measures import TURNS_DISAGREE
from embr_engine.fewshot.pixels.patches import DEPTH, INSIDE
from embr_engine.fewshot.pixels.views import Levels, sampling_step, strength_of
from embr_engine.imaging.pixel_mask import PixelMask

UNSEEN = 0.3  # objects that any photo may hide, so that one where nothing is found is never safe
# Objects that one may hide, by the square of how much the turned copies disagree on it. Touching
# ones that were taken for one have a high chance all the same. Fitted on the tuning nuclei.
HIDDEN_BY_SPREAD = 0.6
THIN_UNIT = 100  # pixels of a thin thing that count as one object
FAMILIAR, FOREIGN = 1.3, 2.5  # distances between looks
FOREIGN_TRUST = 0.4


def look_of(image: np.ndarray, levels: Levels) -> np.ndarray:
    """The colour of the ground and of what stands out most, the contrast, and the grain."""
    step = sampling_step(image.shape)
    pixels = ((image[::step, ::step] - levels.ground) / levels.contrast).reshape(-1, 3)
    strengths = strength_of(pixels)
    peak = pixels[strengths >= np.percentile(strengths, 99.5)].mean(axis=0)
    grain = math.log((levels.noise + 1) / levels.contrast)
    return np.array([*levels.ground / 80, *peak, math.log(levels.contrast) / 2.5, grain / 2.5])


def trust(look: np.ndarray, labelled: np.ndarray) -> float:
    distance = np.linalg.norm(labelled - look, axis=1).min()
    return float(np.interp(distance, [FAMILIAR, FOREIGN], [1, FOREIGN_TRUST]))


def clutter(image: np.ndarray, levels: Levels, masks: Sequence[PixelMask]) -> float:
    """The share of the photo that stands out nearly as the objects do, but lies in none."""
    step = sampling_step(image.shape)
    covered = union(masks, (image.shape[0], image.shape[1]))[::step, ::step]
    if not covered.any():
        return 0.0
    strengths = strength_of(
        ndimage.uniform_filter(image[::step, ::step] - levels.ground, (3, 3, 1))
    )
    stands_out = strengths > 0.5 * np.median(strengths[covered])
    return float((stands_out & ~ndimage.maximum_filter(covered, 5)).mean())


def expected_f1(
    chosen: Sequence[Candidate], doubtful: Sequence[Candidate], maps: Maps, unexplained: float
) -> float:
    """``unexplained`` is the photo's clutter beyond that of any labelled photo."""

    def count(candidate: Candidate) -> float:
        return candidate.area / THIN_UNIT if candidate.is_thin else 1

    def chance(candidate: Candidate) -> float:
        """A line is partly right: as far as the network believes that one is near."""
        if candidate.is_thin:
            return float(maps.planes[DEPTH][candidate.window][candidate.mask].mean(dtype=float))
        return candidate.chance

    found = sum(map(count, chosen))
    right = sum(count(one) * chance(one) * one.certainty for one in chosen)
    missed = sum(count(one) * one.chance for one in doubtful)
    if any(one.is_thin for one in chosen):  # lines that are too faint to be candidates
        inside = maps.planes[INSIDE]
        is_near = ndimage.maximum_filter(inside > THIN_LEVEL, 2 * TOLERANCE + 1)
        missed += inside[~is_near & (inside > THIN_LEVEL / 2)].sum(dtype=float) / THIN_UNIT
    elif chosen:
        stray = unexplained * math.prod(maps.shape) / np.mean([one.area for one in chosen])
        missed = max(missed, 0.7 * stray)
    spreads = np.array([one.measures[TURNS_DISAGREE] for one in chosen if not one.is_thin])
    missed += HIDDEN_BY_SPREAD * np.square(spreads).sum()
    # A wrong object mostly lies on a true one, which is then missed.
    return float(2 * right / (2 * found + missed + UNSEEN))
