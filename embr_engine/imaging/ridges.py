"""Following a dark or bright line near a curve, at the photo's full size.

The photo is sampled along the curve's normals, which straightens it into a strip. Each place in the
strip is rated as the middle of a line, at several widths, and dynamic programming finds the best
path from one end to the other. The cost follows the curve's length, not the photo's area.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from embr_engine.base.compiled import exact_kernel

DARK, BRIGHT = 0, 1
NOISE_FLOOR = 1.0  # grey levels, so that a flat surface does not make every ripple a line
# In units of merit: a sideways step as long as a step ahead, and a step at the strip's edge.
SWERVE_COST, STRAY_COST = 0.35, 0.3
MAX_SWERVE = 2  # steps sideways for each step ahead
EDGE_LEVEL = 0.45  # a line ends where its contrast falls to this share of its peak


@dataclass(frozen=True, eq=False)
class Strip:
    """S steps along a curve, by W columns across it. The first axis of three is DARK or BRIGHT."""

    points: np.ndarray  # S×2 (row, column)
    normals: np.ndarray  # S×2, each as long as a column is wide
    pitch: float  # that width, in pixels
    step: float  # in columns, as are the widths and offsets
    greys: np.ndarray  # S×(W + 2 margins)
    merits: np.ndarray  # 2×S×W: the contrast with both sides over the noise, compressed
    widths: np.ndarray  # 2×S×W: the width that has that merit

    @property
    def offsets(self) -> np.ndarray:
        return np.arange(self.merits.shape[2]) - self.merits.shape[2] // 2

    def sample(
        self, labels: np.ndarray, offsets: np.ndarray | None = None, every: int = 1
    ) -> np.ndarray:
        """A map's values across the strip, or at other offsets from the curve; 0 beyond the map."""
        across = self.offsets if offsets is None else offsets
        places = self.points[::every].T[:, :, None] + self.normals[::every].T[:, :, None] * across
        rows, columns = np.rint(places).astype(np.intp)
        height, width = labels.shape
        is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return labels[rows.clip(0, height - 1), columns.clip(0, width - 1)] * is_inside

    def best_ridge(self, polarity: int, is_barred: np.ndarray) -> "Ridge":
        """It avoids the S×W places that are barred."""
        straying = STRAY_COST * (self.offsets / self.offsets[-1]) ** 2
        merits = np.where(is_barred, -1.0, self.merits[polarity] - straying)
        path = _best_path(merits, SWERVE_COST / self.step, round(MAX_SWERVE * self.step))
        steps = np.arange(len(path))
        return Ridge(self, polarity, path, merits[steps, path], self.widths[polarity, steps, path])


@dataclass(frozen=True, eq=False)
class Ridge:
    """A path through a strip. Each array has a value for each step."""

    strip: Strip
    polarity: int
    path: np.ndarray  # columns of the strip
    merits: np.ndarray
    widths: np.ndarray

    @property
    def places(self) -> np.ndarray:
        return self._on_photo(self.path)

    @property
    def width(self) -> float:
        """The usual one, in pixels."""
        return float(np.median(self.widths)) * self.strip.pitch

    def prominences(self) -> np.ndarray:
        """The line's contrast over that of the other lines and edges that run beside it."""
        profiles = ndimage.uniform_filter1d(self._profiles(), 21, axis=0)
        middle, width = profiles.shape[1] // 2, int(np.median(self.widths))
        beside = np.delete(profiles, np.s_[middle - width : middle + width + 1], axis=1)
        contrasts = profiles[:, middle] - np.median(beside, axis=1)
        return contrasts / (beside.std(axis=1) + NOISE_FLOOR)

    def discs(self) -> tuple[np.ndarray, np.ndarray]:
        """The centres and radii of discs that cover the line, measured from its two edges."""
        profiles = ndimage.gaussian_filter1d(self._profiles(), 2.0, axis=0)
        widths = ndimage.median_filter(self.widths, 15, mode="nearest")[:, None]
        middle = profiles.shape[1] // 2
        left, right = (_edge(profiles[:, middle::way], widths) for way in (-1, 1))
        centres = self._on_photo(self.path + (right - left) / 2)
        return (
            ndimage.gaussian_filter1d(centres, 0.8, axis=0, mode="nearest"),
            ndimage.median_filter((left + right) / 2, 9) * self.strip.pitch,
        )

    def _on_photo(self, columns: np.ndarray) -> np.ndarray:
        return self.strip.points + (columns + self.strip.offsets[0])[:, None] * self.strip.normals

    def _profiles(self) -> np.ndarray:
        """The greys across the line at each step, with the line as a peak in the middle."""
        greys = self.strip.greys
        around = np.arange(greys.shape[1] - self.strip.merits.shape[2] + 1)
        profiles = np.take_along_axis(greys, self.path[:, None] + around, axis=1)
        return profiles if self.polarity == BRIGHT else -profiles


