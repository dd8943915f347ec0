import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from embr_engine.imaging.pixel_mask import PixelMask, compress_runs, parse_runs


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_run_lengths_agree_with_pycocotools(small):
    for mask in (small, small.repeat(37, axis=0).repeat(41, axis=1)):
        counts = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
        stored = PixelMask.from_array(mask)
        assert PixelMask.from_runs(parse_runs(counts), mask.shape) == stored
        assert compress_runs(stored.to_runs(mask.shape), mask.shape) == counts
        assert np.array_equal(stored.to_array(mask.shape), mask) and stored.area == mask.sum()
