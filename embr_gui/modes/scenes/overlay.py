"""The labelling, the classes' names and the disagreement on the canvas."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from embr_engine.tasks.scenes.task import SCENES
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import TAG_HEIGHT, draw_pill
from embr_gui.canvas.raster import Raster, draw_labels, render_mask
from embr_gui.canvas.view import View
from embr_gui.modes.overlay import OTHERS_OPACITY, ModeOverlay, draw_disagreement
from embr_gui.modes.scenes.layout import Entry, Layout
from embr_gui.modes.scenes.live import ClassColours, LiveScene, problem_of
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController
from embr_gui.widgets.text import sized_font

MAX_NAME = 30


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
