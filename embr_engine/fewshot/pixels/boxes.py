"""Outlines for objects that were given only as boxes."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.learner import Known
from embr_engine.fewshot.pixels.views import grown, within
from embr_engine.imaging.pixel_mask import PixelMask

MAX_SAMPLES = 400
MIN_SPAN = 0.7  # an outline reaches across at least this much of its box, both ways


def outlined(image: np.ndarray, objects: Sequence[Known]) -> list[Known]:
    """The objects that have pixels, each with an outline."""
    objects = [known for known in objects if not known.mask.is_empty]
    if all(known.is_outline for known in objects):
        return objects
    covered = np.zeros(image.shape[:2], bool)
    for known in objects:
        covered[known.mask.window] |= known.mask.crop()
    return [
        known if known.is_outline else Known(known.label, _outline(image, known.mask, covered))
        for known in objects
    ]


def _outline(image: np.ndarray, box: PixelMask, covered: np.ndarray) -> PixelMask:
    """What differs in colour from the ground around the box; failing that, its ellipse."""
    shape = box.crop()
    rows, columns = np.ogrid[: box.height, : box.width]
    radius = np.hypot((2 * rows + 1) / box.height - 1, (2 * columns + 1) / box.width - 1)
    fallback = shape & (radius <= 1) if shape.all() else shape
    around = grown(box.window, max(3, min(box.height, box.width) // 3), covered.shape)
    blur = max(0.6, min(box.height, box.width) / 40)
    colours = ndimage.gaussian_filter(image[around].astype(np.float32), (blur, blur, 0))
    ground, inner = colours[~covered[around]], colours[within(box.window, around)]
    if len(ground) < 8:
        return PixelMask.from_array(fallback, box.left, box.top)
    ground = ground[:: -(-len(ground) // MAX_SAMPLES)]
    middle = np.median(ground, axis=0)
    spread = np.cov(ground.T) + 4 * np.eye(3)
    away = np.linalg.norm((inner - middle) @ np.linalg.cholesky(np.linalg.inv(spread)), axis=-1)
    # Where the box holds little but ground, the high percentile is the object's own colour.
    level = max(np.percentile(away[shape], 70) * 0.45, np.percentile(away[shape], 98) * 0.25, 1.5)
    # The corners of a box often hold a neighbour, which another box covers.
    parts, _ = ndimage.label(shape & (away > level), np.ones((3, 3)))
    sizes = np.bincount(parts.ravel(), np.exp(-(radius**2)).ravel())
    sizes[0] = 0
    mask = ndimage.binary_fill_holes((parts == sizes.argmax()) & (parts > 0))
    if mask[fallback].mean() > 0.85 and mask[shape].mean() < 0.93:
        mask &= radius <= 1.1
    found = PixelMask.from_array(mask, box.left, box.top)
    if found.height < MIN_SPAN * box.height or found.width < MIN_SPAN * box.width:
        return PixelMask.from_array(fallback, box.left, box.top)
    return found
