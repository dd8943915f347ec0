"""The planes of a TIFF, each with all its channels, whether those are samples or pages."""

import logging
import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

MAX_UNNAMED_CHANNELS = 8  # in one picture of the whole file; a longer unnamed axis is a stack
MAX_STRIP_WIDTH = 32  # pages this narrow are the rows of an array whose last axis is channels
MAX_THUMBNAIL_SCALE = 0.55

_ACCESSORIES = "thumbnail", "label", "macro", "overview"  # as slide scanners name them
_COMMON_COMPRESSIONS = (
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.JPEG),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE),
)

# What it cannot read it raises; its log would only add a decoder's jargon to the terminal.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class PlaneAddress(NamedTuple):
    series: Any  # a TiffPageSeries; None for the file's first page alone
    pages: Sequence[int]  # in the series: its channels, or its rows
    depth: int = 0  # within a page that is a volume
    pages_are_rows: bool = False
    position: str = ""  # along several axes, such as ``t002_z015``


def open_tiff(source: BinaryIO | Path) -> tifffile.TiffFile:
    # An OME file may name others, which are photos of their own.
    return tifffile.TiffFile(source, _multifile=False)


def planes_of(tiff: tifffile.TiffFile) -> list[PlaneAddress]:
    """Each time, depth or page. Thumbnails, masks and a pyramid's smaller levels are none."""
    page = tiff.pages.first
    is_described = page.is_imagej or page.is_shaped or page.is_stk
    if page.is_dng or not (is_described or page.imagedepth > 1 or tiff.pages.is_multipage):
        return [PlaneAddress(None, [0])]
    largest = max((each.keyframe for each in tiff.series), key=_area)
    kept = [each for each in tiff.series if not _is_accessory(each, largest)]
    planes = [plane for series in kept for plane in _planes_in(series)]
    if len(kept) > 1:  # tifffile groups pages by their size
        planes = [plane._replace(position="") for plane in planes]
        if all(series.kind == "generic" for series in kept):
            planes.sort(key=lambda plane: plane.series[plane.pages[0]].treeindex)
    return planes or [PlaneAddress(None, [0])]


def first_plane(tiff: tifffile.TiffFile) -> tuple[PlaneAddress, int]:
    """What stands for the file as one picture, and how many planes there are if it omits some."""
    page, planes = tiff.pages.first, planes_of(tiff)
    first, count = planes[0], len(planes)
    is_described = page.is_imagej or page.is_ome or page.is_shaped
    if (series := first.series) is None or series is not tiff.series[0]:
        return PlaneAddress(None, [0]), count
    is_unnamed = is_described and series.axes == "QYX" and not first.pages_are_rows
    if is_unnamed and _is_layer(page) and series.shape[0] == count <= MAX_UNNAMED_CHANNELS:
        return PlaneAddress(series, range(count)), 1
    return first, count


def is_cut_short(tiff: tifffile.TiffFile) -> bool:
    """Whether its chain of pages breaks off, of which tifffile only logs a line."""
    if not len(tiff.pages) or (place := tiff.pages.next_page_offset) is None:
        return True
    tiff.filehandle.seek(place)
    stored = tiff.filehandle.read(tiff.tiff.offsetsize).ljust(tiff.tiff.offsetsize, b"\0")
    return bool(struct.unpack(tiff.tiff.offsetformat, stored)[0] >= tiff.filehandle.size)


