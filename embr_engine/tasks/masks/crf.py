"""A mask's CRF with all that it was built from, and what the re-ranker and the rating see in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.problem import Features
from embr_engine.imaging.hints import Hints
from embr_engine.tasks.masks.corrections import Correction
from embr_engine.tasks.masks.cues import Cues
from embr_engine.tasks.masks.lines import LineReading
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.potts import PottsCrf
from embr_engine.tasks.masks.readings import Readings
from embr_engine.tasks.masks.seeds import Constraints
from embr_engine.tasks.masks.terms import Terms

WEAK_BOUNDARY = 0.15
_TINY = 1e-4  # of the photo, so that an empty mask has features too

# The classic calibrations were checked on sizeable, compact objects in colour photos, found from a
# few strokes. Each limit keeps nearly all of the tuning half's cases, and the rating benchmark
# measures them on the other half.
MIN_COLOUR_SPREAD, MIN_CHROMA_SPREAD = 10.0, 2.5  # standard deviations over the photo, in Lab
MAX_GRAIN = 0.6  # the share of that variance that lies between neighbours; noise has 1
MIN_OBJECT_SEEDS, MIN_BACKGROUND_SEEDS = 10, 20  # superpixels under strokes
MIN_AREA, MAX_AREA = 0.02, 0.8  # as shares of the photo
MAX_FRAME = 0.5  # the share of the photo's border
MAX_STROKED = 0.5  # the share of the mask that the strokes force
MAX_RAGGEDNESS = 12.0  # the outline's length over √area; a disc has about 4.5
MIN_BOUNDARY = 0.4  # the mean chance of an edge along the outline
# On a grey, plain or noisy photo, a deep mask's colour must differ from its surroundings' by this
# many usual steps between neighbours, and by this much more in Lab.
MIN_STEPS, MIN_DIFFERENCE = 3.0, 1.0


@dataclass(frozen=True, eq=False)
class HintedCrf(PottsCrf):
    """Its variables are superpixels, or their parts where hints divide one."""

    photo: PreparedPhoto
    hints: Hints  # at full size
    working_hints: Hints
    constraints: Constraints
    readings: Readings | None  # with deep cues
    layers: Mapping[str, np.ndarray]  # by name: each cue's view of every variable, from 0 to 1
    cues: Cues  # the classic ones, for each superpixel
    terms: Terms | None = None  # of a learned model's score
    correction: Correction | None = None  # if so, the unaries hold the shown mask, unlike the cues
    line: LineReading | None = None  # the thin reading of the strokes, where they have one

    @cached_property
    def photo_doubt(self) -> str | None:
        """Why the photo is unlike those that the calibrations saw. Each card asks."""
        return _of_photo(self)


def mask_features(problem: HintedCrf, masks: np.ndarray) -> Features:
    """Of each whole mask: its size, outline, shape and colours."""
    with single_threaded_blas():
        features = _of_regions(problem, masks)
        outlines = _of_outlines(problem, masks)
    outlines["raggedness"] = np.log(outlines.pop("length") / np.sqrt(features.pop("area")))
    return features | outlines


def _of_regions(problem: HintedCrf, masks: np.ndarray) -> dict[str, np.ndarray]:
    scene, parents = problem.photo.scene, problem.constraints.parents
    shares, chances = problem.sizes / problem.sizes.sum(), problem.unary[:, 1].clip(0, 1)
    # Most superpixels are in no mask.
    used = np.flatnonzero(masks.any(axis=0))
    inside = masks[:, used] * shares[used]
    area = inside.sum(axis=1) + _TINY

    def iou_with(view: np.ndarray) -> np.ndarray:
        shared = inside @ view[used]
        return shared / (area + shares @ view - shared)

    views = {
        "chances": chances,
        "surer chances": chances**2 / (chances**2 + (1 - chances) ** 2),
        "MAP": masks[0],
        "SVM": expit(2 * problem.cues.svm)[parents],
    }
    views |= problem.layers if len(problem.layers) > 1 else {}
    growth = np.log(area / area[0])

    places = scene.superpixels.places[parents]
    (y, x), centres = places[used].T, inside @ places[used] / area[:, None]
    yy, xx, xy = (inside @ np.column_stack([y * y, x * x, x * y]) / area[:, None]).T
    yy, xx, xy = yy - centres[:, 0] ** 2, xx - centres[:, 1] ** 2, xy - centres.prod(axis=1)
    stroked = places[problem.clamps > 0].mean(axis=0) if problem.clamps.max() > 0 else centres[0]

    colours = inside @ scene.memberships[parents[used]]
    others = np.bincount(parents, shares, len(scene.memberships)) @ scene.memberships - colours
    alike = np.sqrt((colours * others).clip(0)).sum(axis=1) / np.sqrt(area * (1.001 - area))
    on_frame = scene.superpixels.on_frame[parents]
    return {
        "area": area,
        **{f"IoU with {name}": iou_with(view) for name, view in views.items()},
        "mean chance": inside @ chances[used] / area,
        "growth": growth.clip(0, 2),
        "shrinkage": (-growth).clip(0, 2),
        "solidity": np.log(area / np.sqrt((yy * xx - xy**2).clip(1e-9))).clip(0, 3),
        "off centre": np.linalg.norm(centres - stroked, axis=1) / np.sqrt(area + area[0]),
        "colours like the background’s": alike,
        "frame covered": masks[:, on_frame].mean(axis=1),
    }


def _of_outlines(problem: HintedCrf, masks: np.ndarray) -> dict[str, np.ndarray]:
    scene, constraints = problem.photo.scene, problem.constraints
    votes = np.count_nonzero(masks, axis=0).take(problem.edges).sum(axis=1)
    used = np.flatnonzero((votes > 0) & (votes < 2 * len(masks)))
    edges = problem.edges[used]
    parents = constraints.parents[edges]
    between = parents[:, 0] != parents[:, 1]
    boundary, contrast = np.zeros((2, len(edges)))
    crossed = scene.superpixels.regions.edge_between(parents[between])
    boundary[between], contrast[between] = scene.boundaries[crossed], scene.contrasts[crossed]
    along = {
        "boundary strength": boundary,
        "weak boundary": boundary < WEAK_BOUNDARY,
        "flat boundary": np.exp(-contrast),
        "step in chance": np.ptp(problem.unary[edges, 1], axis=1),
        "against background strokes": (problem.clamps[edges] < 0).any(axis=1),
    }
    lengths = constraints.parts.lengths[used] / np.sqrt(problem.sizes.sum())
    cut = (masks[:, edges[:, 0]] != masks[:, edges[:, 1]]) * lengths
    length = cut.sum(axis=1) + np.sqrt(_TINY)
    return {"length": length, **{name: cut @ values / length for name, values in along.items()}}


def why_unfamiliar(problem: HintedCrf, mask: np.ndarray) -> str | None:
    """The first sign, if any, that the mask is unlike those the calibrations were checked on."""
    if not mask.any():
        return "nothing was found"
    if problem.line and problem.line.is_answer(mask):
        return "the mask is a thin line"  # no estimate foretold the IoU of real cracks
    if "sam" in problem.layers:
        is_plain = (reason := problem.photo_doubt) and not _stands_out(problem, mask)
        return reason if is_plain else _of_readings(problem, mask)
    if problem.line:  # its weight changes the risk that the calibration reads
        return "the stroke may follow a thin line"
    return problem.photo_doubt or _of_mask(problem, mask) or _of_hints(problem)


def _of_readings(problem: HintedCrf, mask: np.ndarray) -> str | None:
    """Their estimates were checked on objects, after clicks, strokes, boxes and corrections."""
    if problem.readings is None or problem.hints.start is not None:
        return "it began as another mask"
    if problem.hints.strokes is not None:
        return "it was painted by hand"
    on_frame = problem.photo.scene.superpixels.on_frame[problem.constraints.parents]
    of_photo, of_frame = (
        np.average(mask, weights=problem.sizes * counted) for counted in (True, on_frame)
    )
    return "the object fills the photo" if of_photo > MAX_AREA or of_frame > MAX_FRAME else None


def _stands_out(problem: HintedCrf, mask: np.ndarray) -> bool:
    superpixels = problem.photo.scene.superpixels
    regions, colours = superpixels.regions, superpixels.colours
    covered = np.bincount(problem.constraints.parents, problem.sizes * mask, len(regions))
    shares = (covered / regions.sizes).clip(0, 1)
    beside = regions.adjacency(regions.lengths) @ shares * (shares < 0.1)
    if not beside.any():
        return False
    inside, around = (np.average(colours, 0, weights) for weights in (covered * shares, beside))
    usual = np.median(regions.gaps(colours))
    return bool(np.linalg.norm(inside - around) > MIN_STEPS * usual + MIN_DIFFERENCE)


def _of_photo(problem: HintedCrf) -> str | None:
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


def _of_mask(problem: HintedCrf, mask: np.ndarray) -> str | None:
    hints, sizes = problem.hints, problem.sizes
    if problem.correction or hints.start is not None or hints.strokes is not None:
        return "the mask was corrected"
    area = sizes[mask].sum()
    if area < MIN_AREA * sizes.sum():
        return "the object is too small"
    if area > MAX_AREA * sizes.sum():
        return "the object fills the photo"
    if sizes[problem.clamps > 0].sum() > MAX_STROKED * area:
        return "the mask is little more than the strokes"
    return _of_raggedness(problem, mask)


def _of_raggedness(problem: HintedCrf, mask: np.ndarray) -> str | None:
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


def _of_hints(problem: HintedCrf) -> str | None:
    if problem.hints.box is not None:
        return "it comes from a box"  # the calibration flatters those
    parents, clamps = problem.constraints.parents, problem.clamps
    if len(np.unique(parents[clamps > 0])) < MIN_OBJECT_SEEDS:
        return "it needs a longer stroke on the object"
    if len(np.unique(parents[clamps < 0])) < MIN_BACKGROUND_SEEDS:
        return "it needs more background strokes"
    return None
