"""The thin reading of a stroke: it follows a crack, a wire or a vessel, and means only that line.

A brush is wider than such a line and strays from it, so here the object strokes only say where to
look. Background strokes, exact marks and the box hold as always.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit

from embr_engine.base.interruption import interruption_point
from embr_engine.decision.problem import Labelling
from embr_engine.imaging.hints import BACKGROUND, OBJECT, Hints, impose_marks
from embr_engine.imaging.mark_maps import window_of
from embr_engine.imaging.resample import Shape, shrink_marks
from embr_engine.imaging.ridges import BRIGHT, DARK, Ridge, Strip, stamp_discs, straighten
from embr_engine.imaging.strokes import StrokeCurves, find_curves, smooth_curve
from embr_engine.tasks.masks.crop import Window
from embr_engine.tasks.masks.photo import PreparedPhoto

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
    return LineReading(line.mask, line.chance, freed, regions)


@dataclass(frozen=True, eq=False)
class _Trail:
    """The likeliest line along the object strokes, by the photo's pixels alone."""

    marks: np.ndarray
    window: Window  # around the object strokes
    strokes: StrokeCurves
    ridges: list[Ridge]
    odds: float  # the log-odds that there is a line


def _find_trail(image: np.ndarray, hints: Hints) -> _Trail | None:
    marks = hints.marks if hints.strokes is None else hints.strokes
    if hints.start is not None or (window := window_of(marks, OBJECT)) is None:
        return None
    if np.hypot(*marks[window].shape) < MIN_SPAN:
        return None
    interruption_point()
    strokes = find_curves(marks[window] == OBJECT, (window[0].start, window[1].start))
    span = max((np.hypot(*np.ptp(curve, axis=0)) for curve in strokes.curves), default=0)
    if span < max(MIN_SPAN * strokes.unit, MIN_ELONGATION * 2 * strokes.radius):
        return None
    ridges, rival_merit = _follow(image, marks, strokes)
    odds = _line_odds(ridges, rival_merit, strokes.unit)
    return None if odds < MIN_ODDS else _Trail(marks, window, strokes, ridges, odds)


def find_line(photo: PreparedPhoto, hints: Hints, area: np.ndarray) -> Line | None:
    """The line that the object strokes follow, if they plausibly do. The paper's model has none.

    ``hints`` are at full size. ``area`` flags the superpixels that they would otherwise mean.
    """
    if not (photo.model.geodesic and (trail := _find_trail(photo.image, hints))):
        return None
    shown, ridges = hints.shown, trail.ridges
    hemmed = _hemmed_share(trail, FLANK_REACH)
    overturned = 0.0 if shown is None else _hemmed_share(trail, OVERTURN_REACH, shown)
    odds = trail.odds + HEMMED_ODDS * max(hemmed, overturned) - _area_odds(photo, ridges, area)
    # A clear line is worth a card, whatever lies around it.
    chance = max(float(expit(odds)), MIN_CHANCE * (trail.odds > 0))
    if chance < MIN_CHANCE:
        return None
    mask, window = _draw(photo.image, trail)
    if shown is not None and shown.any():
        if np.count_nonzero(shown[window] & mask[window]) > SAME_LINE * np.count_nonzero(shown):
            chance = MAX_CHANCE
        elif overturned < 0.5:
            chance = min(chance, MAX_UNASKED)
    if hints.box is not None:
        left, top, right, bottom = hints.box
        mask[:top] = mask[bottom:] = mask[:, :left] = mask[:, right:] = False
    if hints.strokes is not None:  # exact marks may lie anywhere
        window = np.s_[:, :]
    marks = hints.marks[window]
    impose_marks(mask[window], marks * (marks != OBJECT))
    return Line(mask, min(chance, MAX_CHANCE)) if mask[window].any() else None


def _follow(
    image: np.ndarray, marks: np.ndarray, strokes: StrokeCurves
) -> tuple[list[Ridge], float]:
    """A ridge along each curve, all dark or all bright; and the merit of the other kind."""
    unit, dark, bright = strokes.unit, [], []
    pitch = max(unit / SAMPLES_A_UNIT, 1)
    for curve in strokes.curves:
        interruption_point()
        course = smooth_curve(curve, unit, HAND_SMOOTHING * unit, OVERSHOOT * unit)
        strip = straighten(
            image, *course, unit, pitch, strokes.radius + SLACK * unit, MAX_WIDTH * unit
        )
        is_barred = strip.sample(marks) == BACKGROUND
        interruption_point()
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


def _hemmed_share(trail: _Trail, reach: float, within: np.ndarray | None = None) -> float:
    """From 0 to 1, which it reaches when a third of the line has background on either side."""
    offsets = np.arange(1, reach * trail.strokes.unit / trail.ridges[0].strip.pitch)

    def is_flanked(strip: Strip, side: int) -> np.ndarray:
        is_background = strip.sample(trail.marks, side * offsets, 5) == BACKGROUND
        if within is not None:
            is_background &= strip.sample(within, side * offsets, 5) > 0
        return is_background.any(axis=1)

    shares = [
        np.concatenate([is_flanked(ridge.strip, side) for ridge in trail.ridges]).mean()
        for side in (-1, 1)
    ]
    return min(3 * float(min(shares)), 1.0)


def _draw(image: np.ndarray, trail: _Trail) -> tuple[np.ndarray, Window]:
    """The mask, and a window that holds all of it."""
    marks, strokes = trail.marks, trail.strokes
    mask, stroked = np.zeros(marks.shape, bool), marks[trail.window] == OBJECT
    near, searched = np.zeros((2, *stroked.shape), bool)
    corner = np.array([side.start for side in trail.window])
    usual, extremes = float(np.median(_merits(trail.ridges))), [corner, corner + stroked.shape]
    for curve, ridge in zip(strokes.curves, trail.ridges, strict=True):
        is_present = _presence(ridge.merits, usual)
        if is_present.mean() < MIN_FOLLOWED:
            continue
        centres, radii = _closer_look(image, marks, ridge, strokes.unit)
        kept = is_present[np.arange(len(radii)) * len(is_present) // len(radii)]
        stamp_discs(mask, centres[kept], np.maximum(radii[kept], MIN_RADIUS))
        stamp_discs(near, centres - corner, radii + ON_THE_LINE)
        reach = 2 * strokes.radius + SLACK * strokes.unit
        stamp_discs(searched, curve[::4] - corner, np.full(len(curve[::4]), reach))
        margin = radii.max() + MIN_RADIUS + 1
        extremes += [centres.min(axis=0) - margin, centres.max(axis=0) + margin]
    # A stroke with no line stays as it is, such as a dot. So do strokes that keep to the line.
    keeps_to_line = np.count_nonzero(stroked & ~near) < 0.02 * np.count_nonzero(stroked)
    mask[trail.window] |= stroked if keeps_to_line else stroked & ~searched
    (top, left), (bottom, right) = np.sort(extremes, axis=0)[[0, -1]].clip(0).astype(int).tolist()
    return mask, (slice(top, bottom), slice(left, right))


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
