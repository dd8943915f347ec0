"""All that the cues need of a photo, before any stroke."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.special import expit

from embr_engine.imaging.superpixel_features import (
    PROTOTYPES,
    appearance,
    boundary_measurements,
    colour_contrast,
    find_prototypes,
    kernel_features,
    memberships,
    squared_distances,
)
from embr_engine.imaging.superpixels import Superpixels
from embr_engine.networks.perceptron import Perceptron
from embr_engine.tasks.masks.model import ScribbleModel

# The distance to an empty set. Crossing a sure boundary costs 1.
FAR = 20.0
# Lengths are counted in steps between this many superpixels, so that their number matters little.
REFERENCE_COUNT = 2500

NEIGHBOURHOOD_RADIUS = 0.2  # in units of √area
MAX_SOURCES = 250
ANSWERS_KEPT = 32


class Geodesics:
    def __init__(self, superpixels: Superpixels, boundaries: np.ndarray) -> None:
        regions = self._regions = superpixels.regions
        self._places = superpixels.places
        self._known: dict[tuple[str, bytes], np.ndarray] = {}
        self.steps = regions.gaps(superpixels.places) * REFERENCE_COUNT**0.5
        self.boundary_costs = boundaries**1.5 + 0.01 * self.steps

        widths = regions.lengths / np.sqrt(regions.sizes.mean())
        conduction = regions.adjacency(widths * (np.exp(-7 * boundaries) + 1e-4))
        self._areas = regions.sizes / regions.sizes.sum() * REFERENCE_COUNT
        order = reverse_cuthill_mckee(conduction, symmetric_mode=True)  # neighbours come close
        self._far_flow = _Flow(conduction, 2e-4 * self._areas, order)
        self._near_flow = _Flow(conduction, 0.03 * self._areas, order)

        self.to_sides = np.stack([self.distance(side) for side in superpixels.on_sides])
        self.heat_of_frame = self.heat(superpixels.on_frame)

    def distance(self, sources: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
        """The cheapest path from any source, under the boundary costs or others for each edge."""
        if costs is not None:
            return self._regions.distances(sources, costs + 1e-6, FAR)
        return self._recall("distance", sources, partial(self.distance, costs=self.boundary_costs))

    def straight_distance(self, sources: np.ndarray) -> np.ndarray:
        """To the nearest of the sources or, where they fill an area, of a spread-out sample."""
        return self._recall("straight", sources, partial(_distance_to_nearest, self._places))

    def heat(self, sources: np.ndarray) -> np.ndarray:
        """The steady temperature when the sources share a unit of heat: all paths count."""
        return self._recall(
            "heat", sources, lambda some: self._far_flow.solve(some / max(some.sum(), 1))
        )

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """N×C values, each averaged over the surface around it."""
        return self._near_flow.solve(0.03 * self._areas[:, None] * values)

    def _recall(
        self, name: str, sources: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Several cues ask the same, and a stroke leaves the other side's seeds as they were."""
        if (found := self._known.get(key := (name, sources.tobytes()))) is None:
            found = compute(sources)
            found.flags.writeable = False
            self._known = dict([*self._known.items(), (key, found)][-ANSWERS_KEPT:])
        return found


def _distance_to_nearest(places: np.ndarray, sources: np.ndarray) -> np.ndarray:
    lengths = np.einsum("nc,nc->n", places, places)
    sample = np.flatnonzero(sources)[:: sources.sum() // MAX_SOURCES + 1]
    # ‖s − p‖² − ‖p‖² as one product, so that the large matrix is passed over only twice.
    left = np.column_stack([-2 * places[sample], lengths[sample]]).astype(np.float32)
    right = np.vstack([places.T, np.ones(len(places))], dtype=np.float32)
    squares = (left @ right).min(axis=0, initial=np.inf) + lengths
    return np.sqrt(squares.clip(0, 1.5**2)) * ~sources


class _Flow:
    """A factorised diffusion, in plain arrays.

    Not SciPy's ``splu``: its memory is lost for good when another thread than its maker frees it.
    """

    def __init__(self, conduction: csr_array, leak: np.ndarray, order: np.ndarray) -> None:
        self._order, self._places = order, np.argsort(order)
        links = conduction.tocoo()
        rows, columns = self._places[links.row], self._places[links.col]
        below = rows > columns
        band = np.zeros(((rows - columns).max(initial=0) + 1, len(order)), order="F")
        band[0] = (conduction.sum(axis=1) + leak)[order]
        band[(rows - columns)[below], columns[below]] = -links.data[below]
        self._factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def solve(self, sources: np.ndarray) -> np.ndarray:
        ordered = cho_solve_banded((self._factor, True), sources[self._order], check_finite=False)
        return ordered[self._places]


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    superpixels: Superpixels
    memberships: np.ndarray  # N×P
    svm_features: np.ndarray  # N×D
    neighbourhoods: np.ndarray  # N×A: how near each superpixel is to a few spread-out anchors
    boundaries: np.ndarray  # E: how likely an outline is on each edge
    contrasts: np.ndarray  # E: how unlike the colours are across each edge
    paths: Geodesics


def describe_scene(
    superpixels: Superpixels, model: ScribbleModel, detector: Perceptron
) -> PhotoFeatures:
    looks = appearance(superpixels)
    prototypes = find_prototypes(looks, PROTOTYPES)
    bins = memberships(looks, prototypes)
    boundaries = expit(detector(boundary_measurements(superpixels, bins)))
    if (model.colour, model.texture) != (1, 1):
        looks = appearance(superpixels, model.colour, model.texture)
        prototypes = find_prototypes(looks, PROTOTYPES)
    svm_features = kernel_features(looks, prototypes)
    anchors = superpixels.places[:: max(len(superpixels) // 61, 1)]
    nearness = 1 - squared_distances(superpixels.places, anchors) / NEIGHBOURHOOD_RADIUS**2
    neighbourhoods = np.maximum(nearness, 0, dtype=np.float32)
    contrasts, paths = colour_contrast(superpixels), Geodesics(superpixels, boundaries)
    return PhotoFeatures(
        superpixels, bins, svm_features, neighbourhoods, boundaries, contrasts, paths
    )
