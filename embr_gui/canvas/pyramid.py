"""A photo at halving sizes, so that drawing it costs what the screen holds."""

import math

import numpy as np
from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

MIN_SIDE = 128
TRUE_PIXELS_FROM = 4.0  # screen pixels to a photo pixel


class Pyramid:
    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self.height, self.width = image.shape[:2]
        self._levels = [image]
        picture = Image.fromarray(image)
        while max(picture.size) > MIN_SIDE:
            picture = picture.reduce(2)
            self._levels.append(np.asarray(picture))

    def draw(
        self, painter: QPainter, target: QRectF, source: QRectF, tones: bytes | None = None
    ) -> None:
        """Draw ``source``, in photo pixels, through an optional table of 256 tones."""
        if source.isEmpty():
            return
        zoom = target.width() / source.width()
        depth = math.floor(-math.log2(zoom * painter.device().devicePixelRatioF()))
        depth = min(max(depth, 0), len(self._levels) - 1)
        edges = source.left(), source.top(), source.right(), source.bottom()
        left, top, right, bottom = (edge / 2**depth for edge in edges)
        column, row = max(int(left) - 1, 0), max(int(top) - 1, 0)
        part = self._levels[depth][row : int(bottom) + 2, column : int(right) + 2]
        data = part.tobytes() if tones is None else part.tobytes().translate(tones)
        height, width = part.shape[:2]
        picture = QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < TRUE_PIXELS_FROM)
        painter.drawImage(
            target,
            picture.convertToFormat(QImage.Format.Format_RGB32),
            QRectF(left - column, top - row, right - left, bottom - top),
        )


def tone_table(brightness: float, contrast: float) -> bytes | None:
    """Both are from −1 to 1. Brightness bends the curve, so that highlights are not clipped."""
    if brightness == contrast == 0:
        return None
    tones = np.linspace(0, 1, 256) ** (4**-brightness)
    tones = (tones - 0.5) * 3**contrast + 0.5
    return np.rint(255 * tones.clip(0, 1)).astype(np.uint8).tobytes()
