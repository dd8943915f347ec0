"""A video as a folder of upright frames, which is then a folder like any other.

The folder holds either an index, by which each frame is decoded when it is wanted, or JPEGs.
"""

import hashlib
import os
import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import quote, unquote

from filelock import FileLock
from PIL import Image
from pydantic import Field, PositiveInt, ValidationError, field_validator, model_validator

from embr_engine.base import fingerprints
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, save_file
from embr_engine.base.guarded_file import read_if_present
from embr_engine.base.record import Record, Versioned, parse_stored
from embr_engine.imaging.image_file import MAX_PIXELS
from embr_engine.imaging.video_decoding import (
    DEFAULT_SECONDS,
    MAX_INDEXED_FRAMES,
    PacketIndex,
    check_file,
    index_packets,
    opened_video,
    packets_of,
    stated_count,
    stored_size,
    upright,
)

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".gif"),
)
MAX_FRAMES = 10_000  # of a track, and of a video that is unpacked
MANIFEST = "video.json"
FRAMES_SUFFIX = ".frames"
JPEG_QUALITY = 95

_LOCK = ".lock"
_MAX_SECONDS = 1e6
_SAMPLES, _SAMPLE_BYTES = 64, 2**16


class Manifest(Record):
    """Says which video a folder's JPEGs came from."""

    version: Literal[1] = 1
    sha256: str
    times: dict[str, float] = Field(min_length=1)  # each frame's file, and its second in the video

    @field_validator("times")
    @classmethod
    def _check_times(cls, times: dict[str, float]) -> dict[str, float]:
        times = {name: times[name] for name in sorted(times, key=lambda name: (len(name), name))}
        seconds = list(times.values())
        if seconds != sorted(set(seconds)) or seconds[0] < 0 or seconds[-1] > _MAX_SECONDS:
            raise ValueError(f"the times should rise, from 0 to {_MAX_SECONDS:,.0f} at most")
        return times


@dataclass(frozen=True)
class FrameRange:
    """Every so-manyth frame from the first to the last, which count from 1."""

    first: int = 1
    last: int | None = None
    every: int = 1

    def __post_init__(self) -> None:
        for name in ("first", "every"):
            if getattr(self, name) < 1:
                raise EmbrError(f"{name} must be 1 or more, not {getattr(self, name)}.")
        if self.last is not None and self.last < self.first:
            raise EmbrError(f"The last frame, {self.last}, comes before the first, {self.first}.")

    def among(self, count: int) -> range:
        return range(self.first, min(count, self.last or count) + 1, self.every)


ALL_FRAMES = FrameRange()


class VideoIndex(Record):
    """The manifest of a folder whose frames stay in the video."""

    version: Literal[2] = 2
    video: str  # from the folder; percent-encoded, because a path need not be valid Unicode
    digest: str  # see ``sampled_digest``
    width: PositiveInt
    height: PositiveInt
    first: PositiveInt = 1  # these three say which frames are listed
    last: PositiveInt | None = None
    every: PositiveInt = 1
    tick: float = Field(gt=0)
    stamps: list[int] = Field(min_length=1, max_length=MAX_INDEXED_FRAMES)
    keyframes: list[int] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows = self.stamps, self.keyframes
        if any(one >= other for row in rows for one, other in pairwise(row)):
            raise ValueError("the times should rise")
        if max(abs(row[end]) for row in rows for end in (0, -1)) >= 2**63:
            raise ValueError("a time is out of range")
        if self.keyframes[0] > self.stamps[0] or self.second(len(self.stamps)) > _MAX_SECONDS:
            raise ValueError("the times do not fit a video")
        if self.width * self.height > MAX_PIXELS or "\0" in unquote(self.video):
            raise ValueError("no video has this size and name")
        if self.first > min(self.last or self.first, len(self.stamps)):
            raise ValueError("no frame is listed")
        return self

    @property
    def taken(self) -> FrameRange:
        return FrameRange(self.first, self.last, self.every)

    @property
    def packets(self) -> PacketIndex:
        return PacketIndex(self.stamps, self.keyframes, self.tick, (self.width, self.height))

    @property
    def times(self) -> dict[str, float]:
        return {frame_name(n): self.second(n) for n in range(1, len(self.stamps) + 1)}

    def second(self, number: int) -> float:
        return round((self.stamps[number - 1] - self.stamps[0]) * self.tick, 6)

    def video_of(self, folder: Path) -> Path:
        return Path(os.path.normpath(folder / unquote(self.video, errors="surrogateescape")))


