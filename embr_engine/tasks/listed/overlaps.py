"""The pixels that each pair among many full-size masks shares, counted exactly."""

from collections.abc import Iterable
from itertools import product

import numpy as np

# float32 holds 24 bits exactly, which is two counts below 4,096. So one product serves two masks.
_COUNT_BITS = 12
_TILE_BYTES, _TILE_ROWS = 504, 63  # 4,032 pixels
_BLOCK = 256  # masks; small enough to skip most of the mirror half, large enough for BLAS
# Counting bits is ten times as fast as multiplying them, but loading numba takes half a second.
PAIRS_WORTH_A_KERNEL = 16_000_000

_Tile = tuple[np.ndarray, np.ndarray]  # the masks that have an edge there, and their packed bits


def overlaps(masks: Iterable[np.ndarray]) -> np.ndarray:
    """K×K sizes of the intersections of K masks of one shape, in which nonzero is set.

    In a tile, most masks are empty or full. Only those with an edge there are multiplied.
    """
    rows = []
    for mask in masks:
        width = mask.shape[-1]
        rows.append(np.packbits(mask.reshape(-1, width), axis=1))
    packed = np.stack(rows)
    count, height, stride = packed.shape
    tall = min(height, _TILE_ROWS)
    wide = _TILE_BYTES // tall
    corners = list(product(range(0, height, tall), range(0, stride, wide)))

    tiles: list[_Tile] = []
    areas, is_full = np.zeros((2, count, len(corners)))
    for index, (top, left) in enumerate(corners):
        tile = packed[:, top : top + tall, left : left + wide].reshape(count, -1)
        area = areas[:, index] = np.bitwise_count(tile).sum(axis=1, dtype=np.uint16)
        full = is_full[:, index] = area == min(tall, height - top) * min(8 * wide, width - 8 * left)
        if len(edged := np.flatnonzero((area > 0) & ~full)):
            tiles.append((edged, tile[edged]))
    shared = _upper_overlaps(tiles, count)
    shared = np.triu(shared) + np.triu(shared, 1).T
    return shared + areas @ is_full.T + is_full @ (areas * (1 - is_full)).T


def _upper_overlaps(tiles: list[_Tile], count: int) -> np.ndarray:
    """Right on and above the diagonal only."""
    add = _add_by_products
    if sum(len(edged) ** 2 for edged, _ in tiles) > PAIRS_WORTH_A_KERNEL:
        from embr_engine.tasks.listed.bit_counts import add_by_bit_counts as add
    shared = np.zeros((count, count), np.uint32)
    for edged, tile in tiles:
        add(shared, edged, tile)
    return shared


def _add_by_products(shared: np.ndarray, masks: np.ndarray, tile: np.ndarray) -> None:
    if len(masks) == len(shared):
        _multiply(shared, tile)
        return
    among = np.zeros((len(masks), len(masks) + 1), np.uint32)
    _multiply(among[:, :-1], tile)
    places = np.full(len(shared), len(masks))  # gathering is several times faster than np.ix_
    places[masks] = np.arange(len(masks))
    shared[masks] += among.take(places, axis=1)


def _multiply(total: np.ndarray, tile: np.ndarray) -> None:
    always = np.bitwise_and.reduce(tile)
    disputed = always != np.bitwise_or.reduce(tile)
    if agreed := int(np.bitwise_count(always[~disputed]).sum()):
        total += agreed
    bits = np.unpackbits(tile.compress(disputed, axis=1), axis=1).astype(np.float32)
    for start in range(0, len(bits), _BLOCK):
        block, sums = bits[start : start + _BLOCK], total[start : start + _BLOCK, start:]
        pairs, odd = block[::2] * np.float32(1 << _COUNT_BITS), len(block) // 2
        pairs[:odd] += block[1::2]
        counts = (pairs @ bits[start:].T).astype(np.int32).view(np.uint32)
        sums[::2] += counts >> _COUNT_BITS
        sums[1::2] += counts[:odd] & (1 << _COUNT_BITS) - 1
