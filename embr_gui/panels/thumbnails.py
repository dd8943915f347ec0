"""Thumbnails, loaded only for the rows in sight."""

from collections import OrderedDict
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from embr_engine.imaging.image import load_thumbnail
from embr_gui.jobs.worker import Job, Worker

SIDE = 112
MAX_KEPT = 400
MAX_WAITING = 60


Place = tuple[Path, str]  # a folder and a key


class Thumbnails(QObject):
    arrived = Signal(object)  # the key

    def __init__(self, parent: QObject, worker: Worker) -> None:
        super().__init__(parent)
        self._worker = worker
        self._kept: OrderedDict[Place, QImage | None] = OrderedDict()
        self._waiting: OrderedDict[Place, None] = OrderedDict()

    def get(self, folder: Path, key: str) -> QImage | None:
        """None until it has arrived, and for a file that cannot be read."""
        place = folder, key
        if place in self._kept:
            self._kept.move_to_end(place)
            return self._kept[place]
        if place not in self._waiting:
            keep = partial(self._keep, place)
            self._worker.submit(place, partial(_load, folder / key), keep, lambda _: keep(None))
            self._waiting[place] = None
            if len(self._waiting) > MAX_WAITING:  # the oldest has scrolled out of sight
                self._worker.cancel(self._waiting.popitem(last=False)[0])
        return None

    def _keep(self, place: Place, picture: QImage | None) -> None:
        del self._waiting[place]
        self._kept[place] = picture
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        self.arrived.emit(place[1])


def _load(path: Path, job: Job) -> QImage:
    pixels = load_thumbnail(path, SIDE)
    height, width = pixels.shape[:2]
    shared = QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_RGB888)
    return shared.convertToFormat(QImage.Format.Format_RGB32)