class DecodedFrame(NamedTuple):
    number: int
    picture: Image.Image
    second: float
    total: int  # of the range's frames, as far as the file says; 0 if it does not


def frame_stem(number: int) -> str:
    return f"frame{number:05}"


def frame_name(number: int) -> str:
    return f"{frame_stem(number)}.jpg"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def frames_folder(video: Path, parent: Path, frames: FrameRange = ALL_FRAMES) -> Path:
    part = f".{frames.first}-{frames.last or 'end'}-by-{frames.every}"
    return parent / f"{video.name}{'' if frames == ALL_FRAMES else part}{FRAMES_SUFFIX}"


def frame_times(folder: Path) -> dict[str, float]:
    """Empty for frames of another origin, which may have a ``video.json`` of their own."""
    try:
        manifest = read_manifest(folder)
    except EmbrError:
        return {}
    return manifest.times if manifest else {}


def read_manifest(folder: Path) -> Manifest | VideoIndex | None:
    if (data := read_if_present(path := folder / MANIFEST)) is None:
        return None
    with suppress(ValidationError):
        if Versioned.model_validate_json(data.removeprefix(b"\xef\xbb\xbf")).version > 1:
            return parse_stored(VideoIndex, data, path)
    return parse_stored(Manifest, data, path)


def sampled_digest(video: Path) -> str:
    """Of the file's size and 4 MB from all over it, since reading gigabytes takes too long."""
    with naming_failures("read", video), video.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(str(size).encode())
        for place in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(place)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def open_video(
    video: Path, folder: Path, progress: Callable[[int, int], None] = lambda done, total: None
) -> Manifest | VideoIndex:
    """Make ``folder`` stand for the video's frames, unless it does already.

    Only a video in which a frame cannot be found exactly by its time is unpacked.
    """
    check_file(video)
    if not folder.exists():
        packets = index_packets(video, progress)
        if not packets or (packets.stamps[-1] - packets.stamps[0]) * packets.tick > _MAX_SECONDS:
            return unpack_video(video, folder, progress)
        index = VideoIndex(
            video=_link(folder, video),
            digest=sampled_digest(video),
            width=packets.size[0],
            height=packets.size[1],
            tick=packets.tick,
            stamps=packets.stamps,
            keyframes=packets.keyframes,
        )
        with naming_failures("write", folder), _staging(folder) as unfinished:
            _save_index(index, unfinished)
    return _manifest_of(folder, video)


def sample_frames(folder: Path, frames: FrameRange) -> None:
    """From now on only these frames are listed, and those that have labels."""
    if not isinstance(index := read_manifest(folder), VideoIndex):
        raise EmbrError(f"The frames in {folder} are files. Delete those that you do not want.")
    if not frames.among(len(index.stamps)):
        raise no_frames_error(index.video_of(folder), frames)
    _save_index(index.model_copy(update=vars(frames)), folder)


def unpack_video(
    video: Path,
    folder: Path,
    progress: Callable[[int, int], None] = lambda done, total: None,
    frames: FrameRange = ALL_FRAMES,
) -> Manifest | VideoIndex:
    """Make ``folder``, unless it stands for this video's frames already. It is never overwritten.

    The folder appears whole or not at all, also if ``progress`` raises. Its total is 0 if unknown.
    """
    check_file(video)
    if folder.exists():
        return _manifest_of(folder, video)
    digest, times = fingerprints.of_file(video), {}
    with (
        naming_failures("write the frames to", folder),
        _staging(folder) as unfinished,
        closing(_decode(video, frames, _check_count)) as decoded,
    ):
        for number, picture, second, total in decoded:
            times[name := frame_name(number)] = second
            picture.save(unfinished / name, quality=JPEG_QUALITY)
            progress(len(times), max(total, len(times)) if total else 0)
        if not times:
            raise no_frames_error(video, frames)
        text = Manifest(sha256=digest, times=times).model_dump_json(indent=1)
        (unfinished / MANIFEST).write_text(text + "\n", "utf-8")
    return _manifest_of(folder, video, digest)


