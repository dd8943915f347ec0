"""Thumbnails, loaded only for the rows in sight."""

from collections import OrderedDict
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from embr_engine.formats.image import load_thumbnail
from embr_gui.work.worker import Job, Worker

SIDE = 112
MOST_KEPT = 400
MOST_WAITING = 60


class Thumbnails(QObject):
    arrived = Signal()

    def __init__(self, parent: QObject, worker: Worker) -> None:
        super().__init__(parent)
        self._worker = worker
        self._kept: OrderedDict[Path, QImage | None] = OrderedDict()
        self._waiting: OrderedDict[Path, None] = OrderedDict()

    def get(self, path: Path) -> QImage | None:
        """None until it has arrived, and for a file that cannot be read."""
        if path in self._kept:
            self._kept.move_to_end(path)
            return self._kept[path]
        if path not in self._waiting:
            self._worker.submit(
                path, partial(_load, path), partial(self._keep, path), lambda _: self._keep(path)
            )
            self._waiting[path] = None
            if len(self._waiting) > MOST_WAITING:  # the oldest has scrolled out of sight
                self._worker.cancel(self._waiting.popitem(last=False)[0])
        return None

    def _keep(self, path: Path, picture: QImage | None = None) -> None:
        del self._waiting[path]
        self._kept[path] = picture
        if len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)
        self.arrived.emit()


def _load(path: Path, job: Job) -> QImage:
    pixels = load_thumbnail(path, SIDE)
    height, width = pixels.shape[:2]
    shared = QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_RGB888)
    return shared.convertToFormat(QImage.Format.Format_RGB32)
