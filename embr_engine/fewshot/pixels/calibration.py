"""Fitting the scorer to the network's own mistakes.

It makes few on the photos that it learned from, so it is shown changed copies of them.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.base.progress import Checkpoint, Progress
from embr_engine.fewshot.matching import MATCH_IOU
from embr_engine.fewshot.pixels.candidates import TOLERANCE, Candidate, find_candidates, walk
from embr_engine.fewshot.pixels.classes import Classes
from embr_engine.fewshot.pixels.lighting import Lighting
from embr_engine.fewshot.pixels.maps import Maps, predict
from embr_engine.fewshot.pixels.scenes import UNKNOWN, Scene
from embr_engine.fewshot.pixels.scoring import Judged, Scorer, fit_scorer
from embr_engine.training.unet import Weights

SIDE = 224


def calibrate(
    weights: Weights,
    scenes: Sequence[Scene],
    classes: Classes,
    rounds: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Scorer:
    lit, judged = Lighting(SIDE, rng), []
    order = rng.permutation(len(scenes))
    for turn in range(rounds):
        progress(turn, rounds, "Learning the risks")
        scene = _zoomed(scenes[order[turn % len(scenes)]], rng)
        pixels = lit(scene.pixels)
        maps = predict(weights, pixels.__getitem__, scene.ids.shape, 2, progress)
        judged += judge(maps, classes, scene.ids, progress)
    return fit_scorer(judged)


def judge(maps: Maps, classes: Classes, ids: np.ndarray, checkpoint: Checkpoint) -> list[Judged]:
    """The candidates in the maps, against a scene's true objects."""
    areas = np.bincount(ids[ids > 0])
    return [
        (candidate, _truth(candidate, ids[candidate.window], areas))
        for candidate in walk(find_candidates(maps, classes, checkpoint))
        if (ids[candidate.window][candidate.mask] == UNKNOWN).mean() < 0.3
    ]


def _zoomed(scene: Scene, rng: np.random.Generator) -> Scene:
    """A crop of at most SIDE pixels each way."""
    zoom = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.12) * np.array([1, -1]))
    shape = np.ceil(scene.ids.shape * zoom).astype(int)
    size = np.minimum(shape, SIDE)
    corner = rng.uniform(0, np.subtract(shape, size)) / zoom

    def warp(plane: np.ndarray, order: int) -> np.ndarray:
        return ndimage.affine_transform(
            plane, 1 / zoom, corner, tuple(size), order=order, mode="nearest"
        )

    pixels = np.dstack([warp(plane, 1) for plane in scene.pixels.transpose(2, 0, 1)])
    return Scene(pixels, warp(scene.ids, 0), scene.classes)


def _truth(candidate: Candidate, ids: np.ndarray, areas: np.ndarray) -> tuple[float, float]:
    """How far it counts as right, and its IoU."""
    mask = candidate.mask
    if candidate.is_thin:
        near = ndimage.maximum_filter(ids > 0, 2 * TOLERANCE + 1)
        truth = (ids > 0) & ndimage.maximum_filter(mask, 2 * TOLERANCE + 1)
        return near[mask].mean(), (truth & mask).sum() / (truth | mask).sum()
    shared = np.bincount(ids[mask & (ids > 0)], minlength=len(areas))
    overlap = (shared / (areas + candidate.area - shared)).max(initial=0)
    return expit((overlap - MATCH_IOU) * 30), overlap
