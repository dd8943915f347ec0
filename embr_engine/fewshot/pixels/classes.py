"""What the labels say of each class: its size, whether it is thin, and the scale to work at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from embr_engine.fewshot.learner import Known
from embr_engine.imaging.pixel_mask import PixelMask

# An object's size is the root of its area. The network sees typical objects within this range.
WORKING_SIZES = (17.0, 22.0)
WORKING_WIDTHS = (2.5, 5.0)  # of thin things, and of the limbs of others
MIN_THIN_LENGTH = 15  # in widths
MAX_SCALE = 1.8
MAX_ENLARGED_PIXELS = 12_000_000
MAX_WORKING_PIXELS = 50_000_000
MAX_MEASURED = 200


@dataclass(frozen=True, eq=False)
class Classes:
    names: tuple[str, ...]
    is_thin: np.ndarray
    log_sizes: np.ndarray  # each class's median, in the photos' own pixels
    spreads: np.ndarray  # of the logarithms of its sizes
    scale: float  # the working scale of a photo whose objects have those sizes

    def scale_for(self, sizes: np.ndarray, numbers: np.ndarray, shape: tuple[int, ...]) -> float:
        """The working scale of a photo with objects of these sizes and classes."""
        ratios = (np.log(sizes) - self.log_sizes[numbers])[~self.is_thin[numbers]]
        # A few objects say little of the magnification.
        shift = np.median(ratios) * len(ratios) / (len(ratios) + 0.5) if len(ratios) else 0
        return min(self.scale * math.exp(-shift), max_scale(shape))


def max_scale(shape: tuple[int, ...]) -> float:
    """The maps take about 20 bytes a pixel, which these limits bound."""
    pixels = shape[0] * shape[1]
    enlarged = min(max(math.sqrt(MAX_ENLARGED_PIXELS / pixels), 1), MAX_SCALE)
    return min(enlarged, math.sqrt(MAX_WORKING_PIXELS / pixels))


def describe_classes(objects: Sequence[Known]) -> Classes:
    names = tuple(sorted({known.label for known in objects}))
    rows = []
    for name in names:
        masks = [known.mask for known in objects if known.label == name]
        masks = masks[:: -(-len(masks) // MAX_MEASURED)]
        areas, widths = np.array([(mask.area, mean_width(mask)) for mask in masks]).T
        is_thin = areas[areas / widths**2 >= MIN_THIN_LENGTH].sum() > areas.sum() / 2
        size, width = math.sqrt(np.median(areas)), float(np.median(widths))
        if is_thin:
            scale = np.clip(width, *WORKING_WIDTHS) / width
        else:
            scale = max(np.clip(size, *WORKING_SIZES) / size, min(WORKING_WIDTHS[1] / width, 1))
        rows.append((is_thin, math.log(size), max(np.log(areas).std() / 2, 0.2), scale))
    is_thin, log_sizes, spreads, scales = np.array(rows, float).T
    # The class that needs the finest scale is never shrunk to less than half of it.
    scale = max(math.exp(np.log(scales).mean()), scales.max() / 2)
    return Classes(names, is_thin > 0, log_sizes, spreads, float(scale))


def mean_width(mask: PixelMask) -> float:
    """A band's width is four times the mean distance of its points from the edge."""
    crop = np.pad(mask.crop(), 1)
    return float(4 * (ndimage.distance_transform_edt(crop)[crop].mean() - 0.5))
