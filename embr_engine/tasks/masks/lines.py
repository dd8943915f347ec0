"""The thin reading of a stroke: it follows a crack, a wire or a vessel, and means only that line.

A brush is wider than such a line and strays from it, so here the object strokes only say where to
look. Background strokes, exact marks and the box hold as always.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.decision.problem import Estimate, Labelling
from embr_engine.imaging.hints import BACKGROUND, OBJECT, UNMARKED, Hints, impose_marks
from embr_engine.imaging.resample import Shape, shrink_marks
from embr_engine.imaging.ridges import BRIGHT, DARK, Ridge, stamp_discs, straighten
from embr_engine.imaging.strokes import StrokeCurves, find_curves, smooth_curve
from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.masks.photo import PreparedPhoto
from embr_engine.tasks.masks.seeds import box_mask

# Lengths are in the units of StrokeCurves. All figures were set on the tuning halves of
# benchmarks.accuracy.lines.
MIN_SPAN, MIN_ELONGATION = 30, 4  # of the longest curve; the second in widths of the brush
SLACK = 9  # how far beyond the brush's edge the line may lie
OVERSHOOT = 8  # and how far beyond the stroke's ends
MAX_WIDTH = 15  # of the search. Superpixels serve much wider lines.
SAMPLES_A_UNIT, SAMPLES_A_WIDTH = 2.5, 12  # across the strokes, and then across the line found
HAND_SMOOTHING, LINE_SMOOTHING = 6, 3
# As shares of the line's usual merit: below these, a stretch is a gap, or lies past the line's end.
GAP_MERIT, END_MERIT = 0.3, 0.7
MIN_FOLLOWED = 0.3  # the share of a curve that has a line, or else its stroke stays as it is
MIN_RADIUS = 1.0  # pixels
ON_THE_LINE = 2  # pixels from its edge
# Background strokes on both sides speak for the line; from further off, across a shown mask.
FLANK_REACH, OVERTURN_REACH = 60, 150
HEMMED_ODDS = 3.0
SAME_LINE = 0.7  # a shown mask with this share on the line is the line of the earlier strokes
MIN_ODDS = -3.0  # below these log-odds there is no line, whatever the other strokes say
MIN_CHANCE, MAX_CHANCE = 0.05, 0.95
MAX_UNASKED = 0.2  # the chance, while the user corrects an area and does not hem the stroke in


@dataclass(frozen=True, eq=False)
class Line:
    mask: np.ndarray  # H×W bool, at full size
    chance: float  # that this is what the strokes mean, and not an area
    measurements: np.ndarray  # of its width and clarity

    def estimate(self) -> Estimate:
        """Low for a fine line however well it is found: half a pixel is much of its width."""
        outline = float(expit(shipped_network("line")(self.measurements[None])[0]))
        return Estimate(self.chance * outline, outline)

    def mask_at(self, shape: Shape) -> np.ndarray:
        """A new array that misses none of the line, however small."""
        return shrink_marks(self.mask.view(np.uint8), shape) > 0


@dataclass(frozen=True, eq=False)
class LineReading(Line):
    """A line among a problem's variables. Every area includes it; alone, it is the thin answer."""

    variable: int
    regions: np.ndarray  # the problem's map of variables, with the line drawn in

    def is_answer(self, labelling: Labelling) -> bool:
        return bool(labelling[self.variable]) and np.count_nonzero(labelling) == 1

    def labelling(self, count: int) -> Labelling:
        return np.arange(count) == self.variable


def place_line(line: Line, regions: np.ndarray, clamps: np.ndarray) -> LineReading | None:
    """Two variables that are clamped to the object merge, which frees one and alters no cut."""
    stroked = np.flatnonzero(clamps > 0)
    if len(stroked) < 2:
        return None
    freed, merged = stroked[:2].tolist()
    regions = np.where(regions == freed, merged, regions)
    regions[line.mask_at(regions.shape)] = freed
    return LineReading(line.mask, line.chance, line.measurements, freed, regions)


