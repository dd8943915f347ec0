"""Random changes of light, colour, focus and grain."""

import numpy as np
from scipy import ndimage

from embr_engine.base.compiled import exact_kernel

MOTTLE = 0.25
SLACK = 256  # pixels by which the random fields exceed a picture


class Lighting:
    def __init__(self, side: int, rng: np.random.Generator) -> None:
        """For pictures of at most ``side`` pixels each way."""
        self._rng, shape = rng, (side + SLACK, side + SLACK)
        noise = rng.standard_normal((*shape, 3), np.float32)
        self._noise = 0.9 * noise[..., :1] + 0.4 * noise
        self._waves, self._mottle = (_smooth_field(shape, blur, rng) for blur in (14, 1.3))

    def __call__(self, pixels: np.ndarray, has_objects: bool = True) -> np.ndarray:
        rng = self._rng
        corners = iter(rng.integers(SLACK, size=(4, 2)).tolist())

        def crop(field: np.ndarray) -> np.ndarray:
            top, left = next(corners)
            return field[top : top + pixels.shape[0], left : left + pixels.shape[1]]

        if rng.random() < 0.4:
            pixels = pixels * np.exp(rng.uniform(0, MOTTLE) * crop(self._mottle))[..., None]
        if rng.random() < 0.25:
            blur = rng.uniform(0.4, 1.2)
            pixels = ndimage.gaussian_filter(pixels, (blur, blur, 0), truncate=2.5)
        gain = np.exp(rng.normal(0, 0.35) + (0 if has_objects else rng.uniform(0, 0.5)))
        colours = gain * (np.eye(3) + rng.normal(0, 0.12, (3, 3)))
        light = np.exp(rng.uniform(0, 0.35) * crop(self._waves))
        haze = rng.uniform(0, 0.05) * crop(self._waves)
        offset = rng.normal(0, 0.04 if has_objects else 0.12) + rng.normal(0, 0.015, 3)
        # A photo of nothing is stretched until its grain shows.
        grain = 0.14 * rng.random() ** 4 if has_objects else 0.2 * rng.random() ** 1.5
        result = grain * crop(self._noise)
        _add_lit(result, np.ascontiguousarray(pixels), colours, light, haze, offset)
        return result


def _smooth_field(shape: tuple[int, int], blur: float, rng: np.random.Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), blur, mode="wrap")
    return field / field.std()


@exact_kernel
def _add_lit(
    result: np.ndarray,
    pixels: np.ndarray,
    colours: np.ndarray,
    light: np.ndarray,
    haze: np.ndarray,
    offset: np.ndarray,
) -> None:
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            red, green, blue = pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            for c in range(3):
                mixed = red * colours[0, c] + green * colours[1, c] + blue * colours[2, c]
                result[y, x, c] += mixed * light[y, x] + haze[y, x] + offset[c]
