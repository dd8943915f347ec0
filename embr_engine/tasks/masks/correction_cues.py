"""What tells how far a correction reaches. See resources/models/scribble.md.

Each variable is measured from the side that it would change to, so that one network serves for
adding to the mask and for taking from it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from embr_engine.imaging.regions import Regions
from embr_engine.tasks.masks.corrections import Correction
from embr_engine.tasks.masks.cues import (
    Cues,
    colour_evidence,
    local_colour_evidence,
    soft_log,
)
from embr_engine.tasks.masks.photo_features import PhotoFeatures
from embr_engine.tasks.masks.seeds import Constraints, Seeds

# A correction spreads freely this many pixels, and twice as far with this many stroked pixels.
MIN_REACH, DOUBLING_INK = 10, 55
RESTRAINT = 2.0  # log-odds against a change, for each factor of e beyond that


@dataclass(frozen=True, eq=False)
class Side:
    """The variables on one side of the shown outline. The other arrays are of the superpixels."""

    sign: int  # +1 if a change would make them the object, −1 if background
    members: np.ndarray
    parents: np.ndarray  # of the members
    depths: np.ndarray  # of the members, from the outline
    shares: np.ndarray  # of each superpixel, on this side
    corrected: np.ndarray  # flags: a correction lies on this side of it
    confirmed: np.ndarray  # flags: a stroke agrees with this side
    ink: int  # the pixels of the corrections on this side
    remoteness: np.ndarray  # the log of each superpixel's distance from those, in √area

    def path(self, scene: PhotoFeatures, costs: np.ndarray) -> np.ndarray:
        """Each member's distance from a correction. A path pays for leaving this side."""
        off_side = self.shares.take(scene.superpixels.regions.edges.T).min(axis=0) == 0
        return soft_log(scene.paths.distance(self.corrected, costs + off_side), 0.05)[self.parents]

    def path_against(self, scene: PhotoFeatures, odds: np.ndarray) -> np.ndarray:
        """The same, paying for each superpixel whose log-odds speak against the change."""
        against = expit(-self.sign * odds).take(scene.superpixels.regions.edges.T).sum(axis=0)
        return self.path(scene, 0.1 * against**2 * scene.paths.steps)


def find_sides(
    scene: PhotoFeatures, correction: Correction, constraints: Constraints, seeds: Seeds
) -> list[Side]:
    superpixels, parts, parents = scene.superpixels.regions, constraints.parts, constraints.parents
    is_inside, is_stroke = map(parts.touching, (correction.shown, correction.strokes))
    depths, sides = parts.means([correction.depth])[:, 0], []
    for sign, flags, confirmed in (
        (1, ~is_inside, seeds.background),
        (-1, is_inside, seeds.object),
    ):
        areas = np.bincount(parents[flags], parts.sizes[flags], len(superpixels))
        corrected = np.bincount(parents[flags & is_stroke], minlength=len(superpixels)) > 0
        members = np.flatnonzero(flags)
        shares = areas / superpixels.sizes
        ink = int(parts.sizes[flags & is_stroke].sum())
        remoteness = soft_log(scene.paths.straight_distance(corrected), 0.015)
        of_members = members, parents[members], depths[members]
        sides.append(Side(sign, *of_members, shares, corrected, confirmed, ink, remoteness))
    return sides


def by_side(sides: list[Side], columns: list[list[np.typing.ArrayLike]]) -> np.ndarray:
    """Each side's columns, of a value for each member or one for all -> variables×D."""
    table = np.empty((len(columns[0]), sum(len(side.members) for side in sides)), np.float32)
    for side, own in zip(sides, columns, strict=True):
        for row, values in zip(table, own, strict=True):
            row[side.members] = values
    return table.T


def restraint(parts: Regions, sides: list[Side]) -> np.ndarray:
    """Log-odds against changing each variable: a short, thin stroke is meant for a detail."""

    def overreach(side: Side) -> np.ndarray:
        reach = MIN_REACH * (1 + (side.ink / DOUBLING_INK) ** 2) / parts.labels.size**0.5
        return (side.remoteness[side.parents] - np.log(reach)).clip(0) * (side.ink > 0)

    return RESTRAINT * by_side(sides, [[overreach(side)] for side in sides])[:, 0]


def place_measurements(correction: Correction, parts: Regions, sides: list[Side]) -> np.ndarray:
    """variables×D: where each lies, beside the corrections and the shown outline."""
    is_rim = parts.touching(correction.rim)

    def measure(side: Side) -> list[np.typing.ArrayLike]:
        return [
            side.shares[side.parents],
            side.remoteness[side.parents],
            np.log(side.depths),
            is_rim[side.members],
            side.sign,
            side.corrected.any(),
        ]

    return by_side(sides, [measure(side) for side in sides])


def classic_measurements(
    scene: PhotoFeatures, correction: Correction, parts: Regions, sides: list[Side], cues: Cues
) -> np.ndarray:
    """variables×D. ``cues`` are from all the strokes, and know nothing of the shown mask."""
    superpixels, paths = scene.superpixels, scene.paths
    sizes, inside = superpixels.regions.sizes, sides[1].shares
    area, fresh = inside @ sizes, (cues.geodesic > 0) * sizes
    agreement = inside @ fresh / (area + fresh.sum() - inside @ fresh)
    views = [
        cues.geodesic.clip(-10, 10),
        cues.svm,
        colour_evidence(scene, inside, 1 - inside),
        local_colour_evidence(scene, inside),
        paths.smooth(2 * inside[:, None] - 1)[:, 0],
    ]
    stroked = np.flatnonzero(correction.strokes)

    def measure(side: Side) -> list[np.typing.ArrayLike]:
        parents, corrected = side.parents, side.corrected
        pixels = stroked[correction.shown.flat[stroked] == (side.sign < 0)]
        extent = np.ptp(np.divmod(pixels, parts.labels.shape[1]), axis=1) if len(pixels) else (0, 0)
        stroke_depth = correction.depth.flat[pixels].max(initial=0)
        heat, weights = paths.heat(corrected), corrected / max(corrected.sum(), 1)
        colour = np.linalg.norm(superpixels.colours - weights @ superpixels.colours, axis=1)
        of_superpixels = [
            *(side.sign * view for view in views),
            soft_log(heat / (weights @ heat + 1e-9), 0.01),
            soft_log(paths.distance(side.confirmed), 0.1),
            soft_log(paths.straight_distance(side.confirmed), 0.015),
            colour_evidence(scene, corrected, side.shares) * corrected.any(),
            soft_log(colour, 3) * corrected.any(),
            superpixels.on_frame,
        ]
        return [
            *(values[parents] for values in of_superpixels),
            side.path(scene, paths.boundary_costs),
            side.path(scene, 0.05 * paths.steps),
            side.path_against(scene, cues.geodesic),
            np.log(side.depths / (stroke_depth + 1)).clip(-2, 2),
            soft_log(np.hypot(*extent), 3),
            soft_log(side.ink, 1),
            soft_log(stroke_depth, 1),
            side.sign * weights @ views[2],
            np.log(area / sizes.sum() + 1e-3),
            np.log(1.02 - agreement),
            np.log1p(sides[0].confirmed.sum()),
            np.log1p(sides[1].confirmed.sum()),
        ]

    return by_side(sides, [measure(side) for side in sides])
