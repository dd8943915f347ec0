"""Deep, signed and float samples, and any number of channels, as 8 bits with their contrast."""

import colorsys
import math
from collections.abc import Callable, Iterable

import numpy as np

MAX_SAMPLED_PIXELS = 250_000
DEPTHS = (8, 10, 12, 14, 16)
MIN_SHARE_OF_RANGE = 0.75  # samples that span less of their bit depth are stretched
PERCENTILES = (1, 99)
FENCE = 0.25  # how far past the percentiles, in their distance, a value is still no outlier
# The same for what may mark missing data. Zero and a bit depth's top are often true values too.
ZERO_FENCE, TOP_FENCE, EXTREME_FENCE = 1, 2, 10
NOISE_SPREAD = 8  # white noise has its percentiles 4.9 median steps between neighbours apart
FLOAT_OVERSHOOT = 0.1  # resampling and sharpening push a float image past its ends
MAX_BAND_WIDTH = 0.1  # of the range: a scene that is squeezed into less looks flat
MIN_BAND_PIXELS = 0.2  # as a share of all
MIN_BAND_LEVELS = 16
# How the grey levels are then shared: the band, the whole range evenly, and the other pixels.
BAND_SHARE, EVEN_SHARE, REST_SHARE = 0.4, 0.35, 0.25

Tone = Callable[[np.ndarray], np.ndarray]

_HUGE = 1e30
_DEFAULT_SENTINELS = (
    *(0, -1, -32767, -32768, 32767),
    *(2**depth - 1 for depth in DEPTHS),
    *(sign * (10**digits - 1) for digits in range(2, 7) for sign in (-1, 1)),
)


def to_8_bits(samples: np.ndarray, nodata: float | None = None) -> np.ndarray:
    """H×W×C uint8, with one scale for all channels. NaN, infinity and ``nodata`` are black.

    A copy of an 8-bit picture gives that picture back. Samples that fill most of a bit depth, or of
    0–1, keep that scale. Others are stretched, without regard to outliers. In grey, a scene that
    a much brighter or darker object squeezes into a narrow band is given more of the levels.
    """
    return tone_of(samples, nodata)(samples)


