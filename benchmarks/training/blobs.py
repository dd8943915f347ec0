"""Generated pictures of many small, soft blobs, which everyday photos lack."""

import numpy as np
from scipy import ndimage


def blob_picture(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(image, the number of each pixel's blob). Most are grey, and bright on a dark ground."""
    rng = np.random.default_rng([7, seed])
    shape: list[int] = rng.integers(240, 380, 2).tolist()
    radius = np.exp(rng.uniform(np.log(5), np.log(20)))

    def noise(scale: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=shape), scale)
        return field / field.std()

    rows, columns = np.indices(shape) + 0.07 * radius * np.array([noise(radius / 2) for _ in "yx"])
    numbers, nearest = np.zeros(shape, int), np.ones(shape)
    count = int(np.clip(rng.uniform(0.08, 0.35) * numbers.size / (np.pi * radius**2), 8, 90))
    for number in range(1, count + 1):
        (y, x), turn = rng.uniform(0, shape), np.exp(1j * rng.uniform(0, np.pi))
        offsets = (columns - x + 1j * (rows - y)) * turn / radius
        reach = np.hypot(offsets.real / rng.uniform(0.8, 1.5), offsets.imag / rng.uniform(0.7, 1.1))
        numbers[reach < nearest], nearest = number, np.minimum(reach, nearest)
    levels = np.append(0, rng.uniform(0.3, 1, count))[numbers] * (1 - rng.random() * nearest**2 / 2)
    levels *= 1 + rng.uniform(0.03, 0.25) * noise(rng.uniform(1, 3))
    levels = ndimage.gaussian_filter(levels, rng.uniform(0.4, 0.7 + radius / 8))
    levels += rng.uniform(0, 0.06) * noise(15) + rng.uniform(0.01, 0.06) * noise(0.5)
    ground, blob = rng.uniform(0, 25) * np.ones(3), rng.uniform(60, 240) * np.ones(3)
    if seed % 4 == 3:
        ground, blob = rng.uniform(180, 245, 3), rng.uniform(40, 150, 3)
    return (ground + levels[..., None] * (blob - ground)).clip(0, 255).astype(np.uint8), numbers
