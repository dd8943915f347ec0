"""A person's colours, by which a track tells whether someone who appears is the one it lost."""

import numpy as np

from embr_engine.imaging.skeleton import BODY

_LEVELS = 4  # of red, of green and of blue
_ALONG = np.linspace(0.1, 0.9, 9)[:, None, None]
_TORSO_DIAGONALS = ((2, 9), (3, 8))
_MIN_SHARED = 0.6

NO_COLOURS = np.zeros((_LEVELS,) * 3)  # of someone who is yet to be seen


def colours_of(image: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """A histogram of the pixels along the limbs, which sums to 1 unless none is in view."""
    starts, ends = pose[np.array([*BODY.limbs, *_TORSO_DIAGONALS]).T]
    points = (starts + _ALONG * (ends - starts)).reshape(-1, 2).round()
    x, y = points[((points >= 0) & (points < image.shape[1::-1])).all(axis=1)].astype(int).T
    # Each pixel is shared among its nearest levels, so that a little more light changes little.
    levels = image[y, x] / 255 * (_LEVELS - 1)
    red, green, blue = (1 - np.abs(levels.T[..., None] - np.arange(_LEVELS))).clip(0)
    return np.einsum("nr,ng,nb->rgb", red, green, blue) / max(len(x), 1)


def look_alike(colours: np.ndarray, others: np.ndarray) -> bool:
    return bool(np.minimum(colours, others).sum() >= _MIN_SHARED)
