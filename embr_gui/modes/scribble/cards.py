"""A candidate mask as a small picture."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from embr_gui.look.theme import INSIDE, OUTSIDE, translucent
from embr_gui.modes.scribble.details import problem_of
from embr_gui.modes.scribble.layers import draw_indexed, edges_of
from embr_gui.state.explorer import Board

# By (in the candidate) + 2 × (in the pick), then what is beside the photo, then the outline.
TINTS = [
    translucent("#141b26", 0.78).rgba(),
    translucent(INSIDE, 0.8).rgba(),
    translucent(OUTSIDE, 0.85).rgba(),
    translucent("#ffffff", 0.12).rgba(),
    translucent("#141b26", 1).rgba(),
    translucent("#ffffff", 0.8).rgba(),
]
BOTH, BESIDE, OUTLINE = 3, 4, 5
PADDING = 0.06
SKETCH_STEP = 5  # objects are located on every fifth row and column


class MaskCards:
    legend: Sequence[tuple[str, str]] = ((INSIDE, "adds"), (OUTSIDE, "removes"))

    def draw(self, painter: QPainter, target: QRectF, board: Board, card: int) -> None:
        size = (target.size() * painter.device().devicePixelRatioF()).toSize()
        painter.drawImage(target, self._render(size, board, card))

    def _render(self, size: QSize, board: Board, card: int) -> QImage:
        problem = problem_of(board)
        (height, width), regions = problem.photo.shape, problem.regions
        photo = QRectF(0, 0, width, height)
        codes = board.labelling(card) + np.uint8(2) * board.labelling(board.pick)
        crop = _crop(codes[regions[::SKETCH_STEP, ::SKETCH_STEP]], photo, QSizeF(size))
        scale = size.width() / crop.width()
        rows = (crop.top() + (np.arange(size.height()) + 0.5) / scale) / height
        columns = (crop.left() + (np.arange(size.width()) + 0.5) / scale) / width
        tints = codes[
            regions.take((rows * regions.shape[0]).astype(int), axis=0, mode="clip").take(
                (columns * regions.shape[1]).astype(int), axis=1, mode="clip"
            )
        ]
        tints[(rows < 0) | (rows >= 1)] = tints[:, (columns < 0) | (columns >= 1)] = BESIDE
        tints[edges_of(tints & 1) & (tints == BOTH)] = OUTLINE
        picture = QImage(size, QImage.Format.Format_RGB32)
        picture.fill(Qt.GlobalColor.black)
        part = crop & photo
        target = QRectF((part.topLeft() - crop.topLeft()) * scale, part.size() * scale)
        with QPainter(picture) as painter:
            board.findings.pyramid.draw(painter, target, part)
        if card != board.pick:  # in grey, so that no colour of the photo passes for a tint
            picture.convertTo(QImage.Format.Format_Grayscale8)
            picture.convertTo(QImage.Format.Format_RGB32)
        with QPainter(picture) as painter:
            draw_indexed(painter, QPointF(), tints, TINTS)
        return picture


def _crop(sketch: np.ndarray, photo: QRectF, card: QSizeF) -> QRectF:
    """Around both masks, in the card's proportions, and inside the photo where it fits."""
    rows, columns = (np.flatnonzero(sketch.any(axis=axis)) for axis in (1, 0))
    crop = QRectF(photo)
    if len(rows):
        across, down = photo.width() / sketch.shape[1], photo.height() / sketch.shape[0]
        crop.setCoords(
            (columns[0] - 1) * across,
            (rows[0] - 1) * down,
            (columns[-1] + 1) * across,
            (rows[-1] + 1) * down,
        )
        margin = PADDING * max(crop.width(), crop.height())
        crop = crop.adjusted(-margin, -margin, margin, margin) & photo
    size = card.scaled(crop.size(), Qt.AspectRatioMode.KeepAspectRatioByExpanding)
    left = _placed(crop.center().x(), size.width(), photo.width())
    return QRectF(QPointF(left, _placed(crop.center().y(), size.height(), photo.height())), size)


def _placed(centre: float, length: float, extent: float) -> float:
    if length > extent:
        return (extent - length) / 2
    return min(max(centre - length / 2, 0), extent - length)
