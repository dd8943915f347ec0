"""A photo as a few thousand superpixels, each with its colour, texture and place."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.segmentation import slic

from embr_engine.scribble.regions import Regions, describe_regions

COMPACTNESS = 10  # in Lab units
FINE_BLUR, COARSE_BLUR = 0.7, 2.0


@dataclass(frozen=True, eq=False)
class Superpixels:
    regions: Regions
    colours: np.ndarray  # N×3 Lab
    # N×8 log energies: lightness slopes in four directions, fine detail, coarse detail,
    # chroma slope, coarse lightness slope.
    textures: np.ndarray
    places: np.ndarray  # N×2 (y, x), in units of √area
    edge_slopes: np.ndarray  # E×4: lightness and chroma, fine and then coarse
    on_sides: np.ndarray  # 4×N: which touch the top, bottom, left and right of the photo

    def __len__(self) -> int:
        return len(self.regions)

    @property
    def on_frame(self) -> np.ndarray:
        return np.logical_or.reduce(self.on_sides)


def find_superpixels(image: np.ndarray, count: int) -> Superpixels:
    """SLIC (Achanta et al., 2012) on an h×w×3 uint8 image at the working size."""
    lab = np.ascontiguousarray(rgb2lab(image / np.float32(255)).transpose(2, 0, 1), np.float32)
    fine = ndimage.gaussian_filter(lab, FINE_BLUR, axes=(1, 2), truncate=3)
    coarse = ndimage.gaussian_filter(fine, COARSE_BLUR, axes=(1, 2), truncate=3)
    labels = slic(
        fine,
        count,
        # slic rescales its input to 0–1, and the compactness must follow.
        compactness=COMPACTNESS / (np.ptp(fine) or 1),
        max_num_iter=4,
        convert2lab=False,
        min_size_factor=0.25,
        start_label=0,
        channel_axis=0,
    )
    regions = describe_regions(labels)

    down, across = _slopes(fine)
    fine_slopes = _lightness_and_chroma(down, across)
    coarse_slopes = _lightness_and_chroma(*_slopes(coarse))
    diagonals = (across[0] + down[0]) / math.sqrt(2), (across[0] - down[0]) / math.sqrt(2)
    details = lab[0] - fine[0], fine[0] - coarse[0]
    energies = across[0], down[0], *diagonals, *details, fine_slopes[1], coarse_slopes[0]
    on_sides = np.zeros((4, len(regions)), bool)
    for side, line in enumerate((labels[0], labels[-1], labels[:, 0], labels[:, -1])):
        on_sides[side, line] = True
    return Superpixels(
        regions,
        colours=regions.means(fine),
        textures=np.log(regions.means(map(np.abs, energies)) + 0.3),
        places=regions.means(np.indices(labels.shape)) / math.sqrt(labels.size),
        edge_slopes=np.stack([*map(regions.boundary_means, fine_slopes + coarse_slopes)], axis=1),
        on_sides=on_sides,
    )


def _slopes(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Central differences; unlike np.gradient, also for an image one pixel wide."""
    padded = np.pad(planes / 2, ((0, 0), (1, 1), (1, 1)), "edge")
    return padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1], padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]


def _lightness_and_chroma(down: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = down**2 + across**2
    return np.sqrt(squares[0]), np.sqrt(squares[1] + squares[2])
