"""What a frame or an object looks like: for noticing cuts, and for telling objects apart."""

import numpy as np
from PIL import Image

SAME_SHOT = 0.7  # the share of their colours that two frames have in common, at least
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
    """A histogram of each quarter of the frame. Together they sum to 1."""
    small = Image.fromarray(image).resize((_SCENE_SIDE,) * 2, Image.Resampling.BOX)
    quarters = np.asarray(small).reshape(2, _SCENE_SIDE // 2, 2, -1, 3).swapaxes(1, 2)
    return np.array([histogram(each, _SCENE_LEVELS) for each in quarters.reshape(4, -1, 3)]) / 4


def is_cut(scene: np.ndarray, next_scene: np.ndarray) -> bool:
    return shared(scene, next_scene) < SAME_SHOT
