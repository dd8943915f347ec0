"""Overlapping figure-ground segments of a photo, each a union of the same small regions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Proposals:
    regions: np.ndarray  # h×w numbers below N, at the working size
    members: np.ndarray  # K×N flags

    def __len__(self) -> int:
        return len(self.members)

    @classmethod
    def from_masks(cls, masks: Iterable[np.ndarray], shape: tuple[int, int]) -> Self:
        """The regions are the sets of pixels that no mask tells apart."""
        return cls(np.zeros(shape, np.int32), np.zeros((0, 1), bool)).with_masks(masks)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The pixels of each region."""
        return np.bincount(self.regions.ravel(), minlength=self.members.shape[1]).astype(np.float32)

    @cached_property
    def areas(self) -> np.ndarray:
        return self.members @ self.sizes

    def mask(self, index: int) -> np.ndarray:
        return self.members[index][self.regions]

    def with_masks(self, masks: Iterable[np.ndarray]) -> Self:
        """These h×w masks follow the proposals exactly: a region that one crosses is split."""
        regions, sizes = self.regions.astype(np.int32), self.sizes
        origins, added = np.arange(len(sizes)), np.zeros((0, len(sizes)), bool)
        for mask in masks:
            under = regions[mask]
            covered = np.bincount(under, minlength=len(sizes))
            split = np.flatnonzero((covered > 0) & (covered < sizes))
            numbers = np.arange(len(sizes))
            numbers[split] = len(sizes) + np.arange(len(split))
            regions[mask] = numbers[under]
            inside = np.append(covered == sizes, np.ones(len(split), bool))
            sizes = np.append(np.where(covered < sizes, sizes - covered, sizes), covered[split])
            origins = np.append(origins, origins[split])
            added = np.vstack([np.hstack([added, added[:, split]]), inside])
        return type(self)(regions, np.vstack([self.members[:, origins], added]))

    def label_counts(self, labels: np.ndarray, count: int) -> np.ndarray:
        """N×count: each region's pixels of each label from 0 in an h×w map, and of no other."""
        labels = np.where((labels >= 0) & (labels < count), labels, np.int64(count))
        keys = self.regions.astype(np.int64) * (count + 1) + labels
        counts = np.bincount(keys.ravel(), minlength=len(self.sizes) * (count + 1))
        return counts.reshape(-1, count + 1)[:, :count].astype(np.float32)


def overlaps(members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """K×K IoU of segments, none of them empty."""
    inside = members.astype(np.float32)
    shared = (inside * sizes) @ inside.T
    return shared / (shared.diagonal()[:, None] + shared.diagonal() - shared)


def object_overlaps(members: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """K×O IoU of segments with objects, from ``label_counts`` of the background and then those."""
    shared = members @ counts
    unions = shared.sum(axis=1, keepdims=True) + counts.sum(axis=0) - shared
    return (shared / np.maximum(unions, 1))[:, 1:]