def straighten(
    image: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    step: float,
    pitch: float,
    reach: float,
    max_width: float,
) -> Strip:
    """Rate the lines up to ``max_width`` wide whose middles are within ``reach`` of the points.

    The points are ``step`` apart, and the samples across them ``pitch``. All are in pixels.
    """
    scales, normals = [3], normals * pitch
    while scales[-1] < max_width / pitch:
        scales.append(int(1.7 * scales[-1]) | 1)
    margin = 2 * scales[-1]
    pixels = np.ascontiguousarray(image).view()
    pixels.flags.writeable = False  # or the kernel is compiled once for each kind of array
    points, normals = np.ascontiguousarray(points), np.ascontiguousarray(normals)
    greys = _sample_greys(pixels, points, normals, round(reach / pitch) + margin)
    merits, widths = _rate_lines(greys, np.array(scales), margin)
    return Strip(points, normals, pitch, step / pitch, greys, merits, widths)


def compile_kernels() -> None:
    """Ahead of the first stroke."""
    points = np.ones((2, 2))
    strip = straighten(np.zeros((2, 2, 3), np.uint8), points, points, 1, 1, 1, 1)
    strip.best_ridge(DARK, np.zeros(strip.merits.shape[1:], bool))
    stamp_discs(np.zeros((2, 2), bool), points, np.ones(2))


@exact_kernel
def stamp_discs(mask: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> None:
    for index in range(len(radii)):
        y, x, radius = centres[index, 0], centres[index, 1], radii[index]
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, mask.shape[0])):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, mask.shape[1])):
                if (row - y) ** 2 + (column - x) ** 2 <= radius**2:
                    mask[row, column] = True


def _edge(halves: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The distance from the line's middle to its edge, along each half of a profile."""
    steps, distances = np.arange(len(halves)), np.arange(halves.shape[1])
    peaks = np.where(2 * distances < widths, halves, -np.inf).max(axis=1, keepdims=True)
    is_beside = (distances >= widths) & (distances <= 2 * widths)
    ground = np.mean(halves, axis=1, where=is_beside, keepdims=True)
    heights = (halves - ground) / np.maximum(peaks - ground, NOISE_FLOOR)
    has_peaked = np.maximum.accumulate(halves, axis=1) >= peaks
    first = ((heights < EDGE_LEVEL) & has_peaked | (distances >= widths)).argmax(axis=1).clip(1)
    inner, outer = heights[steps, first - 1], heights[steps, first]
    return first - 1 + ((inner - EDGE_LEVEL) / np.maximum(inner - outer, 1e-6)).clip(0, 1)


def _rate_lines(greys: np.ndarray, scales: np.ndarray, margin: int) -> tuple[np.ndarray, ...]:
    greys = ndimage.gaussian_filter1d(greys, 0.8, axis=0)
    end = greys.shape[1] - margin
    merits = np.full((2, len(greys), end - margin), -np.inf, np.float32)
    widths = np.zeros(merits.shape, np.int16)
    for width in scales.tolist():
        means = ndimage.uniform_filter1d(greys, width, axis=1)
        left, right = (
            means[:, margin + shift : end + shift] - means[:, margin:end]
            for shift in (-width, width)
        )
        noise = 1.5 * np.median(np.abs(left[::3, ::2])) + NOISE_FLOOR
        # The lesser side counts, or the edge of an object would pass for a line.
        contrasts = np.stack([np.minimum(left, right), -np.maximum(left, right)]) / noise
        widths[contrasts > merits] = width
        np.maximum(merits, contrasts, out=merits)
    return np.arcsinh(merits), widths


@exact_kernel
def _sample_greys(
    image: np.ndarray, points: np.ndarray, normals: np.ndarray, reach: int
) -> np.ndarray:
    """Bilinear. The photo's frame is repeated beyond it."""
    height, width = image.shape[:2]
    greys = np.zeros((len(points), 2 * reach + 1), np.float32)
    for step in range(len(points)):
        for place in range(2 * reach + 1):
            y = min(max(points[step, 0] + (place - reach) * normals[step, 0], 0.0), height - 1.0)
            x = min(max(points[step, 1] + (place - reach) * normals[step, 1], 0.0), width - 1.0)
            top, left = int(y), int(x)
            below, right = min(top + 1, height - 1), min(left + 1, width - 1)
            down, across = y - top, x - left
            total = 0.0
            for c in range(3):
                upper = (1 - across) * image[top, left, c] + across * image[top, right, c]
                lower = (1 - across) * image[below, left, c] + across * image[below, right, c]
                total += (1 - down) * upper + down * lower
            greys[step, place] = total / 3
    return greys


@exact_kernel
def _best_path(merits: np.ndarray, cost: float, max_shift: int) -> np.ndarray:
    count, width = merits.shape
    sources = np.zeros((count, width), np.int32)
    totals = np.zeros(width)
    for step in range(count):
        before = totals.copy()
        for place in range(width):
            best = -np.inf
            for source in range(max(place - max_shift, 0), min(place + max_shift + 1, width)):
                total = before[source] - cost * abs(source - place)
                if total > best:
                    best, sources[step, place] = total, source
            totals[place] = best + merits[step, place]
    path = np.zeros(count, np.int64)
    path[-1] = totals.argmax()
    for step in range(count - 1, 0, -1):
        path[step - 1] = sources[step, path[step]]
    return path
