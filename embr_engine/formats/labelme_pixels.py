"""The pixels that labelme itself gives a shape: outlines count, and lines are thick."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import check_outline

FORMAT = "labelme"
_LINE_WIDTH = 10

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
            (x, y), radius = points[0], math.dist(points[0], points[1])
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=1, outline=1)
        elif form == "polyline":
            pen.line(list(points), fill=1, width=_LINE_WIDTH)
        else:
            pen.polygon(list(points), fill=1, outline=1)
    box = sheet.getbbox()
    return PixelMask.from_array(np.asarray(sheet.crop(box)) > 0, *box[:2]) if box else PixelMask()
