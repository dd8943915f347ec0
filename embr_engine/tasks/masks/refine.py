"""Moving a superpixel mask's edge onto the photo's own, pixel by pixel.

A graph cut relabels a band along the edge, under colour models of its neighbourhood. Each larger
level of the photo then repeats that in a narrower band, so the cost follows the edge's length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.imaging.resample import resize_mask
from embr_engine.imaging.superpixel_features import find_prototypes, squared_distances
from embr_engine.tasks.masks.potts import PottsCrf

FIRST_LEVEL_PIXELS = 400_000
PALETTE_SIZE = 64
CELL = 16  # pixels of the first level that share a colour histogram
# A cut holds the GIL, so each is kept to one tile.
TILE, TILE_OVERLAP = 192, 12
LATER_BAND = 2


@dataclass(frozen=True)
class EdgeSettings:
    band: int = 5  # how far the edge may move, in pixels of the first level
    colour_radius: float = 1.5  # of the colour models, in cells
    inertia: float = 2.0  # the pull of the mask as it was
    smoothness: float = 4.0


DEFAULT_EDGE = EdgeSettings()
DEEP_EDGE = EdgeSettings(band=2, inertia=4.0)  # the networks have put the edge nearly right


@dataclass(frozen=True, eq=False)
class EdgePyramid:
    levels: tuple[np.ndarray, ...]  # RGB, from the smallest to the photo itself
    palette: np.ndarray  # the nearest of a few typical colours, for each 15-bit colour
    bins: np.ndarray  # the (cell, typical colour) of each pixel of the first level, flattened

    @property
    def cells(self) -> tuple[int, int]:
        return _cells(self.levels[0])


def build_pyramid(image: np.ndarray) -> EdgePyramid:
    levels = [image]
    picture = Image.fromarray(image)
    while picture.width * picture.height > FIRST_LEVEL_PIXELS:
        half = (picture.width + 1) // 2, (picture.height + 1) // 2
        picture = picture.resize(half, Image.Resampling.BOX)
        levels.insert(0, np.asarray(picture))
    pixels = levels[0].reshape(-1, 3)
    sample = np.random.default_rng(0).choice(pixels, 4000).astype(np.float32)
    typical = find_prototypes(sample, PALETTE_SIZE).astype(np.float32)
    cube = np.indices((32, 32, 32), np.float32).reshape(3, -1).T * 8 + 3.5
    palette = squared_distances(cube, typical).argmin(axis=1)
    rows, columns = np.arange(len(levels[0]))[:, None], np.arange(levels[0].shape[1])
    bins = _bins(levels[0], rows, columns, palette, _cells(levels[0]))
    return EdgePyramid(tuple(levels), palette, bins.ravel())


def refine_edge(
    pyramid: EdgePyramid,
    coarse: np.ndarray,
    longest_side: float,
    checkpoint: Callable[[], None],
    settings: EdgeSettings = DEFAULT_EDGE,
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """The mask on the largest level within ``longest_side``, or on the first if none is.

    ``wanted`` flags pixels of ``coarse``. The edge may then be left as it is elsewhere.
    """
    mask = resize_mask(coarse, pyramid.levels[0].shape[:2])
    evidence = _colour_evidence(pyramid, mask, settings.colour_radius)
    for index, level in enumerate(pyramid.levels):
        if index and max(level.shape[:2]) > longest_side:
            break
        before = resize_mask(mask, level.shape[:2])
        mask = before.copy()
        band = LATER_BAND if index else settings.band
        needed = None if wanted is None else resize_mask(wanted, mask.shape)
        for top, left in product(range(0, len(mask), TILE), range(0, mask.shape[1], TILE)):
            above, aside = min(top, TILE_OVERLAP), min(left, TILE_OVERLAP)
            reach = TILE + TILE_OVERLAP
            window = slice(top - above, top + reach), slice(left - aside, left + reach)
            if needed is not None and not needed[top : top + TILE, left : left + TILE].any():
                continue
            if before[window].any() and not before[window].all():
                checkpoint()
                tile = _cut_band(pyramid, evidence, level, before, window, band, settings)
                mask[top : top + TILE, left : left + TILE] = tile[above:, aside:][:TILE, :TILE]
    return mask


def _cut_band(
    pyramid: EdgePyramid,
    evidence: np.ndarray,
    level: np.ndarray,
    mask: np.ndarray,
    window: tuple[slice, slice],
    band: int,
    settings: EdgeSettings,
) -> np.ndarray:
    tile = mask[window].copy()
    # From −1 to 1 across the band, whose outer ring is clamped.
    lean = ndimage.uniform_filter(np.where(tile, np.float32(1), np.float32(-1)), 2 * band + 1)
    free = np.abs(lean) < 0.999
    rows, columns = np.nonzero(grown(free))
    node_at = np.full((tile.shape[0] + 1, tile.shape[1] + 1), -1)
    nodes = node_at[rows, columns] = np.arange(len(rows))
    photo_rows, photo_columns = rows + window[0].start, columns + window[1].start
    colours = level[photo_rows, photo_columns].astype(np.float32)

    firsts, seconds, nearness = [], [], []
    for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
        neighbours = node_at[rows + down, columns + across]
        firsts.append(nodes[neighbours >= 0])
        seconds.append(neighbours[neighbours >= 0])
        nearness.append(np.full(len(seconds[-1]), np.hypot(down, across) ** -1))
    edges = np.stack([np.concatenate(firsts), np.concatenate(seconds)]).T
    steps = colours.take(edges[:, 0], axis=0) - colours.take(edges[:, 1], axis=0)
    squares = np.einsum("ec,ec->e", steps, steps)
    contrast = np.exp(-squares / (2 * squares.mean() + 10))

    gain = evidence[_bins(level, photo_rows, photo_columns, pyramid.palette, pyramid.cells)]
    gain += settings.inertia * lean[rows, columns]
    crf = PottsCrf(
        unary=np.stack([np.zeros(len(gain)), gain], axis=1),
        edges=edges,
        weights=settings.smoothness * np.concatenate(nearness) * contrast,
        clamps=np.where(free[rows, columns], 0, np.sign(lean[rows, columns])),
        sizes=np.ones(len(gain)),
    )
    tile[rows, columns] = crf.open_solver().solve()
    return tile


def _colour_evidence(pyramid: EdgePyramid, mask: np.ndarray, radius: float) -> np.ndarray:
    """For each bin: the log-likelihood ratio of its colour, between the two sides near its cell."""
    shape = (*pyramid.cells, PALETTE_SIZE, 2)
    counts = np.bincount(2 * pyramid.bins + mask.ravel(), minlength=np.prod(shape)).reshape(shape)
    counts = ndimage.gaussian_filter(counts.astype(np.float32), radius, axes=(0, 1), truncate=2.5)
    likelihoods = counts / (counts.sum(axis=2, keepdims=True) + 1e-3) + 1e-3
    return np.log(likelihoods[..., 1] / likelihoods[..., 0]).ravel()


def _bins(
    level: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    palette: np.ndarray,
    cells: tuple[int, int],
) -> np.ndarray:
    colours = level[rows, columns].astype(np.int32) >> 3
    typical = palette[colours[..., 0] << 10 | colours[..., 1] << 5 | colours[..., 2]]
    cell = rows * cells[0] // level.shape[0] * cells[1] + columns * cells[1] // level.shape[1]
    return cell * PALETTE_SIZE + typical


def _cells(first_level: np.ndarray) -> tuple[int, int]:
    return -(-first_level.shape[0] // CELL), -(-first_level.shape[1] // CELL)


def grown(mask: np.ndarray) -> np.ndarray:
    """Dilated by a 3×3 square in its last two axes, several times quicker than by SciPy."""
    wider = mask.copy()
    wider[..., 1:] |= mask[..., :-1]
    wider[..., :-1] |= mask[..., 1:]
    both = wider.copy()
    both[..., 1:, :] |= wider[..., :-1, :]
    both[..., :-1, :] |= wider[..., 1:, :]
    return both
