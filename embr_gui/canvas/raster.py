"""Drawing masks at the screen's resolution, at a cost that follows the screen, not the photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from PIL import Image
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QImage, QPainter

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import cells_at_centres
from embr_gui.canvas.pyramid import TRUE_PIXELS_FROM
from embr_gui.canvas.view import View

RIM = 3  # device pixels around a mask, for its outline


@dataclass(frozen=True, eq=False)
class Raster:
    """An array that lies on the photo, with zeros all around it."""

    values: np.ndarray
    left: float = 0
    top: float = 0
    cell_width: float = 1  # in the photo's pixels
    cell_height: float = 1
    is_rough: bool = False  # on show for a moment only, and not worth smoothing

    @classmethod
    def of(cls, mask: PixelMask) -> Self:
        return cls(mask.crop(), mask.left, mask.top)

    @classmethod
    def covering(cls, values: np.ndarray, shape: tuple[int, int]) -> Self:
        """An array of any size, stretched over a photo of (height, width)."""
        height, width = shape[0] / values.shape[0], shape[1] / values.shape[1]
        rows, columns = (np.flatnonzero(values.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return cls(values[:0, :0])
        crop = values[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(crop, columns[0] * width, rows[0] * height, width, height)

    def at(self, x: int, y: int) -> int:
        """Its value at the centre of one of the photo's pixels."""
        row = math.floor((y + 0.5 - self.top) / self.cell_height)
        column = math.floor((x + 0.5 - self.left) / self.cell_width)
        height, width = self.values.shape
        return int(self.values[row, column]) if 0 <= row < height and 0 <= column < width else 0

    def sample(self, view: View) -> tuple[np.ndarray, QPointF] | None:
        """Its value at each device pixel in sight, and where on screen the first one is."""
        corner = view.to_screen(self.left, self.top)
        height, width = self.values.shape
        top, rows = _cells(corner.y(), self.cell_height, height, view.height, view)
        left, columns = _cells(corner.x(), self.cell_width, width, view.width, view)
        if (
            min(len(rows), len(columns)) <= RIM or not self.values.size
        ):  # not even its outline shows
            return None
        cell = self.cell_width * view.zoom * view.ratio
        is_enlarged = cell > 1.2 and view.zoom < TRUE_PIXELS_FROM
        if is_enlarged and self.values.dtype == bool and not self.is_rough:
            samples = _smoothly(self.values, rows, columns)
        else:
            samples = nearest_cells(self.values, rows, columns)
        return samples, QPointF(left, top) / view.ratio


def render_mask(
    view: View, mask: Raster, fill: str, opacity: float, outline: str
) -> tuple[QPointF, QImage] | None:
    """The part in sight as a picture, and where on screen it goes."""
    if (sampled := mask.sample(view)) is None:
        return None
    inside, corner = sampled
    side = 3 if view.ratio < 1.75 else 5
    table = _outline_table(QColor(fill).rgb(), opacity, QColor(outline).rgb(), side**2)
    return corner, _coloured(_box_sums(inside.view(np.uint8), side), table, view.ratio)


def draw_labels(
    painter: QPainter, view: View, labels: Raster, colours: Sequence[str], opacity: float
) -> None:
    """Many masks at once: label n has ``colours[n - 1]``, and a solid edge."""
    if (sampled := labels.sample(view)) is None:
        return
    codes, corner = sampled
    table = [0, 0]
    for colour in colours:
        rgb = QColor(colour).rgb() & 0xFFFFFF
        table += [round(255 * opacity) << 24 | rgb, 0xFF << 24 | rgb]
    codes = codes + codes + edges_of(codes)
    if codes.dtype == np.uint8 and len(table) <= 256:
        painter.drawImage(corner, _coloured(codes, table, view.ratio))
    else:
        pixels = np.array(table, np.uint32).take(codes)
        painter.drawImage(corner, _picture(pixels, QImage.Format.Format_ARGB32, view.ratio))


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By the nearest pixel, so that labels stay labels."""
    if labels.shape == shape:
        return labels
    rows, columns = map(cells_at_centres, shape, labels.shape)
    return labels[rows].take(columns, axis=1)


def edges_of(codes: np.ndarray) -> np.ndarray:
    """The pixels that differ from a neighbour."""
    is_edge = np.zeros(codes.shape, bool)
    for differs, before, after in (
        (codes[1:] != codes[:-1], is_edge[:-1], is_edge[1:]),
        (codes[:, 1:] != codes[:, :-1], is_edge[:, :-1], is_edge[:, 1:]),
    ):
        before |= differs
        after |= differs
    return is_edge


def draw_indexed(painter: QPainter, corner: QPointF, codes: np.ndarray, table: list[int]) -> None:
    """One uint8 code a device pixel, coloured by a table of ARGB values."""
    painter.drawImage(corner, _coloured(codes, table, painter.device().devicePixelRatioF()))


def _coloured(codes: np.ndarray, table: list[int], ratio: float) -> QImage:
    codes = np.ascontiguousarray(codes)
    picture = _picture(codes, QImage.Format.Format_Indexed8, ratio)
    picture.setColorTable(table)
    return picture.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def _picture(pixels: np.ndarray, kind: QImage.Format, ratio: float) -> QImage:
    """It shares the array's memory."""
    picture = QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind)
    picture.setDevicePixelRatio(ratio)
    return picture


