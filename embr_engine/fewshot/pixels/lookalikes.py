"""Regions of a photo that stand out from the ground as a few given objects do."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from embr_engine.base.progress import Checkpoint
from embr_engine.fewshot.pixels.scenes import objects_of
from embr_engine.fewshot.pixels.splitting import Part, split
from embr_engine.fewshot.pixels.views import Window, corner_of, grown, shape_of, window_at, within

LEVELS = (0.45, 0.68, 1.0, 1.45, 2.1)  # of the level that outlines the examples best
MAX_GROUND_SAMPLES = 20_000
BAND = 512
MARGIN = 24


@dataclass(frozen=True, eq=False)
class Region:
    mask: np.ndarray
    window: Window
    saddle: float = 0.0  # how high it joins a neighbour, as a share of its peak
    dip: float = 0.0  # how far it sinks between two peaks of its own

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))


def padded(region: Region, margin: int, shape: tuple[int, ...]) -> Region:
    window = grown(region.window, margin, shape)
    mask = np.zeros(shape_of(window), bool)
    mask[within(region.window, window)] = region.mask
    return Region(mask, window)


def salience(
    pixels: np.ndarray, examples: Sequence[Region], is_thin: bool, checkpoint: Checkpoint
) -> np.ndarray:
    """Fisher's discriminant of the examples' pixels, at 1, from the ground's, at 0."""
    inner, ring = [], []
    for example in examples:
        around = padded(example, MARGIN, pixels.shape)
        features = _features(pixels[around.window], is_thin)
        away = ndimage.distance_transform_edt(~around.mask)
        inner.append(features[around.mask])
        ring.append(features[(away > 1.5) & (away < 12)])
    objects, ground = np.concatenate(inner), np.concatenate(ring)
    if len(ground) < 10:
        return np.zeros(pixels.shape[:2], np.float32)
    kept = ground = ground[:: -(-len(ground) // MAX_GROUND_SAMPLES)]
    for _ in range(3):  # other objects lie among the ground, and are left out of it
        middle = np.median(kept, axis=0)
        gap = objects.mean(axis=0) - middle
        spread = np.cov(kept.T) + 0.3 * np.cov(objects.T, ddof=0)
        spread += (0.1 * np.trace(spread) / len(gap) + 1e-6) * np.eye(len(gap))
        direction = np.linalg.solve(spread, gap)
        direction /= direction @ gap + 1e-9
        scores = (ground - middle) @ direction
        kept = ground[scores <= max(0.5, np.percentile(scores, 30))]
    result = np.empty(pixels.shape[:2], np.float32)
    for top in range(0, len(pixels), BAND):
        checkpoint()
        start = max(top - MARGIN, 0)
        features = _features(pixels[start : top + BAND + MARGIN], is_thin)
        result[top : top + BAND] = (features[top - start :][:BAND] - middle) @ direction
    return result


def _features(pixels: np.ndarray, is_thin: bool) -> np.ndarray:
    colours = ndimage.gaussian_filter(pixels, (0.9, 0.9, 0))
    grey = pixels.mean(axis=-1)
    if not is_thin:
        grain = ndimage.gaussian_filter(np.abs(grey - colours.mean(axis=-1)), 1.5)
        return np.dstack([colours, grain])
    planes = [colours - ndimage.gaussian_filter(pixels, (6, 6, 0))]
    for sigma in (1.5, 3.0):  # the Hessian's eigenvalues answer to dark and to light lines
        yy, xy, xx = (ndimage.gaussian_filter(grey, sigma, (2 - k, k)) for k in range(3))
        root = np.hypot(yy - xx, 2 * xy)
        planes += [sigma**2 * (yy + xx + sign * root) for sign in (1, -1)]
    return np.dstack(planes)


def best_level(scores: np.ndarray, examples: Sequence[Region]) -> float:
    """The level whose outline is nearest to the examples'."""
    levels, overlaps = np.linspace(0.2, 0.9, 15), np.zeros(15)
    for example in examples:
        around = padded(example, 3, scores.shape)
        is_near = ndimage.binary_dilation(around.mask, iterations=2)
        above, mask = scores[around.window][is_near] > levels[:, None], around.mask[is_near]
        overlaps += (above & mask).sum(axis=1) / (above | mask).sum(axis=1)
    return float(levels[overlaps.argmax()])


def regions(
    scores: np.ndarray, level: float, size: float, is_thin: bool, checkpoint: Checkpoint
) -> Iterator[Region]:
    """What lies above each of several levels, whole and split at its necks."""
    smooth = ndimage.gaussian_filter(scores, size / 10) if not is_thin else scores
    min_area = 40 if is_thin else max(size**2 / 12, 5)
    for factor in LEVELS[2:4] if is_thin else LEVELS:
        clumps, _ = ndimage.label(scores > factor * level, np.ones((3, 3)) if is_thin else None)
        areas = np.bincount(clumps.ravel())
        for number, box in objects_of(clumps):
            if areas[number] < min_area:
                continue
            checkpoint()
            window = grown(box, 1, scores.shape)
            clump = clumps[window] == number
            if is_thin:
                yield Region(clump, window)
                continue
            clump = _without_small_holes(clump, size**2 / 3)
            depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(clump), size / 16)
            basins, parts = split(np.sqrt(depth * smooth[window].clip(1e-3)), clump, 0)
            boxes = dict(objects_of(basins))
            for part in _walk(parts):
                box = part.box(boxes)
                mask = part.mask(basins[box])
                if np.count_nonzero(mask) >= min_area:
                    top, left = np.add(corner_of(window), corner_of(box)).tolist()
                    place = window_at((top, left), mask.shape)
                    yield Region(mask, place, part.outer_saddle, 1 - part.inner_saddle)


def _without_small_holes(clump: np.ndarray, max_area: float) -> np.ndarray:
    gaps, _ = ndimage.label(~np.pad(clump, 1))
    is_small = np.bincount(gaps.ravel()) <= math.ceil(max_area)
    is_small[gaps[0, 0]] = False
    return clump | is_small[gaps[1:-1, 1:-1]]


def _walk(parts: Sequence[Part]) -> Iterator[Part]:
    for part in parts:
        yield part
        yield from _walk(part.children)
