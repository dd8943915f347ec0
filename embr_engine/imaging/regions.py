"""A partition of the working image, and which of its parts touch."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Regions:
    labels: np.ndarray  # h×w int32, from 0 to N − 1
    sizes: np.ndarray  # N pixel counts
    edges: np.ndarray  # E×2, sorted, the lower region first
    lengths: np.ndarray  # E: the pixel pairs across each shared boundary
    crossings: np.ndarray  # 2×B flat indices of those pixel pairs
    crossing_edges: np.ndarray  # B: the edge that each pair belongs to

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, planes: Iterable[np.ndarray]) -> np.ndarray:
        """C×h×w values -> N×C means over each region."""
        labels = self.labels.ravel().astype(np.intp)
        sums = [np.bincount(labels, plane.ravel(), len(self)) for plane in planes]
        return np.stack(sums, axis=1) / self.sizes[:, None]

    def boundary_means(self, plane: np.ndarray) -> np.ndarray:
        """h×w values -> E means over the pixels on both sides of each shared boundary."""
        both_sides = plane.ravel()[self.crossings].mean(axis=0)
        return np.bincount(self.crossing_edges, both_sides, len(self.edges)) / self.lengths

    def adjacency(self, values: np.ndarray) -> csr_array:
        """A value for each edge -> the symmetric N×N matrix."""
        numbers = self._edge_numbers
        return csr_array((values[numbers.data], numbers.indices, numbers.indptr), numbers.shape)

    @cached_property
    def _edge_numbers(self) -> csr_array:
        ends = np.concatenate([self.edges, self.edges[:, ::-1]]).T.astype(np.int32)
        return csr_array((np.tile(np.arange(len(self.edges)), 2), ends), (len(self), len(self)))

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """N×C values -> E distances between the two ends of each edge."""
        differences = values.take(self.edges[:, 0], axis=0) - values.take(self.edges[:, 1], axis=0)
        return np.sqrt(np.einsum("ec,ec->e", differences, differences))

    def edge_between(self, pairs: np.ndarray) -> np.ndarray:
        """P×2 regions that touch -> the P edges that join them."""
        keys = self.edges[:, 0] * len(self) + self.edges[:, 1]
        return np.searchsorted(keys, np.minimum(*pairs.T) * len(self) + np.maximum(*pairs.T))

    def touching(self, pixels: np.ndarray) -> np.ndarray:
        """h×w flags -> N flags: the regions that hold any of those pixels."""
        return np.bincount(self.labels[pixels], minlength=len(self)) > 0

    def split(self, kinds: np.ndarray) -> tuple["Regions", np.ndarray, np.ndarray]:
        """Divide the regions by an h×w map of small numbers: the parts, their parents and kinds."""
        if not kinds.any():
            return self, np.arange(len(self)), np.zeros(len(self), int)
        kind_count = int(kinds.max()) + 1
        keys = self.labels * kind_count + kinds
        occurs = np.bincount(keys.ravel()) > 0
        parts = describe_regions((np.cumsum(occurs) - 1)[keys])
        return parts, *np.divmod(np.flatnonzero(occurs), kind_count)


def describe_regions(labels: np.ndarray) -> Regions:
    """Find the sizes and neighbours of regions numbered 0 to N − 1 without gaps."""
    flat, width = labels.ravel(), labels.shape[1]
    sizes = np.bincount(flat)
    differs_from_right = np.zeros(labels.shape, bool)
    differs_from_right[:, :-1] = labels[:, :-1] != labels[:, 1:]
    lefts = np.flatnonzero(differs_from_right)
    tops = np.flatnonzero(labels[:-1] != labels[1:])
    crossings = np.stack([np.concatenate([lefts, tops]), np.concatenate([lefts + 1, tops + width])])
    one, other = flat[crossings].astype(np.int64)
    pairs, crossing_edges, lengths = np.unique(
        np.minimum(one, other) * len(sizes) + np.maximum(one, other),
        return_inverse=True,
        return_counts=True,
    )
    edges = np.stack(np.divmod(pairs, len(sizes)), axis=1)
    return Regions(labels.astype(np.int32), sizes, edges, lengths, crossings, crossing_edges)
