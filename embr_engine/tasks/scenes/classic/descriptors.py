"""Local descriptors on a grid: SIFT (Lowe, 2004) at two sizes, and colour with fine texture."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage
from skimage.color import rgb2lab

STEP = 4  # pixels between descriptors
ORIENTATIONS = 8
BIN_WIDTHS = (4, 8)  # in pixels; a SIFT descriptor has 4×4 bins
WAVES = 10  # of the 16 cosines over those bins, the slowest are kept
SLOWEST_WAVES = np.argsort(np.indices((4, 4)).sum(axis=0).ravel(), kind="stable")[:WAVES]
SHAPE_LENGTH, SURFACE_LENGTH = WAVES * ORIENTATIONS + 4, 31
_FLAT = 0.6  # a mean slope of lightness below which a patch is taken for noise


@dataclass(frozen=True, eq=False)
class DescriptorGrid:
    rows: np.ndarray  # P: where each descriptor's centre lies
    columns: np.ndarray
    shapes: np.ndarray  # P×S×D: for each bin width, the patch's colour and contrast, then its SIFT
    surfaces: np.ndarray  # P×D


def describe_grid(image: np.ndarray) -> DescriptorGrid:
    padding = [(0, -length % STEP) for length in image.shape[:2]]
    lab = rgb2lab(np.pad(image, [*padding, (0, 0)], "edge") / np.float32(255)).transpose(2, 0, 1)
    colours = _cell_means(lab) / np.array([50, 25, 25], np.float32)[:, None, None]
    colours[0] -= 1
    rows, columns = np.indices(colours.shape[1:]).reshape(2, -1) * STEP + STEP // 2
    slopes = [_cell_means(_oriented_slopes(lab[0], width / 6)) for width in BIN_WIDTHS]
    shapes = [
        _sift(planes, colours, width // STEP)
        for planes, width in zip(slopes, BIN_WIDTHS, strict=True)
    ]
    return DescriptorGrid(
        np.minimum(rows, image.shape[0] - 1),
        np.minimum(columns, image.shape[1] - 1),
        np.stack(shapes, axis=1),
        _surfaces(lab, colours),
    )


def _cell_means(planes: np.ndarray) -> np.ndarray:
    rows = np.add.reduce([planes[:, offset::STEP] for offset in range(STEP)], dtype=np.float32)
    return np.add.reduce([rows[:, :, offset::STEP] for offset in range(STEP)]) / STEP**2


def _oriented_slopes(lightness: np.ndarray, blur: float) -> np.ndarray:
    """Each slope is shared between the two nearest orientations."""
    down, across = np.gradient(ndimage.gaussian_filter(lightness, blur, truncate=2.5))
    steepness = np.sqrt(down**2 + across**2).ravel()
    turns = np.arctan2(down, across).ravel() * np.float32(ORIENTATIONS / 2 / np.pi) + ORIENTATIONS
    lower, pixels = turns.astype(int), np.arange(len(turns))
    planes = np.zeros((ORIENTATIONS, len(turns)), np.float32)
    planes[(lower + 1) % ORIENTATIONS, pixels] = upper = steepness * (turns % 1)
    planes[lower % ORIENTATIONS, pixels] = steepness - upper
    return planes.reshape(ORIENTATIONS, *lightness.shape)


def _sift(slopes: np.ndarray, colours: np.ndarray, cells: int) -> np.ndarray:
    """With square roots, after Arandjelović and Zisserman (CVPR 2012)."""
    height, width = slopes.shape[1:]
    pooled = ndimage.gaussian_filter(slopes, 0.45 * cells, axes=(1, 2))
    # An odd bin width would leave the centre between two cells.
    pooled = ndimage.uniform_filter(pooled, 1 + cells % 2, axes=(1, 2)).clip(0)
    reach = 2 * cells
    roots = np.pad(np.sqrt(pooled).transpose(1, 2, 0), [(reach, reach), (reach, reach), (0, 0)])
    starts = [reach + (2 * place - 3) * cells // 2 + cells % 2 for place in range(4)]
    bins = [roots[top : top + height, left : left + width] for top in starts for left in starts]
    sift = np.reshape(bins, (len(bins), -1, ORIENTATIONS))
    energy = np.einsum("bpo,bpo->p", sift, sift)[:, None] + len(bins) * _FLAT / cells
    waves = np.tensordot(_slow_waves(), sift, 1).transpose(1, 0, 2).reshape(len(energy), -1)
    around = ndimage.gaussian_filter(colours, cells / 2, axes=(1, 2)).reshape(3, -1).T
    return np.hstack([around, np.log(energy * cells / 50), waves / np.sqrt(energy)])


def _slow_waves() -> np.ndarray:
    """They shorten SIFT about as well as its principal components do, and need no training."""
    cosines = fft.dct(np.eye(4, dtype=np.float32), norm="ortho", axis=0)
    return np.kron(cosines, cosines)[SLOWEST_WAVES]


def _surfaces(lab: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Colour and hue, and how often each uniform local binary pattern occurs."""
    patterns = np.vstack([_pattern_shares(lab[0], radius) for radius in (1, 3)])
    patterns = np.sqrt(ndimage.gaussian_filter(patterns, 1, axes=(1, 2)))
    light, red, yellow = colours
    chroma = np.hypot(red, yellow)
    hue = np.arctan2(yellow, red)
    hues = [
        np.tanh(2 * chroma) * wave(turns * hue) / 2
        for turns in (1, 2, 3)
        for wave in (np.cos, np.sin)
    ]
    planes = [*patterns, *colours / 2, chroma / 2, np.abs(light), *hues]
    return np.stack(planes, axis=2).reshape(light.size, -1)


def _pattern_shares(lightness: np.ndarray, radius: int) -> np.ndarray:
    """Ojala, Pietikäinen and Mäenpää's rotation-invariant patterns, over a square of neighbours."""
    (height, width), padded = lightness.shape, np.pad(lightness, radius, "edge")
    ring = np.array([(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]) * radius
    level = lightness + 0.8
    brighter = np.array([padded[y : y + height, x : x + width] > level for y, x in ring])
    changes = (brighter != np.roll(brighter, 1, axis=0)).sum(axis=0, dtype=np.uint8)
    kinds = np.where(changes <= 2, brighter.sum(axis=0, dtype=np.uint8), 9)
    return _cell_means((kinds == np.arange(10, dtype=np.uint8)[:, None, None]).view(np.uint8))
