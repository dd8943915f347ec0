"""Upright and oriented boxes, as the formats that hold only those need them."""

import math

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import trace_rings
from embr_engine.project.objects import Box, MaskObject, NamedObject, ShapeObject
from embr_engine.project.shapes import shape_box, shape_rings

_MAX_SKEW = 0.02  # of a rectangle's diagonal: its corners may have been rounded


def box_of(item: NamedObject) -> Box:
    """Left, top, right and bottom of a mask or a shape."""
    if isinstance(item, ShapeObject):
        return shape_box(item)
    mask = (isinstance(item, MaskObject) and item.mask) or PixelMask()
    return mask.left, mask.top, mask.left + mask.width, mask.top + mask.height


def turned_corners(centre: np.ndarray, size: np.ndarray, degrees: float) -> np.ndarray:
    """4×2 corners of a box that is turned clockwise, on the screen, about its centre."""
    offsets = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * size / 2 @ (1, 1j)
    turned = offsets * np.exp(1j * math.radians(degrees))
    return (centre + np.column_stack([turned.real, turned.imag])).round(4)


def direction_of(item: ShapeObject) -> float:
    """Of an oriented box's first side, in radians clockwise from 0 to 2π."""
    (x, y), (to_x, to_y) = item.parts[0][:2]
    return math.atan2(to_y - y, to_x - x) % math.tau


def unturned(item: ShapeObject) -> tuple[complex, complex, float]:
    """An oriented box's first corner and size as x + yj, and its clockwise angle from 0 to 2π."""
    first, second, _, last = np.array(item.parts[0]) @ (1, 1j)
    if ((second - first).conjugate() * (last - first)).imag < 0:  # its corners run anticlockwise
        second, last = last, second
    size = complex(abs(second - first), abs(last - first))
    return complex(first), size, float(np.angle(second - first) % math.tau)


def is_rectangle(points: np.ndarray) -> bool:
    """Whether N×2 points are the four corners of one: its diagonals are alike, and bisect."""
    if len(points) != 4:
        return False
    a, b, c, d = points @ (1, 1j)
    return bool(max(abs(abs(c - a) - abs(d - b)), abs(a + c - b - d)) <= _MAX_SKEW * abs(c - a))


def smallest_rectangle(item: NamedObject) -> np.ndarray:
    """4×2 corners around a mask or a shape that has area."""
    from scipy.spatial import ConvexHull

    if isinstance(item, ShapeObject):
        rings = shape_rings(item)
        if item.form != "polygon":
            return rings[0]
    else:
        rings = trace_rings((isinstance(item, MaskObject) and item.mask) or PixelMask())
    points = np.concatenate(rings)
    hull = points[ConvexHull(points, qhull_options="QJ").vertices] @ (1, 1j)
    # One side of the smallest rectangle lies along a side of the hull.
    sides = np.roll(hull, -1) - hull
    turns = np.exp(1j * np.angle(sides))
    areas = [np.ptp((hull / turn).real) * np.ptp((hull / turn).imag) for turn in turns]
    turn = turns[np.argmin(areas)]
    x, y = (hull / turn).real, (hull / turn).imag
    (left, right), (top, bottom) = (x.min(), x.max()), (y.min(), y.max())
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) @ (1, 1j)
    return np.column_stack([(corners * turn).real, (corners * turn).imag])
