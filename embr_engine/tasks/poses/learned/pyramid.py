"""A frame at any zoom, sampled at any points."""

import math

import numpy as np
from PIL import Image

from embr_engine.base.compiled import kernel


class Pyramid:
    """Its levels are half an octave apart, and are made when they are first wanted."""

    def __init__(self, image: np.ndarray, channels: int, finest_step: float = 1) -> None:
        """``finest_step`` is the least distance between samples, in the frame's pixels."""
        picture = Image.fromarray(image)
        self.size, self._first = picture.size, _level_for(finest_step)
        self._base = self._resized(picture.convert("L") if channels == 1 else picture, self._first)
        self._levels: dict[int, np.ndarray] = {}
        self.channels = channels
        step = max(min(image.shape[:2]) // 64, 1)
        self.mean = float(image[::step, ::step].mean())

    def sample(self, points: np.ndarray, step: float) -> np.ndarray:
        """rows × columns × channels, less the frame's mean, at points about ``step`` apart.

        It is 0 off the frame.
        """
        level = max(_level_for(step), self._first)
        if level not in self._levels:
            pixels = np.array(self._resized(self._base, level))
            self._levels[level] = pixels.reshape(*pixels.shape[:2], -1)
        pixels = self._levels[level]
        zooms = pixels.shape[1] / self.size[0], pixels.shape[0] / self.size[1]
        return interpolate(pixels, points.astype(np.complex64, copy=False), *zooms, self.mean)

    def holds(self, points: np.ndarray, margin: float = 0) -> np.ndarray:
        (width, height), reach = self.size, 0.5 + margin
        across, down = points.real + reach, points.imag + reach
        far = 2 * reach - 1
        return (across >= 0) & (down >= 0) & (across <= width + far) & (down <= height + far)

    def _resized(self, picture: Image.Image, level: int) -> Image.Image:
        width, height = (max(round(side * 2 ** (-level / 2)), 1) for side in self.size)
        return picture.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)


def _level_for(step: float) -> int:
    return max(math.floor(2 * math.log2(step)), 0)


@kernel
def interpolate(
    values: np.ndarray, points: np.ndarray, zoom_x: float, zoom_y: float, offset: float
) -> np.ndarray:
    """Bilinear, less ``offset``, at points of a picture that ``values`` is a zoomed copy of."""
    height, width, channels = values.shape
    result = np.zeros((points.shape[0], points.shape[1], channels), np.float32)
    for row in range(points.shape[0]):
        for column in range(points.shape[1]):
            x = (points[row, column].real + 0.5) * zoom_x - 0.5
            y = (points[row, column].imag + 0.5) * zoom_y - 0.5
            if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
                continue
            x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
            left, top = int(x), int(y)
            right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
            across, down = np.float32(x - left), np.float32(y - top)
            stay, keep = np.float32(1) - across, np.float32(1) - down
            for channel in range(channels):
                upper = stay * values[top, left, channel] + across * values[top, right, channel]
                lower = stay * values[bottom, left, channel]
                lower += across * values[bottom, right, channel]
                result[row, column, channel] = keep * upper + down * lower - np.float32(offset)
    return result
