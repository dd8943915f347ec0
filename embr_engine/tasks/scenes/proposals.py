"""Overlapping figure-ground segments of a photo, each a union of the same small regions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.imaging.pixel_mask import PixelMask, compress_runs
from embr_engine.imaging.resample import Shape, cells_at_centres, shrink_photo, working_shape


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


def at_working_size(image: np.ndarray) -> np.ndarray:
    return shrink_photo(image, working_shape(image.shape[:2]))


@lru_cache(maxsize=1024)  # every edit asks again for all the earlier ones
def shrunk(mask: PixelMask, photo: Shape, working: Shape) -> PixelMask:
    """Each working pixel takes the value at its centre."""
    if photo == working:
        return mask
    centres = [cells_at_centres(few, many) for many, few in zip(photo, working, strict=True)]
    (top, bottom), (left, right) = (
        np.searchsorted(line, (part.start, part.stop)).tolist()
        for line, part in zip(centres, mask.window, strict=True)
    )
    rows, columns = centres[0][top:bottom] - mask.top, centres[1][left:right] - mask.left
    return PixelMask.from_array(mask.crop()[np.ix_(rows, columns)], left, top)


def enlarged(labels: np.ndarray, shape: Shape) -> np.ndarray:
    """An h×w uint8 map at a larger size, without stair steps."""
    if labels.shape == shape:
        return labels.copy()
    result = np.zeros(shape, np.uint8)
    strongest = np.zeros(shape, np.uint8)
    scales = np.divide(shape, labels.shape)
    for label, window in enumerate(ndimage.find_objects(labels + np.int16(1))):
        if window is not None:
            ends = np.array([[part.start - 1, part.stop + 1] for part in window]).T
            (top, left), (bottom, right) = np.rint(ends * scales).astype(int).clip(0, shape)
            box = np.array([left, top, right, bottom]) / np.tile(scales[::-1], 2)
            box = np.minimum(box, labels.shape[::-1] * 2)  # rounding may pass the edge
            sheet = Image.fromarray((labels == label) * np.uint8(255))
            size = right - left, bottom - top
            shares = np.asarray(sheet.resize(size, Image.Resampling.BILINEAR, tuple(box)))
            place = np.s_[top:bottom, left:right]
            np.copyto(result[place], np.uint8(label), where=shares > strongest[place])
            np.maximum(strongest[place], shares, out=strongest[place])
    return result


def enlarged_mask(mask: np.ndarray, shape: Shape) -> PixelMask:
    """As ``enlarged`` would make it, at a cost that follows the photo's width, not its area.

    It is widened first. Each column's runs then begin and end where its values cross the middle.
    """
    if mask.shape == shape:
        return PixelMask.from_array(mask)
    (height, width), count = shape, len(mask)
    sheet = Image.fromarray(np.ascontiguousarray(mask.T) * np.uint8(255))
    shares = np.asarray(sheet.resize((count, width), Image.Resampling.BILINEAR))
    crossings = np.flatnonzero(np.diff(shares > 127, prepend=False, append=False))
    columns, cells = np.divmod(crossings, count + 1)
    before, after = (shares[columns, (cells + n).clip(0, count - 1)] - 127.5 for n in (-1, 0))
    between = np.divide(before, before - after, out=np.full(len(cells), 0.5), where=before != after)
    rows = np.ceil((cells - 0.5 + between) * height / count - 0.5).astype(int)
    # Two crossings within one pixel cancel out.
    is_run = np.repeat(rows[::2] < rows[1::2], 2)
    if not is_run.any():
        return PixelMask()
    rows, columns = rows[is_run], columns[is_run]
    top, left = int(rows.min()), int(columns[0])
    tall, wide = int(rows.max()) - top, int(columns[-1]) + 1 - left
    places, repeats = np.unique((columns - left) * tall + rows - top, return_counts=True)
    runs = np.diff(places[(repeats == 1) & (places < tall * wide)], prepend=0, append=tall * wide)
    counts = compress_runs(runs, (tall, wide))
    return PixelMask(left=left, top=top, width=wide, height=tall, counts=counts)
