"""What the labels say of each class: its size, whether it is thin, and the scale to work at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.learner import Known
from embr_engine.imaging.pixel_mask import PixelMask

# An object's size is the root of its area. The network sees typical objects within this range.
WORKING_SIZES = (18.0, 20.0)
WORKING_WIDTHS = (1.7, 5.0)  # of thin things, and of the limbs of others
MIN_THIN_LENGTH = 15  # in widths
MAX_SCALE = 1.8
MAX_ENLARGED_PIXELS = 12_000_000
MAX_WORKING_PIXELS = 50_000_000
MAX_MEASURED = 200


@dataclass(frozen=True, eq=False)
class Classes:
    names: tuple[str, ...]
    is_thin: np.ndarray
    log_sizes: np.ndarray  # each class's typical one, in the photos' own pixels
    spreads: np.ndarray  # of the logarithms of its sizes within a photo
    scale: float  # the working scale of a photo whose objects have those sizes

    def scale_for(self, sizes: np.ndarray, numbers: np.ndarray, shape: tuple[int, ...]) -> float:
        """The working scale of a photo with objects of these sizes and classes."""
        shift = _magnification((np.log(sizes) - self.log_sizes[numbers])[~self.is_thin[numbers]])
        return min(self.scale * math.exp(-shift), max_scale(shape))


def _magnification(ratios: np.ndarray) -> float:
    """Its log, from those of objects' sizes against their classes'. A few objects say little."""
    return _typical(ratios) * len(ratios) / (len(ratios) + 0.5) if len(ratios) else 0


def _typical(log_sizes: np.ndarray) -> float:
    """Their median by size, which changes little if specks are missed or added."""
    weights = np.exp(np.minimum(log_sizes, np.median(log_sizes) + 0.7))
    return float(np.quantile(log_sizes, 0.5, weights=weights, method="inverted_cdf"))


def max_scale(shape: tuple[int, ...]) -> float:
    """The maps take about 20 bytes a pixel, which these limits bound."""
    pixels = shape[0] * shape[1]
    enlarged = min(max(math.sqrt(MAX_ENLARGED_PIXELS / pixels), 1), MAX_SCALE)
    return min(enlarged, math.sqrt(MAX_WORKING_PIXELS / pixels))


def describe_classes(*photos: Sequence[Known]) -> Classes:
    objects = [known for photo in photos for known in photo]
    names, numbers = np.unique([known.label for known in objects], return_inverse=True)
    logs, rows = np.log([known.mask.area for known in objects]) / 2, []
    for number in range(len(names)):
        own = np.flatnonzero(numbers == number)
        masks = [objects[index].mask for index in own[:: -(-len(own) // MAX_MEASURED)]]
        areas, widths = np.array([(mask.area, mean_width(mask)) for mask in masks]).T
        is_thin = areas[areas / widths**2 >= MIN_THIN_LENGTH].sum() > areas.sum() / 2
        size, width = math.exp(_typical(logs[own])), float(np.median(widths))
        if is_thin:
            scale = np.clip(width, *WORKING_WIDTHS) / width
        else:
            scale = max(np.clip(size, *WORKING_SIZES) / size, min(WORKING_WIDTHS[1] / width, 1))
        rows.append((is_thin, math.log(size), scale))
    is_thin, log_sizes, scales = np.array(rows, float).T
    ratios = np.split(logs - log_sizes[numbers], np.cumsum([len(photo) for photo in photos]))
    misfits = np.concatenate([part - _magnification(part) for part in ratios])
    spreads = np.sqrt(np.bincount(numbers, misfits**2) / np.bincount(numbers)).clip(0.2)
    # The class that needs the finest scale is never shrunk to less than half of it.
    scale = max(math.exp(np.log(scales).mean()), scales.max() / 2)
    return Classes(tuple(names.tolist()), is_thin > 0, log_sizes, spreads, float(scale))


def mean_width(mask: PixelMask) -> float:
    """A band's width is four times the mean distance of its points from the edge."""
    crop = np.pad(mask.crop(), 1)
    return float(4 * (ndimage.distance_transform_edt(crop)[crop].mean() - 0.5))
