"""Loss matrices over full-size masks and label maps.

Void follows PASCAL VOC: pixels that are void in the truth do not count, and elsewhere a void
answer is wrong. So these losses are asymmetric where the candidates' void pixels differ.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product

import numpy as np

from embr_engine.base.errors import EmbrError

# float32 holds 24 bits exactly, which is two counts below 4,096. So one product serves two masks.
_COUNT_BITS = 12
_TILE_BYTES, _TILE_ROWS = 504, 63  # 4,032 pixels
_BLOCK = 256  # masks; small enough to skip most of the mirror half, large enough for BLAS
# Counting bits is ten times as fast as multiplying them, but loading numba takes half a second.
PAIRS_WORTH_A_KERNEL = 16_000_000

VOID = 255
MAX_CLASSES = 1000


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


def are_masks(maps: np.ndarray) -> bool:
    """Whether all values are 0 and 1, or all are 0 and 255."""
    if maps.dtype == bool:
        return True
    return any(
        all(np.count_nonzero(one) == np.count_nonzero(one == value) for one in maps)
        for value in (1, VOID)
    )


class PixelMaps:
    """K maps of whole numbers. In masks, any value but 0 is class 1, and nothing is void."""

    def __init__(self, maps: Sequence[np.ndarray], are_masks: bool) -> None:
        self._maps, self._are_masks = maps, are_masks
        self._owners: dict[int, list[int]] = {}  # the maps that have each class
        if not are_masks:
            self._find_classes()
        has_void = bool(self._owners.pop(VOID, None))
        voids = [one == VOID for one in maps] if has_void else []
        self._counted = np.full(len(maps), maps[0].size)
        self._counted[: len(voids)] -= np.array([np.count_nonzero(void) for void in voids], int)
        is_shared = all(np.array_equal(void, voids[0]) for void in voids)
        self._differing_voids = [] if is_shared else voids

    def iou_loss(self) -> np.ndarray:
        if others := sorted(self._owners.keys() - {0, 1}):
            raise EmbrError(
                f"The loss iou is for masks of 0 and 1, or of 0 and 255, but the candidates hold "
                f"the value {others[0]}. For label maps, use mean-iou."
            )
        overlap, union = self._masks_compared() if self._are_masks else self._class_compared(1)
        return np.divide(union - overlap, union, out=np.zeros_like(union), where=union > 0)

    def mean_iou_loss(self) -> np.ndarray:
        total, classes = np.zeros((2, len(self._maps), len(self._maps)))
        for overlap, union in self._each_class():
            total += overlap / np.maximum(union, 1)
            classes += union > 0
        return 1 - np.divide(total, classes, out=np.ones_like(total), where=classes > 0)

    def hamming_loss(self) -> np.ndarray:
        agreed = np.zeros((len(self._maps), len(self._maps)))
        for overlap, _ in self._each_class():
            agreed += overlap
        return (self._counted - agreed) / np.maximum(self._counted, 1)

    def _find_classes(self) -> None:
        for index, one in enumerate(self._maps):
            flat = one.ravel()
            run_starts = np.append(flat[0], flat[1:][flat[1:] != flat[:-1]])
            for label in np.unique(run_starts).tolist():
                if not float(label).is_integer():
                    raise EmbrError(
                        f"Candidate {index} holds the value {label:g}, but masks and label maps "
                        "hold whole numbers. Threshold probabilities first."
                    )
                self._owners.setdefault(int(label), []).append(index)
            if len(self._owners) > MAX_CLASSES:
                raise EmbrError(f"The candidates are past the limit of {MAX_CLASSES:,} classes.")

    def _each_class(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if self._are_masks:
            overlap, union = self._masks_compared()
            yield overlap, union
            yield self._counted - union, self._counted - overlap
        yield from map(self._class_compared, self._owners)

    def _masks_compared(self) -> tuple[np.ndarray, np.ndarray]:
        overlap = overlaps(as_bits(one) for one in self._maps)
        areas = overlap.diagonal()
        return overlap, areas[:, None] + areas - overlap

    def _class_compared(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """K×K overlaps and unions of one class, outside the void of each column's map."""
        overlap, in_void = np.zeros((2, len(self._maps), len(self._maps)))
        if owners := self._owners.get(label):
            present = (self._maps[owner] == label for owner in owners)
            shared = overlaps(chain(present, self._differing_voids))[: len(owners)]
            overlap[np.ix_(owners, owners)] = shared[:, : len(owners)]
            if self._differing_voids:
                in_void[owners] = shared[:, len(owners) :]
        areas = overlap.diagonal()
        return overlap, areas[:, None] - in_void + areas - overlap


def as_bits(mask: np.ndarray) -> np.ndarray:
    """The mask in a type that ``np.packbits`` takes quickly."""
    return mask if mask.itemsize == 1 else mask != 0
