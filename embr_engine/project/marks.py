"""What a user draws, in the photo's pixels: pixel (column c, row r) spans c..c+1, r..r+1."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from PIL import Image, ImageDraw
from pydantic import Field

from embr_engine.base.precedence import give_way
from embr_engine.base.record import Record
from embr_engine.imaging import hints
from embr_engine.imaging.pixel_mask import PixelMask

Ink = Literal["erase", "object", "background", "exact_in", "exact_out"]
Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
Point = tuple[Coordinate, Coordinate]

OBJECTS_KEPT = 8192
INK_VALUES: dict[Ink, int] = {
    "erase": hints.UNMARKED,
    "object": hints.OBJECT,
    "background": hints.BACKGROUND,
    "exact_in": hints.EXACT_IN,
    "exact_out": hints.EXACT_OUT,
}


class Stroke(Record):
    shape: Literal["stroke"] = "stroke"
    ink: Ink
    points: tuple[Point, ...] = Field(min_length=1)
    radius: float = Field(gt=0, le=1e4)

    def draw(self, pen: ImageDraw.ImageDraw, value: int) -> None:
        pixels = _pixels(self.points)
        # Odd widths keep the brush centred on the pixel under the cursor.
        reach = int(self.radius)
        pen.line(pixels, fill=value, width=2 * reach + 1)
        for x, y in pixels:
            pen.ellipse((x - reach, y - reach, x + reach, y + reach), fill=value)
        pen.point(pixels, fill=value)


class Polygon(Record):
    shape: Literal["polygon"] = "polygon"
    ink: Ink
    points: tuple[Point, ...] = Field(min_length=3)

    def draw(self, pen: ImageDraw.ImageDraw, value: int) -> None:
        pen.polygon(_pixels(self.points), fill=value)


class Patch(Record):
    """Marks that came as pixels, such as those of a scribble PNG."""

    shape: Literal["patch"] = "patch"
    ink: Ink
    pixels: PixelMask

    def draw(self, pen: ImageDraw.ImageDraw, value: int) -> None:
        if not self.pixels.is_empty:
            corner = self.pixels.left, self.pixels.top
            pen.bitmap(corner, Image.fromarray(self.pixels.crop()), fill=value)


Mark = Annotated[Stroke | Polygon | Patch, Field(discriminator="shape")]


def rasterise(marks: Iterable[Mark], shape: tuple[int, int]) -> np.ndarray:
    """The uint8 map of ``INK_VALUES`` on a photo of (height, width); later marks cover earlier."""
    values = np.zeros(shape, np.uint8)
    if values.size:
        # Drawn straight into the array: copying a large photo's worth takes longer than drawing.
        sheet = Image.frombuffer("L", shape[::-1], values, "raw", "L", 0, 1)
        sheet.readonly = 0
        pen = ImageDraw.Draw(sheet)
        for mark in marks:
            mark.draw(pen, INK_VALUES[mark.ink])
    return values


def object_strokes(
    objects: Iterable[Sequence[Mark]], shape: tuple[int, int]
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Windows and their masks, which together are the "object" ink left by each object's marks.

    The cost follows the strokes and not the photo, so that it suits a hundred objects.
    """
    for marks in objects:
        give_way()
        if not (ink := _object_ink(tuple(marks), shape)).is_empty:
            yield ink.window, ink.crop()


@lru_cache(maxsize=OBJECTS_KEPT)  # each stroke asks again for those of all the other objects
def _object_ink(marks: tuple[Mark, ...], shape: tuple[int, int]) -> PixelMask:
    if not (extents := [_extent(mark) for mark in marks if mark.ink == "object"]):
        return PixelMask()
    corners = np.concatenate(extents).clip(0, shape[::-1]).astype(int)
    (left, top), (right, bottom) = corners.min(0).tolist(), corners.max(0).tolist()
    ink = rasterise(marks, (bottom, right))[top:, left:] == hints.OBJECT
    return PixelMask.from_array(ink, left, top)


def _extent(mark: Mark) -> np.ndarray:
    """Two corners, between which lies all that the mark draws."""
    if isinstance(mark, Patch):
        rows, columns = mark.pixels.window
        return np.array([(columns.start, rows.start), (columns.stop, rows.stop)])
    margin = 3 + (mark.radius if isinstance(mark, Stroke) else 0)
    points = np.array(mark.points)
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])


def _pixels(points: Iterable[Point]) -> list[tuple[int, int]]:
    return [(int(x // 1), int(y // 1)) for x, y in points]
