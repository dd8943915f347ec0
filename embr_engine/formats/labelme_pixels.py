"""The pixels that labelme itself gives a shape: outlines count, and lines and points are thick."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import check_outline

FORMAT = "labelme"
_LINE_WIDTH, _POINT_RADIUS = 10, 5

Points = Sequence[tuple[float, float]]
Figure = tuple[str, Points, np.ndarray | None]
"""A shape's form, or "circle" or "mask"; its points; and a mask's pixels."""


def draw_figures(figures: Iterable[Figure], shape: tuple[int, int]) -> PixelMask:
    """Their union. Raises ValueError for one that reaches very far outside the photo."""
    sheet = Image.new("1", shape[::-1])
    pen = ImageDraw.Draw(sheet)
    for form, points, pixels in figures:
        check_outline(np.array(points), shape)
        (left, top), (right, bottom) = np.min(points, axis=0), np.max(points, axis=0)
        if pixels is not None:
            pen.bitmap((int(left), int(top)), Image.fromarray(pixels), fill=1)
        elif form == "box":
            pen.rectangle((left, top, right, bottom), fill=1, outline=1)
        elif form == "circle":
            _draw_disc(pen, *points[0], math.dist(points[0], points[1]))
        elif form == "point":
            _draw_disc(pen, *points[0], _POINT_RADIUS)
        elif form == "polyline":
            pen.line(list(points), fill=1, width=_LINE_WIDTH)
        else:
            pen.polygon(list(points), fill=1, outline=1)
    box = sheet.getbbox()
    return PixelMask.from_array(np.asarray(sheet.crop(box)) > 0, *box[:2]) if box else PixelMask()


def _draw_disc(pen: ImageDraw.ImageDraw, x: float, y: float, radius: float) -> None:
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=1, outline=1)
