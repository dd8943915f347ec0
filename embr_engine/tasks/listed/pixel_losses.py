"""Loss matrices over full-size masks and label maps.

Void follows PASCAL VOC: pixels that are void in the truth do not count, and elsewhere a void
answer is wrong. So these losses are asymmetric where the candidates' void pixels differ.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.tasks.listed.overlaps import overlaps

VOID = 255
MAX_CLASSES = 1000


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
