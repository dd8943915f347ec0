"""The object under the pointer, from one decode."""

import math

import numpy as np

from embr_engine.base.threads import single_threaded_blas
from embr_engine.imaging.resample import scaled_shape, stretched
from embr_engine.networks.perceptron import shipped_network
from embr_engine.tasks.masks.deep.pool import MaskSource, Pool
from embr_engine.tasks.masks.deep.pool_measurements import Measured, Question, measure
from embr_engine.tasks.masks.deep.proposals import Marks, ask_about_click
from embr_engine.tasks.masks.photo import PreparedPhoto


def preview_mask(
    photo: PreparedPhoto, x: float, y: float, longest_side: int | None = None
) -> np.ndarray | None:
    """About what a click there would pick, or None without deep cues."""
    if photo.encoding is None:
        return None
    with single_threaded_blas():
        measured = masks_under(photo, x, y)
        likeliest = shipped_network("deep_preview")(measured.table).argmax()
    shape = scaled_shape(photo.shape, (longest_side or math.inf) / max(photo.shape))
    return stretched(measured.logits[likeliest], shape) > 0


def masks_under(photo: PreparedPhoto, x: float, y: float) -> Measured:
    encoding = photo.encoding
    assert encoding is not None
    place = np.divide([[x, y]], photo.shape[::-1]).clip(0, 1 - 1e-6)
    marks = Marks(place, np.zeros(1, int), place[:0], None, False)
    pool = Pool.of(MaskSource.ASKED, *ask_about_click(encoding.sam, marks))
    return measure(pool, Question(encoding, photo.scene, marks, np.zeros(len(encoding.looks))))
