"""Between masks and rings of (x, y), where pixel (c, r) spans c..c+1, r..r+1, as in COCO."""

import math
from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco_mask

from embr_engine.imaging.pixel_mask import PixelMask, parse_runs

# pycocotools takes 80 bytes for each pixel of outline, and crashes if it cannot have them.
MAX_OUTLINE = 5_000_000
_FARTHEST_IN_PHOTOS = 10
DEFAULT_IOU = 0.99
MAX_SPECK = 8  # pixels. Larger pieces and holes are never simplified away.
_SPECK_TOLERANCE = 0.75  # specks go once outlines may stray this far, in pixels
_VERTEX_REACH = 2.0  # pixels: filling a polygon blunts its corners
_STAIRCASE = 1.0  # how far the pixels of a straight edge stray from it
_MAX_STEPS = 12  # of the search for the tolerance


def check_outline(points: np.ndarray, shape: tuple[int, int]) -> None:
    """Raises ValueError for N×2 points that would take very long to draw."""
    farthest, limit = float(np.abs(points).max(initial=0)), _FARTHEST_IN_PHOTOS * max(*shape, 100)
    if not math.isfinite(farthest):
        raise ValueError("a coordinate is not a number")
    if farthest > limit:
        raise ValueError(
            f"the coordinate {farthest:g} is far outside the photo, past the limit of {limit:,}"
        )
    may_be_long = 2 * farthest * len(points) > MAX_OUTLINE
    if may_be_long and np.abs(points - np.roll(points, 1, axis=0)).max(axis=1).sum() > MAX_OUTLINE:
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


def ring_area(ring: np.ndarray) -> float:
    """Positive for a ring that runs clockwise on the screen."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def simplified_polygons(
    mask: PixelMask, min_iou: float = DEFAULT_IOU
) -> tuple[list[np.ndarray], float]:
    """An N×2 ring for each piece, the largest first, and their union's IoU with the mask.

    They have as few vertices as Douglas and Peucker's method needs to reach ``min_iou``. A hole is
    part of its piece's ring, by a bridge of no width. ``join_rings`` makes one ring of them all.
    """
    if mask.is_empty or not mask.area:
        return [], 1.0
    crop = mask.crop()
    truth = coco_mask.encode(np.asfortranarray(crop).view(np.uint8))
    pieces = [[(ring, _tolerances(ring)) for ring in rings] for rings in _trace_pieces(crop)]

    def at(tolerance: float) -> tuple[list[np.ndarray], float]:
        kept = [[ring[needed >= tolerance] for ring, needed in rings] for rings in pieces]
        parts = [join_rings([r for r in rings if len(r)]) for rings in kept if len(rings[0])]
        if not parts:
            return [], 0.0
        drawn = coco_mask.frPyObjects([part.ravel() for part in parts], *crop.shape)
        union = drawn[0] if len(drawn) == 1 else coco_mask.merge(drawn)
        return parts, float(coco_mask.iou([union], [truth], [0])[0, 0])

    steps = np.unique(np.concatenate([needed for rings in pieces for _, needed in rings]))
    low, high, best = 0, len(steps), None
    for _ in range(_MAX_STEPS):
        if high - low < 2:
            break
        middle = (low + high) // 2
        if (tried := at(steps[middle]))[1] >= min_iou:
            low, best = middle, tried
        else:
            high = middle
    parts, iou = best or at(0)
    return [np.add(part, (mask.left, mask.top)) for part in parts], iou


def polygons_through(mask: PixelMask, vertices: np.ndarray) -> list[np.ndarray]:
    """As ``simplified_polygons``, for a mask that was made from polygons with these N×2 vertices.

    Those on its outline stay exactly where they were, and the edges between them stay straight.
    """
    corner = mask.left, mask.top
    pieces = _trace_pieces(mask.crop()) if mask.area else []
    return [join_rings([_through(ring + corner, vertices) for ring in rings]) for rings in pieces]


def _through(ring: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree
    from skimage.measure import approximate_polygon

    distances, places = KDTree(ring).query(vertices)
    near = [n for n in np.argsort(-distances) if distances[n] <= _VERTEX_REACH]  # the nearest last
    ring[places[near]] = vertices[near]
    anchors = np.unique(places[near]).tolist() or [0]
    twice, ends = np.vstack([ring, ring]), [*anchors[1:], anchors[0] + len(ring)]
    edges = (twice[start : end + 1] for start, end in zip(anchors, ends, strict=True))
    kept = np.vstack([approximate_polygon(edge, _STAIRCASE)[:-1] for edge in edges])
    return kept if len(kept) >= 3 else ring


def _trace_pieces(crop: np.ndarray) -> list[list[np.ndarray]]:
    """Each piece's outline and then those of its holes; the largest piece first."""
    from scipy import ndimage

    labels, _ = ndimage.label(crop, np.ones((3, 3)))
    pieces = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        piece = PixelMask.from_array(labels[rows, columns] == number, columns.start, rows.start)
        rings = [_with_square_corners(ring) for ring in trace_rings(piece)]
        pieces.append((piece.area, sorted(rings, key=lambda ring: -abs(ring_area(ring)))))
    return [rings for _, rings in sorted(pieces, key=lambda pair: -pair[0])]


def _with_square_corners(ring: np.ndarray) -> np.ndarray:
    """Tracing cuts half a pixel off a corner between a row and a column: a rectangle has 8."""
    steps = np.roll(ring, -1, axis=0) - ring
    before, after = np.roll(steps, 1, axis=0), np.roll(steps, -1, axis=0)
    is_cut = (np.abs(steps) == 0.5).all(axis=1) & ((before == 0) == (after != 0)).all(axis=1)
    is_cut &= (before == 0).sum(axis=1) == 1
    corners = ring + is_cut[:, None] * steps * (before != 0)
    return corners[~np.roll(is_cut, 1)]


def _tolerances(ring: np.ndarray) -> np.ndarray:
    """For each vertex, the greatest tolerance at which simplifying keeps it. Three always stay."""
    points = ring @ (1, 1j)
    first = int(np.abs(points - points.mean()).argmax())
    points = np.append(np.roll(points, -first), points[first])
    needed = np.full(len(points), np.nan)
    needed[[0, np.abs(points - points[0]).argmax(), -1]] = np.inf
    # Each round splits every edge so far, at the vertex that lies farthest from it.
    while len(open_ := np.flatnonzero(np.isnan(needed))):
        kept = np.flatnonzero(~np.isnan(needed))
        edges = np.searchsorted(kept, open_)
        starts, ends = kept[edges - 1], kept[edges]
        along, offset = points[ends] - points[starts], points[open_] - points[starts]
        distances = np.abs(offset - (offset / along).real.clip(0, 1) * along)
        order = np.lexsort((distances, edges))
        farthest = order[np.append(edges[order][1:] != edges[order][:-1], True)]
        limits = np.minimum(needed[starts], needed[ends])
        needed[open_[farthest]] = np.minimum(distances, limits)[farthest]
    needed[np.where(np.isinf(needed), -1, needed).argmax()] = np.inf
    if abs(ring_area(ring)) <= MAX_SPECK:
        needed = needed.clip(max=_SPECK_TOLERANCE)
    return np.roll(needed[:-1], first)
