"""How frames of one scene differ: in where things are, and in the shape of whatever moves."""

import numpy as np
from PIL import Image

SIDE = 96
_LAYOUT_SIDE, _WAVES = 12, 16


def small_frame(image: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(image).convert("L")
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=2))


def describe_frames(frames: np.ndarray) -> np.ndarray:
    """N×D from N small frames. The background is their median, and counts for nothing."""
    moving = frames.astype(np.float32)
    moving -= np.median(moving, axis=(1, 2), keepdims=True)
    moving -= np.median(moving, axis=0)
    step = SIDE // _LAYOUT_SIDE
    layout = moving.reshape(-1, _LAYOUT_SIDE, step, _LAYOUT_SIDE, step).mean(axis=(2, 4))
    # A spectrum's magnitudes stay the same wherever the animal is.
    spectra = np.abs(np.fft.rfft2(moving))[:, np.r_[:_WAVES, -_WAVES:0], :_WAVES]
    parts = [each.reshape(len(frames), -1) for each in (layout, np.sqrt(spectra))]
    parts = [each - each.mean(axis=0) for each in parts]
    scaled = [each / (np.median(np.linalg.norm(each, axis=1)) + 1e-6) for each in parts]
    return np.hstack(scaled, dtype=np.float32)
