"""Between masks and rings of (x, y), where pixel (c, r) spans c..c+1, r..r+1, as in COCO."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco_mask

from embr_engine.imaging.pixel_mask import PixelMask, parse_runs

# pycocotools takes 80 bytes for each pixel of outline, and crashes if it cannot have them.
MAX_OUTLINE = 5_000_000
_FARTHEST_IN_PHOTOS = 10


def check_outline(points: np.ndarray, shape: tuple[int, int]) -> None:
    """Raises ValueError for N×2 points that would take very long to draw."""
    if not np.isfinite(points).all():
        raise ValueError("a coordinate is not a number")
    farthest, limit = np.abs(points).max(initial=0), _FARTHEST_IN_PHOTOS * max(*shape, 100)
    if farthest > limit:
        raise ValueError(
            f"the coordinate {farthest:g} is far outside the photo, past the limit of {limit:,}"
        )
    if np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum() > MAX_OUTLINE:
        raise ValueError(f"an outline is longer than the limit of {MAX_OUTLINE:,} pixels")


def fill_rings(rings: Sequence[np.ndarray], shape: tuple[int, int]) -> PixelMask:
    """The union of N×2 rings, as pycocotools draws it."""
    rings = [ring for ring in rings if len(ring) >= 3]
    if not rings:
        return PixelMask()
    check_outline(np.concatenate(rings), shape)
    parts = coco_mask.frPyObjects([ring.ravel() for ring in rings], *shape)
    # Merging allocates four bytes for each pixel of the photo.
    union = parts[0] if len(parts) == 1 else coco_mask.merge(parts)
    return PixelMask.from_runs(parse_runs(union["counts"].decode()), shape)


def box_around(corners: np.ndarray, shape: tuple[int, int]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the pixels between 2×2 corners, cut to the photo."""
    check_outline(corners, shape)
    left, top, right, bottom = np.rint(corners).clip(0, shape[::-1]).astype(int).ravel().tolist()
    if left >= right or top >= bottom:
        raise ValueError("a box covers no pixel of the photo")
    return left, top, right, bottom


def trace_rings(mask: PixelMask) -> list[np.ndarray]:
    """The outline of every piece and hole, passing between the pixels inside and outside."""
    from skimage.measure import find_contours

    rings = []
    for contour in find_contours(np.pad(mask.crop(), 1), 0.5, fully_connected="high"):
        ring = contour[:-1, ::-1] + (mask.left - 0.5, mask.top - 0.5)
        steps = ring - np.roll(ring, 1, axis=0)
        rings.append(ring[(steps != np.roll(steps, -1, axis=0)).any(axis=1)])  # corners only
    return rings


def join_rings(rings: Sequence[np.ndarray]) -> np.ndarray:
    """One ring that visits the others from the longest, each by a bridge of no width."""
    main, *others = sorted(rings, key=len, reverse=True)
    if not others:
        return main
    from scipy.spatial import KDTree

    tree = KDTree(main)
    detours = []
    for ring in others:
        distances, nearest = tree.query(ring)
        start = int(distances.argmin())
        detours.append((int(nearest[start]), np.concatenate([ring[start:], ring[: start + 1]])))
    pieces, done = [], 0
    for corner, detour in sorted(detours, key=lambda pair: pair[0]):
        pieces += [main[done : corner + 1], detour]
        done = corner
    return np.concatenate([*pieces, main[done:]])
