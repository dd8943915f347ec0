"""A residual U-Net on cells of 4×4 pixels, in NumPy, with its gradients. Arrays are N×H×W×C."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

CELL = 4  # pixels
STRIDE = 16  # heights and widths are multiples of this

Weights = dict[str, np.ndarray]
"""A float32 matrix for each layer, with its biases as its last row."""

Backward = Callable[[np.ndarray], np.ndarray]

_STEM_SIDE = 8
_WAVES = 3  # along each axis, of the cosines that tell a cell where it is


def layer_shapes(
    channels: int, widths: Sequence[int], outputs: int, has_places: bool
) -> dict[str, tuple[int, int]]:
    """With ``has_places``, the network knows where in its input each cell lies."""
    fine, middle, coarse = widths
    sizes = {
        "stem": (_STEM_SIDE**2 * channels, fine),
        "fine_in": (9 * fine, fine),
        "middle_down": (4 * fine, middle),
        "middle_in": (9 * middle, middle),
        "coarse_down": (4 * middle, coarse),
        **{f"coarse_{number}": (9 * coarse, coarse) for number in range(3)},
        "middle_up": (coarse, 4 * middle),
        "middle_out": (9 * middle, middle),
        "fine_up": (middle, 4 * fine),
        "fine_out": (9 * fine, fine),
        "head": (fine, outputs),
        "head_whole": (coarse, 1),
    }
    if has_places:
        sizes["places"] = 2 * _WAVES, middle
    return {name: (rows + 1, columns) for name, (rows, columns) in sizes.items()}


def initial_weights(shapes: Mapping[str, tuple[int, int]], rng: np.random.Generator) -> Weights:
    spreads = {"stem": 1.4, "places": 0.2, "head": 0.05, "head_whole": 0.05}
    weights = {}
    for name, (rows, columns) in shapes.items():
        matrix = rng.normal(0, spreads.get(name, 0.7) / np.sqrt(rows), (rows - 1, columns))
        weights[name] = np.vstack([matrix, np.zeros(columns)], dtype=np.float32)
    return weights


class Run:
    """One pass through the network. With ``learns``, ``gradients`` can follow it."""

    def __init__(self, weights: Mapping[str, np.ndarray], learns: bool = False) -> None:
        self._weights, self._learns = weights, learns
        self._back: dict[str, Backward] = {}
        self._gradients: Weights = {}

    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs of each cell, and one number for each image as a whole."""
        fine = self._block("fine_in", self._stem(images))
        middle = self._linear("middle_down", fold(fine))
        if "places" in self._weights:
            middle += self._linear("places", _waves(*middle.shape[1:3]).astype(middle.dtype))
        middle = self._block("middle_in", middle)
        coarse = self._linear("coarse_down", fold(middle))
        for number in range(3):
            coarse = self._block(f"coarse_{number}", coarse)
        middle = self._block("middle_out", middle + unfold(self._linear("middle_up", coarse)))
        fine = self._block("fine_out", fine + unfold(self._linear("fine_up", middle)))
        whole = self._linear("head_whole", coarse).mean(axis=(1, 2, 3))
        return self._linear("head", fine), whole

    def gradients(self, of_cells: np.ndarray, of_whole: np.ndarray) -> Weights:
        """Of the weights, given the loss's gradients at the two outputs."""
        back, self._back = self._back, {}
        fine = back["fine_out"](back["head"](of_cells))
        middle = back["middle_out"](back["fine_up"](fold(fine)))
        coarse = back["middle_up"](fold(middle))
        share = np.ones_like(coarse[..., :1]) / coarse[0, ..., 0].size
        coarse += back["head_whole"](share * of_whole[:, None, None, None])
        for number in reversed(range(3)):
            coarse = back[f"coarse_{number}"](coarse)
        middle = back["middle_in"](middle + unfold(back["coarse_down"](coarse)))
        if "places" in back:
            back["places"](middle.sum(axis=0))
        back["stem"](back["fine_in"](fine + unfold(back["middle_down"](middle))))
        return self._gradients

    def _linear(self, name: str, values: np.ndarray) -> np.ndarray:
        def backward(slope: np.ndarray) -> np.ndarray:
            self._keep(name, _flat(values).T @ _flat(slope), slope)
            return (_flat(slope) @ self._weights[name][:-1].T).reshape(values.shape)

        if self._learns:
            self._back[name] = backward
        return self._affine(name, values)

    def _stem(self, images: np.ndarray) -> np.ndarray:
        patches = _patches(images, _STEM_SIDE, CELL)
        result = self._affine("stem", patches).clip(0)

        def backward(slope: np.ndarray) -> np.ndarray:
            slope = slope * (result > 0)
            self._keep("stem", _flat(patches).T @ _flat(slope), slope)
            return slope

        if self._learns:
            self._back["stem"] = backward
        return result

    def _block(self, name: str, values: np.ndarray) -> np.ndarray:
        """values + ReLU(3×3 convolution of values). Image by image, to stay in the cache."""
        matrix, width = self._weights[name], values.shape[-1]
        result = np.empty_like(values)
        groups = _groups(values)
        for some in groups:
            np.matmul(_flat(_patches(values[some], 3, 1)), matrix[:-1], out=_flat(result[some]))
        result += matrix[-1]
        if self._learns:
            is_active = result > 0

            def backward(slope: np.ndarray) -> np.ndarray:
                # The slope's patches serve both products, with the kernel turned round.
                inner, passed = slope * is_active, np.empty_like(slope)
                turned = matrix[:-1].reshape(9, width, width)[::-1].swapaxes(1, 2)
                turned, total = _flat(turned), np.zeros((9 * width, width), slope.dtype)
                for some in groups:
                    patches = _flat(_patches(inner[some], 3, 1))
                    total += patches.T @ _flat(values[some])
                    np.matmul(patches, turned, out=_flat(passed[some]))
                self._keep(name, _flat(total.reshape(9, width, width)[::-1].swapaxes(1, 2)), inner)
                passed += slope
                return passed

            self._back[name] = backward
        np.maximum(result, 0, out=result)
        result += values
        return result

    def _affine(self, name: str, values: np.ndarray) -> np.ndarray:
        result = _flat(values) @ self._weights[name][:-1]
        result += self._weights[name][-1]
        return result.reshape(*values.shape[:-1], -1)

    def _keep(self, name: str, gradient: np.ndarray, slope: np.ndarray) -> None:
        slopes = _flat(slope)
        self._gradients[name] = np.vstack([gradient, np.ones_like(slopes[:, 0]) @ slopes])


