"""A small residual U-Net in NumPy, with its gradients. Arrays are N×H×W×C, float32.

It starts by folding each 2×2 block into channels, so that all its work is in matrix products wide
enough for BLAS to do well.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.lib.stride_tricks import as_strided

STRIDE = 8  # heights and widths are multiples of this
REACH = 48  # no output depends on a pixel further away
WIDTHS = (24, 32, 48)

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
        def backward(slope: np.ndarray) -> np.ndarray:
            self._keep(name, _rows(values).T @ _rows(slope), slope)
            return (_rows(slope) @ self._weights[name][:-1].T).reshape(values.shape)

        if self._learns:
            self._backward[name] = backward
        return self._product(name, values)

    def _stem(self, values: np.ndarray) -> np.ndarray:
        windows = _windows(values)
        result = np.maximum(self._product("stem", windows), 0)

        def backward(slope: np.ndarray) -> np.ndarray:
            slope = slope * (result > 0)
            self._keep("stem", _rows(windows).T @ _rows(slope), slope)
            return slope

        if self._learns:
            self._backward["stem"] = backward
        return result

    def _block(self, name: str, values: np.ndarray) -> np.ndarray:
        """values + ReLU(3×3 convolution of values)."""
        result = self._convolved(name, values)
        np.maximum(result, 0, out=result)
        if self._learns:
            is_active, width = result > 0, values.shape[-1]

            def backward(slope: np.ndarray) -> np.ndarray:
                # The windows of the slope serve both products, with the kernel turned round.
                inner = slope * is_active
                windows = _rows(_windows(inner))
                turned = (_rows(values).T @ windows).reshape(width, 9, width)[:, ::-1]
                self._keep(name, turned.transpose(1, 0, 2).reshape(-1, width), inner)
                kernel = self._weights[name][:-1].reshape(9, width, width)[::-1]
                passed = windows @ kernel.transpose(0, 2, 1).reshape(-1, width)
                return slope + passed.reshape(slope.shape)

            self._backward[name] = backward
        result += values
        return result

    def _convolved(self, name: str, values: np.ndarray) -> np.ndarray:
        """In bands whose windows stay in the processor's cache."""
        windows, result = _window_view(values), np.empty_like(values)
        count, height, width, _ = values.shape
        step = max(4096 // (count * width), 1)
        for top in range(0, height, step):
            band = windows[:, top : top + step]
            result[:, top : top + step] = self._product(name, band.reshape(*band.shape[:3], -1))
        return result

    def _product(self, name: str, values: np.ndarray) -> np.ndarray:
        result = _rows(values) @ self._weights[name][:-1]
        result += self._weights[name][-1]
        return result.reshape(*values.shape[:-1], -1)

    def _keep(self, name: str, gradient: np.ndarray, slope: np.ndarray) -> None:
        rows = _rows(slope)
        self._gradients[name] = np.vstack([gradient, np.ones(len(rows), rows.dtype) @ rows])


def _rows(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, values.shape[-1])


def _window_view(values: np.ndarray) -> np.ndarray:
    count, height, width, channels = values.shape
    padded = np.zeros((count, height + 2, width + 2, channels), values.dtype)
    padded[:, 1:-1, 1:-1] = values
    steps = padded.strides
    shape = count, height, width, 3, 3 * channels
    return as_strided(padded, shape, (*steps[:3], steps[1], steps[3]), writeable=False)


def _windows(values: np.ndarray) -> np.ndarray:
    return _window_view(values).reshape(*values.shape[:3], -1)


def _fold(values: np.ndarray) -> np.ndarray:
    count, height, width, channels = values.shape
    blocks = values.reshape(count, height // 2, 2, width // 2, 2 * channels)
    return blocks.transpose(0, 1, 3, 2, 4).reshape(count, height // 2, width // 2, -1)


def _unfold(values: np.ndarray) -> np.ndarray:
    count, height, width, channels = values.shape
    blocks = values.reshape(count, height, width, 2, channels // 2)
    return blocks.transpose(0, 1, 3, 2, 4).reshape(count, 2 * height, 2 * width, -1)
