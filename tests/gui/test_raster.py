import numpy as np
import pytest

from embr_gui.canvas.raster import Raster
from embr_gui.canvas.view import View


@pytest.mark.parametrize("axis", ["x", "y"])
@pytest.mark.parametrize("ratio", [1, 2])
def test_an_enlarged_mask_slides_out_of_sight_pixel_by_pixel(axis, ratio):
    mask = Raster(np.ones((5, 5), bool))
    for place in np.arange(-20, 40, 0.5):
        sampled = mask.sample(View(30, 30, ratio, 5, 5, zoom=2, **{axis: place}))
        if -9 < place < 29:
            assert sampled[0].any()
        elif not -17 < place < 37:
            assert sampled is None
