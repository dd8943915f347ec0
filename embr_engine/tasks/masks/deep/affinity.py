"""For each two of DINOv2's patches, the chance that they lie on one object.

Plain cosines set a shirt apart from its wearer, and join two sheep. A learned embedding mends some
of that. See resources/models/scribble.md.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import expit

from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import signature

FORMAT_VERSION = 1
# The network's outputs for a patch: three numbers, then its embedding.
AS_QUERY, OBJECTNESS, LOCALITY, EMBEDDING = 0, 1, 2, slice(3, None)
OUTPUTS = 27
COSINE_WEIGHT, DISTANCE_WEIGHT = 3.5, 6.0


@dataclass(frozen=True, eq=False)
class Affinity:
    pairs: np.ndarray  # P×P: the chance that the second lies on the object of the first
    objectness: np.ndarray  # h×w: higher on things than on grounds
    pooling: csr_array  # N×P: the share of each superpixel that lies in each patch

    def with_places(self, places: np.ndarray) -> np.ndarray:
        """Each patch's chance of lying on the object at these places (x, y), from 0 to 1."""
        height, width = self.objectness.shape
        columns, rows = (places * (width, height)).astype(int).T
        return self.pairs[np.unique(rows * width + columns)].mean(axis=0)

    def measurements(self, shares: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
        """Of K masks, given as the share of each superpixel that they cover."""
        masks = (shares @ self.pooling / (self.pooling.sum(axis=0) + 1e-6)).astype(np.float32)
        grown = ndimage.maximum_filter(masks.reshape(-1, *self.objectness.shape), (1, 3, 3))
        rings = grown.reshape(masks.shape) * (masks < 0.1)
        areas, around = masks.sum(axis=1) + 1e-3, rings.sum(axis=1) + 1e-3
        meant, reached = self.with_places(places), masks @ self.pairs / areas[:, None]
        shared, held, reach = masks @ meant, (masks * reached).sum(axis=1), reached.sum(axis=1)
        objectness = masks @ self.objectness.ravel() / areas
        return {
            "fits the strokes' object": np.log(shared / (areas + meant.sum() - shared) + 0.02),
            "within the strokes' object": shared / areas,
            "covers the strokes' object": shared / (meant.sum() + 1e-3),
            "fits its own object": held / (areas + reach - held),
            "within its own object": held / areas,
            "covers its own object": held / (reach + 1e-3),
            "goes on beyond its outline": (rings * reached).sum(axis=1) / around,
            "objectness": objectness,
            "stands out": objectness - rings @ self.objectness.ravel() / around,
        }


def find_affinity(patches: np.ndarray, dino: str, pooling: csr_array) -> Affinity:
    """With another backbone than the network's own, only cosines and distances count."""
    rows, network = patches.reshape(-1, patches.shape[2]), _shipped()
    outputs = np.zeros((len(rows), OUTPUTS), np.float32)
    if dino == DeepCues.dino or _is_like(signature(dino), network["backbone"]):
        hidden = np.maximum(rows @ network["first"][:-1] + network["first"][-1], 0)
        outputs = hidden @ network["last"][:-1] + network["last"][-1]
    cosines, distances = plain_relations(patches)
    odds = (
        outputs[:, AS_QUERY, None]
        + outputs[:, OBJECTNESS]
        - cdist(outputs[:, EMBEDDING], outputs[:, EMBEDDING], "sqeuclidean")
        + COSINE_WEIGHT * cosines
        - 2 * DISTANCE_WEIGHT * expit(outputs[:, LOCALITY, None]) * distances
    )
    objectness = outputs[:, OBJECTNESS].reshape(patches.shape[:2])
    return Affinity(expit(odds).astype(np.float32), objectness, pooling)


def plain_relations(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """P×P cosines about the photo's mean feature, and distances in √area."""
    rows = patches.reshape(-1, patches.shape[2])
    rows = rows - rows.mean(axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    places = np.indices(patches.shape[:2]).reshape(2, -1).T / np.sqrt(len(rows))
    return rows @ rows.T, cdist(places, places)


def _is_like(one: np.ndarray, other: np.ndarray) -> bool:
    return len(one) == len(other) and np.allclose(one, other, rtol=1e-4)


@cache
def _shipped() -> dict[str, np.ndarray]:
    resource = files("embr_resources") / "models" / "scribble_deep_affinity.npz"
    with resource.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)
