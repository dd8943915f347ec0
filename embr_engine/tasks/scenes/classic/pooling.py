"""Second-order pooling (Carreira, Caseiro, Batista and Sminchisescu, ECCV 2012).

It pools local descriptors on a grid: SIFT (Lowe, 2004) at two sizes, and colour with fine texture.

A mirror leaves the result alone, which is as good as learning from mirrored photos too.
A mirror only reorders a local descriptor and changes some signs. That passes through the outer
product, the logarithm and the signed power, so the mirrored segment need not be described.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, ndimage
from skimage.color import rgb2lab

from embr_engine.tasks.scenes.proposals import Proposals

STEP = 4  # pixels between descriptors
ORIENTATIONS = 8
BIN_WIDTHS = (4, 8)  # in pixels; a SIFT descriptor has 4×4 bins
WAVES = 10  # of the 16 cosines over those bins, the slowest are kept
SLOWEST_WAVES = np.argsort(np.indices((4, 4)).sum(axis=0).ravel(), kind="stable")[:WAVES]
SHAPE_LENGTH, SURFACE_LENGTH = WAVES * ORIENTATIONS + 4, 31
_FLAT = 0.6  # a mean slope of lightness below which a patch is taken for noise

POWER = 0.85
_FLOOR = 1e-3  # added to the eigenvalues before their logarithm
PLACE = 3  # each local descriptor begins with 1, y and x
_PLACE_WEIGHTS = 0.3, 0.15, 0.15
# The figure's shapes and surfaces, then the ground's: the size of each matrix, and its weight.
SIDES = SHAPE_LENGTH, SURFACE_LENGTH, SHAPE_LENGTH - 4 * ORIENTATIONS, SURFACE_LENGTH
_WEIGHTS = 1.0, 0.7, 0.7, 0.5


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


def describe_segments(image: np.ndarray, segments: Proposals) -> np.ndarray:
    """K×D float16. ``image`` is at the size of the segments' regions."""
    grid = describe_grid(image)
    region_of = segments.regions[grid.rows, grid.columns]
    places = np.column_stack([grid.rows, grid.columns]) / segments.regions.shape - 0.5
    places = np.column_stack([np.ones(len(places)), 3 * places]).astype(np.float32)
    figures, grounds = [], []
    for local in (grid.shapes, grid.surfaces[:, None]):
        placed = np.concatenate([places[:, None].repeat(local.shape[1], axis=1), local], axis=2)
        sums = _outer_sums(placed, region_of, segments.members.shape[1])
        inside = np.tensordot(segments.members.astype(np.float32), sums, 1)
        grounds.append(sums.sum(axis=0) - inside)
        figures.append(_from_own_centre(inside))
    parts = zip(figures + grounds, SIDES, _WEIGHTS, strict=True)
    vectors = [
        weight * _as_vectors(sums[:, : side + PLACE, : side + PLACE])
        for sums, side, weight in parts
    ]
    return np.hstack(vectors, dtype=np.float16)


def _outer_sums(local: np.ndarray, region_of: np.ndarray, count: int) -> np.ndarray:
    """P×S×D -> count×D×D, so that any segment's is a sum over its regions."""
    length = local.shape[2]
    ends = np.bincount(region_of, minlength=count).cumsum()
    groups = np.split(local[np.argsort(region_of, kind="stable")], ends[:-1])
    return np.stack([rows.T @ rows for rows in (group.reshape(-1, length) for group in groups)])


def _from_own_centre(sums: np.ndarray) -> np.ndarray:
    """As if places had been measured from each segment's centre, in units of its spread."""
    counts = np.maximum(sums[:, :1, 0], 1)
    centres = sums[:, 0, 1:PLACE] / counts
    squares = sums[:, (1, 2), (1, 2)] / counts
    spreads = np.sqrt(np.maximum(squares - centres**2, 1e-3))[..., None]
    for _ in range(2):  # the rows, then the columns
        sums[:, 1:PLACE] = (sums[:, 1:PLACE] - centres[..., None] * sums[:, :1]) / spreads
        sums = sums.transpose(0, 2, 1)
    return sums


def _as_vectors(sums: np.ndarray) -> np.ndarray:
    """The mean's matrix logarithm, its upper triangle and a signed power, at unit length."""
    counts = sums[:, :1, :1]
    weights = np.ones(sums.shape[1], np.float32)
    weights[:PLACE] = _PLACE_WEIGHTS
    # An empty ground is all rounding error.
    means = sums * np.outer(weights, weights) * (counts > 0.5) / np.maximum(counts, 1)
    values, vectors = np.linalg.eigh(means)
    logarithms = (vectors * np.log1p(values.clip(0) / _FLOOR)[:, None]) @ vectors.transpose(0, 2, 1)
    rows, columns = np.triu_indices(len(weights))
    upper = logarithms[:, rows, columns]
    powers = np.sign(upper) * np.abs(upper) ** POWER
    return powers / (np.linalg.norm(powers, axis=1, keepdims=True) + 1e-9)


def folded(descriptors: np.ndarray) -> np.ndarray:
    """The mean of each descriptor and its mirror image's, at the same scale and with no repeats."""
    partners, signs = mirror()
    kept = _kept()
    values = descriptors.astype(np.float32)
    weights = np.where(partners[kept] == kept, 0.5, 0.5**0.5).astype(np.float32)
    return weights * (values[:, kept] + signs[kept] * values[:, partners[kept]])


@cache
def mirror() -> tuple[np.ndarray, np.ndarray]:
    """In a mirror, a descriptor is ``signs * descriptor[partners]``."""
    partners: list[np.ndarray] = []
    signs = []
    for side, has_sift in zip(SIDES, (True, False, True, False), strict=True):
        order, flips = (part[: PLACE + side] for part in _local_mirror(has_sift))
        rows, columns = np.triu_indices(len(order))
        places = np.zeros((len(order),) * 2, int)
        places[rows, columns] = places[columns, rows] = sum(map(len, partners)) + np.arange(
            len(rows)
        )
        partners.append(places[order[rows], order[columns]])
        signs.append(flips[rows] * flips[columns])
    return np.concatenate(partners), np.concatenate(signs)


def _kept() -> np.ndarray:
    partners, signs = mirror()
    own = np.arange(len(partners))
    return np.flatnonzero((partners > own) | ((partners == own) & (signs > 0)))


def _local_mirror(has_sift: bool) -> tuple[np.ndarray, np.ndarray]:
    order, flips = np.arange(PLACE + SHAPE_LENGTH), np.ones(PLACE + SHAPE_LENGTH, np.float32)
    flips[PLACE - 1] = -1  # x
    if has_sift:
        sift = slice(-len(SLOWEST_WAVES) * ORIENTATIONS, None)
        turned = (ORIENTATIONS // 2 - np.arange(ORIENTATIONS)) % ORIENTATIONS
        order[sift] = order[sift].reshape(-1, ORIENTATIONS)[:, turned].ravel()
        flips[sift] = np.repeat((-1) ** (SLOWEST_WAVES % 4), ORIENTATIONS)
    return order, flips


FOLDED_LENGTH = len(_kept())