def _cells(
    start: float, cell: float, count: int, extent: int, view: View
) -> tuple[int, np.ndarray]:
    """Along one axis: the first device pixel, and each one's centre in the array's cells."""
    start, cell = start * view.ratio, cell * view.zoom * view.ratio
    first = max(math.floor(start), 0) - RIM
    stop = min(math.ceil(start + count * cell), math.ceil(extent * view.ratio)) + RIM
    return first, (np.arange(first, stop) + 0.5 - start) / cell


def nearest_cells(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    rows, columns = np.floor(rows).astype(int), np.floor(columns).astype(int)
    # Whole lines are quick to copy and single cells are not, so those are taken from the fewest.
    if values.strides[0] < values.strides[1]:
        needed, places = np.unique(columns.clip(0, values.shape[1] - 1), return_inverse=True)
        samples = values.T[needed].take(rows, axis=1, mode="clip")[places]
        samples = np.ascontiguousarray(samples.T)
    else:
        needed, places = np.unique(rows.clip(0, len(values) - 1), return_inverse=True)
        samples = values[needed].take(columns, axis=1, mode="clip")[places]
    samples[(rows < 0) | (rows >= values.shape[0])] = 0
    samples[:, (columns < 0) | (columns >= values.shape[1])] = 0
    return samples


def _smoothly(mask: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Enlarged as the photo under it is, without staircases."""
    row_cells, column_cells = (
        np.arange(math.floor(centres[0]) - 1, math.ceil(centres[-1]) + 1)
        for centres in (rows, columns)
    )
    part = nearest_cells(mask, row_cells, column_cells).view(np.uint8) * np.uint8(255)
    half_height, half_width = (rows[1] - rows[0]) / 2, (columns[1] - columns[0]) / 2
    box = (
        columns[0] - half_width - column_cells[0],
        rows[0] - half_height - row_cells[0],
        columns[-1] + half_width - column_cells[0],
        rows[-1] + half_height - row_cells[0],
    )
    size = len(columns), len(rows)
    return np.asarray(Image.fromarray(part).resize(size, Image.Resampling.BILINEAR, box)) > 127


def _box_sums(inside: np.ndarray, side: int) -> np.ndarray:
    """How many pixels of the square around each are inside: in between marks the outline."""
    down = inside.copy()
    for shift in range(1, side // 2 + 1):
        down[shift:] += inside[:-shift]
        down[:-shift] += inside[shift:]
    sums = down.copy()
    for shift in range(1, side // 2 + 1):
        sums[:, shift:] += down[:, :-shift]
        sums[:, :-shift] += down[:, shift:]
    return sums


@lru_cache(maxsize=512)
def _outline_table(fill: int, opacity: float, outline: int, most: int) -> list[int]:
    table = []
    for share in np.linspace(0, 1, most + 1):
        edge = min(2.8 * min(share, 1 - share), 1)
        under = opacity * (share > 0.5) * (1 - edge)
        mixed = (
            (edge * a + under * b) / (edge + under or 1)
            for a, b in zip(outline.to_bytes(4)[1:], fill.to_bytes(4)[1:], strict=True)
        )
        table.append(int.from_bytes(bytes(map(round, (255 * (edge + under), *mixed)))))
    return table
