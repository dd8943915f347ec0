"""Images whose pixels number classes or objects: reading, cutting up, painting and saving them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.record import Record
from embr_engine.formats.exchange import Report, check_object_count
from embr_engine.formats.masks import LOSSY_FORMATS, open_label_image, save_indexed, save_png
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import NamedObject

VOID = 255
# An index's bits are dealt out in turn to red, green and blue, from their top bit down.
PALETTE = np.array(
    [
        [
            sum((index >> 3 * bit + channel & 1) << 7 - bit for bit in range(3))
            for channel in range(3)
        ]
        for index in range(256)
    ],
    np.uint8,
)
MAX_COLOUR = 2**24 - 1
_MAX_DENSE_VALUE = 2**16


def packed(colours: np.ndarray) -> np.ndarray:
    """RGB as one number, R + 256 G + 65536 B, as COCO's panoptic maps have their ids."""
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    return red | green << 8 | blue << 16


def unpacked(values: Any) -> np.ndarray:
    return np.stack([np.asarray(values) >> bits & 255 for bits in (0, 8, 16)], -1).astype(np.uint8)


VOC_COLOURS: list[int] = packed(PALETTE).tolist()


class Style(Record):
    """How a file held its numbers, so that an export can do likewise."""

    kind: Literal["indexed", "grey", "colour"] = "indexed"
    dtype: str = "uint8"  # of a grey one
    palette: str = ""  # RGB in hexadecimal; empty for VOC's

    @property
    def colours(self) -> np.ndarray:
        """N×3, of an indexed one."""
        if not self.palette:
            return PALETTE
        return np.frombuffer(bytes.fromhex(self.palette), np.uint8).reshape(-1, 3)

    @property
    def has_voc_colours(self) -> bool:
        return self.kind == "indexed" and np.array_equal(self.colours[:3], PALETTE[:3])

    @property
    def is_8_bit(self) -> bool:
        return self.kind != "colour" and self.dtype == "uint8"

    @property
    def void(self) -> int | None:
        return VOC_COLOURS[VOID] if self.kind == "colour" else VOID if self.is_8_bit else None


def indexed_style(palette: np.ndarray) -> Style:
    colours = palette[:, :3]
    return Style(palette="" if np.array_equal(colours, PALETTE) else colours.tobytes().hex())


def read_map(
    path: Path, shape: tuple[int, int] | None, colours: Sequence[int] = ()
) -> tuple[np.ndarray, Style]:
    """H×W whole numbers, with colours ``packed``. A lossy file is matched to ``colours``."""
    with open_label_image(path, shape) as image:
        (samples, palette), is_lossy = image.decode(), image.format in LOSSY_FORMATS
        has_channels = image.has_channels
    if palette is not None:
        return samples, indexed_style(palette)
    if is_lossy and colours:
        return _nearest_colours(samples, colours), Style(kind="colour")
    if is_lossy or has_channels:
        why = "was saved with loss, which blurs its values" if is_lossy else "has several channels"
        raise EmbrError(f"{path} {why}. Save the map as a PNG or TIFF with one number a pixel.")
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        samples = samples[..., :-1] * (samples[..., -1:] > 0)
    if samples.ndim == 3 and (samples != samples[..., :1]).any():
        if samples.dtype != np.uint8:
            raise EmbrError(f"{path} is in colour of more than 8 bits. Save it as 8-bit RGB.")
        return packed(samples), Style(kind="colour")
    values = samples[..., 0] if samples.ndim == 3 else samples
    style = Style(kind="grey", dtype="uint8" if values.dtype == bool else values.dtype.name)
    if values.dtype.kind == "f" and not ((values == np.rint(values)) & (abs(values) < 2**53)).all():
        raise EmbrError(f"{path} holds fractions or NaN, where whole numbers should be.")
    return values.astype(style.dtype if values.dtype.kind != "f" else np.int64, copy=False), style


