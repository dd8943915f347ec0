"""Masks, strokes and advice on the canvas."""

from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage, QPainter

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.marks import Mark
from embr_engine.project.objects import MaskObject
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import draw_box, draw_marker
from embr_gui.canvas.raster import Raster, draw_indexed, draw_labels, render_mask
from embr_gui.canvas.view import View
from embr_gui.modes.masks.details import OverlayDetails
from embr_gui.modes.masks.inks import draw_marks, draw_sign
from embr_gui.state.app_state import AppState
from embr_gui.widgets.theme import DOUBT, translucent

MARKER_WORDS = "draw here next"
OTHERS_OPACITY = 0.7  # of the selected object's
DOUBT_TABLE = [translucent(DOUBT, 0.8 * (level / 255) ** 0.8).rgba() for level in range(256)]


@dataclass(frozen=True)
class MaskDrawing:
    """What is drawn of the selected object. Most steps of a slider leave it as it is."""

    mask: Raster | None = None
    colour: str = ""
    marks: tuple[Mark, ...] = ()
    box: tuple[int, int, int, int] | None = None
    answers: tuple = ()
    disagreement: Raster | None = None
    marker: tuple[float, float] | None = None


class MaskOverlay(QObject):
    def __init__(self, app: AppState, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.scene = MaskDrawing()
        self.shows_doubt = False
        self.shows_marker = True
        self.shows_exact = False
        self.details = OverlayDetails(app)
        self._editor, self._search, self._canvas = app.editor, app.search, canvas
        self._stored: tuple[PixelMask, Raster] | None = None
        self._render_mask = lru_cache(maxsize=1)(render_mask)
        self._marks: tuple[object, tuple[Mark, ...], QImage] | None = None
        self._editor.switched.connect(self._forget_scene)
        self.details.others_arrived.connect(canvas.redraw_all)
        for signal in (
            self._editor.changed,
            self._search.changed,
            self._search.hover_changed,
            self.details.arrived,
        ):
            signal.connect(self.refresh)

    def refresh(self) -> None:
        if (scene := self._compose()) != self.scene:
            self.scene = scene
            self._canvas.redraw_overlay()

    def paint_backdrop(self, painter: QPainter, view: View) -> None:
        if others := self.details.others:
            colours = [item.colour for item in others.objects]
            opacity = OTHERS_OPACITY * self._canvas.opacity
            draw_labels(painter, view, others.labels, colours, opacity)

    def paint(self, painter: QPainter, view: View) -> None:
        scene = self.scene
        if scene.mask:
            # Under the disagreement only the outline is left, or the two fills would mix.
            opacity = 0 if scene.disagreement else self._canvas.opacity
            if mask := self._render_mask(view, scene.mask, scene.colour, opacity, "white"):
                painter.drawImage(*mask)
        if scene.disagreement and (sampled := scene.disagreement.sample(view)):
            draw_indexed(painter, sampled[1], sampled[0], DOUBT_TABLE)
        if scene.marks:
            painter.drawImage(0, 0, self._marks_layer(view, scene.marks))
        if scene.box:
            draw_box(painter, view, scene.box)
        for x, y, is_inside in scene.answers:
            draw_sign(painter, view.to_screen(x, y), is_inside)
        if scene.marker:
            draw_marker(painter, view, view.to_screen(*scene.marker), MARKER_WORDS)

    def _compose(self) -> MaskDrawing:
        editor, item, gallery = self._editor, self._editor.item_of(MaskObject), self._search.gallery
        if item is None or item.hidden:
            return MaskDrawing()
        shows_marker = self.shows_marker and editor.follows_pick
        advice = (
            self.details.advice(gallery) if gallery and (self.shows_doubt or shows_marker) else None
        )
        return MaskDrawing(
            self._mask_to_show(item),
            item.colour,
            item.marks,
            item.box,
            editor.overrides.answers,
            advice.disagreement if advice and self.shows_doubt else None,
            advice.next_stroke if advice and shows_marker else None,
        )

    def _mask_to_show(self, item: MaskObject) -> Raster | None:
        """A hovered card; else what the stored mask is about to become; else the stored mask."""
        gallery, card = self._search.gallery, self._search.hovered
        if gallery and card is None and item.state == "pending":
            card = gallery.pick if gallery.overrides.choice is None else gallery.chosen
        if gallery and card is not None:
            view = self._canvas.view
            side = round(max(view.width, view.height) * view.ratio)
            return self.details.preview(gallery, gallery.labelling(card), side)
        if item.state == "pending" and self.scene.mask:
            return self.scene.mask  # for the moment until the first candidate, to avoid a flash
        if item.mask is None:
            return None
        if self._stored is None or self._stored[0] is not item.mask:
            self._stored = item.mask, Raster.of(item.mask)
        return self._stored[1]

    def _forget_scene(self) -> None:
        self.scene, self._stored = MaskDrawing(), None
        self._canvas.redraw_overlay()

    def _marks_layer(self, view: View, marks: tuple[Mark, ...]) -> QImage:
        """A new stroke is added to the layer as it stands."""
        look = view, self.shows_exact
        if (
            self._marks
            and self._marks[0] == look
            and self._marks[1] == marks[: len(self._marks[1])]
        ):
            _, drawn, layer = self._marks
        else:
            drawn, layer = (), view.blank_layer()
        draw_marks(layer, view, marks[len(drawn) :], self.shows_exact)
        self._marks = look, marks, layer
        return layer
