"""Running a U-Net, and its gradients. Arrays are N×H×W×C, float32."""

from collections.abc import Callable, Mapping

import numpy as np

from embr_engine.base.compiled import kernel
from embr_engine.training.products import Windows
from embr_engine.training.unet import WAVES, UNet, Weights

Backward = Callable[[np.ndarray], np.ndarray]


class Pass:
    """One run of a network. With ``learns``, ``gradients`` can follow it."""

    def __init__(self, net: UNet, weights: Mapping[str, np.ndarray], learns: bool = False) -> None:
        self._net, self._weights, self._learns = net, weights, learns
        self._backward: dict[str, Backward] = {}
        self._gradients: Weights = {}

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """The outputs of each cell. Heights and widths are multiples of four cells."""
        fine = self._block("fine_in", self._stem(images))
        middle = self._linear("middle_down", fold(fine))
        if "places" in self._weights:
            middle += self._linear("places", _waves(*middle.shape[1:3])[None])
        middle = self._block("middle_in", middle)
        self._coarse = self._linear("coarse_down", fold(middle))
        for name in self._net.coarse_blocks:
            self._coarse = self._block(name, self._coarse)
        middle = self._block("middle_out", middle + unfold(self._linear("middle_up", self._coarse)))
        fine = self._block("fine_out", fine + unfold(self._linear("fine_up", middle)))
        return self._linear("head", fine)

    def whole(self) -> np.ndarray:
        """One number for each of the images that it was run on."""
        return self._linear("head_whole", self._coarse).mean(axis=(1, 2, 3))

    def gradients(self, of_cells: np.ndarray, of_whole: np.ndarray | None = None) -> Weights:
        """Of the weights that were used, given the loss's gradients at the outputs."""
        back, self._backward = self._backward, {}  # its closures refer to this object
        fine = back["fine_out"](back["head"](of_cells))
        middle = back["middle_out"](back["fine_up"](fold(fine)))
        coarse = back["middle_up"](fold(middle))
        if of_whole is not None:
            share = np.ones_like(coarse[..., :1]) / coarse[0, ..., 0].size
            coarse += back["head_whole"](share * of_whole[:, None, None, None])
        for name in reversed(self._net.coarse_blocks):
            coarse = back[name](coarse)
        middle = back["middle_in"](middle + unfold(back["coarse_down"](coarse)))
        if "places" in back:
            back["places"](middle.sum(axis=0, keepdims=True))
        back["stem"](back["fine_in"](fine + unfold(back["middle_down"](middle))))
        return self._gradients

    def _linear(self, name: str, values: np.ndarray) -> np.ndarray:
        windows, matrix = Windows(values, 1), self._weights[name]

        def backward(slope: np.ndarray) -> np.ndarray:
            self._keep(name, windows, slope)
            return Windows(slope, 1).times(matrix[:-1].T)

        if self._learns:
            self._backward[name] = backward
        return windows.times(matrix[:-1], matrix[-1])

    def _stem(self, images: np.ndarray) -> np.ndarray:
        side, step, matrix = self._net.stem_side, self._net.stem_step, self._weights["stem"]
        windows = Windows(_padded(images, (side - step) // 2), side, step)
        sums = windows.times(matrix[:-1], matrix[-1])

        def backward(slope: np.ndarray) -> np.ndarray:
            self._keep("stem", windows, _gated(slope, sums))
            return slope

        if self._learns:
            self._backward["stem"] = backward
        return _gated(sums, sums)

    def _block(self, name: str, values: np.ndarray) -> np.ndarray:
        """values + ReLU(3×3 convolution of values)."""
        windows, matrix = Windows(_padded(values, 1), 3), self._weights[name]
        sums, width = windows.times(matrix[:-1], matrix[-1]), values.shape[-1]

        def backward(slope: np.ndarray) -> np.ndarray:
            inner = _gated(slope, sums)
            self._keep(name, windows, inner)
            turned = matrix[:-1].reshape(9, width, width)[::-1].transpose(0, 2, 1)
            passed = Windows(_padded(inner, 1), 3).times(turned.reshape(-1, width))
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
        gradient = windows.transposed_times(slope), biases[None]
        self._gradients[name] = np.concatenate(gradient, dtype=np.float32)


def fold(values: np.ndarray) -> np.ndarray:
    """Each 2×2 block becomes one cell of four times the channels."""
    count, height, width, _ = values.shape
    pairs = values.reshape(count, height // 2, 2, width // 2, -1)
    return pairs.swapaxes(2, 3).reshape(count, height // 2, width // 2, -1)


def unfold(values: np.ndarray) -> np.ndarray:
    count, height, width, _ = values.shape
    pairs = values.reshape(count, height, width, 2, -1)
    return pairs.swapaxes(2, 3).reshape(count, 2 * height, 2 * width, -1)


def _gated(values: np.ndarray, gates: np.ndarray) -> np.ndarray:
    """The values where the gates are positive, and 0 elsewhere."""
    result = np.empty(values.shape, np.float32)
    _gate(values.ravel(), gates.ravel(), result.ravel())
    return result


@kernel
def _gate(values: np.ndarray, gates: np.ndarray, result: np.ndarray) -> None:
    for index in range(len(result)):
        value = values[index]
        result[index] = value if gates[index] > 0 else 0


def _padded(values: np.ndarray, rim: int) -> np.ndarray:
    count, height, width, channels = values.shape
    padded = np.empty((count, height + 2 * rim, width + 2 * rim, channels), np.float32)
    padded[:, :rim] = padded[:, -rim:] = padded[:, :, :rim] = padded[:, :, -rim:] = 0
    padded[:, rim:-rim, rim:-rim] = values
    return padded


def _waves(rows: int, columns: int) -> np.ndarray:
    shares = (np.indices((rows, columns)).transpose(1, 2, 0) + 0.5) / (rows, columns)
    return np.cos(np.pi * shares[..., None] * np.arange(1, WAVES + 1)).reshape(rows, columns, -1)
