"""A small residual U-Net, with its gradients. Arrays are N×H×W×C, float32.

It starts by folding each 2×2 block into channels, so that all its work is in matrix products wide
enough to fill the processor's vectors.
"""

from collections.abc import Callable, Mapping

import numpy as np

from embr_engine.base.compiled import kernel
from embr_engine.fewshot.pixels.products import Windows

STRIDE = 8  # heights and widths are multiples of this
REACH = 48  # no output depends on a pixel further away
WIDTHS = (16, 32, 48)

Weights = dict[str, np.ndarray]
"""A matrix for each layer, with its biases as its last row."""

Backward = Callable[[np.ndarray], np.ndarray]


def layer_shapes(outputs: int) -> dict[str, tuple[int, int]]:
    fine, middle, coarse = WIDTHS
    sizes = {
        "stem": (9 * 16, fine),
        "fine_in": (9 * fine, fine),
        "middle_down": (4 * fine, middle),
        "middle_in": (9 * middle, middle),
        "coarse_down": (4 * middle, coarse),
        "coarse_in": (9 * coarse, coarse),
        "coarse_out": (9 * coarse, coarse),
        "middle_up": (coarse, 4 * middle),
        "middle_out": (9 * middle, middle),
        "fine_up": (middle, 4 * fine),
        "fine_out": (9 * fine, fine),
        "head": (fine, 4 * outputs),
    }
    return {name: (rows + 1, columns) for name, (rows, columns) in sizes.items()}


def initial_weights(outputs: int, rng: np.random.Generator) -> Weights:
    weights = {}
    for name, shape in layer_shapes(outputs).items():
        spread = {"head": 0.05, "stem": 1.4}.get(name, 0.7) / np.sqrt(shape[0])
        weights[name] = rng.normal(0, spread, shape).astype(np.float32)
        weights[name][-1] = 0
    return weights


class Pass:
    """One run of the network. With ``learns``, ``gradients`` can follow it."""

    def __init__(self, weights: Mapping[str, np.ndarray], learns: bool = False) -> None:
        self._weights, self._learns = weights, learns
        self._backward: dict[str, Backward] = {}
        self._gradients: Weights = {}

    def __call__(self, images: np.ndarray) -> np.ndarray:
        fine = self._block("fine_in", self._stem(_fold(images)))
        middle = self._block("middle_in", self._linear("middle_down", _fold(fine)))
        coarse = self._block("coarse_in", self._linear("coarse_down", _fold(middle)))
        coarse = self._block("coarse_out", coarse)
        middle = self._block("middle_out", middle + _unfold(self._linear("middle_up", coarse)))
        fine = self._block("fine_out", fine + _unfold(self._linear("fine_up", middle)))
        return _unfold(self._linear("head", fine))

    def gradients(self, slope: np.ndarray) -> Weights:
        """Of the weights, given the loss's gradient at the outputs."""
        back = self._backward
        fine = back["fine_out"](back["head"](_fold(slope)))
        middle = back["middle_out"](back["fine_up"](_fold(fine)))
        coarse = back["coarse_in"](back["coarse_out"](back["middle_up"](_fold(middle))))
        middle = back["middle_in"](middle + _unfold(back["coarse_down"](coarse)))
        back["stem"](back["fine_in"](fine + _unfold(back["middle_down"](middle))))
        back.clear()  # its closures refer to this object
        return self._gradients

    def _linear(self, name: str, values: np.ndarray) -> np.ndarray:
        windows, matrix = Windows(values, 1), self._weights[name]

        def backward(slope: np.ndarray) -> np.ndarray:
            self._keep(name, windows, slope)
            return Windows(slope, 1).times(matrix[:-1].T)

        if self._learns:
            self._backward[name] = backward
        return windows.times(matrix[:-1], matrix[-1])

    def _stem(self, values: np.ndarray) -> np.ndarray:
        windows, matrix = Windows(_padded(values), 3), self._weights["stem"]
        result = windows.times(matrix[:-1], matrix[-1])

        def backward(slope: np.ndarray) -> np.ndarray:
            self._keep("stem", windows, _gated(slope, result))
            return slope

        if self._learns:
            self._backward["stem"] = backward
        return _gated(result, result)

    def _block(self, name: str, values: np.ndarray) -> np.ndarray:
        """values + ReLU(3×3 convolution of values)."""
        windows, matrix = Windows(_padded(values), 3), self._weights[name]
        sums, width = windows.times(matrix[:-1], matrix[-1]), values.shape[-1]

        def backward(slope: np.ndarray) -> np.ndarray:
            inner = _gated(slope, sums)
            self._keep(name, windows, inner)
            turned = matrix[:-1].reshape(9, width, width)[::-1].transpose(0, 2, 1)
            passed = Windows(_padded(inner), 3).times(turned.reshape(-1, width))
            passed += slope
            return passed

        if self._learns:
            self._backward[name] = backward
        result = _gated(sums, sums)
        result += values
        return result

    def _keep(self, name: str, windows: Windows, slope: np.ndarray) -> None:
        rows = slope.reshape(-1, slope.shape[-1])
        biases = np.ones(len(rows), rows.dtype) @ rows
        self._gradients[name] = np.concatenate([windows.transposed_times(slope), biases[None]])


def _gated(values: np.ndarray, gates: np.ndarray) -> np.ndarray:
    """The values where the gates are positive, and 0 elsewhere."""
    result = np.empty_like(values)
    _gate(values.ravel(), gates.ravel(), result.ravel())
    return result


@kernel
def _gate(values: np.ndarray, gates: np.ndarray, result: np.ndarray) -> None:
    for index in range(len(result)):
        value = values[index]
        result[index] = value if gates[index] > 0 else 0


def _padded(values: np.ndarray) -> np.ndarray:
    count, height, width, channels = values.shape
    padded = np.empty((count, height + 2, width + 2, channels), values.dtype)
    padded[:, :: height + 1] = padded[:, :, :: width + 1] = 0
    padded[:, 1:-1, 1:-1] = values
    return padded


def _fold(values: np.ndarray) -> np.ndarray:
    count, height, width, channels = values.shape
    blocks = values.reshape(count, height // 2, 2, width // 2, 2 * channels)
    return blocks.transpose(0, 1, 3, 2, 4).reshape(count, height // 2, width // 2, -1)


def _unfold(values: np.ndarray) -> np.ndarray:
    count, height, width, channels = values.shape
    blocks = values.reshape(count, height, width, 2, channels // 2)
    return blocks.transpose(0, 1, 3, 2, 4).reshape(count, 2 * height, 2 * width, -1)
