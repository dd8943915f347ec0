"""The object under the pointer, shown before a click takes it."""

import time
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
from PySide6.QtCore import QObject, QPointF, Signal

from embr_engine.decision.problem import Labelling, Problem
from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.raster import Raster, resize_labels
from embr_gui.commands.objects import is_blank
from embr_gui.jobs.solver import Priority
from embr_gui.jobs.worker import Job
from embr_gui.modes.masks.layer import ObjectLayer
from embr_gui.state.app_state import AppState

if TYPE_CHECKING:
    from embr_engine.tasks.masks.photo import PreparedPhoto
    from embr_engine.tasks.masks.problem import MaskProblem

MAX_SIDE = 1024  # the decoder's masks are no finer
SLOT = "pointing"
SEEING_SECONDS = 0.25  # a click that comes sooner was not aimed at the preview
SAME_OBJECT = 0.6  # IoU
GROUND_BORDER = 0.6  # the share of the photo's border that no mere object covers

Pixel = tuple[int, int]


class PointerPreview(QObject):
    """A mask shows only while the pointer is on it.

    One is worked out at a time. Cancelling it at each move would show none until the pointer rests.
    """

    changed = Signal()

    def __init__(self, app: AppState, canvas: Canvas, layer: ObjectLayer) -> None:
        super().__init__(canvas)
        self.mask: Raster | None = None
        self._app, self._canvas, self._is_wanted = app, canvas, False
        self._photo: PreparedPhoto | None = None
        self._layer = layer
        self._asked: Pixel | None = None
        self._left_at: Pixel | None = None  # where the pointer has rested since the last object
        self._is_working = False
        self._pixels = np.zeros((1, 1), bool)  # of the mask, over the whole photo
        self._shown_since, self._was_seen = 0.0, False
        for signal in (canvas.pointer_moved, app.editor.changed, app.search.changed):
            signal.connect(self._follow)

    @property
    def is_available(self) -> bool:
        """Whether a click would start an object, on a photo that the networks have seen."""
        return self._encoded_photo() is not None and is_blank(self._app.editor.item)

    def set_wanted(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._follow()

    def _encoded_photo(self) -> "PreparedPhoto | None":
        editor = self._app.editor
        session, is_mask = editor.session, editor.task.object_type is MaskObject
        if not (self._is_wanted and is_mask) or session is None or session.obstacle:
            return None
        key = editor.wanted_encoding_key(session.path, session.document, None)
        return self._app.photos.encoded(key) if key else None

    def _pixel(self) -> Pixel | None:
        point, view = self._canvas.pointer, self._canvas.view
        if point is None or self._canvas.pyramid is None:
            return None
        x, y = int(point.x() // 1), int(point.y() // 1)
        return (x, y) if 0 <= x < view.photo_width and 0 <= y < view.photo_height else None

    def _pixel_to_preview(self) -> Pixel | None:
        """Not on the object that was just finished, whose mask would seem to have changed."""
        pixel, is_available = self._pixel(), self.is_available
        if not is_blank(self._app.editor.item):
            self._left_at = pixel
        elif pixel != self._left_at:
            self._left_at = None
        elif pixel and is_available and self._layer.at(QPointF(*pixel), self._canvas.view):
            return None
        return pixel if is_available else None

    def _follow(self) -> None:
        photo, editor, gallery = self._encoded_photo(), self._app.editor, self._app.search.gallery
        is_taken = photo is self._photo and self._is_clicked()
        if is_taken and self._asked:  # the click has just come
            self._was_seen = time.monotonic() - self._shown_since >= SEEING_SECONDS
            self._asked = None
            if self._was_seen and (session := editor.session) and (item := editor.item):
                session.choose_early(item.id, partial(_card_like, self._pixels))
        if is_taken and gallery and gallery.is_complete:
            self._show(None)
            if self._was_seen and editor.overrides.choice is None:
                cards = {card: gallery.labelling(card) for card in gallery.cards}
                card = _card_like(self._pixels, gallery.search_result.problem, cards)
                if card is not None:
                    self._app.search.choose(card, in_last_edit=True)
        pixel = self._pixel_to_preview()
        if pixel is None or photo is not self._photo:
            self._app.workers.solver.cancel(SLOT)
            self._asked, self._is_working = None, False
            if not is_taken:  # or else it stays until the cards are there
                self._show(None)
            self._photo = photo
        if pixel is None or photo is None:
            return
        if self.mask and not self.mask.at(*pixel):
            self._show(None)
        if pixel != self._asked and not self._is_working:
            self._asked, self._is_working = pixel, True
            # At the lowest rank, so that it never interrupts the answer to an earlier object.
            self._app.workers.solver.submit(
                SLOT, partial(_preview, photo, pixel), self._receive, self._give_up, Priority.FINISH
            )

    def _is_clicked(self) -> bool:
        item = self._app.editor.item_of(MaskObject)
        if not (self.mask and item and item.state == "pending" and len(item.marks) == 1):
            return False
        mark = item.marks[0]
        is_stroke = isinstance(mark, Stroke) and mark.ink == "object"  # a drag would have hidden it
        return is_stroke and bool(self.mask.at(*map(int, cast(Stroke, mark).points[0])))

    def _receive(self, result: tuple[np.ndarray, Raster] | None) -> None:
        self._is_working, pixel = False, self._pixel()
        if result and _is_ground(result[0]) and not all(map(is_blank, self._app.editor.objects)):
            result = None  # it would bury the labels wherever the pointer rests between them
        if result and pixel and result[1].at(*pixel):
            if self.mask is None or _iou(self._pixels, result[0]) < SAME_OBJECT:
                self._shown_since = time.monotonic()
            self._pixels = result[0]
            self._show(result[1])
        elif pixel == self._asked:
            self._show(None)
        self._follow()

    def _give_up(self, error: Exception) -> None:
        """A click meets the same error, and reports it."""
        self._receive(None)

    def _show(self, mask: Raster | None) -> None:
        if mask is not self.mask:
            self.mask = mask
            self.changed.emit()


def _preview(photo: "PreparedPhoto", pixel: Pixel, job: Job) -> tuple[np.ndarray, Raster] | None:
    from embr_engine.tasks.masks.preview import preview_mask

    mask = preview_mask(photo, pixel[0] + 0.5, pixel[1] + 0.5, MAX_SIDE)
    return None if mask is None else (mask, Raster.covering(mask, photo.shape))


def _is_ground(mask: np.ndarray) -> bool:
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    return bool(border.mean() > GROUND_BORDER)


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)


def _card_like(preview: np.ndarray, problem: Problem, cards: Mapping[int, Labelling]) -> int | None:
    """The card of the previewed object, if the pick is another. The preview is only one decode."""
    regions = cast("MaskProblem", problem).regions
    preview = resize_labels(preview, regions.shape)

    def likeness(card: int) -> float:
        return _iou(preview, cards[card].take(regions))

    if likeness(next(iter(cards))) >= SAME_OBJECT:
        return None
    best = max(cards, key=likeness)
    return best if likeness(best) >= SAME_OBJECT else None
