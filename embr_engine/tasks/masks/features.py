"""What the re-ranker sees of a whole mask: its size, outline, shape and colours."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from embr_engine.base.threads import single_threaded_blas
from embr_engine.decision.problem import Features

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem

WEAK_BOUNDARY = 0.15
_TINY = 1e-4  # of the photo, so that an empty mask has features too


def mask_features(problem: "MaskProblem", masks: np.ndarray) -> Features:
    with single_threaded_blas():
        features = _of_regions(problem, masks)
        outlines = _of_outlines(problem, masks)
    outlines["raggedness"] = np.log(outlines.pop("length") / np.sqrt(features.pop("area")))
    return features | outlines


def _of_regions(problem: "MaskProblem", masks: np.ndarray) -> dict[str, np.ndarray]:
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


def _of_outlines(problem: "MaskProblem", masks: np.ndarray) -> dict[str, np.ndarray]:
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