def find_line(photo: PreparedPhoto, hints: Hints, area: np.ndarray) -> Line | None:
    """The line that the object strokes follow, if they plausibly do.

    ``hints`` are at full size. ``area`` flags the superpixels that they would otherwise mean.
    """
    marks = hints.marks if hints.strokes is None else hints.strokes
    if hints.start is not None or not (stroked := marks == OBJECT).any():
        return None
    strokes = find_curves(stroked)
    span = max((np.hypot(*np.ptp(curve, axis=0)) for curve in strokes.curves), default=0)
    if span < max(MIN_SPAN * strokes.unit, MIN_ELONGATION * 2 * strokes.radius):
        return None
    ridges, rival_merit = _follow(photo.image, marks, strokes)
    odds = _line_odds(ridges, rival_merit, strokes.unit)
    if odds < MIN_ODDS:
        return None
    shown, is_background = hints.shown, marks == BACKGROUND
    hemmed, overturned = _hemmed_share(ridges, is_background, FLANK_REACH * strokes.unit), 0.0
    if shown is not None:
        overturned = _hemmed_share(ridges, is_background & shown, OVERTURN_REACH * strokes.unit)
    in_context = odds + HEMMED_ODDS * max(hemmed, overturned) - _area_odds(photo, ridges, area)
    # A clear line is worth a card, whatever lies around it.
    chance = max(float(expit(in_context)), MIN_CHANCE * (odds > 0))
    if chance < MIN_CHANCE:
        return None
    mask = _draw(photo.image, marks, strokes, ridges)
    if shown is not None and shown.any():
        if np.count_nonzero(shown & mask) > SAME_LINE * np.count_nonzero(shown):
            chance = MAX_CHANCE
        elif overturned < 0.5:
            chance = min(chance, MAX_UNASKED)
    if hints.box is not None:
        mask &= box_mask(hints.box, mask.shape)
    impose_marks(mask, np.where(hints.marks == OBJECT, np.uint8(UNMARKED), hints.marks))
    if not mask.any():
        return None
    return Line(mask, min(chance, MAX_CHANCE), _measure(mask, ridges))


def _measure(mask: np.ndarray, ridges: list[Ridge]) -> np.ndarray:
    merits = _merits(ridges)
    length = sum(len(r.merits) * r.strip.step * r.strip.pitch for r in ridges)
    widths = np.log(np.concatenate([ridge.widths for ridge in ridges]))
    return np.array(
        [
            np.log(np.clip(np.count_nonzero(mask) / length, 1, 40)),
            min(merits.mean(), 3.5),
            np.mean(merits < END_MERIT * np.median(merits)),
            widths.std(),
        ]
    )


def _follow(
    image: np.ndarray, marks: np.ndarray, strokes: StrokeCurves
) -> tuple[list[Ridge], float]:
    """A ridge along each curve, all dark or all bright; and the merit of the other kind."""
    unit, dark, bright = strokes.unit, [], []
    pitch = max(unit / SAMPLES_A_UNIT, 1)
    for curve in strokes.curves:
        course = smooth_curve(curve, unit, HAND_SMOOTHING * unit, OVERSHOOT * unit)
        strip = straighten(
            image, *course, unit, pitch, strokes.radius + SLACK * unit, MAX_WIDTH * unit
        )
        is_barred = strip.sample(marks) == BACKGROUND
        dark.append(strip.best_ridge(DARK, is_barred))
        bright.append(strip.best_ridge(BRIGHT, is_barred))
    worse, better = sorted((dark, bright), key=lambda ridges: _merits(ridges).mean())
    return better, float(_merits(worse).mean())


def _merits(ridges: list[Ridge]) -> np.ndarray:
    return np.concatenate([ridge.merits for ridge in ridges])


def _line_odds(ridges: list[Ridge], rival_merit: float, unit: float) -> float:
    """Log-odds. Any texture holds some path, but one of the opposite kind is then as good."""
    merits = _merits(ridges)
    prominence = np.median(np.concatenate([ridge.prominences() for ridge in ridges]))
    width = np.median(np.concatenate([r.widths * r.strip.pitch for r in ridges])) / unit
    return float(
        4 * min(merits.mean() - rival_merit - 0.45, 0.5)
        + 4 * (np.log(np.clip(prominence, 0.1, 6)) - 1.1)
        + 6 * min(merits.mean() - 0.9, 0)
        + 2 * min(np.log(len(merits) / 150), 0)
        - 2 * max(np.log(width / 7), 0)
    )


