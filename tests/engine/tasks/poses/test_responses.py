import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from embr_engine.tasks.poses.responses import FilterBank


@pytest.mark.parametrize("side", range(1, 10))
@pytest.mark.parametrize("size", [(1, 1), (7, 3), (30, 700), (2, 2100)])
def test_responses_are_plain_correlations(side, size):
    rng = np.random.default_rng(side)
    features = rng.random((size[0] + side - 1, size[1] + side - 1, 2), np.float32)
    filters = rng.standard_normal((2, 3, side, side, 2), np.float32)
    windows = sliding_window_view(features.astype(float), (side, side), axis=(0, 1))
    found = FilterBank(filters).responses(features)
    assert found.dtype == np.float32 and found.flags.c_contiguous
    np.testing.assert_allclose(found, np.einsum("yxcij,ptijc->ptyx", windows, filters), atol=1e-4)