class TiffPlane:
    """Reads the header."""

    def __init__(self, tiff: tifffile.TiffFile, address: PlaneAddress) -> None:
        self._tiff, self._address = tiff, address
        self._page = page = tiff.pages.first if address.series is None else address.series.keyframe
        self.size = page.imagewidth, page.imagelength
        self.orientation: int = page.tags.valueof("Orientation", 1)
        self.is_raw = page.is_dng
        self.nodata: float | None = None
        with suppress(ValueError):  # tifffile's own attribute is 0 where there is no tag
            self.nodata = float(str(page.tags.valueof("GDAL_NODATA")).replace(",", "."))

        is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        self.channel_count = len(address.pages) * page.samplesperpixel
        if address.pages_are_rows:
            self.size, self.channel_count = (page.imagelength, len(address.pages)), page.imagewidth

        extra = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
        self._has_alpha = extra != EXTRASAMPLE.UNSPECIFIED and (
            not is_grey or self.channel_count == 2
        )
        self._is_premultiplied = self._has_alpha and extra == EXTRASAMPLE.ASSOCALPHA
        # Unless told otherwise, tifffile tags any four channels as RGB and alpha.
        self.has_doubtful_alpha = (
            page.is_shaped
            and page.photometric == PHOTOMETRIC.RGB
            and page.extrasamples == (EXTRASAMPLE.UNASSALPHA,)
            and page.bitspersample > 8
            and page.sampleformat != SAMPLEFORMAT.COMPLEXIEEEFP
        )
        is_layered = is_grey or len(address.pages) > 1
        self.has_channels = is_layered and self.channel_count > 1 and not self._has_alpha
        self._colours = 1 if is_grey else 3
        is_plain = is_grey or page.photometric == PHOTOMETRIC.RGB
        self.needs_conversion = not self.has_channels and (
            not is_plain or page.bitspersample < 8 or page.compression == COMPRESSION.OJPEG
        )
        self.is_portable = (
            page.dtype == np.uint8
            and self.channel_count == self._colours
            and self.orientation == 1
            and page.compression in _COMMON_COMPRESSIONS
            and not tiff.pages.is_multipage
        )

    @property
    def page_number(self) -> int:
        """Of its first page in the file, from 0."""
        series, pages = self._address[:2]
        return 0 if series is None else int(series[pages[0]].index)

    def read(self) -> np.ndarray:
        """H×W×C as stored, but with black at 0 and alpha not multiplied in."""
        page = self._page
        # A page's axes are planes, depth, rows, columns and samples.
        planes = [
            np.moveaxis(self._read_page(at)[:, self._address.depth], 0, 2)
            for at in self._address.pages
        ]
        planes = [plane.reshape(page.imagelength, page.imagewidth, -1) for plane in planes]
        if self._address.pages_are_rows:
            return np.stack(planes)[..., 0]
        samples = np.concatenate(planes, axis=2) if len(planes) > 1 else planes[0]
        if self.has_channels:
            return samples
        samples = samples[..., : self._colours + self._has_alpha]
        if samples.dtype.kind == "c":  # radar
            return np.abs(samples)
        white = 2**page.bitspersample - 1 if samples.dtype.kind == "u" else 1
        if page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
            samples[..., 0] = white - samples[..., 0]
        if self._is_premultiplied:
            opacity = samples[..., -1:].astype(np.float32) / white
            straight = samples[..., :-1] / np.where(opacity > 0, opacity, 1)
            samples[..., :-1] = straight.clip(0, white)
        return samples

    def _read_page(self, at: int) -> np.ndarray:
        series, page = self._address.series, self._page
        if series is None or not series.is_truncated:
            return np.asarray((page if series is None else series[at]).asarray(squeeze=False))
        # ImageJ writes a stack of over 4 GB as one page, which the others' samples follow.
        kind, start = self._tiff.byteorder + series.dtype.char, series.dataoffset + at * page.nbytes
        return self._tiff.filehandle.read_array(kind, page.size, start).reshape(page.shaped)


def _planes_in(series: tifffile.TiffPageSeries) -> list[PlaneAddress]:
    page, axes, shape = series.keyframe, series.axes, series.shape
    outer = next((n for n in range(len(shape)) if math.prod(shape[n:]) == page.size), None)
    axes, sizes = ("I", (len(series),)) if outer is None else (axes[:outer], shape[:outer])
    pages, are_rows = np.arange(math.prod(sizes)).reshape(sizes), False
    if _is_layer(page):
        is_unnamed = series.axes.endswith("QYX") and _ends_in_channels(*shape[-3:])
        are_rows = bool(axes) and (is_unnamed or series.axes.endswith("YXC"))
    if are_rows or ("C" in axes and _is_layer(page)):
        at = len(axes) - 1 if are_rows else axes.index("C")
        pages, axes = np.moveaxis(pages, at, -1), axes[:at] + axes[at + 1 :]
    else:
        pages = pages[..., None]
    planes = []
    for *place, depth in np.ndindex(*pages.shape[:-1], page.imagedepth):
        own = pages[tuple(place)].tolist()
        if series.kind == "ome":  # the others are in other files
            own = [at for at in own if at < len(series) and series[at] is not None]
        named = zip(f"{axes.lower()}z", [*place, depth][: len(axes) + (page.imagedepth > 1)])  # noqa: B905
        position = [f"{axis}{at + 1:03}" for axis, at in named]
        if own:
            name = "_".join(position) if len(position) > 1 else ""
            planes.append(PlaneAddress(series, own, depth, are_rows, name))
    return planes


def _is_layer(page: Any) -> bool:
    """Whether it may be one channel of several."""
    is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    is_tinted = page.is_imagej and page.photometric == PHOTOMETRIC.PALETTE
    return bool((is_grey or is_tinted) and page.samplesperpixel == 1 and page.bitspersample >= 8)


def _area(page: Any) -> int:
    return int(page.imagewidth * page.imagelength)


def _is_accessory(series: tifffile.TiffPageSeries, largest: Any) -> bool:
    """Not every writer flags its thumbnail, which is then known by its size and proportions."""
    page = series.keyframe
    if page.is_mask or not page.size:
        return True
    if _area(page) == _area(largest):
        return False
    if page.is_reduced or series.name.lower().removesuffix(" image") in _ACCESSORIES:
        return True
    scale = max(page.imagewidth, page.imagelength) / max(largest.imagewidth, largest.imagelength)
    gaps = (
        page.imagewidth - scale * largest.imagewidth,
        page.imagelength - scale * largest.imagelength,
    )
    return bool(scale <= MAX_THUMBNAIL_SCALE and max(map(abs, gaps)) <= 2)


def _ends_in_channels(first: int, second: int, last: int) -> bool:
    """Whether an array that was saved without naming its axes is H×W×C, and not a stack."""
    if last <= MAX_UNNAMED_CHANNELS:
        return first > MAX_UNNAMED_CHANNELS
    return last < min(first, second) and last <= max(MAX_STRIP_WIDTH, second / 4)
