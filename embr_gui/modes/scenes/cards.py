"""A candidate label map as a small picture."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.raster import draw_indexed, edges_of, resize_labels
from embr_gui.modes.overlay import SHADE, in_grey
from embr_gui.modes.scenes.live import ClassColours, problem_of
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.theme import DOUBT, translucent

STRIPE = 5  # pixels from one line of the hatching to the next
# The shadow keeps it in sight on a yellow class.
HATCHING = [0, translucent(SHADE, 0.45).rgba(), translucent(DOUBT, 0.95).rgba()]


class LabelMapCards:
    legend: Sequence[tuple[str, str]] = ((DOUBT, "differs"),)
    tallness = 0.75

    def __init__(self, colours: ClassColours) -> None:
        self._colours = colours
        self._pick_of = lru_cache(maxsize=1)(_classes_of_pick)

    def draw(self, painter: QPainter, target: QRectF, gallery: GalleryState, card: int) -> None:
        problem = problem_of(gallery)
        own, pick = problem.region_classes(gallery.labelling(card)), self._pick_of(gallery)
        colours = {
            number: self._colours.of(problem.classes[number - 1])
            for number in np.unique(own[own > 0]).tolist()
        }
        pyramid, regions = gallery.search_result.pyramid, problem.proposals.regions
        draw_label_map(painter, target, pyramid, regions, own, pick, colours)


def _classes_of_pick(gallery: GalleryState) -> np.ndarray:
    return problem_of(gallery).region_classes(gallery.labelling(gallery.pick))


def classes_among(gallery: GalleryState) -> list[str]:
    """Those that some card shows, in the model's order."""
    problem, cards = problem_of(gallery), [group.labelling for group in gallery.groups]
    numbers = np.union1d(gallery.candidates.labellings[cards], problem.pinned)
    return [problem.classes[number - 1] for number in numbers[numbers > 0]]


def draw_label_map(
    painter: QPainter,
    target: QRectF,
    pyramid: Pyramid,
    regions: np.ndarray,
    own: np.ndarray,
    pick: np.ndarray,
    colours: dict[int, str],
) -> None:
    """``own`` and ``pick`` give each of the regions a uint8 class. Their difference is hatched."""
    ratio = painter.device().devicePixelRatioF()
    size = QSizeF(pyramid.width, pyramid.height)
    size.scale(target.size() * ratio, Qt.AspectRatioMode.KeepAspectRatio)
    width, height = max(int(size.width()), 1), max(int(size.height()), 1)
    spare = target.size() * ratio - QSizeF(width, height)
    corner = target.topLeft() + QPointF(spare.width() // 2, spare.height() // 2) / ratio
    small = resize_labels(regions, (height, width))
    painter.fillRect(target, SHADE)
    painter.drawImage(QRectF(corner, QSizeF(width, height) / ratio), _greys(pyramid, width, height))
    tints = [translucent(SHADE, 0.55).rgba()] * (max(colours, default=0) + 1)
    for number, colour in colours.items():
        tints[number] = translucent(colour, 0.72).rgba()
    draw_indexed(painter, corner, own.take(small), tints)
    if (differs := (own != pick).take(small)).any():
        codes = np.maximum(_stripes(width, height, ratio), edges_of(differs) * np.uint8(2))
        draw_indexed(painter, corner, codes * differs, HATCHING)


@lru_cache(maxsize=2)
def _stripes(width: int, height: int, ratio: float) -> np.ndarray:
    """Places in HATCHING."""
    phases = np.add.outer(np.arange(height), np.arange(width)) % round(STRIPE * ratio)
    return (2 - phases).clip(0).astype(np.uint8)


@lru_cache(maxsize=1)
def _greys(pyramid: Pyramid, width: int, height: int) -> QImage:
    picture = QImage(width, height, QImage.Format.Format_RGB32)
    with QPainter(picture) as painter:
        pyramid.draw(painter, QRectF(picture.rect()), QRectF(0, 0, pyramid.width, pyramid.height))
    return in_grey(picture)
