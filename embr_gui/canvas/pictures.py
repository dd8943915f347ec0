"""Arrays as pictures. A colour is one uint32 of ARGB."""

from functools import cache

import numpy as np
from PySide6.QtGui import QColor, QImage

from embr_gui.widgets.theme import INSIDE, OUTSIDE

OPAQUE = np.uint32(0xFF000000)


@cache
def _viridis() -> np.ndarray:
    from pyqtgraph import colormap  # slow to import, and only an open inspector needs it

    return packed(colormap.get("viridis").getLookupTable(nPts=256)[:, :3])


def packed(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb.astype(np.uint32), -1, 0)
    return OPAQUE | red << 16 | green << 8 | blue


def heat_colours(shares: np.ndarray) -> np.ndarray:
    """Dark violet at 0, yellow at 1."""
    return _viridis().take((255 * shares.clip(0, 1)).astype(np.intp))


def side_colours(chances: np.ndarray) -> np.ndarray:
    """The object's colour at 1, the background's at 0, and clear between them."""
    inside, outside = (np.uint32(QColor(colour).rgb()) for colour in (INSIDE, OUTSIDE))
    sureness = np.abs(2 * chances - 1).clip(0, 1)
    return with_opacity(np.where(chances > 0.5, inside, outside), 0.8 * sureness)


def response_colours(scores: np.ndarray) -> np.ndarray:
    """From the median up, since only the peaks matter. NaN is clear."""
    low, high = np.nanmedian(scores), np.nanmax(scores)
    shares = np.nan_to_num((scores - low) / max(high - low, 1e-12)).clip(0, 1)
    return with_opacity(heat_colours(shares), np.where(np.isnan(scores), 0, 0.72 + 0.23 * shares))


def with_opacity(colours: np.ndarray, opacity: float | np.ndarray) -> np.ndarray:
    return colours & 0xFFFFFF | np.asarray(255 * opacity).astype(np.uint32) << 24


def as_picture(colours: np.ndarray) -> QImage:
    pixels = np.ascontiguousarray(colours, np.uint32)
    height, width = pixels.shape
    shared = QImage(pixels.data, width, height, 4 * width, QImage.Format.Format_ARGB32)
    return shared.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
