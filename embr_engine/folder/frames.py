"""The frames of a video, a TIFF stack or a folder, read one at a time."""

from collections.abc import Collection, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from embr_engine.base import fingerprints
from embr_engine.base.cache import cache_key
from embr_engine.base.errors import EmbrError
from embr_engine.formats.pairing import images_in
from embr_engine.imaging.clips import clip_in, file_of, is_tiff_name, stack_folder
from embr_engine.imaging.image import is_image_name, load_image
from embr_engine.imaging.video import (
    FrameRange,
    frame_stem,
    frame_times,
    no_frames_error,
    stream_video,
)
from embr_engine.project.scan import natural_order


class Frame(NamedTuple):
    name: str
    stem: str
    second: float | None
    image: np.ndarray | EmbrError  # or why it cannot be read


class FrameSource(Protocol):
    @property
    def stems(self) -> list[str]:
        """Of a video, as many as it says that it has."""

    @property
    def files(self) -> list[Path]: ...

    def fingerprint(self) -> str: ...

    def read(self, skipped: int = 0) -> Generator[Frame, None, None]:
        """Raises EmbrError if no further frame can be read."""


def open_frames(source: Path, frames: FrameRange, apart_from: Collection[Path] = ()) -> FrameSource:
    if has_photos(source):
        return _Folder(
            frames_in(source, frames, apart_from), frame_times(source) if source.is_dir() else {}
        )
    refuse_photo(source)
    with closing(stream_video(source, frames)) as decoded:
        if (first := next(decoded, None)) is None:
            raise no_frames_error(source, frames)
    numbers = range(frames.first, frames.first + frames.every * first.total, frames.every)
    return _Video(source, frames, list(map(frame_stem, numbers)))


def has_photos(source: Path) -> bool:
    """Whether it is a folder or a stack, whose frames ``frames_in`` lists."""
    return source.is_dir() or (is_tiff_name(source.name) and bool(clip_in(stack_folder(source))))


def frames_in(folder: Path, frames: FrameRange, apart_from: Collection[Path] = ()) -> list[Path]:
    """In natural order."""
    others = {path.name for path in apart_from if path.parent.resolve() == folder.resolve()}
    paths = [path for path in images_in(folder) if path.name not in others]
    paths.sort(key=lambda path: natural_order(path.name))
    if not (taken := [paths[number - 1] for number in frames.among(len(paths))]):
        raise no_frames_error(folder, frames)
    return taken


def refuse_photo(source: Path) -> None:
    if is_image_name(source.name) and source.exists():
        raise EmbrError(f"{source} is one photo. Give the folder of frames, or use `embr pose`.")


@dataclass(frozen=True)
class _Folder:
    photos: list[Path]
    times: dict[str, float]

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(map(file_of, self.photos)))

    @property
    def stems(self) -> list[str]:
        return [path.stem for path in self.photos]

    def fingerprint(self) -> str:
        return cache_key(*map(stamp_of, self.photos))

    def read(self, skipped: int = 0) -> Generator[Frame, None, None]:
        for path in self.photos[skipped:]:
            try:
                image: np.ndarray | EmbrError = load_image(path)
            except EmbrError as error:
                image = error
            yield Frame(path.name, path.stem, self.times.get(path.name), image)


@dataclass(frozen=True)
class _Video:
    path: Path
    frames: FrameRange
    stems: list[str]

    @property
    def files(self) -> list[Path]:
        return [self.path]

    def fingerprint(self) -> str:
        return cache_key(fingerprints.of_file(self.path), self.frames)

    def read(self, skipped: int = 0) -> Generator[Frame, None, None]:
        first = self.frames.first + skipped * self.frames.every
        if first > (self.frames.last or first):
            return
        for number, picture, second, _ in stream_video(
            self.path, replace(self.frames, first=first)
        ):
            yield Frame(frame_stem(number), frame_stem(number), second, np.asarray(picture))


def stamp_of(path: Path) -> tuple[object, ...]:
    try:
        status = file_of(path).stat()
    except OSError:  # it is reported when its turn comes
        return (path.name,)
    return path.name, status.st_size, status.st_mtime_ns