def fold(values: np.ndarray) -> np.ndarray:
    """Each 2×2 block becomes one cell of four times the channels."""
    count, height, width, _ = values.shape
    pairs = values.reshape(count, height // 2, 2, width // 2, -1)
    return pairs.swapaxes(2, 3).reshape(count, height // 2, width // 2, -1)


def unfold(values: np.ndarray) -> np.ndarray:
    count, height, width, _ = values.shape
    pairs = values.reshape(count, height, width, 2, -1)
    return pairs.swapaxes(2, 3).reshape(count, 2 * height, 2 * width, -1)


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, values.shape[-1])


def _groups(values: np.ndarray) -> list[slice]:
    step = max(20_000 // values[0].size, 1)
    return [slice(first, first + step) for first in range(0, len(values), step)]


def _patches(values: np.ndarray, side: int, step: int) -> np.ndarray:
    count, height, width, channels = values.shape
    rim = (side - step) // 2
    padded = np.zeros((count, height + 2 * rim, width + 2 * rim, channels), values.dtype)
    padded[:, rim:-rim, rim:-rim] = values
    image, row, column, item = padded.strides
    shape = count, height // step, width // step, side, side * channels
    patches = as_strided(padded, shape, (image, step * row, step * column, row, item))
    return patches.reshape(*shape[:3], -1)


def _waves(rows: int, columns: int) -> np.ndarray:
    shares = (np.indices((rows, columns)).transpose(1, 2, 0) + 0.5) / (rows, columns)
    return np.cos(np.pi * shares[..., None] * np.arange(1, _WAVES + 1)).reshape(rows, columns, -1)