def _area_odds(photo: PreparedPhoto, ridges: list[Ridge], area: np.ndarray) -> float:
    """Log-odds against the line: a seam or a stripe lies within an object's clear outline."""
    regions = photo.scene.superpixels.regions
    places = np.concatenate([ridge.places for ridge in ridges]) + 0.5
    places = (places * regions.labels.shape / photo.shape).astype(int)
    is_crossed = np.zeros(len(regions), bool)
    rows, columns = places.clip(0, np.subtract(regions.labels.shape, 1)).T
    is_crossed[regions.labels[rows, columns]] = True
    lengths = regions.lengths * np.not_equal(*area.take(regions.edges.T))
    is_away = ~is_crossed.take(regions.edges).any(axis=1)  # the line's own edges are no outline
    clarity = (lengths * is_away) @ photo.scene.boundaries / max(lengths.sum(), 1)
    return float(np.clip(16 * (clarity - 0.15), -1, 7))


def _hemmed_share(ridges: list[Ridge], is_background: np.ndarray, reach: float) -> float:
    """From 0 to 1, which it reaches when a third of the line has background on either side."""
    offsets = np.arange(1, reach / ridges[0].strip.pitch)
    shares = [
        np.concatenate(
            [r.strip.sample(is_background, side * offsets, 5).any(axis=1) for r in ridges]
        ).mean()
        for side in (-1, 1)
    ]
    return min(3 * float(min(shares)), 1.0)


def _draw(
    image: np.ndarray, marks: np.ndarray, strokes: StrokeCurves, ridges: list[Ridge]
) -> np.ndarray:
    mask, near, searched = (np.zeros(marks.shape, bool) for _ in range(3))
    usual, unit = float(np.median(_merits(ridges))), strokes.unit
    for curve, ridge in zip(strokes.curves, ridges, strict=True):
        is_present = _presence(ridge.merits, usual)
        if is_present.mean() < MIN_FOLLOWED:
            continue
        centres, radii = _closer_look(image, marks, ridge, unit)
        kept = is_present[np.arange(len(radii)) * len(is_present) // len(radii)]
        stamp_discs(mask, centres[kept], np.maximum(radii[kept], MIN_RADIUS))
        stamp_discs(near, centres, radii + ON_THE_LINE)
        reach = 2 * strokes.radius + SLACK * unit
        stamp_discs(searched, curve[::4].copy(), np.full(len(curve[::4]), reach))
    # A stroke with no line stays as it is, such as a dot. So do strokes that keep to the line.
    stroked = marks == OBJECT
    keeps_to_line = np.count_nonzero(stroked & ~near) < 0.02 * np.count_nonzero(stroked)
    return mask | (stroked if keeps_to_line else stroked & ~searched)


def _presence(merits: np.ndarray, usual: float) -> np.ndarray:
    """Flags the steps at which there is a line."""
    is_present = ndimage.gaussian_filter1d(merits, HAND_SMOOTHING) > GAP_MERIT * usual
    for way in (1, -1):
        gains = merits[::way][: 3 * OVERSHOOT] - END_MERIT * usual
        is_present[::way][: np.append(0, gains.cumsum()).argmin()] = False
    return is_present


def _closer_look(
    image: np.ndarray, marks: np.ndarray, ridge: Ridge, unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centres and radii of discs, from a strip that follows the line itself."""
    pitch, bend = max(ridge.width / SAMPLES_A_WIDTH, 1), LINE_SMOOTHING * unit
    course = smooth_curve(ridge.places, pitch, bend)
    strip = straighten(image, *course, pitch, pitch, bend + ridge.width, 2 * ridge.width)
    return strip.best_ridge(ridge.polarity, strip.sample(marks) == BACKGROUND).discs()