def tone_of(samples: np.ndarray, nodata: float | None = None) -> Tone:
    """What ``to_8_bits`` does to these samples, to be done alike to all planes of a stack."""
    if samples.dtype == np.uint8:
        return lambda samples: samples
    if samples.dtype == bool:
        return lambda samples: samples * np.uint8(255)
    valid = _valid(samples, nodata)
    black, white, curve = _scale(samples, valid) if valid.any() else (0, 1, None)

    def tone(samples: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.subtract(samples, black, dtype=np.result_type(samples, np.float32))
            scaled /= white - black
            scaled *= (top := 255 if curve is None else len(curve) - 1)
        if samples.dtype.kind == "f" or nodata is not None:
            scaled[~_valid(samples, nodata)] = 0
        np.rint(scaled.clip(0, top, out=scaled), out=scaled)
        return scaled.astype(np.uint8) if curve is None else curve[scaled.astype(np.uint16)]

    return tone


def _valid(samples: np.ndarray, nodata: float | None) -> np.ndarray:
    valid = np.isfinite(samples)
    if nodata is not None:
        with np.errstate(over="ignore"):
            valid &= samples != nodata
    return valid


def to_opacity(alpha: np.ndarray) -> np.ndarray:
    """An alpha channel as uint8, which is never stretched."""
    if alpha.dtype in (np.uint8, bool):
        return to_8_bits(alpha)
    alpha = np.nan_to_num(alpha.astype(np.float32), posinf=0).clip(0)
    _, opaque = _nominal_range(float(alpha.max()), is_float=True)
    return np.rint((alpha * (255 / opaque)).clip(0, 255)).astype(np.uint8)


def is_opacity(samples: np.ndarray) -> bool:
    """Whether a channel looks like alpha: much of what is not transparent is fully opaque."""
    opacity = to_opacity(samples)
    return bool(4 * np.count_nonzero(opacity == 255) > np.count_nonzero(opacity))


def composite(channels: np.ndarray, nodata: float | None = None) -> np.ndarray:
    """H×W×3 uint8 from H×W×C: each channel that shows something is stretched and given a hue."""
    return _composed(channels, nodata)[0]


def composite_tone_of(channels: np.ndarray, nodata: float | None = None) -> Tone:
    """What ``composite`` does to these channels, to be done alike to all planes of a stack."""
    return _composed(channels, nodata)[1]


def _composed(channels: np.ndarray, nodata: float | None) -> tuple[np.ndarray, Tone]:
    if channels.shape[2] == 3:
        colour = (tone := tone_of(channels, nodata))(channels)
        shares = np.ptp(colour, axis=(0, 1)) / 255
        if shares.max() >= MIN_SHARE_OF_RANGE and shares.min() >= 1 / 3:
            return colour, tone  # they share a scale, as red, green and blue do

    def channel(channels: np.ndarray, at: int) -> np.ndarray:
        one = channels[..., at : at + 1]
        return one.astype(np.uint16) if one.dtype == np.uint8 else one  # to be stretched too

    tones = [tone_of(channel(channels, at), nodata) for at in range(channels.shape[2])]
    layers = [tone(channel(channels, at)) for at, tone in enumerate(tones)]
    shown = [at for at, layer in enumerate(layers) if np.ptp(layer)] or [0]
    hues = np.array([colorsys.hsv_to_rgb(at / len(shown), 1, 1) for at in range(len(shown))])
    if len(shown) <= 2:  # green and magenta suit colour-blind eyes too
        hues = np.array([(0, 1, 0), (1, 0, 1)] if len(shown) == 2 else [(1, 1, 1)])
    hues = (hues / hues.sum(axis=0)).astype(np.float32)

    def mix(layers: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        mixed = np.zeros((*shape[:2], 3), np.float32)
        for layer, hue in zip(layers, hues, strict=True):
            mixed += layer * hue
        return mixed

    mixed = mix((layers[at] for at in shown), channels.shape)
    gain = 255 / mixed.max() if len(shown) > 1 else 1

    def rounded(mixed: np.ndarray) -> np.ndarray:
        mixed *= gain
        return np.rint(mixed.clip(0, 255, out=mixed), out=mixed).astype(np.uint8)

    def compose(other: np.ndarray) -> np.ndarray:
        return rounded(mix((tones[at](channel(other, at)) for at in shown), other.shape))

    return rounded(mixed), compose


def _scale(samples: np.ndarray, valid: np.ndarray) -> tuple[float, float, np.ndarray | None]:
    """Black, white, and the tone curve between them unless it is straight."""
    step = math.ceil(math.sqrt(samples.shape[0] * samples.shape[1] / MAX_SAMPLED_PIXELS))
    values = samples[::step, ::step][valid[::step, ::step]]
    if not values.size or values.min() == values.max():  # all that it shows lies off the grid
        values = samples[valid]
    values = values.astype(np.float64)
    is_float = samples.dtype.kind == "f"
    if (white := _white_of_copy(values, is_float, samples.shape[2] == 3)) is not None:
        return 0, white, None
    values = _without_sentinels(values)
    low, high = _inlier_range(samples, values, step)
    black, white = _nominal_range(high, is_float)
    slack = FLOAT_OVERSHOOT * white * is_float
    fits = -slack <= low and high <= white + max(slack, white / 255)
    if low == high or (fits and high - low >= MIN_SHARE_OF_RANGE * white):
        low, high = black, white
    is_grey = samples.shape[2] == 1  # a curve would shift hues
    return low, high, _tone_curve((values - low) / (high - low)) if is_grey else None


def _tone_curve(values: np.ndarray) -> np.ndarray | None:
    """The grey level for each of 2¹⁶ steps from 0 to 1, if ``values`` have a narrow band.

    The other pixels keep their distance from the band, and get levels for their own detail.
    """
    values = values[(values >= 0) & (values <= 1)]
    if (band := _narrow_band(values)) is None:
        return None
    rest = values[(values < band[0]) | (values > band[1])]
    # A minority is the scene only if it lies far from the rest. Otherwise it is a plain object.
    if 2 * len(rest) > len(values) and np.percentile(np.abs(rest - np.mean(band)), 10) < 0.75:
        return None
    counts, edges = np.histogram(rest, 256, (0, 1))
    steps = np.linspace(0, 1, 2**16)
    curve = BAND_SHARE * np.interp(steps, band, (0, 1)) + EVEN_SHARE * steps
    curve += REST_SHARE * np.interp(steps, edges, np.append(0, counts.cumsum()) / max(len(rest), 1))
    return np.rint(curve * (255 / curve[-1])).astype(np.uint8)


def _narrow_band(values: np.ndarray) -> tuple[float, float] | None:
    """A cluster of many values that shows a scene. An empty field's noise is best left flat."""
    if len(values) < MIN_BAND_LEVELS:
        return None
    for low, high in np.percentile(values, [(45, 55), (5, 15), (85, 95)]):
        inside = values[:0]
        while high - low < MAX_BAND_WIDTH:  # grow it until a gap stops it
            reach = high - low
            near = values[(values >= low - reach) & (values <= high + reach)]
            if len(near) <= len(inside) * 1.001:
                is_large = len(inside) >= MIN_BAND_PIXELS * len(values)
                is_varied = is_large and len(np.unique(inside)) >= MIN_BAND_LEVELS
                if is_varied and reach > NOISE_SPREAD * np.abs(np.diff(inside)).mean():
                    return low, high
                break
            inside = near
            low, high = np.percentile(inside, PERCENTILES)
    return None


def _white_of_copy(values: np.ndarray, is_float: bool, is_colour: bool) -> float | None:
    """What stands for 255, if the values are those of an 8-bit picture times a usual factor."""
    # Small whole numbers in grey are more often an instrument's counts.
    whites = [1] * is_float + [255 * 257, 255 * 256] + [255] * is_colour
    for white in whites:
        if values.min() >= 0 and values.max() <= white:
            levels = values * (255 / white)
            if np.allclose(levels, levels.round(), rtol=1e-6, atol=0):
                return white
    return None


def _nominal_range(greatest: float, is_float: bool) -> tuple[float, float]:
    """Black and white in the fewest bits that hold a value."""
    slack = 1 + FLOAT_OVERSHOOT * is_float
    if is_float and greatest <= slack:
        return 0, 1
    if greatest <= 255 * slack:
        return 0, 255
    depth = next((depth for depth in DEPTHS if greatest < 2**depth), DEPTHS[-1])
    if is_float:
        return 0, 2**depth - 1
    level = 2 ** (depth - 8)
    return (level - 1) / 2, (level - 1) / 2 + 255 * level  # rounds to the highest eight bits


def _without_sentinels(values: np.ndarray) -> np.ndarray:
    """Drop markers of missing data that no tag declares: single values far from all the rest."""
    is_usual = np.isin(values, _DEFAULT_SENTINELS)
    is_suspect = is_usual | (values == values.min()) | (values == values.max())
    rest = values[~is_suspect]
    if not rest.size or rest.min() == rest.max():
        rest = values[~is_usual & (np.abs(values) < _HUGE)]
    low, high = np.percentile(rest, PERCENTILES) if rest.size else (0, 0)
    if low == high:  # a few flat levels: only a value beyond any measurement is a marker
        is_marker = (is_usual & (values <= -999)) | (np.abs(values) >= _HUGE)
    else:
        kinds = [~is_usual, values > 0, values == 0]
        reach = (high - low) * np.select(kinds, [EXTREME_FENCE, TOP_FENCE, ZERO_FENCE], FENCE)
        is_marker = is_suspect & ((values < low - reach) | (values > high + reach))
        # Either might be a flat background or object, which must not merge with the rest.
        is_doubtful = is_marker & is_usual & (values >= 0)
        for side in (values > high, values < low):
            if np.mean(is_doubtful & side) < PERCENTILES[0] / 100:  # hot or dead pixels
                is_doubtful &= ~side
        margin = FENCE / 2 * (high - low)
        values = np.where(is_doubtful, values.clip(low - margin, high + margin), values)
        is_marker &= ~is_doubtful
    return values if is_marker.all() else values[~is_marker]


def _inlier_range(samples: np.ndarray, values: np.ndarray, step: int) -> tuple[float, float]:
    low, high = np.percentile(values, PERCENTILES)
    spread = high - low
    fences = low - FENCE * spread, high + FENCE * spread
    inliers = values[(values >= fences[0]) & (values <= fences[1])]
    smooth = _medians(samples, step)
    smooth = smooth[(smooth >= values.min()) & (smooth <= values.max())]
    # In an empty field the rare values are the subject, such as a few cells. Elsewhere a small
    # object gets only the room that it needs to stand out.
    if spread > NOISE_SPREAD * np.median(np.abs(np.diff(values, prepend=values[0]))):
        smooth = smooth.clip(*fences)
    low, high = smooth.min(initial=inliers.min()), smooth.max(initial=inliers.max())
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def _medians(samples: np.ndarray, step: int) -> np.ndarray:
    """Of 3×3 pixels, on a grid. Hot and dead pixels do not show in them."""
    height, width = (max(0, side - 2) for side in samples.shape[:2])
    shifted = [
        samples[y : y + height : step, x : x + width : step] for y in range(3) for x in range(3)
    ]
    return np.sort(np.stack(shifted, axis=-1))[..., 4].astype(np.float64)
