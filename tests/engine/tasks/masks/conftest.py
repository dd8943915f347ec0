import numpy as np
import pytest


@pytest.fixture(scope="session")
def disc_photo():
    """Makes a noisy orange disc on blue, and a stroke on each: (image, scribbles, truth)."""

    def make(height=120, width=160, noise=6):
        rows, columns = np.indices((height, width))
        truth = np.hypot(rows - height * 0.5, columns - width * 0.55) < min(height, width) * 0.3
        image = np.where(truth[..., None], (220, 130, 40), (40, 80, 150))
        image = image + np.random.default_rng(0).normal(0, noise, image.shape)
        scribbles = np.zeros((height, width), np.uint8)
        scribbles[height // 2, int(width * 0.48) : int(width * 0.62)] = 1
        scribbles[height // 8 : -height // 8, width // 10] = 2
        return image.clip(0, 255).astype(np.uint8), scribbles, truth

    return make
