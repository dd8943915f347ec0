"""What a frame or an object looks like: for noticing cuts, and for telling objects apart."""

import numpy as np
from PIL import Image

# The share of their colours that two frames have in common, at least: as they are, or else at one
# brightness, since a camera's exposure may jump within a shot.
SAME_SHOT, SAME_SHOT_LEVELLED = 0.7, 0.8
MAX_EXPOSURE_JUMP = 1.5  # a factor
_BRIGHTNESS, _BLACK = 110, 5  # grey levels; the second keeps a dark frame's noise small
_SCENE_SIDE, _SCENE_LEVELS = 48, 6


def histogram(pixels: np.ndarray, levels: int) -> np.ndarray:
    """Of N×3 colours: levels³ shares. Each colour is spread over its nearest levels, so that a
    little more light changes little."""
    places = pixels / 255 * (levels - 1)
    red, green, blue = (1 - np.abs(places.T[..., None] - np.arange(levels))).clip(0)
    return np.einsum("nr,ng,nb->rgb", red, green, blue, optimize=True) / max(len(pixels), 1)


def shared(colours: np.ndarray, others: np.ndarray) -> float:
    """Of two histograms, from 0 to 1."""
    return float(np.minimum(colours, others).sum())


def scene_of(image: np.ndarray) -> np.ndarray:
    """The colours of the frame as it is, and at a standard brightness."""
    small = np.asarray(Image.fromarray(image).resize((_SCENE_SIDE,) * 2, Image.Resampling.BOX))
    levelled = np.minimum(small * (_BRIGHTNESS / (small.mean() + _BLACK)), 255)
    return np.array([_of_quarters(small), _of_quarters(levelled)])


def _of_quarters(small: np.ndarray) -> np.ndarray:
    """A histogram of each. Together they sum to 1."""
    quarters = small.reshape(2, _SCENE_SIDE // 2, 2, -1, 3).swapaxes(1, 2)
    return np.array([histogram(each, _SCENE_LEVELS) for each in quarters.reshape(4, -1, 3)]) / 4


def is_cut(scene: np.ndarray, next_scene: np.ndarray) -> bool:
    as_they_are, levelled = map(shared, scene, next_scene)
    darker, brighter = sorted(map(_brightness, (scene[0], next_scene[0])))
    is_exposure = levelled >= SAME_SHOT_LEVELLED and brighter <= MAX_EXPOSURE_JUMP * darker
    return as_they_are < SAME_SHOT and not is_exposure


def _brightness(quarters: np.ndarray) -> float:
    return float((quarters * np.indices(quarters.shape[1:]).sum(axis=0)).sum())
