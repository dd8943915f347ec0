"""A clip is a video or a TIFF stack. Its frames are photos whose paths need not be files.

They lie in ``NAME.frames``, beside the clip ``NAME``, and their annotations below that as usual.
Whatever reads a photo's bytes or its file's state goes through here.
"""

import hashlib
import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.errors import EmbrError
from embr_engine.imaging.image_file import ImageFile
from embr_engine.imaging.video import (
    FRAMES_SUFFIX,
    MANIFEST,
    VideoIndex,
    frame_name,
    read_manifest,
    sampled_digest,
)
from embr_engine.imaging.video_decoding import FrameReader

_STACK_SUFFIXES = ".tif", ".tiff", ".btf"
_FRAME_NAME = re.compile(r"frame([0-9]{5,6})\.jpg")


class Clip(ABC):
    source: Path

    @abstractmethod
    def place_of(self, name: str) -> int | None:
        """Of the frame of that name, from 0."""

    @abstractmethod
    def names(self, also: Collection[str] = ()) -> list[str]:
        """Of the frames to list, in order: of a video its sample, and ``also`` these."""

    @abstractmethod
    def size(self, place: int) -> tuple[int, int]: ...

    @abstractmethod
    def decode(self, place: int) -> tuple[np.ndarray, np.ndarray | None]:
        """As ``ImageFile.decode``, and always 8 bits."""

    @abstractmethod
    def digest(self, place: int) -> str: ...


class ClipFrame(ImageFile):
    format, is_portable = "", False

    def __init__(self, clip: Clip, place: int) -> None:
        self.clip, self.place = clip, place

    @property
    def size(self) -> tuple[int, int]:  # type: ignore[override]
        return self.clip.size(self.place)

    def decode(self, at_least: int | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        return self.clip.decode(self.place)


def frame_at(path: Path | str) -> ClipFrame | None:
    """None for an ordinary file, which may be a frame that was written before its clip went."""
    folder, name = os.path.split(path)
    if not folder.endswith(FRAMES_SUFFIX) or (clip := clip_in(Path(folder))) is None:
        return None
    if (place := clip.place_of(name)) is None:
        return None
    return ClipFrame(clip, place) if clip.source.exists() or not Path(path).exists() else None


def clip_in(folder: Path) -> Clip | None:
    """The one whose frames that folder stands for, whether or not the folder exists."""
    if not folder.name.endswith(FRAMES_SUFFIX):
        return None
    if is_tiff_name(name := folder.name.removesuffix(FRAMES_SUFFIX)):
        path = folder.with_name(name)
        return _stack(path.absolute(), state) if (state := _state(path)) else None
    return _video(folder.absolute(), state) if (state := _state(folder / MANIFEST)) else None


def is_tiff_name(name: str) -> bool:
    return name.lower().endswith(_STACK_SUFFIXES)


def stack_folder(stack: Path) -> Path:
    return stack.with_name(stack.name + FRAMES_SUFFIX)


def photos_of(path: Path, on_problem: Callable[[str], None] | None = None) -> list[Path]:
    """The frames of a stack, or else the file itself. Without ``on_problem``, damage is logged."""
    if not is_tiff_name(path.name) or not isinstance(clip := clip_in(stack_folder(path)), _Stack):
        return [path]
    if clip.is_cut_short:
        text = f"{path} is cut short after plane {len(clip.names()):,}. Copy it again."
        (on_problem or logging.getLogger("embr").warning)(text)
    return [stack_folder(path) / name for name in clip.names()]


def file_of(photo: Path) -> Path:
    """The file that holds it."""
    return frame.clip.source if (frame := frame_at(photo)) else photo


def photo_digest(photo: Path) -> str:
    """SHA-256: of a file's bytes, or of what tells a frame from any other."""
    if frame := frame_at(photo):
        return frame.clip.digest(frame.place)
    return fingerprints.of_file(photo)


class _State(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int


def _state(path: Path) -> _State | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _State(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class _Stack(Clip):
    def __init__(self, path: Path) -> None:
        from embr_engine.imaging.tiff_stack import TiffStack

        self.source, self._stack = path, TiffStack(path)
        self.is_cut_short = self._stack.is_cut_short
        names = (f"{path.stem}_{position}.png" for position in self._stack.positions)
        self._places = {name: place for place, name in enumerate(names)}
        self._digests: dict[int, str] = {}

    def place_of(self, name: str) -> int | None:
        return self._places.get(name)

    def names(self, also: Collection[str] = ()) -> list[str]:
        return list(self._places)

    def size(self, place: int) -> tuple[int, int]:
        return self._stack.size(place)

    def decode(self, place: int) -> tuple[np.ndarray, np.ndarray | None]:
        return self._stack.read(place)

    def digest(self, place: int) -> str:
        if place not in self._digests:
            digest = hashlib.sha256(str(place).encode())
            for array in self.decode(place):
                digest.update(b"" if array is None else array.tobytes())
            self._digests[place] = digest.hexdigest()
        return self._digests[place]


@lru_cache(maxsize=32)
def _stack(path: Path, state: _State) -> _Stack | None:
    """A file that cannot be read is reported when it is opened as a photo."""
    with suppress(EmbrError):
        if len((stack := _Stack(path)).names()) > 1 or stack.is_cut_short:
            return stack
    return None


class _Video(Clip):
    def __init__(self, folder: Path, index: VideoIndex) -> None:
        self.source, self.index = index.video_of(folder), index
        self._taken = index.taken.among(len(index.stamps))
        self._checked: _State | None = None

    def place_of(self, name: str) -> int | None:
        number = int(match[1]) if (match := _FRAME_NAME.fullmatch(name)) else 0
        is_ours = 0 < number <= len(self.index.stamps) and name == frame_name(number)
        return number - 1 if is_ours else None

    def names(self, also: Collection[str] = ()) -> list[str]:
        others = {place + 1 for name in also if (place := self.place_of(name)) is not None}
        return list(map(frame_name, sorted(others.union(self._taken))))

    def size(self, place: int) -> tuple[int, int]:
        self._check()
        return self.index.width, self.index.height

    def decode(self, place: int) -> tuple[np.ndarray, np.ndarray | None]:
        self._check()
        return _reader(self).read(place + 1), None

    def digest(self, place: int) -> str:
        return hashlib.sha256(f"{self.index.digest} {place}".encode()).hexdigest()

    def reader(self) -> FrameReader:
        return FrameReader(self.source, self.index.packets, self._taken)

    def _check(self) -> None:
        if (state := _state(self.source)) is None or not self.source.is_file():
            raise EmbrError(f"The frames are read from {self.source}, which is gone. Put it back.")
        if state != self._checked and sampled_digest(self.source) != self.index.digest:
            raise EmbrError(
                f"{self.source} has changed since it was opened first, so its labels may no longer "
                f"fit. Put the old video back, or rename its {FRAMES_SUFFIX} folder."
            )
        self._checked = state


@lru_cache(maxsize=32)
def _video(folder: Path, state: _State) -> _Video | None:
    """Another tool's ``video.json`` is no fault; a damaged one is reported with its video."""
    with suppress(EmbrError):
        if isinstance(index := read_manifest(folder), VideoIndex):
            return _Video(folder, index)
    return None


@lru_cache(maxsize=2)  # each holds decoders and decoded frames
def _reader(video: _Video) -> FrameReader:
    return video.reader()
