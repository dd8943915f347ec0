"""A TIFF of several planes, which all get the same contrast."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.imaging.contrast import Tone, composite_tone_of, is_opacity, to_opacity, tone_of
from embr_engine.imaging.image_file import TiffImage, naming_damage
from embr_engine.imaging.tiff import TiffPlane, is_cut_short, open_tiff, planes_of

# The contrast comes from evenly spaced planes: as many as fit these limits, and three at least.
MAX_SAMPLED_PLANES, MAX_SAMPLES = 64, 32_000_000


class TiffStack:
    """Holds the file open only while it reads. Any thread may call it."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._tones: dict[object, Tone] = {}
        with naming_failures("read", path):
            path.open("rb").close()
        with naming_damage(str(path)), open_tiff(path) as self._tiff:
            self._planes = planes_of(self._tiff)
            self.is_cut_short = is_cut_short(self._tiff)
            self._kinds = [self._kind_of(at) for at in range(len(self._planes))]
        self.positions = [each.position or f"{n:04}" for n, each in enumerate(self._planes, 1)]

    def size(self, at: int) -> tuple[int, int]:
        with self._opened(at) as image:
            return image.size

    def read(self, at: int) -> tuple[np.ndarray, np.ndarray | None]:
        """8-bit grey or RGB, perhaps with alpha, or else indices and their palette."""
        with self._opened(at) as image:
            samples, palette = _decoded(image)
        if palette is not None or (samples.dtype == np.uint8 and not image.has_channels):
            return samples, palette
        if (kind := self._kinds[at]) not in self._tones:
            self._tones[kind] = self._tone(at, image, samples)
        return self._tones[kind](samples), None

    def _kind_of(self, at: int) -> object:
        address = self._planes[at]
        page = self._tiff.pages.first if address.series is None else address.series.keyframe
        return page.shaped, page.dtype, page.photometric, len(address.pages)

    def _tone(self, at: int, image: TiffImage, samples: np.ndarray) -> Tone:
        alike = [other for other, kind in enumerate(self._kinds) if kind == self._kinds[at]]
        count = min(max(MAX_SAMPLES // samples.size, 3), MAX_SAMPLED_PLANES, len(alike))
        planes = []
        for place in np.linspace(0, len(alike) - 1, count).round().astype(int):
            with suppress(EmbrError), self._opened(alike[place]) as other:  # it is told in its turn
                planes.append(_decoded(other)[0])
        whole = np.concatenate(
            [each for each in planes if each.shape == samples.shape] or [samples]
        )
        if image.has_channels or (image.has_doubtful_alpha and not is_opacity(whole[..., -1])):
            return composite_tone_of(whole, image.nodata)
        if whole.shape[2] in (1, 3):
            return tone_of(whole, image.nodata)
        tone = tone_of(whole[..., :-1], image.nodata)
        return lambda samples: np.dstack([tone(samples[..., :-1]), to_opacity(samples[..., -1])])

    @contextmanager
    def _opened(self, at: int) -> Iterator[TiffImage]:
        name, handle = f"Plane {at + 1:,} of {self._path}", self._tiff.filehandle
        with self._lock:
            with naming_failures("read", self._path):
                file = self._path.open("rb")  # for Pillow
            with file, naming_damage(name), closing(handle):
                handle.open()
                yield TiffImage(file, TiffPlane(self._tiff, self._planes[at]), name)


def _decoded(image: TiffImage) -> tuple[np.ndarray, np.ndarray | None]:
    if image.has_channels:
        return image.decode_channels(), None
    samples, palette = image.decode()
    return samples if palette is not None else np.atleast_3d(samples), palette
