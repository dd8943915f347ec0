"""All that is computed once for a photo, before any stroke."""

from dataclasses import dataclass

import numpy as np
from skimage.color import rgb2lab
from skimage.segmentation import slic

from embr_engine.scribble.model import ScribbleModel
from embr_engine.scribble.regions import Regions, describe_regions
from embr_engine.scribble.resample import Shape, shape_within_area, shrink_photo

WORKING_PIXELS = 200_000


@dataclass(frozen=True, eq=False)
class PreparedPhoto:
    image: np.ndarray
    model: ScribbleModel
    superpixels: Regions
    colours: np.ndarray

    @property
    def shape(self) -> Shape:
        return self.image.shape[0], self.image.shape[1]


def prepare_photo(image: np.ndarray, model: ScribbleModel = ScribbleModel()) -> PreparedPhoto:  # noqa: B008
    small = shrink_photo(image, shape_within_area(image.shape[:2], WORKING_PIXELS))
    labels = slic(small, model.superpixels, max_num_iter=4, start_label=0)
    regions = describe_regions(labels)
    return PreparedPhoto(image, model, regions, regions.means(rgb2lab(small).transpose(2, 0, 1)))
