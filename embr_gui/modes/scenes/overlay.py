"""The labelling, the classes' names and the disagreement on the canvas."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PySide6.QtCore import QObject, QRectF
from PySide6.QtGui import QPainter

from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import TAG_HEIGHT, draw_pill
from embr_gui.canvas.raster import Raster, draw_indexed, draw_labels, render_mask
from embr_gui.canvas.view import View
from embr_gui.modes.masks.overlay import DOUBT_TABLE, OTHERS_OPACITY
from embr_gui.modes.scenes.colours import ClassColours
from embr_gui.modes.scenes.layout import Entry, Layout
from embr_gui.modes.scenes.live import LiveScene
from embr_gui.modes.scenes.task import TASK, problem_of
from embr_gui.state.app_state import AppState
from embr_gui.state.gallery import GalleryState
from embr_gui.widgets.text import sized_font

MAX_NAME = 30


class SceneOverlay(QObject):
    def __init__(
        self, app: AppState, canvas: Canvas, live: LiveScene, colours: ClassColours
    ) -> None:
        super().__init__(canvas)
        self.shows_doubt = False
        self.shows_names = True
        self._editor, self._canvas, self._live, self._colours = app.editor, canvas, live, colours
        self._disagreement = lru_cache(maxsize=1)(_disagreement)
        self._pixels_of = lru_cache(maxsize=1)(_pixels_of)
        self._without_objects = lru_cache(maxsize=1)(_without_objects)
        live.changed.connect(self._redraw)
        app.workspace.classes_changed.connect(self._redraw)
        app.search.changed.connect(self._redraw_doubt)

    def paint_backdrop(self, painter: QPainter, view: View) -> None:
        """Nothing here lasts: any slider may change the whole labelling."""

    def paint(self, painter: QPainter, view: View) -> None:
        live = self._live
        layout, doubted = live.preview or live.layout, live.gallery if self.shows_doubt else None
        if layout is None:
            return
        # Under the disagreement only the outlines are left, or the two fills would mix.
        self._fill(painter, view, layout, layout.owners, 0 if doubted else self._canvas.opacity)
        if doubted and (sampled := self._disagreement(doubted).sample(view)):
            draw_indexed(painter, sampled[1], sampled[0], DOUBT_TABLE)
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

    def _redraw(self) -> None:
        if self._editor.task is TASK:
            self._canvas.redraw_overlay()
        else:
            self._canvas.redraw_all()

    def _redraw_doubt(self) -> None:
        if self.shows_doubt and self._editor.task is TASK:
            self._canvas.redraw_overlay()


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
