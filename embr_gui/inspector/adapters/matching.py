"""Finding the part of a photo's truth that some candidates are about."""

from collections.abc import Sequence

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.formats.voc import VOID
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.pose_measures import joint_errors
from embr_engine.imaging.skeleton import Skeleton
from embr_gui.canvas.raster import resize_labels
from embr_gui.inspector.references import Reference


def nearest_mask(reference: Reference, mask: np.ndarray) -> np.ndarray:
    if not reference.masks:
        raise EmbrError("The truth has no mask on this photo.")
    found = PixelMask.from_array(resize_labels(mask, reference.shape))
    return max((true for _, true in reference.masks), key=found.iou).to_array(reference.shape)


def nearest_pose(reference: Reference, pose: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    people = [skeleton.arrange(joints) for joints in reference.poses]
    people = [joints for joints in people if not np.isnan(joints - pose).all()]
    if not people:
        raise EmbrError("The truth has no pose with these joints on this photo.")
    return min(people, key=lambda joints: float(np.nanmedian(joint_errors(joints, pose))))


def class_map(reference: Reference, classes: Sequence[str]) -> np.ndarray:
    """``classes`` starts with the background. An object of any other class is void."""
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    if not any(label.casefold() in numbers for label, _ in reference.masks):
        if reference.indices is not None:
            return reference.indices
        if not classes:
            raise EmbrError("These classes have no names, so their truth must be an indexed PNG.")
        raise EmbrError("The truth has no object of the model’s classes on this photo.")
    labels = np.zeros(reference.shape, np.uint8)
    for label, mask in reference.masks:
        labels[mask.window][mask.crop()] = numbers.get(label.casefold(), VOID)
    if reference.void is not None:
        labels[reference.void] = VOID
    return labels
