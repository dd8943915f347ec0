"""Whether a mask is of the kind that the calibrations were checked on.

Those are sizeable, compact objects in colour photos, found from a few strokes. Each limit keeps
nearly all of the tuning half's cases, and the rating benchmark measures them on the other half.
"""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem

MIN_COLOUR_SPREAD, MIN_CHROMA_SPREAD = 10.0, 2.5  # standard deviations over the photo, in Lab
MAX_GRAIN = 0.6  # the share of that variance that lies between neighbours; noise has 1
MIN_OBJECT_SEEDS, MIN_BACKGROUND_SEEDS = 10, 20  # superpixels under strokes
MIN_AREA, MAX_AREA = 0.02, 0.8  # as shares of the photo
MAX_STROKED = 0.5  # the share of the mask that the strokes force
MAX_RAGGEDNESS = 12.0  # the outline's length over √area; a disc has about 4.5
MIN_BOUNDARY = 0.4  # the mean chance of an edge along the outline
TOO_SMALL = "the object is too small"


def why_unfamiliar(problem: "MaskProblem", mask: np.ndarray) -> str | None:
    """The first sign that it is not, if there is any. ``mask`` flags the problem's variables."""
    if not mask.any():
        return "nothing was found"
    return _of_photo(problem) or _of_mask(problem, mask) or _of_hints(problem)


def _of_photo(problem: "MaskProblem") -> str | None:
    superpixels = problem.photo.scene.superpixels
    variances = superpixels.colours.var(axis=0)
    if variances.sum() < MIN_COLOUR_SPREAD**2:
        return "the photo has little contrast"
    if variances[1:].sum() < MIN_CHROMA_SPREAD**2:
        return "the photo has little colour"
    one_end, other_end = superpixels.colours.take(superpixels.regions.edges.T, axis=0)
    if np.square(one_end - other_end).sum() > 2 * len(one_end) * MAX_GRAIN * variances.sum():
        return "the photo is mostly noise"
    return None


def _of_mask(problem: "MaskProblem", mask: np.ndarray) -> str | None:
    hints, sizes = problem.hints, problem.sizes
    if problem.correction or hints.start is not None or hints.strokes is not None:
        return "the mask was corrected"
    area = sizes[mask].sum()
    if area < MIN_AREA * sizes.sum():
        return TOO_SMALL
    if area > MAX_AREA * sizes.sum():
        return "the object fills the photo"
    if sizes[problem.clamps > 0].sum() > MAX_STROKED * area:
        return "the mask is little more than the strokes"
    return _of_outline(problem, mask)


def _of_outline(problem: "MaskProblem", mask: np.ndarray) -> str | None:
    """Along whole superpixels, since deep cues divide them and only their borders are measured."""
    scene = problem.photo.scene
    regions = scene.superpixels.regions
    covered = np.bincount(problem.constraints.parents, problem.sizes * mask, len(regions))
    inside = covered > regions.sizes / 2
    crossed = np.not_equal(*inside.take(regions.edges.T))
    lengths = regions.lengths[crossed]
    if not len(lengths) or lengths.sum() > MAX_RAGGEDNESS * np.sqrt(covered.sum()):
        return "the mask is thin or scattered"
    if np.average(scene.boundaries[crossed], weights=lengths) < MIN_BOUNDARY:
        return "the outline follows no clear edge"
    return None


def _of_hints(problem: "MaskProblem") -> str | None:
    if problem.hints.box is not None:
        return "it comes from a box"  # the calibration flatters those
    parents, clamps = problem.constraints.parents, problem.clamps
    if len(np.unique(parents[clamps > 0])) < MIN_OBJECT_SEEDS:
        return "it needs a longer stroke on the object"
    if len(np.unique(parents[clamps < 0])) < MIN_BACKGROUND_SEEDS:
        return "it needs more background strokes"
    return None
