"""What tells a right candidate from a wrong one: how sure, steady and consistent its maps are."""

import math

import numpy as np

from embr_engine.base.compiled import exact_kernel
from embr_engine.fewshot.pixels.maps import SPREAD
from embr_engine.fewshot.pixels.patches import ACROSS, CONTACT, DEPTH, DOWN, INSIDE
from embr_engine.fewshot.pixels.views import ellipse_fit

MEASURES = 14


@exact_kernel
def measure(
    planes: np.ndarray,
    inside: np.ndarray,
    mask: np.ndarray,
    is_thin: bool,
    given: tuple[float, float, float],
) -> np.ndarray:
    """``given`` is its inner and its outer saddle, and the log of its size against its class's."""
    inner_saddle, outer_saddle, size = given
    rows, columns = np.nonzero(mask)
    area, measures = len(rows), np.zeros(MEASURES)
    middle_y, middle_x, depths = rows.sum() / area, columns.sum() / area, _depths(mask)
    mean = spread = astray = misfit = contact = peak = rim = touched = 0.0
    # How far the maps are from what this object would have made them.
    for index in range(area):
        y, x = rows[index], columns[index]
        down, across, depth = middle_y - y, middle_x - x, depths[y + 1, x + 1]
        length = math.sqrt(down**2 + across**2 + 0.03 * area)
        mean += planes[INSIDE, y, x] / area
        spread += planes[SPREAD, y, x] / area
        astray += (down / length - planes[DOWN, y, x]) ** 2 / area
        astray += (across / length - planes[ACROSS, y, x]) ** 2 / area
        misfit += (depth - planes[DEPTH, y, x]) ** 2 / area
        contact += depth * planes[CONTACT, y, x] / area
        peak = max(peak, planes[DEPTH, y, x])
    measures[0], measures[1], measures[2] = 1, math.log(mean / (1.02 - mean)), 10 * spread
    if is_thin:
        measures[3] = math.log(area / 100)
        return measures
    halo = 0.0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if not mask[y, x]:
                halo += inside[y, x]
                if (
                    depths[y, x + 1]
                    + depths[y + 2, x + 1]
                    + depths[y + 1, x]
                    + depths[y + 1, x + 2]
                ):
                    rim, touched = rim + 1, touched + (planes[INSIDE, y, x] > 0.5)
    measures[3] = math.log(astray + 0.02) + 2
    measures[4] = math.log(misfit + 0.003) + 4
    measures[5] = 3 * (1 - inner_saddle)
    measures[6] = 3 * outer_saddle**2
    measures[7] = 10 * contact
    measures[8] = min(max(-size, 0), 2) ** 2
    measures[9] = min(max(size, 0), 2)
    measures[10] = 3 * (1 - peak)
    measures[11] = 3 * (1 - mean * area / (area + halo))
    measures[12] = min(10 * ellipse_fit(mask)[1], 3)
    measures[13] = 4 * touched / max(rim, 1)
    return measures


@exact_kernel
def _depths(mask: np.ndarray) -> np.ndarray:
    """Chamfer distances from the outline, as shares of the largest, with a margin of a pixel."""
    height, width = mask.shape
    depths, deepest = np.zeros((height + 2, width + 2)), 1.0
    for step in (1, -1):
        for row in range(height):
            for column in range(width):
                y, x = (row + 1, column + 1) if step == 1 else (height - row, width - column)
                if mask[y - 1, x - 1]:
                    straight = min(depths[y - step, x], depths[y, x - step]) + 1
                    slanted = min(depths[y - step, x - 1], depths[y - step, x + 1]) + 1.4
                    depths[y, x] = min(straight, slanted, depths[y, x] if step < 0 else np.inf)
                    deepest = max(deepest, depths[y, x] if step < 0 else 0)
    for y in range(height + 2):
        for x in range(width + 2):
            depths[y, x] /= deepest
    return depths
