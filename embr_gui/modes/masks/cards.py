"""A candidate mask as a small picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import StoredCard
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.raster import draw_indexed, edges_of, nearest_cells
from embr_gui.canvas.view import View
from embr_gui.modes.masks.overlay import card_raster, problem_of
from embr_gui.modes.overlay import SHADE
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.theme import INSIDE, OUTSIDE, translucent

# By (in the candidate) + 2 × (in the pick), and then the same for the rim of each such area.
TINTS = [
    translucent(SHADE, 0.8).rgba(),
    translucent(INSIDE, 0.16).rgba(),
    translucent("#2e271f", 0.85).rgba(),
    0,
    translucent(SHADE, 0.8).rgba(),
    translucent(INSIDE, 1).rgba(),
    translucent(OUTSIDE, 0.9).rgba(),
    translucent("#ffffff", 0.95).rgba(),
]
RIM = 4
SKETCH_STEP = 2  # objects are located on every second row and column, which a thin one still meets
CROPS_KEPT = 40
STORED_ROOM = 1.25  # a stored card shows this much more than its masks

Bounds = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the photo


@dataclass(eq=False)
class _Crop:
    """Part of the photo at a card's size."""

    corner: QPointF  # on the card, where the photo does not fill it
    colours: QImage
    variables: np.ndarray  # of each pixel


class MaskCards:
    legend: Sequence[tuple[str, str]] = ((INSIDE, "adds"), (OUTSIDE, "removes"))
    tallness = 0.71

    def __init__(self) -> None:
        self._crops: dict[Bounds, _Crop] = {}
        self._crops_of: object = None
        self._regions: np.ndarray | None = None

    def draw(self, painter: QPainter, target: QRectF, gallery: GalleryState, card: int) -> None:
        pyramid, regions = gallery.search_result.pyramid, problem_of(gallery).regions
        masks = gallery.labelling(card), gallery.labelling(gallery.pick)
        self.draw_mask(painter, target, pyramid, regions, *masks)

    def draw_stored(
        self,
        painter: QPainter,
        target: QRectF,
        pyramid: Pyramid,
        cards: Sequence[StoredCard],
        card: int,
    ) -> None:
        """All of an object's cards show the same part of the photo."""
        painter.fillRect(target, SHADE)
        masks = [mask for each in cards for mask in each.masks if not mask.is_empty]
        if not masks:
            return
        left, top = min(mask.left for mask in masks), min(mask.top for mask in masks)
        right, bottom = (max(mask.window[axis].stop for mask in masks) for axis in (1, 0))
        width, height = round(target.width()), round(target.height())
        zoom = min(width / (right - left), height / (bottom - top)) / STORED_ROOM
        x, y = (width - (left + right) * zoom) / 2, (height - (top + bottom) * zoom) / 2
        ratio = painter.device().devicePixelRatioF()
        view = View(width, height, ratio, pyramid.width, pyramid.height, zoom, x, y)
        seen = view.visible_rect
        source = QRectF(view.to_photo(seen.topLeft()), view.to_photo(seen.bottomRight()))
        pyramid.draw(painter, seen.translated(target.topLeft()), source)
        pieces, pick = (_numbered(each.masks, view) for each in (cards[card], cards[0]))
        tints = (pieces > 0) + np.uint8(2) * (pick > 0)
        tints += np.uint8(RIM) * np.where(tints == 3, edges_of(pieces), edges_of(tints))
        draw_indexed(painter, target.topLeft(), tints, TINTS)

    def draw_mask(
        self,
        painter: QPainter,
        target: QRectF,
        pyramid: Pyramid,
        regions: np.ndarray,
        mask: np.ndarray,
        pick: np.ndarray,
    ) -> None:
        """``mask`` and ``pick`` have a flag for each region."""
        ratio = painter.device().devicePixelRatioF()
        size = (target.size() * ratio).toSize()
        is_same = regions is self._regions and (pyramid, size) == self._crops_of
        if not is_same or len(self._crops) > CROPS_KEPT:
            self._regions, self._crops_of, self._crops = regions, (pyramid, size), {}
        codes = mask + np.uint8(2) * pick
        bounds = _bounds(codes.take(regions[::SKETCH_STEP, ::SKETCH_STEP]))
        if bounds not in self._crops:
            self._crops[bounds] = _cut(pyramid, regions, bounds, size)
        crop = self._crops[bounds]
        tints = codes.take(crop.variables)
        tints += np.uint8(RIM) * np.where(tints == 3, edges_of(tints & 1), edges_of(tints))
        picture = crop.colours
        corner = target.topLeft() + crop.corner / ratio
        painter.fillRect(target, SHADE)
        painter.drawImage(QRectF(corner, QSizeF(picture.size()) / ratio), picture)
        draw_indexed(painter, corner, tints, TINTS)


def _numbered(masks: Sequence[PixelMask], view: View) -> np.ndarray:
    """At each device pixel, the number of the mask there, from 1."""
    height, width = round(view.height * view.ratio), round(view.width * view.ratio)
    rows = (np.arange(height) + 0.5) / view.ratio - view.y
    columns = (np.arange(width) + 0.5) / view.ratio - view.x
    numbers = np.zeros((height, width), np.uint16)
    for number, mask in enumerate(masks, 1):
        if not mask.is_empty:
            cells = rows / view.zoom - mask.top, columns / view.zoom - mask.left
            numbers[nearest_cells(card_raster(mask).values, *cells)] = number
    return numbers


def _bounds(sketch: np.ndarray) -> Bounds:
    """Around both masks, rounded outwards so that similar cards share one crop."""
    rows, columns = (np.flatnonzero(sketch.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return 0, 0, 1, 1
    height, width = sketch.shape
    step = 1 << (max(rows[-1] - rows[0], columns[-1] - columns[0]) // 16).bit_length()
    left, top = ((first - 1) // step * step for first in (columns[0], rows[0]))
    right, bottom = (((last + 1) // step + 1) * step for last in (columns[-1], rows[-1]))
    return (
        max(left / width, 0),
        max(top / height, 0),
        min(right / width, 1),
        min(bottom / height, 1),
    )


def _cut(pyramid: Pyramid, regions: np.ndarray, bounds: Bounds, size: QSize) -> _Crop:
    """Widened to the card's proportions, as far as the photo reaches."""
    left, top, right, bottom = bounds
    scale = min(
        size.width() / (right - left) / pyramid.width,
        size.height() / (bottom - top) / pyramid.height,
    )
    x, width, columns = _span((left + right) / 2, size.width(), scale * pyramid.width)
    y, height, rows = _span((top + bottom) / 2, size.height(), scale * pyramid.height)
    colours = QImage(width, height, QImage.Format.Format_RGB32)
    colours.fill(Qt.GlobalColor.black)
    with QPainter(colours) as painter:
        source = QRectF(x / scale, y / scale, width / scale, height / scale)
        pyramid.draw(painter, QRectF(colours.rect()), source)
    variables = regions.take((rows * regions.shape[0]).astype(int), axis=0, mode="clip")
    variables = variables.take((columns * regions.shape[1]).astype(int), axis=1, mode="clip")
    corner = QPointF((size.width() - width) // 2, (size.height() - height) // 2)
    return _Crop(corner, colours, variables.astype(np.intp))


def _span(centre: float, room: int, extent: float) -> tuple[float, int, np.ndarray]:
    """Along one axis of the scaled photo: a crop's start and length, and its pixels as shares."""
    length = max(min(room, int(extent)), 1)
    start = max(min(centre * extent - length / 2, extent - length), 0)
    return start, length, (start + np.arange(length) + 0.5) / extent
