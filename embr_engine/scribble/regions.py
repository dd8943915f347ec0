"""A partition of the working image, and which of its parts touch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Regions:
    labels: np.ndarray  # h×w int32, from 0 to N − 1
    sizes: np.ndarray  # N pixel counts
    edges: np.ndarray  # E×2, the lower region first
    lengths: np.ndarray  # E: the pixel pairs across each shared boundary
    crossings: np.ndarray  # 2×B flat indices of those pixel pairs
    crossing_edges: np.ndarray  # B: the edge that each pair belongs to

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, planes: np.ndarray) -> np.ndarray:
        """C×h×w values -> N×C means over each region."""
        labels = self.labels.ravel().astype(np.intp)
        sums = [np.bincount(labels, plane.ravel(), len(self)) for plane in planes]
        return np.stack(sums, axis=1) / self.sizes[:, None]

    def shares(self, bins: np.ndarray, bin_count: int) -> np.ndarray:
        """h×w bin numbers -> N×bin_count histograms that each sum to 1."""
        cells = self.labels.ravel().astype(np.intp) * bin_count + bins.ravel()
        counts = np.bincount(cells, minlength=len(self) * bin_count)
        return counts.reshape(len(self), bin_count) / self.sizes[:, None]

    def boundary_means(self, plane: np.ndarray) -> np.ndarray:
        """h×w values -> E means over the pixels on both sides of each shared boundary."""
        both_sides = plane.ravel()[self.crossings].mean(axis=0)
        return np.bincount(self.crossing_edges, both_sides, len(self.edges)) / self.lengths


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