def stream_video(
    video: Path, frames: FrameRange = ALL_FRAMES
) -> Generator[DecodedFrame, None, None]:
    """One frame at a time, of a video of any length. Damage raises when it is reached."""
    return _decode(video, frames, lambda count, video: None)


def no_frames_error(source: Path, frames: FrameRange) -> EmbrError:
    onward = f" from frame {frames.first:,} on" if frames.first > 1 else ""
    return EmbrError(f"{source} has no frames{onward}.")


def _save_index(index: VideoIndex, folder: Path) -> None:
    save_file(folder / MANIFEST, index.model_dump_json().encode() + b"\n")


def _manifest_of(folder: Path, video: Path, sha256: str = "") -> Manifest | VideoIndex:
    match manifest := read_manifest(folder):
        case Manifest() if manifest.sha256 == (sha256 or fingerprints.of_file(video)):
            return manifest
        case VideoIndex() if manifest.digest == sampled_digest(video):
            if not manifest.video_of(folder).is_file():  # both were renamed, or the video moved
                manifest = manifest.model_copy(update={"video": _link(folder, video)})
                _save_index(manifest, folder)
            return manifest
    raise EmbrError(
        f"{folder} is in the way: it does not hold the frames of {video.name} as that is "
        "now. Move or rename it."
    )


def _link(folder: Path, video: Path) -> str:
    """Relative if they lie side by side, so that they can be moved together."""
    is_beside = folder.absolute().parent == video.absolute().parent
    return quote(os.fsencode(f"../{video.name}" if is_beside else video.absolute()))


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder that becomes ``folder`` after the block, unless another run made that."""
    prefix = f".{folder.name}.unfinished"
    folder.parent.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if other.name.startswith(prefix) and other.is_dir() and not other.is_symlink():
            with suppress(OSError):  # a live run holds its lock; a killed one does not
                with FileLock(other / _LOCK, timeout=0):
                    pass
                _discard(other)
    (holder := folder.with_name(f"{prefix}-{secrets.token_hex(4)}")).mkdir()
    try:
        # The lock lies beside the frames, as Windows cannot rename a folder with an open file.
        with FileLock(holder / _LOCK):
            (unfinished := holder / "frames").mkdir()
            yield unfinished
            try:
                unfinished.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    finally:
        with suppress(OSError):
            _discard(holder)


def _discard(holder: Path) -> None:
    """Removes only what unpacking writes."""
    for place in (holder / "frames", holder):
        if place.is_dir():
            for path in (*place.glob("frame[0-9]*.jpg"), place / MANIFEST, place / _LOCK):
                path.unlink(missing_ok=True)
            place.rmdir()


def _decode(
    video: Path, frames: FrameRange, check_count: Callable[[int, Path], None]
) -> Generator[DecodedFrame, None, None]:
    """Each frame once, however uneven their rate."""
    with opened_video(video) as (container, stream):
        total = stated_count(container, stream)
        # An estimate from the rate may be well off, so it refuses only the hopeless.
        check_count(len(frames.among(total if stream.frames else total // 2)), video)
        size, start, second = None, 0.0, -DEFAULT_SECONDS
        packets = packets_of(container, stream, video)
        for count, frame in enumerate((f for each in packets for f in stream.decode(each)), 1):
            check_count(len(frames.among(count)), video)
            if size is None:  # a stream may change its size on the way
                size, start = stored_size(frame, stream, video), frame.time or 0.0
            stated = round((frame.time or 0.0) - start, 6)
            is_sound = second < stated <= _MAX_SECONDS / 2
            second = stated if is_sound else round(second + DEFAULT_SECONDS, 6)
            if count in frames.among(count):
                picture = Image.fromarray(upright(frame, size))
                yield DecodedFrame(count, picture, second, len(frames.among(total)))
            if count == frames.last:
                return


def _check_count(frames: int, video: Path) -> None:
    if frames > MAX_FRAMES:
        raise EmbrError(
            f"{video} is past the limit of {MAX_FRAMES:,} frames for a video that is unpacked. "
            "Cut it into shorter clips, or convert it to MP4 for the window."
        )
