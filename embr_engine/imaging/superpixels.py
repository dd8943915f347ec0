"""A photo as a few thousand superpixels, each with its colour, texture and place."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

from embr_engine.base.compiled import exact_kernel
from embr_engine.imaging.regions import Regions, describe_regions
from embr_engine.imaging.slic import slic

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
    """``image`` is h×w×3 uint8, at the working size."""
    lab = np.ascontiguousarray(rgb2lab(image / np.float32(255)).transpose(2, 0, 1), np.float32)
    fine = ndimage.gaussian_filter(lab, FINE_BLUR, axes=(1, 2), truncate=3)
    coarse = ndimage.gaussian_filter(fine, COARSE_BLUR, axes=(1, 2), truncate=3)
    regions = describe_regions(slic(fine, count, COMPACTNESS))
    labels = regions.labels

    slopes, sums = np.empty((4, *labels.shape), np.float32), np.zeros((len(regions), 13))
    _measure(lab, fine, coarse, labels, slopes, sums)
    colours, energies, places = np.split(sums / regions.sizes[:, None], (3, 11), axis=1)
    on_sides = np.zeros((4, len(regions)), bool)
    for side, line in enumerate((labels[0], labels[-1], labels[:, 0], labels[:, -1])):
        on_sides[side, line] = True
    return Superpixels(
        regions,
        colours=colours.copy(),
        textures=np.log(energies + 0.3),
        places=places / math.sqrt(labels.size),
        edge_slopes=np.stack([*map(regions.boundary_means, slopes)], axis=1),
        on_sides=on_sides,
    )


@exact_kernel
def _measure(
    lab: np.ndarray,
    fine: np.ndarray,
    coarse: np.ndarray,
    labels: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill in each pixel's four slopes, and each region's sums of colour, energies and place."""
    root_two = np.float32(math.sqrt(2))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            down, across, lightness, chroma = _slopes(fine, y, x)
            _, _, coarse_lightness, coarse_chroma = _slopes(coarse, y, x)
            slopes[0, y, x], slopes[1, y, x] = lightness, chroma
            slopes[2, y, x], slopes[3, y, x] = coarse_lightness, coarse_chroma
            colour = fine[0, y, x], fine[1, y, x], fine[2, y, x]
            diagonals = abs(across + down) / root_two, abs(across - down) / root_two
            details = abs(lab[0, y, x] - colour[0]), abs(colour[0] - coarse[0, y, x])
            energies = (abs(across), abs(down), *diagonals, *details, chroma, coarse_lightness)
            values, label = (*colour, *energies, np.float32(y), np.float32(x)), labels[y, x]
            for index in range(len(values)):
                sums[label, index] += values[index]


@exact_kernel
def _slopes(planes: np.ndarray, y: int, x: int) -> tuple[float, float, float, float]:
    """By central differences: of lightness down and across, its steepest, and that of chroma."""
    above, below = max(y - 1, 0), min(y + 1, planes.shape[1] - 1)
    left, right = max(x - 1, 0), min(x + 1, planes.shape[2] - 1)
    half, chroma = np.float32(0.5), np.float32(0)
    for channel in (2, 1, 0):
        down = half * (planes[channel, below, x] - planes[channel, above, x])
        across = half * (planes[channel, y, right] - planes[channel, y, left])
        square = down * down + across * across
        if channel:
            chroma += square
    return down, across, np.sqrt(square), np.sqrt(chroma)
