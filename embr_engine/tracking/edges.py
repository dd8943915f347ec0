"""Moving a coarse mask's outline onto the frame's own edges, by a guided filter."""

import numpy as np

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import shrink_photo, stretched
from embr_engine.tracking.views import View

SOFTNESS = 2.0  # log-odds: beyond this, being surer counts for little
FLAT = 1e-3  # a variance of colours from 0 to 1, below which there is no edge to follow
RADIUS = 0.8  # in the network's own pixels
FITTED_RADIUS = 2  # a larger frame is fitted at the size at which the radius is about this


def snapped(image: np.ndarray, view: View, log_odds: np.ndarray) -> PixelMask:
    """In each small square the log-odds are fitted as a linear function of the colour."""
    from scipy.ndimage import maximum_filter, uniform_filter  # late, for a quicker start

    enlarged = view.enlarged(log_odds)
    rows, columns = (np.flatnonzero((enlarged > 0).any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return PixelMask()
    radius = RADIUS * len(enlarged) / len(log_odds)
    margin, step = round(3 * radius) + 1, max(round(radius / FITTED_RADIUS), 1)
    top, left = max(rows[0] - margin, 0), max(columns[0] - margin, 0)
    soft = np.tanh(enlarged[top : rows[-1] + margin, left : columns[-1] + margin] / SOFTNESS)
    left, top = (view.covered[0] + (left, top)).tolist()
    pixels = image[top : top + soft.shape[0], left : left + soft.shape[1]]
    small = max(soft.shape[0] // step, 1), max(soft.shape[1] // step, 1)
    colours = np.moveaxis(shrink_photo(pixels, small), 2, 0).astype(np.float32, order="C") / 255
    values, side = stretched(soft, small), 2 * max(round(radius / step), 1) + 1

    def mean(planes: np.ndarray) -> np.ndarray:
        return uniform_filter(planes, side, axes=(-2, -1))

    usual, level = mean(colours), mean(values)
    variance = mean(np.square(colours).sum(axis=0)) - np.square(usual).sum(axis=0)
    slopes = (mean(colours * values) - usual * level) / (variance + FLAT)
    fitted = stretched(mean(level - (slopes * usual).sum(axis=0)), soft.shape)
    for channel, slope in enumerate(mean(slopes)):
        fitted = fitted + stretched(slope / 255, soft.shape) * pixels[..., channel]
    # A speck or a hair would be smoothed away, so whatever lies far from the new outline stays.
    is_near = maximum_filter(fitted > 0, 2 * max(round(radius), 1) + 1)
    return PixelMask.from_array(np.where(is_near, fitted, soft) > 0, left, top)
