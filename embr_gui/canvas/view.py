"""Where the photo lies in the canvas."""

from dataclasses import dataclass, replace
from typing import Self

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QTransform

MARGIN = 14
MAX_ZOOM = 64.0
MAX_FIT = 24.0
ALWAYS_IN_SIGHT = 60


@dataclass(frozen=True)
class View:
    """Screen positions are Qt's logical pixels; ``ratio`` device pixels make one."""

    width: int
    height: int
    ratio: float
    photo_width: int
    photo_height: int
    zoom: float = 1.0
    x: float = 0.0  # of the photo's top left corner on screen
    y: float = 0.0

    @property
    def transform(self) -> QTransform:
        return QTransform(self.zoom, 0, 0, self.zoom, self.x, self.y)

    @property
    def photo_rect(self) -> QRectF:
        """The whole photo, on screen."""
        return QRectF(self.x, self.y, self.photo_width * self.zoom, self.photo_height * self.zoom)

    @property
    def visible_rect(self) -> QRectF:
        return self.photo_rect & QRectF(0, 0, self.width, self.height)

    def to_photo(self, point: QPointF) -> QPointF:
        return QPointF((point.x() - self.x) / self.zoom, (point.y() - self.y) / self.zoom)

    def to_screen(self, x: float, y: float) -> QPointF:
        return QPointF(self.x + x * self.zoom, self.y + y * self.zoom)

    def fitted(self) -> Self:
        zoom = min(
            max(self.width - 2 * MARGIN, 1) / self.photo_width,
            max(self.height - 2 * MARGIN, 1) / self.photo_height,
            MAX_FIT,
        )
        x, y = self.width - self.photo_width * zoom, self.height - self.photo_height * zoom
        return replace(self, zoom=zoom, x=x // 2, y=y // 2)

    def zoomed(self, zoom: float, anchor: QPointF) -> Self:
        """At another zoom, with the same pixel of the photo under ``anchor``."""
        zoom = min(max(zoom, min(self.fitted().zoom / 2, 1 / self.ratio)), MAX_ZOOM)
        fixed = self.to_photo(anchor)
        x, y = anchor.x() - fixed.x() * zoom, anchor.y() - fixed.y() * zoom
        return replace(self, zoom=zoom, x=x, y=y).panned(QPointF())

    def panned(self, shift: QPointF) -> Self:
        """Moved, but never out of sight, and by whole device pixels, which keeps it sharp."""

        def placed(start: float, length: int, extent: int) -> float:
            start = min(max(start, ALWAYS_IN_SIGHT - length * self.zoom), extent - ALWAYS_IN_SIGHT)
            return round(start * self.ratio) / self.ratio

        x = placed(self.x + shift.x(), self.photo_width, self.width)
        return replace(self, x=x, y=placed(self.y + shift.y(), self.photo_height, self.height))

    def blank_layer(self) -> QImage:
        """A transparent picture that covers the canvas at the screen's full resolution."""
        size = round(self.width * self.ratio), round(self.height * self.ratio)
        layer = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
        layer.setDevicePixelRatio(self.ratio)
        layer.fill(Qt.GlobalColor.transparent)
        return layer
