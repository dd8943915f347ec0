"""Random changes of light, colour, focus and grain."""

import numpy as np
from scipy import ndimage

MOTTLE = 0.25


class Lighting:
    def __init__(self, side: int, rng: np.random.Generator) -> None:
        """For pictures of at most ``side`` pixels each way."""
        self._rng, shape = rng, (side + 256, side + 256)
        noise = rng.standard_normal((*shape, 3), np.float32)
        self._noise = 0.9 * noise[..., :1] + 0.4 * noise
        waves = ndimage.gaussian_filter(rng.standard_normal(shape), 14, mode="wrap")
        self._waves = (waves / waves.std()).astype(np.float32)[..., None]
        mottle = ndimage.gaussian_filter(rng.standard_normal(shape), 1.3, mode="wrap")
        self._mottle = (mottle / mottle.std()).astype(np.float32)[..., None]

    def __call__(self, pixels: np.ndarray, has_objects: bool = True) -> np.ndarray:
        rng = self._rng

        def crop(field: np.ndarray) -> np.ndarray:
            top, left = rng.integers(256, size=2)
            return field[top : top + pixels.shape[0], left : left + pixels.shape[1]]

        if rng.random() < 0.4:
            pixels = pixels * np.exp(rng.uniform(0, MOTTLE) * crop(self._mottle))
        if rng.random() < 0.25:
            blur = rng.uniform(0.4, 1.2)
            pixels = ndimage.gaussian_filter(pixels, (blur, blur, 0), truncate=2.5)
        gain = np.exp(rng.normal(0, 0.35) + (0 if has_objects else rng.uniform(0, 0.5)))
        colours = gain * (np.eye(3) + rng.normal(0, 0.12, (3, 3)))
        pixels = pixels @ colours.astype(np.float32)
        pixels *= np.exp(rng.uniform(0, 0.35) * crop(self._waves))
        pixels += rng.uniform(0, 0.05) * crop(self._waves)
        offset = rng.normal(0, 0.04 if has_objects else 0.12) + rng.normal(0, 0.015, 3)
        pixels += offset.astype(np.float32)
        # A photo of nothing is stretched until its grain shows.
        grain = 0.14 * rng.random() ** 4 if has_objects else 0.2 * rng.random() ** 1.5
        return pixels + grain * crop(self._noise)
