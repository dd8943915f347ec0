"""A labelling on the canvas, with names and disagreement, and on a card."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter

from embr_engine.tasks.scenes.task import SCENES
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import TAG_HEIGHT, draw_pill
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.raster import (
    Raster,
    draw_indexed,
    draw_labels,
    edges_of,
    render_mask,
    resize_labels,
)
from embr_gui.canvas.view import View
from embr_gui.modes.overlay import OTHERS_OPACITY, SHADE, ModeOverlay, draw_disagreement, in_grey
from embr_gui.modes.scenes.layout import Entry, Layout
from embr_gui.modes.scenes.live import ClassColours, LiveScene, problem_of
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import DOUBT, translucent

MAX_NAME = 30

STRIPE = 5  # pixels from one line of the hatching to the next
# The shadow keeps it in sight on a yellow class.
HATCHING = [0, translucent(SHADE, 0.45).rgba(), translucent(DOUBT, 0.95).rgba()]


class SceneOverlay(ModeOverlay[GalleryState | None]):
    """Its ``drawing`` is the gallery whose disagreement shows. The layout is the live scene's."""

    drawing = None
    shows_doubt = False
    shows_names = True

    def __init__(
        self,
        editor: Editor,
        search: SearchController,
        canvas: Canvas,
        live: LiveScene,
        colours: ClassColours,
    ) -> None:
        super().__init__(editor, search, canvas)
        self._live, self._colours = live, colours
        self._disagreement = lru_cache(maxsize=1)(_disagreement)
        self._pixels_of = lru_cache(maxsize=1)(_pixels_of)
        self._without_objects = lru_cache(maxsize=1)(_without_objects)
        live.changed.connect(self.redraw)

    def compose(self) -> GalleryState | None:
        return self._live.gallery if self.shows_doubt else None

    def paint(self, painter: QPainter, view: View) -> None:
        live = self._live
        layout, doubted = live.preview or live.layout, self.drawing
        if layout is None:
            return
        # Under the disagreement only the outlines are left, or the two fills would mix.
        self._fill(painter, view, layout, layout.owners, 0 if doubted else self._canvas.opacity)
        if doubted:
            draw_disagreement(painter, view, self._disagreement(doubted))
        if layout is live.layout and (selected := live.selected):
            pixels = self._pixels_of(layout, selected)
            if outline := render_mask(view, pixels, "white", 0, "white"):
                painter.drawImage(*outline)
        if self.shows_names:
            self._name(painter, view, layout, list(layout.middles))

    def paint_among_masks(self, painter: QPainter, view: View) -> None:
        """The segments alone, since they are the photo's objects in that mode too."""
        layout = self._live.layout
        if layout is None or self._editor.kind != "mask":
            return
        segments = [entry for entry in layout.middles if entry.role != "object"]
        opacity = OTHERS_OPACITY * self._canvas.opacity
        self._fill(painter, view, layout, self._without_objects(layout), opacity)
        self._name(painter, view, layout, segments)

    def _fill(
        self, painter: QPainter, view: View, layout: Layout, owners: Raster, opacity: float
    ) -> None:
        colours = [self._colours.of(entry.label) for entry in layout.entries]
        draw_labels(painter, view, owners, colours, opacity)

    def _name(self, painter: QPainter, view: View, layout: Layout, entries: list[Entry]) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(sized_font(painter.font(), 11))
        for entry in entries:
            name = entry.label[:MAX_NAME]
            tag = QRectF(0, 0, painter.fontMetrics().horizontalAdvance(name) + 12, TAG_HEIGHT)
            tag.moveCenter(view.to_screen(*layout.middles[entry]))
            draw_pill(painter, tag, name, "white")

    def redraw(self) -> None:
        if self._editor.task is SCENES:
            self._canvas.redraw_overlay()
        else:
            self._canvas.redraw_all()


def _pixels_of(layout: Layout, entry: Entry) -> Raster:
    owners = layout.owners
    return replace(owners, values=owners.values == layout.entries.index(entry) + 1, is_rough=True)


def _without_objects(layout: Layout) -> Raster:
    """They are the last of the entries."""
    owners, count = layout.owners, sum(entry.role != "object" for entry in layout.entries)
    return replace(owners, values=owners.values * (owners.values <= count))


def _disagreement(gallery: GalleryState) -> Raster:
    """uint8: 255 where half of the candidates' weight, or more, is against the pick."""
    problem = problem_of(gallery)
    pick = problem.region_classes(gallery.labelling(gallery.pick))
    against = np.zeros(len(pick))
    for group in gallery.groups:
        against += group.weight * (
            problem.region_classes(gallery.labelling(group.labelling)) != pick
        )
    levels = np.rint(255 * np.minimum(2 * against, 1)).astype(np.uint8)
    return Raster.covering(levels[problem.proposals.regions], problem.scene.shape)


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
