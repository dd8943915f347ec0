"""A photo as the network sees it: its ground at 0, its contrast at 1, and at a working scale."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.base.compiled import exact_kernel
from embr_engine.imaging.pixel_mask import PixelMask

Shape = tuple[int, int]
Window = tuple[slice, slice]

MAX_SAMPLES = 250_000
BLOCK = 384  # pixels
MIN_CONTRAST = 8.0  # grey levels
MIN_CONTRAST_TO_NOISE = 6.0  # so that the grain of an empty photo is not stretched into objects
NEAR = 7  # pixels across
FLOOR = 0.15  # of the contrast: what is fainter is not stretched


@dataclass(frozen=True, eq=False)
class Levels:
    ground: np.ndarray  # the median colour
    contrast: float
    noise: float


def measure_levels(image: np.ndarray, tint: np.ndarray | None = None) -> Levels:
    """With the objects' ``tint``, the ground is found even where they cover most of the photo."""
    step = sampling_step(image.shape)
    sample = image[::step, ::step].astype(np.float32)
    beside = image[::step, 1::step].astype(np.float32)
    ground = np.median(sample.reshape(-1, 3), axis=0)
    if tint is not None and tint.any():
        along = sample @ tint
        low, high = np.percentile(along, [15, 35])
        ground = (
            sample[(low <= along) & (along <= high)].mean(axis=0, dtype=float).astype(np.float32)
        )
    steps = strength_of(sample[:, : beside.shape[1]] - beside)
    noise = float(steps[steps <= np.percentile(steps, 90)].mean()) if steps.size else 0.0
    floor = max(MIN_CONTRAST, MIN_CONTRAST_TO_NOISE * noise)
    # A few objects on a large photo are too small a share of it to reach the whole's peak.
    busy = [peak for peak in _block_peaks(image, ground, step) if peak > 2 * floor]
    contrast = max(_peak(sample, ground), floor, float(np.median(busy)) if busy else 0)
    return Levels(ground, contrast, noise)


def _peak(pixels: np.ndarray, ground: np.ndarray) -> float:
    return float(np.percentile(strength_of(pixels - ground), 99.8))


def _block_peaks(image: np.ndarray, ground: np.ndarray, step: int) -> list[float]:
    rows, columns = (max(round(length / BLOCK), 1) for length in image.shape[:2])
    if rows * columns == 1:
        return []
    bands = np.array_split(image[:: min(step, 3), :: min(step, 3)], rows)
    return [_peak(block, ground) for band in bands for block in np.array_split(band, columns, 1)]


def sampling_step(shape: tuple[int, ...]) -> int:
    return math.ceil(math.sqrt(shape[0] * shape[1] / MAX_SAMPLES))