def _nearest_colours(samples: np.ndarray, colours: Sequence[int]) -> np.ndarray:
    """A blend at an edge may lie nearest to a third colour, so thin bands join their neighbours."""
    from scipy import ndimage

    rgb = np.broadcast_to(np.atleast_3d(samples)[..., :3], (*samples.shape[:2], 3))
    seen, places = np.unique(packed(rgb), return_inverse=True)
    seen_rgb = unpacked(seen).astype(np.int32)
    distances = [((seen_rgb - colour) ** 2).sum(axis=1) for colour in unpacked(colours)]
    values = np.array(colours, np.int32)[np.argmin(distances, axis=0)][places].reshape(
        rgb.shape[:2]
    )
    is_inner = ndimage.minimum_filter(values, 3) == ndimage.maximum_filter(values, 3)
    if not is_inner.any():
        return values
    rows, columns = ndimage.distance_transform_edt(~is_inner, None, False, True)
    return values[rows, columns]


def pieces(values: np.ndarray) -> dict[int, PixelMask]:
    """The pixels of each value but 0, in rising order."""
    from scipy.ndimage import find_objects

    numbers = None
    if values.min() < 0 or values.max() > _MAX_DENSE_VALUE:
        numbers = np.unique(values)
        check_object_count(len(numbers) - 1)
        windows = find_objects(np.searchsorted(numbers, values) + 1)
    else:
        windows = find_objects(values)
    found = {
        place + 1 if numbers is None else int(numbers[place]): window
        for place, window in enumerate(windows)
        if window
    }
    found.pop(0, None)
    check_object_count(len(found))
    return {
        number: PixelMask.from_array(values[rows, columns] == number, columns.start, rows.start)
        for number, (rows, columns) in found.items()
    }


def distinct_ids(wanted: Sequence[int | None], fresh: Iterable[int] | None = None) -> list[int]:
    """The first to want an id gets it. The others get ``fresh`` ones, or those after the highest.

    Raises ValueError if they run out.
    """
    taken = {number for number in wanted if number is not None}
    free = _without(count(max([0, *taken]) + 1) if fresh is None else fresh, taken)
    ids, given = [], set[int]()
    for number in wanted:
        if (number is None or number in given) and (number := next(free, None)) is None:
            raise ValueError("there are too many objects")
        given.add(number)
        ids.append(number)
    return ids


def _without(numbers: Iterable[int], taken: Collection[int]) -> Iterator[int]:
    return (number for number in numbers if number not in taken)


def paint(values: np.ndarray, layers: Iterable[tuple[int, PixelMask]]) -> np.ndarray:
    """From back to front, in place."""
    for number, mask in layers:
        values[mask.window][mask.crop()] = number
    return values


def as_stored(layers: dict[int, PixelMask]) -> list[Any]:
    """For the record of an import."""
    return [[number, mask.model_dump()] for number, mask in layers.items()]


def stored_layers(stored: Iterable[Any], shape: tuple[int, int]) -> list[tuple[int, PixelMask]]:
    layers = [(number, PixelMask.model_validate(mask)) for number, mask in stored]
    return [(number, mask) for number, mask in layers if mask.fits(shape)]


def measure_overlaps(
    report: Report, key: str, drawn: Sequence[tuple[NamedObject, PixelMask]], shape: tuple[int, int]
) -> None:
    """Reports what is left of each object, where a pixel belongs to the one in front alone."""
    owners = paint(np.zeros(shape, np.int32), enumerate((mask for _, mask in drawn), 1))
    for number, (item, mask) in enumerate(drawn, 1):
        iou = int(np.count_nonzero(owners[mask.window] == number)) / mask.area
        report.measure(iou, item.label, key)
        report.notes["Objects that lost pixels to an overlapping one in front"] += iou < 1


def save_map(path: Path, values: np.ndarray, style: Style) -> None:
    """As PNG or TIFF, by the suffix. The values must fit the style."""
    if path.suffix == ".tif":
        import tifffile

        samples = unpacked(values) if style.kind == "colour" else values.astype(style.dtype)
        with naming_failures("write", path), open_atomically(path) as file:
            handle = tifffile.FileHandle(file, mode="wb", name=path.name)
            tifffile.imwrite(handle, samples, compression="zlib")
    elif style.kind == "indexed":
        save_indexed(path, values.astype(np.uint8), style.colours.tobytes())
    elif style.kind == "colour":
        save_png(path, Image.fromarray(unpacked(values)))
    else:
        save_png(path, Image.fromarray(values.astype(np.uint8 if style.is_8_bit else np.uint16)))
