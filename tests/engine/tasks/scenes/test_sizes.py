import numpy as np
import pytest
from scipy import ndimage

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.tasks.scenes.proposals import enlarged, enlarged_mask


@pytest.mark.parametrize("seed", range(20))
def test_a_mask_enlarged_by_its_runs_is_the_one_enlarged_by_its_pixels(seed):
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=(23, 31)), seed % 4)
    mask = field > [0, field.std(), -np.inf, np.inf, 0][seed % 5]
    shape = tuple(random.integers(31, 200, 2).tolist())
    made = enlarged_mask(mask, shape)
    pixels = made.to_array(shape)
    assert made == PixelMask.from_array(pixels)
    assert (pixels != enlarged(mask.view(np.uint8), shape)).mean() < 0.005  # ties, and rounding
