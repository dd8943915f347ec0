"""What the networks make of a photo before any stroke."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.sparse import csr_array

from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.resample import cells_at_centres
from embr_engine.imaging.superpixels import Superpixels
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.dino import patch_features
from embr_engine.networks.sam import FULL_SIDE, SamImage, encode_for_sam
from embr_engine.tasks.masks.deep.affinity import Affinity, find_affinity

# DINOv2's features are cut to the photo's own main directions, so a model of any width will do.
LOOK_WIDTH = 48
MASK_SIDE = FULL_SIDE // 4


@dataclass(frozen=True, eq=False)
class Encoding:
    cues: DeepCues
    sam: SamImage
    looks: np.ndarray  # N×LOOK_WIDTH unit vectors: DINOv2's view of each superpixel
    changes: np.ndarray  # E: how far those differ across each edge
    pooling: csr_array  # N×MASK_SIDE²: turns one of SAM's masks into a mean for each superpixel
    owners: np.ndarray  # MASK_SIDE×MASK_SIDE: the superpixel in the middle of each cell
    affinity: Affinity
    patches: np.ndarray  # h×w×C: DINOv2's own features, which compare across photos

    def look_at(self, places: np.ndarray) -> np.ndarray:
        """A unit vector for the object at these places (x, y), from 0 to 1."""
        weights = self.affinity.with_places(places).reshape(self.patches.shape[:2]) ** 3
        look = np.tensordot(weights, self.patches)
        return look / (np.linalg.norm(look) + 1e-12)


def encode_photo(image: np.ndarray, superpixels: Superpixels, cues: DeepCues) -> Encoding:
    """Runs both encoders, unless the disk cache has their results."""
    sam, patches = encode_for_sam(image, cues.sam), patch_features(image, cues.dino)
    grid = MASK_SIDE, MASK_SIDE
    owners = Image.fromarray(superpixels.regions.labels).resize(grid, Image.Resampling.NEAREST)
    with single_threaded_blas():
        affinity = find_affinity(patches, cues.dino, _pooling(superpixels, patches.shape[:2]))
    looks, pooling = find_looks(patches, superpixels), _pooling(superpixels, grid)
    changes, cells = superpixels.regions.gaps(looks), np.asarray(owners, np.intp)
    return Encoding(cues, sam, looks, changes, pooling, cells, affinity, patches)


def find_looks(patches: np.ndarray, superpixels: Superpixels) -> np.ndarray:
    with single_threaded_blas():
        rows = patches.reshape(-1, patches.shape[2])
        rows = rows - rows.mean(axis=0)
        directions = np.linalg.eigh(rows.T @ rows)[1][:, -LOOK_WIDTH:]
        looks = _pooling(superpixels, patches.shape[:2]) @ (rows @ directions)
    return looks / (np.linalg.norm(looks, axis=1, keepdims=True) + 1e-6)


def _pooling(superpixels: Superpixels, grid: tuple[int, ...]) -> csr_array:
    """The share of each superpixel that lies in each cell of a grid over the photo."""
    regions = superpixels.regions
    rows, columns = (
        cells_at_centres(pixels, cells)
        for pixels, cells in zip(regions.labels.shape, grid, strict=True)
    )
    labels, cells = regions.labels.ravel(), (rows[:, None] * grid[1] + columns).ravel()
    shares = (1 / regions.sizes).astype(np.float32)[labels]
    return csr_array((shares, (labels, cells)), (len(regions), grid[0] * grid[1]))
