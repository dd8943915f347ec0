"""Knowing a photo by its content: the very file, the same pixels, or the same picture."""

import base64
import hashlib
import os
import time
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeInt

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.record import Record
from embr_engine.imaging.clips import file_of, frame_at, photo_digest
from embr_engine.imaging.image import image_size, load_image

MAX_CELLS = 32  # along each side of the thumbnail
MIN_CELL_PIXELS = 8  # a JPEG block, whose mean survives compression
MAX_GREY_CHANGE = 5  # of any cell, when a picture is saved again
_SAMPLE_BYTES = 4096
_CLOCK_TICK_NS = 2 * 10**9  # the coarsest of any file system


class FileState(NamedTuple):
    """What the file system tells of a file without reading it."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int

    @classmethod
    def of(cls, path: Path | str) -> Self | None:
        """Of a frame, that of its clip."""
        frame = frame_at(path)
        try:
            status = os.stat(frame.clip.source if frame else path)  # noqa: PTH116 (takes a str, which is quicker)
        except OSError:
            return None
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    @property
    def is_settled(self) -> bool:
        """A file that was written just now could be written again without a change in its times."""
        return time.time_ns() - self.changed_ns > _CLOCK_TICK_NS


class PhotoStamp(Record):
    """An empty field is unknown, and matches nothing."""

    size: NonNegativeInt  # of the file, in bytes
    modified_ns: int  # with the size and the sample, it only saves reading files whole
    sample_crc32: int = 0  # of the 4 kB from the file's middle on
    sha256: str = ""  # of the file
    pixels_sha256: str = ""  # of the upright RGB pixels
    # Base64 of the mean grey of each cell of a grid, row by row.
    thumbnail: str = Field(
        default="", pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
    )

    def looks_like(self, other: Self) -> bool:
        """Whether two photos of one width and height show the same picture, the same way up."""
        if self.pixels_sha256 and self.pixels_sha256 == other.pixels_sha256:
            return True
        mine, theirs = _greys(self), _greys(other)
        if not 0 < len(mine) == len(theirs):
            return False
        change = np.abs(mine - theirs)
        # In a dark or faint picture, even another scene differs by few grey levels.
        return bool(change.max() <= MAX_GREY_CHANGE and change.std() <= 0.5 + mine.std() / 8)


@dataclass(slots=True)
class _Facts:
    state: FileState | None
    size: tuple[int, int] | None = None
    sha256: str | None = None


class PhotoFacts:
    """Reads each photo's header and bytes once for as long as its file is unchanged.

    A job passes over a folder several times, so a cache of the latest photos would never hit.
    """

    def __init__(self) -> None:
        self._known: dict[str, _Facts] = {}

    def size(self, photo: Path) -> tuple[int, int]:
        """As ``image_size``."""
        facts = self._of(photo)
        facts.size = facts.size or image_size(photo)
        return facts.size

    def is_file_of(self, stamp: PhotoStamp, photo: Path) -> bool:
        """Whether the stamp was made of the very same bytes."""
        facts = self._of(photo)
        if (facts.state or _state(photo)).size != stamp.size:
            return False
        facts.sha256 = facts.sha256 or photo_digest(photo)
        return facts.sha256 == stamp.sha256

    def _of(self, photo: Path) -> _Facts:
        state = FileState.of(name := str(photo))
        if (facts := self._known.get(name)) and facts.state == state:
            return facts
        facts = _Facts(state)
        if state and state.is_settled and not frame_at(name):  # a clip keeps its own
            self._known[name] = facts
        return facts


def stamp_photo(photo: Path) -> PhotoStamp:
    """Decodes the photo. One that cannot be decoded is known by its bytes alone."""
    state = _state(photo)
    return (_stamp if state.is_settled else _stamp.__wrapped__)(photo, state)


def sample_crc32(photo: Path) -> int:
    if frame_at(photo):
        return zlib.crc32(photo_digest(photo).encode())
    with naming_failures("read", photo), photo.open("rb") as file:
        file.seek(os.fstat(file.fileno()).st_size // 2)
        return zlib.crc32(file.read(_SAMPLE_BYTES))


def _state(photo: Path) -> FileState:
    if (state := FileState.of(photo)) is None:
        raise EmbrError(f"Cannot read {file_of(photo)}: it was moved or removed.")
    return state


@lru_cache(maxsize=256)
def _stamp(photo: Path, state: FileState) -> PhotoStamp:
    stamp = PhotoStamp(
        size=state.size,
        modified_ns=state.modified_ns,
        sample_crc32=sample_crc32(photo),
        sha256=photo_digest(photo),
    )
    try:
        pixels = np.ascontiguousarray(load_image(photo))
    except EmbrError:
        return stamp
    grey = Image.fromarray(pixels).convert("L")
    columns, rows = (min(MAX_CELLS, max(2, side // MIN_CELL_PIXELS)) for side in grey.size)
    cells = grey.resize((columns, rows), Image.Resampling.BOX)
    return stamp.model_copy(
        update={
            "pixels_sha256": hashlib.sha256(pixels.data).hexdigest(),
            "thumbnail": base64.b64encode(cells.tobytes()).decode(),
        }
    )


def _greys(stamp: PhotoStamp) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stamp.thumbnail), np.uint8).astype(float)
