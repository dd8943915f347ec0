"""The superpixels that the cues start from, with stand-ins where the user has marked none."""

from dataclasses import dataclass

import numpy as np

from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints
from embr_engine.tasks.masks.photo_features import PhotoFeatures

# Without strokes on it or a box, an object must lie behind this much boundary.
MIN_PROMINENCE = 0.05
NEARLY_MAX = 0.85
# How far a stroke's correction of a start mask may spread.
CORRECTION_REACH = 1.0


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
