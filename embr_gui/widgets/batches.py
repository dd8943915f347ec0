"""Drawing hundreds of bars in one call."""

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter


def fill_rects(painter: QPainter, colour: QColor | str, *columns: ArrayLike) -> None:
    """The columns are the lefts, tops, widths and heights."""
    sides = np.stack(np.broadcast_arrays(*columns)).tolist()
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRects(list(map(QRectF, *sides)))
