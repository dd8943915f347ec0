"""The first plane of a TIFF with all its channels, whether they are samples or pages."""

import logging
import math
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

MAX_UNNAMED_CHANNELS = 8  # a longer axis without a name is taken for time or depth
MAX_STRIP_WIDTH = 32  # pages this narrow are the rows of an array whose last axis is channels

_COMMON_COMPRESSIONS = (
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.JPEG),
    *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE),
)

# What it cannot read it raises; its log would only add a decoder's jargon to the terminal.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffPlane:
    """Reads the header. Of a stack in time or depth, the first plane counts."""

    def __init__(self, file: BinaryIO) -> None:
        # An OME file may name others, which are photos of their own.
        tiff = tifffile.TiffFile(file, _multifile=False)
        self._page = page = tiff.pages.first
        self._pages: list[Any] = [page]
        self._pages_are_rows = False
        self.size = page.imagewidth, page.imagelength
        self.orientation: int = page.tags.valueof("Orientation", 1)
        self.is_raw = page.is_dng
        self.nodata: float | None = None
        with suppress(ValueError):  # tifffile's own attribute is 0 where there is no tag
            self.nodata = float(str(page.tags.valueof("GDAL_NODATA")).replace(",", "."))

        is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        is_described = page.is_imagej or page.is_ome or page.is_shaped
        is_layer = is_grey or (page.is_imagej and page.photometric == PHOTOMETRIC.PALETTE)
        if is_described and is_layer and page.samplesperpixel == 1 and page.bitspersample >= 8:
            self._find_channels(tiff.series[0])
        self.channel_count = len(self._pages) * page.samplesperpixel
        if self._pages_are_rows:
            self.size, self.channel_count = (page.imagelength, len(self._pages)), page.imagewidth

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
        self.has_channels = is_layer and self.channel_count > 1 and not self._has_alpha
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

    def read(self) -> np.ndarray:
        """H×W×C as stored, but with black at 0 and alpha not multiplied in."""
        page = self._page
        # A page's axes are planes, depth, rows, columns and samples.
        planes = [np.moveaxis(one.asarray(squeeze=False)[:, 0], 0, 2) for one in self._pages]
        planes = [plane.reshape(page.imagelength, page.imagewidth, -1) for plane in planes]
        if self._pages_are_rows:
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

    def _find_channels(self, series: tifffile.TiffPageSeries) -> None:
        axes, shape = series.axes, series.shape
        if axes == "QYX" and _ends_in_channels(*shape):
            axes = "YXC"
        elif axes == "QYX" and shape[0] <= MAX_UNNAMED_CHANNELS:
            axes = "CYX"
        if axes == "YXC":
            self._pages, self._pages_are_rows = list(series), True
        elif "C" in axes[:-2]:
            at = axes.index("C")
            stride = math.prod(shape[at + 1 : -2])
            places = range(0, min(shape[at] * stride, len(series)), stride)
            pages = [page for place in places if (page := series[place]) is not None]
            self._pages = pages or self._pages


def _ends_in_channels(first: int, second: int, last: int) -> bool:
    """Whether an array that was saved without naming its axes is H×W×C, and not a stack."""
    if last <= MAX_UNNAMED_CHANNELS:
        return first > MAX_UNNAMED_CHANNELS
    return last < min(first, second) and last <= max(MAX_STRIP_WIDTH, second / 4)
