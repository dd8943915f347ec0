"""Hints as hard constraints: superpixels are divided until each part obeys just one."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.regions import Regions
from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.seeds import Seeds


@dataclass(frozen=True, eq=False)
class Constraints:
    parts: Regions  # the CRF's variables
    parents: np.ndarray  # the superpixel of each part
    clamps: np.ndarray  # for each part: +1 object, −1 background, 0 free
    start: np.ndarray | None  # the start mask as a labelling of the parts


def constrain(
    scene: PhotoFeatures, hints: Hints, seeds: Seeds, pieces: np.ndarray | None = None
) -> Constraints:
    """``hints`` are at the working size. ``pieces`` numbers further areas to keep apart."""
    superpixels = scene.superpixels.regions
    kinds = _nearer_to_object(superpixels, hints.marks)
    if hints.box is not None:
        kinds += 2 * ~box_mask(hints.box, kinds.shape)
    if hints.start is not None:
        kinds += 4 * hints.start
    if pieces is not None:
        kinds += 8 * pieces
    parts, parents, part_kinds = superpixels.split(kinds)

    clamps, start = np.zeros(len(parts), int), None
    if seeds.correctable is not None:
        start = part_kinds & 4 > 0
        clamps = np.where(start, 1, -1) * ~seeds.correctable[parents]
    if seeds.object_is_from_box:
        # A box says that there is an object. Without this, the empty mask repeats until it wins.
        clamps[seeds.object[parents] & (clamps == 0)] = 1
    clamps[part_kinds & 2 > 0] = -1
    clamps[parts.touching(hints.marks == BACKGROUND)] = -1
    clamps[parts.touching(hints.marks == OBJECT)] = 1
    return Constraints(parts, parents, clamps, start)


def box_mask(box: tuple[int, int, int, int], shape: tuple[int, ...]) -> np.ndarray:
    left, top, right, bottom = box
    mask = np.zeros(shape, bool)
    mask[top:bottom, left:right] = True
    return mask


def _nearer_to_object(superpixels: Regions, marks: np.ndarray) -> np.ndarray:
    """1 where both classes cross a superpixel and its nearest stroke is the object's, else 0."""
    nearer = np.zeros(marks.shape, np.int32)
    contested = superpixels.touching(marks == OBJECT) & superpixels.touching(marks == BACKGROUND)
    if contested.any():
        rows, columns = np.nonzero(contested[superpixels.labels])
        # The third coordinate keeps each pixel to the strokes of its own superpixel.
        apart = superpixels.labels[rows, columns] * float(sum(marks.shape))
        places, sides = np.stack([rows, columns, apart], axis=1), marks[rows, columns]
        stroked = (sides == OBJECT) | (sides == BACKGROUND)
        nearer[rows, columns] = sides[stroked][KDTree(places[stroked]).query(places)[1]] == OBJECT
    return nearer
