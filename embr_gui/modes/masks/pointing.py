"""The object under the pointer, shown before a click takes it."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from embr_engine.project.marks import Stroke
from embr_engine.project.objects import MaskObject
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.raster import Raster
from embr_gui.jobs.solver import Priority
from embr_gui.jobs.worker import Job
from embr_gui.state.app_state import AppState

if TYPE_CHECKING:
    from embr_engine.tasks.masks.photo import PreparedPhoto

MAX_SIDE = 1024  # the decoder's masks are no finer
SLOT = "pointing"

Pixel = tuple[int, int]


class PointerPreview(QObject):
    """A mask shows only while the pointer is on it.

    One is worked out at a time. Cancelling it at each move would show none until the pointer rests.
    """

    changed = Signal()

    def __init__(self, app: AppState, canvas: Canvas) -> None:
        super().__init__(canvas)
        self.mask: Raster | None = None
        self._app, self._canvas, self._is_wanted = app, canvas, False
        self._photo: PreparedPhoto | None = None
        self._asked: Pixel | None = None
        self._is_working = False
        for signal in (canvas.pointer_moved, app.editor.changed, app.search.changed):
            signal.connect(self._follow)

    @property
    def is_available(self) -> bool:
        """Whether a click would start an object, on a photo that the networks have seen."""
        return self._encoded_photo() is not None and _is_blank(self._app.editor.item)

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

    def _follow(self) -> None:
        photo = self._encoded_photo()
        pixel = self._pixel() if self.is_available else None
        if pixel is None or photo is not self._photo:
            self._app.workers.solver.cancel(SLOT)
            self._asked, self._is_working = None, False
            if photo is not self._photo or not self._is_being_taken():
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

    def _is_being_taken(self) -> bool:
        """After a click on it, it stays until the cards are there."""
        item, gallery = self._app.editor.item_of(MaskObject), self._app.search.gallery
        if not (self.mask and item and item.state == "pending" and len(item.marks) == 1):
            return False
        mark = item.marks[0]
        is_click = isinstance(mark, Stroke) and mark.ink == "object" and len(mark.points) == 1
        return is_click and not (gallery and gallery.is_complete)

    def _receive(self, mask: Raster | None) -> None:
        self._is_working, pixel = False, self._pixel()
        if mask and pixel and mask.at(*pixel):
            self._show(mask)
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


def _is_blank(item: object) -> bool:
    if not isinstance(item, MaskObject):
        return item is None
    return not (item.marks or item.box or item.start or item.mask)


def _preview(photo: "PreparedPhoto", pixel: Pixel, job: Job) -> Raster | None:
    from embr_engine.tasks.masks.deep.preview import preview_mask

    mask = preview_mask(photo, pixel[0] + 0.5, pixel[1] + 0.5, MAX_SIDE)
    return None if mask is None else Raster.covering(mask, photo.shape)
