"""Which of a stored scene's segments show, behind the photo's objects."""

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import StoredSegment
from embr_engine.project.shapes import outlined_masks

MAX_COVERED = 0.5  # of a segment; past this, what covers it has taken its place


def shown_segments(document: Document) -> list[tuple[StoredSegment, PixelMask]]:
    """From back to front, each with the pixels that no object or other segment takes.

    Strokes may change an object long after the scene was solved, so this is never stored.
    """
    if (scene := document.scene) is None:
        return []
    taken, shown = taken_by_objects(document), []
    for segment in reversed((*scene.pasted, *scene.pinned)):
        mask = segment.mask
        whole, under = mask.crop(), taken[mask.window]
        if not is_covered(whole, under):
            if (whole & under).any():
                mask = PixelMask.from_array(whole & ~under, mask.left, mask.top)
            under |= whole
            shown.append((segment, mask))
    return shown[::-1]


def taken_by_objects(document: Document) -> np.ndarray:
    taken = np.zeros(document.shape, bool, order="F")  # as run lengths are read
    for item in outlined_masks(document):
        if item.mask:
            taken[item.mask.window] |= item.mask.crop()
    return taken


def is_covered(whole: np.ndarray, taken: np.ndarray) -> bool:
    return bool(np.count_nonzero(whole & taken) >= MAX_COVERED * np.count_nonzero(whole))
