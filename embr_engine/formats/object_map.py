"""A PNG in which each pixel holds its object's number, and 0 is the background, as in DAVIS."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.formats.label_maps import PALETTE, VOID, paint
from embr_engine.formats.masks import load_mask, open_label_image, read_samples, values_in
from embr_engine.imaging.pixel_mask import PixelMask


def load_object_map(path: Path, shape: tuple[int, int]) -> dict[int, PixelMask]:
    """By number. A black and white mask is object 1."""
    with open_label_image(path, shape) as image:
        stored = image.decode()[0]
    if stored.dtype.kind in "iu" and stored.dtype != np.uint8 and stored.ndim == 2:
        values = np.unique(stored)
        if values[-1] > VOID and len(values) > 2:
            raise EmbrError(f"{path} numbers an object {values[-1]:,}. Number them from 1 to 254.")
    samples, palette = read_samples(path, shape)
    numbers = [] if samples.ndim > 2 else [n for n in values_in(samples).tolist() if 0 < n < VOID]
    colours = np.zeros((0, 3)) if palette is None else palette[numbers, :3]
    if not np.ptp(colours, axis=1).any():
        try:
            mask = load_mask(path, shape)
        except EmbrError:
            if not numbers:
                raise
        else:
            is_numbered = len(numbers) == 1 and np.array_equal(mask, samples == numbers[0])
            number = numbers[0] if is_numbered else 1
            return {number: PixelMask.from_array(mask)} if mask.any() else {}
    return {number: PixelMask.from_array(samples == number) for number in numbers}


def split_map(values: np.ndarray, shape: tuple[int, int]) -> dict[int, PixelMask]:
    """As ``load_object_map``, of an array."""
    if values.shape != shape:
        raise EmbrError(f"The mask has the shape {values.shape}, but the frames have {shape}.")
    if values.dtype.kind not in "buif" or not np.isin(values, range(VOID + 1)).all():
        raise EmbrError("The mask must be bool, or number its objects from 1 to 254.")
    numbers = [int(n) for n in np.unique(values) if 0 < n < VOID]
    if not numbers and values.any():
        return {1: PixelMask.from_array(values > 0)}
    return {number: PixelMask.from_array(values == number) for number in numbers}


def object_map_bytes(masks: Mapping[int, PixelMask], shape: tuple[int, int]) -> bytes:
    indices = paint(np.zeros(shape, np.uint8), masks.items())
    picture, content = Image.fromarray(indices), io.BytesIO()
    picture.putpalette(PALETTE.ravel().tolist())
    picture.save(content, "PNG", compress_level=4)
    return content.getvalue()
