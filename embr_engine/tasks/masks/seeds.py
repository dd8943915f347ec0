"""The superpixels that the cues start from, and the hints as hard constraints on them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.imaging.regions import Regions
from embr_engine.tasks.masks.photo_features import PhotoFeatures

# Without strokes on it or a box, an object must lie behind this much boundary.
MIN_PROMINENCE = 0.05
NEARLY_MAX = 0.85
# How far a stroke's correction of a start mask may spread.
CORRECTION_REACH = 1.0
FAR_END = 0.6  # of a start mask, as a share of its reach from the background strokes


@dataclass(frozen=True, eq=False)
class Seeds:
    object: np.ndarray  # N flags
    background: np.ndarray  # N flags
    object_is_from_box: bool = False
    box_places: np.ndarray | None = None  # N×2, from −1 to 1 inside the box
    correctable: np.ndarray | None = None  # N flags: where a start mask may change


def find_seeds(scene: PhotoFeatures, hints: Hints) -> Seeds:
    """``hints`` are at the working size."""
    regions = scene.superpixels.regions
    on_object, on_background = (
        np.bincount(regions.labels[hints.marks == side], minlength=len(regions))
        for side in (OBJECT, BACKGROUND)
    )
    inside = (on_object > 0) & (on_object >= on_background)
    outside = on_background > on_object
    box_places = correctable = None
    if hints.box is not None:
        corners = np.reshape(hints.box, (2, 2))[:, ::-1]
        places = scene.superpixels.places * regions.labels.size**0.5 + 0.5
        box_places = (places - corners.mean(axis=0)) / (np.ptp(corners, axis=0) / 2)
        outside |= (np.abs(box_places).max(axis=1) > 1) & ~inside
    if hints.start is not None:
        was_inside = regions.means([hints.start])[:, 0] > 0.5
        correctable = _open_to_correction(scene, hints)
        kept = ~(inside | outside | correctable)
        inside, outside = inside | (kept & was_inside), outside | (kept & ~was_inside)
    if inside.any():
        return Seeds(inside, outside, False, box_places, correctable)
    if box_places is None:
        return Seeds(_most_enclosed(scene, outside), outside, correctable=correctable)
    return Seeds(_heart_of_box(scene, outside, box_places), outside, True, box_places, correctable)


def _open_to_correction(scene: PhotoFeatures, hints: Hints) -> np.ndarray:
    """The superpixels within reach of a stroke that contradicts the start mask."""
    assert hints.start is not None
    regions = scene.superpixels.regions
    share_inside = regions.means([hints.start])[:, 0]
    reached = np.zeros(len(regions), bool)
    for side, wrong_pixels, could_change in (
        (OBJECT, ~hints.start, share_inside < 1),
        (BACKGROUND, hints.start, share_inside > 0),
    ):
        stroked = regions.touching((hints.marks == side) & wrong_pixels)
        costs = scene.paths.boundary_costs + 0.02 * scene.paths.steps
        costs = costs + CORRECTION_REACH * ~could_change[regions.edges].all(axis=1)
        reached |= scene.paths.distance(stroked, costs) < CORRECTION_REACH
    held = share_inside > 0.5
    if held.any() and reached[held].mean() > 0.9 and not (hints.marks == OBJECT).any():
        # A stroke trims a mask and never means all of it, so its far end stays as the seed.
        stroked = regions.touching((hints.marks == BACKGROUND) & hints.start)
        away = scene.paths.distance(stroked, scene.paths.steps / 100)
        reached &= ~held | (away <= FAR_END * away[held].max())
    return reached


def _heart_of_box(scene: PhotoFeatures, outside: np.ndarray, box_places: np.ndarray) -> np.ndarray:
    """What is both central in the box and well walled off from its surroundings."""
    paths = scene.paths
    depth = np.minimum(paths.distance(outside), paths.to_sides.min(axis=0) + 0.3) + 0.3
    prominence = depth * np.exp(-1.5 * (box_places**2).sum(axis=1)) * ~outside
    return prominence > NEARLY_MAX * prominence.max()


def _most_enclosed(scene: PhotoFeatures, outside: np.ndarray) -> np.ndarray:
    """What lies behind the most boundary, seen from the background and the photo's frame."""
    frame = scene.superpixels.on_frame
    prominence = scene.paths.distance(outside | frame, scene.boundaries**2)
    most = np.percentile(prominence, 98)  # the very most is often one stray sliver
    return (prominence > max(NEARLY_MAX * most, MIN_PROMINENCE)) & outside.any()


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
