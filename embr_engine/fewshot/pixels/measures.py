"""What tells a right candidate from a wrong one: how sure, steady and consistent its maps are."""

import math

import numpy as np

from embr_engine.base.compiled import exact_kernel
from embr_engine.fewshot.pixels.maps import SPREAD
from embr_engine.fewshot.pixels.patches import ACROSS, CONTACT, DEPTH, DOWN, INSIDE
from embr_engine.fewshot.pixels.views import ellipse_fit

MEASURES = 17
TURNS_DISAGREE = 1  # its place among them


@exact_kernel
def measure(
    planes: np.ndarray,
    inside: np.ndarray,
    mask: np.ndarray,
    is_thin: bool,
    given: tuple[float, float, float],
) -> np.ndarray:
    """``given`` is its inner saddle, the log of its size against its class's, and how much of it
    lies along the photo's edge."""
    saddle, size, cut = given
    rows, columns = np.nonzero(mask)
    area, measures = len(rows), np.zeros(MEASURES)
    middle_y, middle_x = rows.sum() / area, columns.sum() / area
    mean = spread = astray = along = against = depth = peak = 0.0
    for index in range(area):
        y, x = rows[index], columns[index]
        length = math.sqrt((middle_y - y) ** 2 + (middle_x - x) ** 2 + 0.03 * area)
        down, across = (middle_y - y) / length, (middle_x - x) / length
        agreement = down * planes[DOWN, y, x] + across * planes[ACROSS, y, x]
        along, against = along + agreement / area, against + (agreement < 0) / area
        astray += ((down - planes[DOWN, y, x]) ** 2 + (across - planes[ACROSS, y, x]) ** 2) / area
        mean += planes[INSIDE, y, x] / area
        spread += planes[SPREAD, y, x] / area
        depth, peak = depth + planes[DEPTH, y, x] / area, max(peak, planes[DEPTH, y, x])
    measures[0], measures[TURNS_DISAGREE], measures[2] = 1, 10 * spread, 3 * depth
    if is_thin:
        measures[3], measures[4] = min(math.log(area / 100), 3), 3 * peak
        return measures
    # Where it touches a neighbour, the maps should show a contact there, and no depth.
    halo = rim = contact = neck = inward = 0.0
    height, width = mask.shape
    for y in range(height):
        for x in range(width):
            if mask[y, x]:
                continue
            halo += inside[y, x]
            above, below = mask[max(y - 1, 0), x], mask[min(y + 1, height - 1), x]
            if above or below or mask[y, max(x - 1, 0)] or mask[y, min(x + 1, width - 1)]:
                rim += 1
                if planes[INSIDE, y, x] > 0.5:
                    down, across = middle_y - y, middle_x - x
                    contact, neck = contact + planes[CONTACT, y, x], neck + planes[DEPTH, y, x]
                    agreement = down * planes[DOWN, y, x] + across * planes[ACROSS, y, x]
                    inward += agreement / (math.hypot(down, across) + 1e-6)
    elongation, misfit = ellipse_fit(mask)
    measures[3] = math.log(astray + 0.02) + 2
    measures[4], measures[5] = 3 * along - 1.5, 5 * against
    measures[6] = 3 * (1 - peak)
    measures[7] = saddle < 1
    measures[8] = 10 * contact / max(rim, 1)
    measures[9] = 10 * neck / max(rim, 1)
    measures[10] = 10 * inward / max(rim, 1)
    measures[11], measures[12] = min(max(-size, 0), 2), min(max(size, 0), 2)
    measures[13] = 3 * (1 - mean * area / (area + halo))
    measures[14], measures[15] = min(10 * misfit, 3), min(elongation, 1.5)
    measures[16] = min(cut / math.sqrt(area), 2)
    return measures