def strength_of(colours: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c", colours, colours) / 3)


def compressed(pixels: np.ndarray) -> np.ndarray:
    """Colours as shares of the strongest nearby, and that strength: dim edges look like bright."""
    result, strength = _shares(np.ascontiguousarray(pixels, np.float32))
    result[..., 3] = np.log(strength / np.float32(FLOOR))
    return result


@exact_kernel
def _shares(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width, _ = pixels.shape
    # Each of the four passes below takes NEAR - 1 off one side's length.
    pitch, margin = width + 2 * (NEAR - 1), NEAR - 1
    plane = np.zeros((height + 2 * margin + 1) * pitch, np.float32)
    for row in range(height):
        for column in range(width):
            red, green, blue = (
                pixels[row, column, 0],
                pixels[row, column, 1],
                pixels[row, column, 2],
            )
            square = red * red + green * green + blue * blue
            plane[(row + margin) * pitch + column + margin] = np.sqrt(square / np.float32(3))
    for turn in range(4):
        step = pitch if turn % 2 else 1
        passed = plane[: len(plane) - margin * step].copy()
        for shift in range(1, NEAR):
            shifted = plane[shift * step :]
            if turn < 2:
                for index in range(len(passed)):
                    passed[index] = max(passed[index], shifted[index])
            else:
                for index in range(len(passed)):
                    passed[index] += shifted[index]
        plane = passed
    result, strength = (
        np.empty((height, width, 4), np.float32),
        np.empty((height, width), np.float32),
    )
    for row in range(height):
        for column in range(width):
            strength[row, column] = plane[row * pitch + column] * (1 / NEAR**2) + FLOOR
            gain = np.float32(2) / strength[row, column]
            for channel in range(3):
                result[row, column, channel] = gain * pixels[row, column, channel]
    return result, strength


def scaled(shape: tuple[int, ...], scale: float) -> Shape:
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def view(
    image: np.ndarray, levels: Levels, shape: Shape, window: Window | None = None
) -> np.ndarray:
    """A window of the photo as it would be at ``shape``, without resizing the rest."""
    rows, columns = window or (slice(0, shape[0]), slice(0, shape[1]))
    down, across = image.shape[0] / shape[0], image.shape[1] / shape[1]
    top, left = max(int((rows.start - 3) * down), 0), max(int((columns.start - 3) * across), 0)
    part = image[
        top : math.ceil((rows.stop + 3) * down), left : math.ceil((columns.stop + 3) * across)
    ]
    box = (
        columns.start * across - left,
        rows.start * down - top,
        min(columns.stop * across - left, part.shape[1]),
        min(rows.stop * down - top, part.shape[0]),
    )
    size = columns.stop - columns.start, rows.stop - rows.start
    planes = [
        np.asarray(Image.fromarray(plane).convert("F").resize(size, Image.Resampling.BICUBIC, box))
        for plane in part.transpose(2, 0, 1)
    ]
    return (np.stack(planes, axis=-1) - levels.ground) / np.float32(levels.contrast)


def resampled(
    plane: np.ndarray, corner: Shape, old: Shape, new: Shape
) -> tuple[np.ndarray, Window]:
    """A crop at ``corner`` of a map of shape ``old``: on a map of shape ``new``, and where."""
    if old == new:
        return plane, window_at(corner, plane.shape)
    window = []
    plane = plane.astype(np.float32)
    for axis in (0, 1):
        ratio, count = new[axis] / old[axis], plane.shape[axis]
        start = min(int(corner[axis] * ratio), new[axis] - 1)
        stop = min(math.ceil((corner[axis] + count) * ratio), new[axis])
        if ratio < 0.7:
            plane = ndimage.gaussian_filter1d(plane, 0.3 / ratio, axis, mode="constant")
        places = ((np.arange(start, stop) + 0.5) / ratio - 0.5 - corner[axis]).clip(0, count - 1)
        low = places.astype(int)
        share = np.expand_dims(places - low, 1 - axis).astype(np.float32)
        high = np.minimum(low + 1, count - 1)
        plane = plane.take(low, axis) * (1 - share) + plane.take(high, axis) * share
        window.append(slice(start, stop))
    return plane, (window[0], window[1])


def mask_at(mask: PixelMask, old: Shape, new: Shape) -> tuple[np.ndarray, Window]:
    """The mask's crop on a map of another shape. However thin, it does not vanish."""
    window = grown(mask.window, 1, old)
    crop = np.zeros(shape_of(window), np.float32)
    crop[
        window_at(
            (mask.top - window[0].start, mask.left - window[1].start), (mask.height, mask.width)
        )
    ] = mask.crop()
    cover, window = resampled(crop, corner_of(window), old, new)
    return cover >= max(cover.max() / 2, 1e-6), window


@exact_kernel
def ellipse_fit(mask: np.ndarray) -> tuple[float, float]:
    """The log of a region's length over its width, and its misfit to an ellipse."""
    rows, columns = np.nonzero(mask)
    down, across, area = rows.sum() / len(rows), columns.sum() / len(rows), len(rows)
    yy, xy, xx = 1 / 12, 0.0, 1 / 12
    for index in range(area):
        y, x = rows[index] - down, columns[index] - across
        yy, xy, xx = yy + y * y / area, xy + y * x / area, xx + x * x / area
    product, outside = yy * xx - xy**2, 0
    for index in range(area):
        y, x = rows[index] - down, columns[index] - across
        outside += xx * y * y - 2 * xy * y * x + yy * x * x > 4 * product
    long = (yy + xx + math.hypot(yy - xx, 2 * xy)) / 2
    hollowness = math.log(4 * math.pi * math.sqrt(product) / area)
    return math.log(long**2 / product) / 2, hollowness / 2 + outside / area


def window_at(corner: Shape, shape: tuple[int, ...]) -> Window:
    return slice(corner[0], corner[0] + shape[0]), slice(corner[1], corner[1] + shape[1])


def corner_of(window: Window) -> Shape:
    return window[0].start, window[1].start


def shape_of(window: Window) -> Shape:
    return window[0].stop - window[0].start, window[1].stop - window[1].start


def grown(window: Window, margin: int, shape: tuple[int, ...]) -> Window:
    rows, columns = window
    return (
        slice(max(rows.start - margin, 0), min(rows.stop + margin, shape[0])),
        slice(max(columns.start - margin, 0), min(columns.stop + margin, shape[1])),
    )


def within(window: Window, outer: Window) -> Window:
    """``window`` as it lies in the crop ``outer``."""
    corner = window[0].start - outer[0].start, window[1].start - outer[1].start
    return window_at(corner, shape_of(window))
