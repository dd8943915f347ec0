"""Following a dark or bright line near a curve, at the photo's full size.

The photo is sampled along the curve's normals, which straightens it into a strip. Each place in the
strip is rated as the middle of a line, at several widths, and dynamic programming finds the best
path from one end to the other. The cost follows the curve's length, not the photo's area.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from embr_engine.base.compiled import as_input, exact_kernel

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
        """A map's bytes across the strip, or at other offsets from the curve; 0 beyond the map."""
        across = (self.offsets if offsets is None else offsets).astype(float)
        points, normals = as_input(self.points[::every]), as_input(self.normals[::every])
        values = np.zeros((len(points), len(across)), np.uint8)
        _sample_labels(as_input(labels.view(np.uint8)), points, normals, across, values)
        return values

    def best_ridge(self, polarity: int, is_barred: np.ndarray) -> "Ridge":
        """It avoids the S×W places that are barred."""
        straying = STRAY_COST * (self.offsets / self.offsets[-1]) ** 2
        merits = np.where(is_barred, -1.0, self.merits[polarity] - straying)
        path, totals = np.zeros(len(merits), np.int64), np.zeros((len(merits) + 1, len(straying)))
        _best_path(merits, SWERVE_COST / self.step, round(MAX_SWERVE * self.step), totals, path)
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
        ordered, count = np.sort(beside, axis=1), beside.shape[1]  # quicker than np.median
        contrasts = (
            profiles[:, middle] - (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
        )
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
        around = greys.shape[1] - self.strip.merits.shape[2] + 1
        profiles = sliding_window_view(greys, around, axis=1)[np.arange(len(greys)), self.path]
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
    greys = np.empty((len(points), 2 * (round(reach / pitch) + margin) + 1), np.float32)
    _sample_greys(as_input(image), as_input(points), as_input(normals), greys)
    merits, widths = _rate_lines(greys, scales, margin)
    return Strip(points, normals, pitch, step / pitch, greys, merits, widths)


def compile_kernels() -> None:
    """Ahead of the first stroke."""
    points = np.ones((2, 2))
    strip = straighten(np.zeros((2, 2, 3), np.uint8), points, points, 1, 1, 1, 1)
    strip.best_ridge(DARK, strip.sample(np.zeros((2, 2), bool)) > 0)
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


def _rate_lines(greys: np.ndarray, scales: list[int], margin: int) -> tuple[np.ndarray, ...]:
    sums = np.zeros((len(greys), greys.shape[1] + 1))
    np.cumsum(ndimage.gaussian_filter1d(greys, 0.8, axis=0), axis=1, dtype=float, out=sums[:, 1:])
    count = greys.shape[1] - 2 * margin
    merits = np.full((2, len(greys), count), -np.inf, np.float32)
    widths = np.zeros(merits.shape, np.int16)
    for width in scales:
        # Where the band on the left begins, and then the line itself and the band on the right.
        first = margin - width - width // 2
        outer, start, end = (sums[::3, first + n * width :][:, :count:2] for n in range(3))
        steps = np.abs(2 * start - outer - end).astype(np.float32).ravel()
        steps.sort()
        usual = (steps[(len(steps) - 1) // 2] + steps[len(steps) // 2]) / 2 / width
        _rate_width(sums, first, width, 1.5 * float(usual) + NOISE_FLOOR, merits, widths)
    return np.arcsinh(merits), widths


@exact_kernel
def _rate_width(
    sums: np.ndarray, first: int, width: int, noise: float, merits: np.ndarray, widths: np.ndarray
) -> None:
    """``sums`` run along each row. Lines of this width replace those of less merit."""
    scale = 1 / (width * noise)
    for step in range(len(sums)):
        outer, start = sums[step, first:], sums[step, first + width :]
        end, beyond = sums[step, first + 2 * width :], sums[step, first + 3 * width :]
        for polarity in (DARK, BRIGHT):
            best, chosen = merits[polarity, step], widths[polarity, step]
            factor = scale if polarity == DARK else -scale
            for place in range(len(best)):
                line = end[place] - start[place]
                left, right = start[place] - outer[place], beyond[place] - end[place]
                # The lesser side counts, or the edge of an object would pass for a line.
                merit = np.float32(min(factor * (left - line), factor * (right - line)))
                chosen[place] = width if merit > best[place] else chosen[place]
                best[place] = max(merit, best[place])


@exact_kernel
def _sample_labels(
    labels: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
) -> None:
    for step in range(len(points)):
        for place in range(len(offsets)):
            row = int(np.rint(points[step, 0] + normals[step, 0] * offsets[place]))
            column = int(np.rint(points[step, 1] + normals[step, 1] * offsets[place]))
            if 0 <= row < labels.shape[0] and 0 <= column < labels.shape[1]:
                values[step, place] = labels[row, column]


@exact_kernel
def _sample_greys(
    image: np.ndarray, points: np.ndarray, normals: np.ndarray, greys: np.ndarray
) -> None:
    """Bilinear. The photo's frame is repeated beyond it."""
    (height, width), reach = image.shape[:2], greys.shape[1] // 2

    def brightness(row: int, column: int) -> np.int64:
        y, x = np.uint64(row), np.uint64(column)  # which spares the checks for negative indices
        return np.int64(image[y, x, 0]) + np.int64(image[y, x, 1]) + np.int64(image[y, x, 2])

    for step in range(len(points)):
        for place in range(2 * reach + 1):
            y = min(max(points[step, 0] + (place - reach) * normals[step, 0], 0.0), height - 1.0)
            x = min(max(points[step, 1] + (place - reach) * normals[step, 1], 0.0), width - 1.0)
            top, left = int(y), int(x)
            below, right = min(top + 1, height - 1), min(left + 1, width - 1)
            down, across = y - top, x - left
            upper = (1 - across) * brightness(top, left) + across * brightness(top, right)
            lower = (1 - across) * brightness(below, left) + across * brightness(below, right)
            greys[step, place] = ((1 - down) * upper + down * lower) / 3


@exact_kernel
def _best_path(
    merits: np.ndarray, cost: float, max_shift: int, totals: np.ndarray, path: np.ndarray
) -> None:
    """``totals`` begins with a row of zeros. Each next one gets the best path's to each place."""
    count, width = merits.shape
    for step in range(count):
        before, after = totals[step], totals[step + 1]
        for place in range(width):
            after[place] = before[place]
        for shift in range(1, min(max_shift + 1, width)):
            for sources, targets in ((before[shift:], after), (before, after[shift:])):
                for place in range(width - shift):
                    targets[place] = max(targets[place], sources[place] - cost * shift)
        for place in range(width):
            after[place] += merits[step, place]
    first, last, came_to, price = 0, width, 0, 0.0
    for step in range(count - 1, -1, -1):
        best = -np.inf
        for place in range(first, last):
            total = totals[step + 1, place] - price * abs(place - came_to)
            if total > best:
                best, path[step] = total, place
        came_to, price = path[step], cost
        first, last = max(came_to - max_shift, 0), min(came_to + max_shift + 1, width)
