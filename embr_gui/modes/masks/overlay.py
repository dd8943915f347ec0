"""Masks, strokes and advice on the canvas, and the workers' jobs that compute them."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, cast

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QImage, QPainter

from embr_engine.decision.problem import Labelling
from embr_engine.decision.steering import Steering
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.marks import Mark
from embr_engine.project.objects import MaskObject, ShapeObject
from embr_engine.project.reshaping import Region
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import draw_box, draw_marker
from embr_gui.canvas.raster import Raster, render_mask
from embr_gui.canvas.view import View
from embr_gui.jobs.solver import Priority
from embr_gui.jobs.worker import Job, Threads
from embr_gui.modes.masks.figures import Figure, look_of
from embr_gui.modes.masks.layer import ObjectLayer
from embr_gui.modes.masks.pointing import PointerPreview
from embr_gui.modes.masks.tools import draw_marks, draw_sign
from embr_gui.modes.overlay import ModeOverlay, draw_disagreement
from embr_gui.state.editor import Editor
from embr_gui.state.gallery import GalleryState
from embr_gui.state.search import SearchController
from embr_gui.widgets.theme import INSIDE

if TYPE_CHECKING:
    from embr_engine.tasks.masks.problem import MaskProblem


FAINT_MARKS = 0.25
PREVIEWS_KEPT = 16
SLIDING_MS = 60  # refining an edge slows a slider's frames, so it waits for such a rest
ADVICE_MS = 100  # between two computations of it, while a slider moves

MARKER_WORDS = "a click helps most here"


@dataclass(frozen=True, eq=False)
class StrokeAdvice:
    gallery: GalleryState
    disagreement: Raster  # uint8, 255 where the candidates split evenly
    next_stroke: tuple[float, float] | None


@lru_cache(maxsize=PREVIEWS_KEPT)
def card_raster(mask: PixelMask) -> Raster:
    return Raster.of(mask)


def problem_of(gallery: GalleryState) -> "MaskProblem":
    return cast("MaskProblem", gallery.search_result.problem)


class OverlayDetails(QObject):
    arrived = Signal()

    def __init__(self, editor: Editor, search: SearchController, workers: Threads) -> None:
        super().__init__(editor)
        self._search, self._workers = search, workers
        self._problem: MaskProblem | None = None
        self._previews: dict[bytes, Raster] = {}
        self._coarse: tuple[bytes, Raster] | None = None
        self._refining = b""
        self._steering: Steering | None = None
        self._sliding = QTimer(self, singleShot=True, interval=SLIDING_MS)
        self._sliding.timeout.connect(self.arrived)
        self._advice: StrokeAdvice | None = None
        self._advice_timer = QTimer(self, singleShot=True, interval=ADVICE_MS)
        self._advice_timer.timeout.connect(self._ask_advice)
        self._search.changed.connect(self._forget_if_stale)

    def preview(self, gallery: GalleryState, labelling: Labelling, longest_side: int) -> Raster:
        """The refined mask if it is known. Else the coarse one, and the refined one will arrive."""
        problem, key = problem_of(gallery), labelling.tobytes()
        if self._steering not in (None, gallery.steering):
            self._sliding.start()
        self._steering = gallery.steering
        if key in self._previews:
            return self._previews[key]
        if key != self._refining and gallery.is_complete and not self._sliding.isActive():
            self._refining = key
            run = partial(_refine, problem, labelling, longest_side)
            self._workers.solver.submit(
                "preview", run, partial(self._keep, key), rank=Priority.PREVIEW
            )
        if self._coarse is None or self._coarse[0] != key:
            coarse = Raster.covering(problem.coarse_mask(labelling), problem.photo.shape)
            self._coarse = key, replace(coarse, is_rough=True)
        return self._coarse[1]

    def advice(self, gallery: GalleryState) -> StrokeAdvice | None:
        """That of a moment ago while a slider moves: the present one will arrive."""
        is_current = self._advice and self._advice.gallery is gallery
        if not (is_current or self._advice_timer.isActive()):
            self._advice_timer.start()
        is_same_card = self._advice and self._advice.gallery.chosen == gallery.chosen
        return self._advice if is_same_card else None

    def _ask_advice(self) -> None:
        gallery = self._search.gallery
        if gallery and gallery.is_complete:
            run = partial(_advise, gallery)
            self._workers.solver.submit("advice", run, self._keep_advice, rank=Priority.PREVIEW)

    def _keep(self, key: bytes, preview: Raster) -> None:
        self._previews[key], self._refining = preview, b""
        if len(self._previews) > PREVIEWS_KEPT:
            del self._previews[next(iter(self._previews))]
        self.arrived.emit()

    def _keep_advice(self, advice: StrokeAdvice) -> None:
        self._advice = advice
        self.arrived.emit()

    def _forget_if_stale(self) -> None:
        problem = problem_of(self._search.gallery) if self._search.gallery else None
        if problem is not self._problem:
            self._problem, self._previews, self._coarse, self._refining = problem, {}, None, b""
            self._advice = self._steering = None
            self._advice_timer.stop()  # the next gallery may be another mode's
            self._workers.solver.cancel("preview")
            self._workers.solver.cancel("advice")


def _refine(problem: "MaskProblem", labelling: Labelling, side: int, job: Job) -> Raster:
    return Raster.covering(problem.refine(labelling, side, job.checkpoint), problem.photo.shape)


def _advise(gallery: GalleryState, job: Job) -> StrokeAdvice:
    from embr_engine.tasks.masks.doubt import disagreement, next_stroke

    problem, candidates = problem_of(gallery), gallery.candidates
    levels = np.rint(255 * disagreement(candidates, gallery.decision)).astype(np.uint8)
    raster = Raster.covering(levels[problem.regions], problem.photo.shape)
    job.checkpoint()
    return StrokeAdvice(
        gallery, raster, next_stroke(problem, candidates, gallery.decision, gallery.chosen)
    )


@dataclass(frozen=True)
class MaskDrawing:
    """What is drawn of the selected object."""

    mask: Raster | None = None
    colour: str = ""
    marks: tuple[Mark, ...] = ()
    box: tuple[int, int, int, int] | None = None
    answers: tuple = ()
    disagreement: Raster | None = None
    marker: tuple[float, float] | None = None
    has_line: bool = False  # a thin reading, which the strokes along it would hide
    figure: Figure | None = None  # of what is stored: a shape to draw, or the place of a name
    pieces: tuple[Raster, ...] = ()  # of the stored card under the pointer


class MaskOverlay(ModeOverlay[MaskDrawing]):
    drawing = MaskDrawing()
    shows_doubt = shows_exact = False
    shows_marker = shows_names = True
    draft: Region | None = None  # the selected object as a drag has it

    def __init__(
        self,
        editor: Editor,
        search: SearchController,
        canvas: Canvas,
        details: OverlayDetails,
        pointing: PointerPreview,
        layer: ObjectLayer,
    ) -> None:
        super().__init__(editor, search, canvas)
        self.details, self.pointing, self.layer = details, pointing, layer
        self._figure: Figure | None = None
        self._stored: tuple[PixelMask, Raster] | None = None
        self._render_mask = lru_cache(maxsize=1)(render_mask)
        self._marks: tuple[object, tuple[Mark, ...], QImage] | None = None
        editor.switched.connect(self._forget_drawing)
        search.stored.hover_changed.connect(self.refresh)
        details.arrived.connect(self.refresh)
        pointing.changed.connect(self.refresh)

    def show_draft(self, draft: Region | None) -> None:
        self.draft = draft
        self.refresh()

    def paint(self, painter: QPainter, view: View) -> None:
        drawing = self.drawing
        self.layer.paint(painter, view)
        if drawing.figure and isinstance(drawing.figure.item, ShapeObject):
            drawing.figure.draw(painter, view, self._canvas.opacity, is_selected=True)
        for piece in drawing.pieces:
            if picture := render_mask(view, piece, drawing.colour, self._canvas.opacity, "white"):
                painter.drawImage(*picture)
        if drawing.mask:
            # Under the disagreement only the outline is left, or the two fills would mix.
            opacity = 0 if drawing.disagreement else self._canvas.opacity
            if mask := self._render_mask(view, drawing.mask, drawing.colour, opacity, "white"):
                painter.drawImage(*mask)
        if drawing.disagreement:
            draw_disagreement(painter, view, drawing.disagreement)
        if drawing.marker:  # its words must not hide the user's strokes or the class
            draw_marker(painter, view, view.to_screen(*drawing.marker), MARKER_WORDS)
        if drawing.marks:
            painter.setOpacity(FAINT_MARKS if drawing.has_line else 1)
            painter.drawImage(0, 0, self._marks_layer(view, drawing.marks))
            painter.setOpacity(1)
        if drawing.box:
            draw_box(painter, view, drawing.box)
        if self.shows_names:
            self.layer.paint_tags(painter, view, drawing.figure)
        for x, y, is_inside in drawing.answers:
            draw_sign(painter, view.to_screen(x, y), is_inside)

    def compose(self) -> MaskDrawing:
        editor, gallery, stored = self._editor, self._search.gallery, self._search.stored
        selected = self.draft or editor.item
        item = selected if isinstance(selected, MaskObject) else None
        if stored.hovered is not None:
            pieces = tuple(map(card_raster, stored.cards[stored.hovered].masks))
            return MaskDrawing(colour=item.colour if item else INSIDE, pieces=pieces)
        if isinstance(selected, ShapeObject) and not selected.hidden:
            return MaskDrawing(figure=self._figure_of(selected))
        if pointed := self.pointing.mask:
            return MaskDrawing(pointed, item.colour if item else INSIDE, item.marks if item else ())
        if item is None or item.hidden:
            return MaskDrawing()
        is_chosen = gallery is not None and gallery.chosen is not None
        shows_marker = self.shows_marker and (editor.follows_pick or is_chosen)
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
            bool(gallery and problem_of(gallery).line),
            self._figure_of(item),
        )

    def _figure_of(self, item: Region) -> Figure:
        if self._figure is None or look_of(self._figure.item) != look_of(item):
            self._figure = Figure(item)
        return self._figure

    def _mask_to_show(self, item: MaskObject) -> Raster | None:
        """A hovered card; else what the stored mask is about to become; else the stored mask."""
        gallery, card = None if self.draft else self._search.gallery, self._search.hovered
        if gallery and card is None and item.state == "pending":
            card = gallery.answer
        if gallery and card is not None:
            view = self._canvas.view
            side = round(max(view.width, view.height) * view.ratio)
            return self.details.preview(gallery, gallery.labelling(card), side)
        if item.state == "pending" and self.drawing.mask:
            return self.drawing.mask  # for the moment until the first candidate, to avoid a flash
        if item.mask is None:
            return None
        if self._stored is None or self._stored[0] is not item.mask:
            self._stored = item.mask, Raster.of(item.mask)
        return self._stored[1]

    def _forget_drawing(self) -> None:
        self.drawing, self._stored = MaskDrawing(), None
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
