import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from embr_engine.fewshot.pixels.network import NETWORK as OF_PIXELS
from embr_engine.tasks.poses.learned.network import NETWORK as OF_POSES
from embr_engine.training.products import Windows
from embr_engine.training.unet import initial_weights
from embr_engine.training.unet_pass import Pass


@pytest.mark.parametrize(
    ("shape", "side", "step", "width"),
    [((1, 1, 1, 1), 1, 1, 1), ((2, 9, 18, 20), 3, 1, 32), ((3, 21, 16, 3), 8, 4, 20)],
)
def test_products_of_windows_are_those_of_their_copies(shape, side, step, width):
    rng = np.random.default_rng(0)
    images, biases = rng.normal(size=shape), rng.normal(size=width)
    copies = sliding_window_view(images, (side, side, shape[3]), (1, 2, 3))[:, ::step, ::step]
    copies = copies.reshape(*copies.shape[:3], -1)
    matrix, windows = rng.normal(size=(copies.shape[3], width)), Windows(images, side, step)
    result = windows.times(matrix, biases)
    np.testing.assert_allclose(result, copies @ matrix + biases, atol=1e-3)
    wanted = np.einsum("nyxk,nyxc->kc", copies, result)
    np.testing.assert_allclose(windows.transposed_times(result), wanted, 1e-4, 1e-2)
    with pytest.raises(ValueError, match="cannot multiply"):
        windows.times(matrix[1:])


@pytest.mark.parametrize("net", [OF_PIXELS, OF_POSES])
def test_gradients_equal_finite_differences(net):
    rng = np.random.default_rng(0)
    weights = initial_weights(net.shapes(3, (3, 4, 5), 2, has_places=net.rates_whole), rng)
    images = rng.standard_normal((2, 4 * net.stem_step, 8 * net.stem_step, 3), np.float32)
    of_cells = rng.standard_normal((2, 4, 8, 2), np.float32)
    of_whole = np.float32([2, -3]) if net.rates_whole else None

    def loss(run):
        return (run(images) * of_cells).sum() + (run.whole() @ of_whole if net.rates_whole else 0)

    loss(run := Pass(net, weights, learns=True))
    gradients = run.gradients(of_cells, of_whole)
    assert gradients.keys() == weights.keys()
    for name, gradient in gradients.items():
        step = 3e-4 * gradient / np.linalg.norm(gradient)
        ends = [loss(Pass(net, weights | {name: weights[name] + way * step})) for way in (1, -1)]
        assert (ends[0] - ends[1]) / 2 == pytest.approx((gradient * step).sum(), 0.01)
