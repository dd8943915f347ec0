"""Moving masks and label maps between the photo's size and the working size."""

from functools import lru_cache

import numpy as np
from PIL import Image
from scipy import ndimage

from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.resample import Shape, cells_at_centres, shrink_photo, working_shape
from embr_engine.imaging.run_lengths import compress_runs


def at_working_size(image: np.ndarray) -> np.ndarray:
    return shrink_photo(image, working_shape(image.shape[:2]))


@lru_cache(maxsize=1024)  # every edit asks again for all the earlier ones
def shrunk(mask: PixelMask, photo: Shape, working: Shape) -> PixelMask:
    """Each working pixel takes the value at its centre."""
    if photo == working:
        return mask
    centres = [cells_at_centres(few, many) for many, few in zip(photo, working, strict=True)]
    (top, bottom), (left, right) = (
        np.searchsorted(line, (part.start, part.stop)).tolist()
        for line, part in zip(centres, mask.window, strict=True)
    )
    rows, columns = centres[0][top:bottom] - mask.top, centres[1][left:right] - mask.left
    return PixelMask.from_array(mask.crop()[np.ix_(rows, columns)], left, top)


def enlarged(labels: np.ndarray, shape: Shape) -> np.ndarray:
    """An h×w uint8 map at a larger size, without stair steps."""
    if labels.shape == shape:
        return labels.copy()
    result = np.zeros(shape, np.uint8)
    strongest = np.zeros(shape, np.uint8)
    scales = np.divide(shape, labels.shape)
    for label, window in enumerate(ndimage.find_objects(labels + np.int16(1))):
        if window is not None:
            ends = np.array([[part.start - 1, part.stop + 1] for part in window]).T
            (top, left), (bottom, right) = np.rint(ends * scales).astype(int).clip(0, shape)
            box = np.array([left, top, right, bottom]) / np.tile(scales[::-1], 2)
            box = np.minimum(box, labels.shape[::-1] * 2)  # rounding may pass the edge
            sheet = Image.fromarray((labels == label) * np.uint8(255))
            size = right - left, bottom - top
            shares = np.asarray(sheet.resize(size, Image.Resampling.BILINEAR, tuple(box)))
            place = np.s_[top:bottom, left:right]
            np.copyto(result[place], np.uint8(label), where=shares > strongest[place])
            np.maximum(strongest[place], shares, out=strongest[place])
    return result


def enlarged_mask(mask: np.ndarray, shape: Shape) -> PixelMask:
    """As ``enlarged`` would make it, at a cost that follows the photo's width, not its area.

    It is widened first. Each column's runs then begin and end where its values cross the middle.
    """
    if mask.shape == shape:
        return PixelMask.from_array(mask)
    (height, width), count = shape, len(mask)
    sheet = Image.fromarray(np.ascontiguousarray(mask.T) * np.uint8(255))
    shares = np.asarray(sheet.resize((count, width), Image.Resampling.BILINEAR))
    crossings = np.flatnonzero(np.diff(shares > 127, prepend=False, append=False))
    columns, cells = np.divmod(crossings, count + 1)
    before, after = (shares[columns, (cells + n).clip(0, count - 1)] - 127.5 for n in (-1, 0))
    between = np.divide(before, before - after, out=np.full(len(cells), 0.5), where=before != after)
    rows = np.ceil((cells - 0.5 + between) * height / count - 0.5).astype(int)
    # Two crossings within one pixel cancel out.
    is_run = np.repeat(rows[::2] < rows[1::2], 2)
    if not is_run.any():
        return PixelMask()
    rows, columns = rows[is_run], columns[is_run]
    top, left = int(rows.min()), int(columns[0])
    tall, wide = int(rows.max()) - top, int(columns[-1]) + 1 - left
    places, repeats = np.unique((columns - left) * tall + rows - top, return_counts=True)
    runs = np.diff(places[(repeats == 1) & (places < tall * wide)], prepend=0, append=tall * wide)
    counts = compress_runs(runs, (tall, wide))
    return PixelMask(left=left, top=top, width=wide, height=tall, counts=counts)
