"""A shape's handles, and what dragging each does to it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from embr_engine.project.objects import Point, ShapeObject
from embr_engine.project.shapes import as_points, shape_box, shape_rings
from embr_gui.canvas.view import View

REACH = 8.0  # on screen, as are the next three
EDGE_REACH = 5.0
MIN_SIDE = 28.0  # of a box, for a handle in its middle
ROTATION_STALK = 20.0
# Across and down a box, from its first corner.
_CORNERS = (0, 0), (1, 0), (1, 1), (0, 1)
_SIDES = (0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)


@dataclass(frozen=True)
class Handle:
    role: Literal["corner", "rotation", "vertex", "new vertex"]
    place: Point
    dragged_to: Callable[[Point], ShapeObject]


def on_photo(point: Point, view: View) -> Point:
    """The nearest place on it, to a hundredth of a pixel."""
    x, y = min(max(point[0], 0), view.photo_width), min(max(point[1], 0), view.photo_height)
    return round(float(x), 2), round(float(y), 2)


def box_handles(item: ShapeObject, view: View) -> list[Handle]:
    """Of a box or an oriented box. None for other shapes."""
    if item.form not in ("box", "oriented_box"):
        return []
    corners = shape_rings(item)[0]
    across, down = corners[1] - corners[0], corners[3] - corners[0]
    has_room = [math.hypot(*side) * view.zoom >= MIN_SIDE for side in (across, down)]
    handles = []
    for shares in (*_CORNERS, *(side for n, side in enumerate(_SIDES) if has_room[n % 2])):
        ends = [corners[n] for n, at in enumerate(_CORNERS) if _agrees(at, shares)]
        place = as_points([np.mean(ends, axis=0)])[0]
        handles.append(Handle("corner", place, partial(_resized, item, shares, view)))
    # Below the box, since its class is written above.
    bottom = corners[2:].mean(axis=0)
    stalk = as_points([bottom + _axes(corners)[1] * ROTATION_STALK / view.zoom])[0]
    return [*handles, Handle("rotation", stalk, partial(_rotated, item, stalk))]


def handle_at(item: ShapeObject, point: Point, view: View, adds: bool) -> Handle | None:
    """With ``adds``, an edge offers a new vertex: a line's only in its middle, to be movable."""
    left, top, right, bottom = shape_box(item)
    reach = REACH / view.zoom
    if item.form != "point" and left < point[0] < right and top < point[1] < bottom:
        reach = min(reach, max(right - left, bottom - top) / 4)  # a small one can still be moved
    if handles := box_handles(item, view):
        nearest = min(handles, key=lambda handle: math.dist(handle.place, point))
        return nearest if math.dist(nearest.place, point) <= reach else None
    vertex = min((each for part in item.parts for each in part), key=partial(math.dist, point))
    if math.dist(vertex, point) <= reach:
        return Handle("vertex", vertex, partial(_with_vertex_moved, item, vertex, view))
    if not adds or item.form == "point":
        return None
    rings = shape_rings(item)
    found = [nearest_on_edges(ring, point, item.form == "polygon") for ring in rings]
    part = min(range(len(found)), key=lambda number: found[number][2])
    edge, share, distance = found[part]
    is_aimed = item.form == "polygon" or 1 / 3 <= share <= 2 / 3
    if distance > min(reach, EDGE_REACH / view.zoom) or not is_aimed:
        return None
    start, end = rings[part][edge], rings[part][(edge + 1) % len(rings[part])]
    place = as_points([start + share * (end - start)])[0]
    return Handle("new vertex", place, partial(_with_vertex_added, item, part, edge + 1, view))


def nearest_on_edges(ring: np.ndarray, point: Point, is_closed: bool) -> tuple[int, float, float]:
    """The nearest edge, how far along it the nearest place lies, and the distance."""
    along, offsets = np.roll(ring, -1, axis=0) - ring, point - ring
    shares = ((offsets * along).sum(axis=1) / (along**2).sum(axis=1).clip(1e-12)).clip(0, 1)
    distances = np.linalg.norm(offsets - shares[:, None] * along, axis=1)
    edge = int(distances[: None if is_closed else -1].argmin())
    return edge, float(shares[edge]), float(distances[edge])


def without_vertex(item: ShapeObject, vertex: Point) -> ShapeObject | None:
    """A part that is left with too few goes too. None if no part is left."""
    parts = [[each for each in part if each != vertex] for part in item.parts]
    parts = [part for part in parts if len(set(part)) >= (3 if item.form == "polygon" else 2)]
    return _with_parts(item, parts) if parts else None


def oriented_corners(start: Point, end: Point, across: Point) -> tuple[Point, ...]:
    """Of the box that has this side, and its opposite side through ``across``."""
    side = np.subtract(end, start)
    normal = np.array([-side[1], side[0]]) / max(math.hypot(*side), 1e-9)
    depth = normal * (np.subtract(across, start) @ normal)
    return as_points(np.round([start, end, end + depth, start + depth], 2))


def _agrees(corner: Point, shares: Point) -> bool:
    return all(share in (own, 0.5) for own, share in zip(corner, shares, strict=True))


def _with_parts(item: ShapeObject, parts: Sequence[Any], **fields: Any) -> ShapeObject:
    return item.model_copy(update={"parts": tuple(map(as_points, parts)), **fields})


def _axes(corners: np.ndarray) -> np.ndarray:
    """Unit vectors across and down a box, even one of no width."""
    across = corners[1] - corners[0]
    across = across / math.hypot(*across) if across.any() else np.array([1.0, 0.0])
    down = np.array([-across[1], across[0]])
    return np.array([across, down if down @ (corners[3] - corners[0]) >= 0 else -down])


def _resized(item: ShapeObject, shares: Point, view: View, point: Point) -> ShapeObject:
    """The sides that meet at the handle go through the point. The others stay."""
    corners = shape_rings(item)[0]
    point = on_photo(point, view) if item.form == "box" else point
    for number, (axis, share) in enumerate(zip(_axes(corners), shares, strict=True)):
        if share != 0.5:
            moves = np.array([corner[number] == share for corner in _CORNERS])
            moved = corners[moves] + np.outer((point - corners[moves]) @ axis, axis)
            if abs((moved[0] - corners[~moves][0]) @ axis) >= 0.5:  # it must keep some width
                corners[moves] = moved.round(9 if item.form == "box" else 2)
    is_box = item.form == "box"
    return _with_parts(item, [[corners.min(axis=0), corners.max(axis=0)] if is_box else corners])


def _rotated(item: ShapeObject, handle: Point, point: Point) -> ShapeObject:
    corners = shape_rings(item)[0] @ (1, 1j)
    centre = corners.mean()
    turn = np.exp(1j * (np.angle(complex(*point) - centre) - np.angle(complex(*handle) - centre)))
    turned = (centre + (corners - centre) * turn).round(2)
    return _with_parts(item, [np.column_stack([turned.real, turned.imag])], form="oriented_box")


def _with_vertex_moved(item: ShapeObject, vertex: Point, view: View, point: Point) -> ShapeObject:
    """A vertex at a hole's bridge is in its ring twice, and both move."""
    place = on_photo(point, view)
    return _with_parts(item, [[place if p == vertex else p for p in part] for part in item.parts])


def _with_vertex_added(
    item: ShapeObject, part: int, index: int, view: View, point: Point
) -> ShapeObject:
    parts = [list(each) for each in item.parts]
    parts[part].insert(index, on_photo(point, view))
    return _with_parts(item, parts)
