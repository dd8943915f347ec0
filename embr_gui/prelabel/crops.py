"""Small pictures of single objects, cut from their photos in the background."""

import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QRectF, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QPainter

from embr_engine.folder.object_review import ListedObject, stamp_of
from embr_engine.imaging.image import load_thumbnail
from embr_engine.project.document import Document
from embr_engine.project.objects import (
    Box,
    MaskObject,
    NamedObject,
    PoseObject,
    ShapeObject,
    SolvedObject,
)
from embr_engine.project.reshaping import region_box
from embr_engine.project.store import Store
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.view import View
from embr_gui.jobs.worker import Job
from embr_gui.modes.masks.figures import Figure
from embr_gui.modes.overlay import SHADE
from embr_gui.modes.poses.figures import draw_bystander
from embr_gui.state.app_state import AppState

SIDE = 104  # on screen
ROOM = 1.5  # a crop shows this much more than its object
MIN_SHOWN = 32  # pixels of the photo, so that a speck is seen in its surroundings
FILL = 0.08
MAX_GAIN = 6  # of a dim photo's brightness
MAX_KEPT = 800

Identity = tuple[str, int, int]


def box_around(item: SolvedObject, shape: tuple[int, int]) -> Box:
    if isinstance(item, PoseObject):
        return item.extent(shape)
    box = region_box(item) if isinstance(item, MaskObject | ShapeObject) else None
    return box or (0, 0, shape[1], shape[0])


def view_of(box: Box, shape: tuple[int, int], side: int, ratio: float) -> View:
    left, top, right, bottom = box
    zoom = side / max(ROOM * (right - left), ROOM * (bottom - top), MIN_SHOWN)
    zoom = max(zoom, side / max(shape))
    x, y = (side - (left + right) * zoom) / 2, (side - (top + bottom) * zoom) / 2
    # What lies past the photo's edge would be wasted room.
    x, y = (
        min(max(start, side - length), 0) if length > side else (side - length) / 2
        for start, length in ((x, shape[1] * zoom), (y, shape[0] * zoom))
    )
    return View(side, side, ratio, shape[1], shape[0], zoom, x, y)


def render_crop(pyramid: Pyramid, view: View, objects: Sequence[NamedObject]) -> QImage:
    """The pyramid may be of a smaller copy of the photo. Any thread may call this."""
    picture, scale = view.blank_layer(), pyramid.width / view.photo_width
    picture.fill(QColor(SHADE))
    seen = view.visible_rect
    corners = (view.to_photo(each) * scale for each in (seen.topLeft(), seen.bottomRight()))
    with QPainter(picture) as painter:
        pyramid.draw(painter, seen, QRectF(*corners), _brightening(pyramid))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for item in objects:
            if isinstance(item, PoseObject):
                draw_bystander(painter, view, item)
            elif isinstance(item, MaskObject | ShapeObject) and region_box(item):
                Figure(item).draw(painter, view, FILL, is_selected=False)
    return picture


def _brightening(pyramid: Pyramid) -> bytes:
    """By the whole photo, so that an object which is dimmer than its neighbours still looks so."""
    step = max(pyramid.width, pyramid.height) // 128 + 1
    gain = min(255 / max(int(pyramid.image[::step, ::step].max()), 1), MAX_GAIN)
    return (np.arange(256) * gain).clip(0, 255).astype(np.uint8).tobytes()


class Crops(QObject):
    """One photo at a time, and always the first that is in sight, so scrolling queues nothing."""

    arrived = Signal()

    def __init__(
        self,
        parent: QObject,
        app: AppState,
        in_sight: Callable[[], Sequence[ListedObject]],
        pixel_ratio: Callable[[], float],
    ) -> None:
        super().__init__(parent)
        self._app, self._in_sight, self._pixel_ratio = app, in_sight, pixel_ratio
        self._kept: OrderedDict[Identity, QImage | None] = OrderedDict()
        self._is_cutting = False
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._cut_next)
        app.workspace.store_changed.connect(self.clear)

    @property
    def is_idle(self) -> bool:
        return not (self._is_cutting or self._soon.isActive())

    def get(self, listed: ListedObject) -> QImage | None:
        """None until it has arrived, and if its photo cannot be read."""
        if listed.identity in self._kept:
            self._kept.move_to_end(listed.identity)
            return self._kept[listed.identity]
        if self.is_idle:
            self._soon.start()
        return None

    def clear(self) -> None:
        self._app.workers.folder.cancel(self)
        self._kept.clear()
        self._is_cutting = False

    def _cut_next(self) -> None:
        app, in_sight = self._app, self._in_sight()[: MAX_KEPT // 2]
        missing = [each for each in in_sight if each.identity not in self._kept]
        if not missing or (store := app.workspace.store) is None:
            return
        key = missing[0].key
        wanted = [each for each in missing if each.key == key]
        session = app.sessions.get(store.photo_path(key))
        document = session.document if session else None
        keep, self._is_cutting = partial(self._keep, wanted), True
        cut = partial(_cut, store, document, wanted, self._pixel_ratio())
        app.workers.folder.submit(self, cut, keep, lambda _: keep({}), rank=1)

    def _keep(self, wanted: list[ListedObject], pictures: dict[int, QImage]) -> None:
        self._kept.update({each.identity: pictures.get(each.id) for each in wanted})
        while len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        self._is_cutting = False
        self._cut_next()
        self.arrived.emit()


def _cut(
    store: Store, document: Document | None, wanted: list[ListedObject], ratio: float, job: Job
) -> dict[int, QImage]:
    key, stamps = wanted[0].key, {each.id: each.stamp for each in wanted}
    document = document or store.open(key).document
    shape, pictures = document.shape, {}
    views = [
        (item, view_of(box_around(item, shape), shape, SIDE, ratio))
        for item in document.objects
        if item.id in stamps and isinstance(item, NamedObject) and stamp_of(item) == stamps[item.id]
    ]
    if not views:
        return {}
    # Large objects need few of the photo's pixels, and a JPEG then decodes several times as fast.
    side = math.ceil(max(shape) * min(ratio * max(view.zoom for _, view in views), 1))
    pyramid = Pyramid(load_thumbnail(store.photo_path(key), side))
    for item, view in views:
        job.checkpoint()
        pictures[item.id] = render_crop(pyramid, view, [item])
    return pictures
