"""A photo as the network sees it: its ground at 0, its contrast at 1, and at a working scale."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.imaging.pixel_mask import PixelMask

Shape = tuple[int, int]
Window = tuple[slice, slice]

MAX_SAMPLES = 250_000
MIN_CONTRAST = 8.0  # grey levels
MIN_CONTRAST_TO_NOISE = 6.0  # so that the grain of an empty photo is not stretched into objects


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
    peak = float(np.percentile(strength_of(sample - ground), 99.8))
    return Levels(ground, max(peak, MIN_CONTRAST, MIN_CONTRAST_TO_NOISE * noise), noise)


def sampling_step(shape: tuple[int, ...]) -> int:
    return math.ceil(math.sqrt(shape[0] * shape[1] / MAX_SAMPLES))


def strength_of(colours: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c", colours, colours) / 3)


def compressed(pixels: np.ndarray) -> np.ndarray:
    """Colours as shares of the strongest nearby, and that strength: dim edges look like bright."""
    strength = ndimage.maximum_filter(strength_of(pixels), 7, axes=(-2, -1))
    strength = ndimage.uniform_filter(strength, 7, axes=(-2, -1))[..., None] + np.float32(0.15)
    return np.concatenate([2 * pixels / strength, np.log(strength / 0.15)], axis=-1)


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


def ellipse_fit(places: np.ndarray) -> tuple[float, float]:
    """Of a region's pixels: the log of its length over its width, and its misfit to an ellipse."""
    offsets = places - places.mean(axis=0)
    spread = offsets.T @ offsets / len(places) + np.eye(2) / 12
    short, long = np.linalg.eigvalsh(spread)
    hollowness = math.log(4 * math.pi * math.sqrt(short * long) / len(places))
    outside = ((offsets @ np.linalg.inv(spread) * offsets).sum(axis=1) > 4).mean()
    return math.log(long / short) / 2, hollowness / 2 + outside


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
