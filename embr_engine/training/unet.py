"""The layers of a small residual U-Net with three levels. ``unet_pass`` runs it, with numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

WAVES = 3  # along each axis, of the cosines that tell a cell where it is

Weights = dict[str, np.ndarray]
"""A float32 matrix for each layer, with its biases as its last row."""

Shapes = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class UNet:
    """Its first layer, the stem, makes cells of windows of the input."""

    stem_side: int
    stem_step: int
    coarse_blocks: tuple[str, ...]  # their names
    rates_whole: bool = False  # it can also give one number for each image

    def shapes(
        self, channels: int, widths: Sequence[int], outputs: int, has_places: bool = False
    ) -> Shapes:
        """With ``has_places``, the network knows where in its input each cell lies."""
        fine, middle, coarse = widths
        sizes = {
            "stem": (self.stem_side**2 * channels, fine),
            "fine_in": (9 * fine, fine),
            "middle_down": (4 * fine, middle),
            "middle_in": (9 * middle, middle),
            "coarse_down": (4 * middle, coarse),
            **dict.fromkeys(self.coarse_blocks, (9 * coarse, coarse)),
            "middle_up": (coarse, 4 * middle),
            "middle_out": (9 * middle, middle),
            "fine_up": (middle, 4 * fine),
            "fine_out": (9 * fine, fine),
            "head": (fine, outputs),
        }
        if self.rates_whole:
            sizes["head_whole"] = coarse, 1
        if has_places:
            sizes["places"] = 2 * WAVES, middle
        return {name: (rows + 1, columns) for name, (rows, columns) in sizes.items()}


def initial_weights(shapes: Mapping[str, tuple[int, int]], rng: np.random.Generator) -> Weights:
    spreads = {"stem": 1.4, "places": 0.2, "head": 0.05, "head_whole": 0.05}
    weights = {}
    for name, (rows, columns) in shapes.items():
        matrix = rng.normal(0, spreads.get(name, 0.7) / np.sqrt(rows), (rows - 1, columns))
        weights[name] = np.vstack([matrix, np.zeros(columns)], dtype=np.float32)
    return weights
