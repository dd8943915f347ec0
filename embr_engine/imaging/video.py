"""A video file, unpacked into a folder of upright frames, which is then a folder like any other.

PyAV is imported only here, and late.
"""

import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

import numpy as np
from filelock import FileLock
from PIL import Image
from pydantic import Field, field_validator

from embr_engine.base import fingerprints
from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.guarded_file import read_if_present
from embr_engine.base.record import Record, parse_stored
from embr_engine.imaging.image_file import check_size

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".gif"),
)
MAX_FRAMES = 10_000
MANIFEST = "video.json"
DEFAULT_SECONDS = 1 / 25  # between frames, where nothing says

# Only containers that hold their own frames. A playlist could name other files, or addresses.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,gif"
_LOCK = ".lock"
_QUALITY = 95
_MAX_SECONDS = 1e6
_MISSING_SHARE = 0.02  # of its stated length, that a sound file may lack


class Manifest(Record):
    """Says which video a folder's frames came from."""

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


class DecodedFrame(NamedTuple):
    number: int
    picture: Image.Image
    second: float
    total: int  # of the range's frames, as far as the file says; 0 if it does not


def frame_stem(number: int) -> str:
    return f"frame{number:05}"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def frames_folder(video: Path, parent: Path, frames: FrameRange = ALL_FRAMES) -> Path:
    part = f".{frames.first}-{frames.last or 'end'}-by-{frames.every}"
    return parent / f"{video.name}{'' if frames == ALL_FRAMES else part}.frames"


def frame_times(folder: Path) -> dict[str, float]:
    """Empty for frames of another origin, which may have a ``video.json`` of their own."""
    try:
        manifest = read_manifest(folder)
    except EmbrError:
        return {}
    return manifest.times if manifest else {}


def read_manifest(folder: Path) -> Manifest | None:
    data = read_if_present(folder / MANIFEST)
    return None if data is None else parse_stored(Manifest, data, folder / MANIFEST)


def unpack_video(
    video: Path,
    folder: Path,
    progress: Callable[[int, int], None] = lambda done, total: None,
    frames: FrameRange = ALL_FRAMES,
) -> Manifest:
    """Make ``folder``, unless it holds this video's frames already. It is never overwritten.

    The folder appears whole or not at all, also if ``progress`` raises. Its total is 0 if unknown.
    """
    _check_file(video)
    digest = fingerprints.of_file(video)
    if folder.exists():
        return _manifest_of(folder, video, digest)
    with naming_failures("read", video):
        file = video.open("rb")
    with file, naming_failures("write the frames to", folder), _staging(folder) as unfinished:
        times = {}
        for number, picture, second, total in _decode(file, video, frames, _check_count):
            times[name := f"{frame_stem(number)}.jpg"] = second
            picture.save(unfinished / name, quality=_QUALITY)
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
    _check_file(video)
    with naming_failures("read", video):
        file = video.open("rb")
    with file:
        yield from _decode(file, video, frames, lambda count, video: None)


def no_frames_error(source: Path, frames: FrameRange) -> EmbrError:
    onward = f" from frame {frames.first:,} on" if frames.first > 1 else ""
    return EmbrError(f"{source} has no frames{onward}.")


def _check_file(video: Path) -> None:
    with naming_failures("read", video):
        if video.stat() and not video.is_file():
            raise EmbrError(f"{video} is not an ordinary file.")


def _manifest_of(folder: Path, video: Path, digest: str) -> Manifest:
    manifest = read_manifest(folder)
    if manifest is None or manifest.sha256 != digest:
        raise EmbrError(
            f"{folder} is in the way: it does not hold the frames of {video.name} as that is "
            "now. Move or rename it."
        )
    return manifest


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
    file: BinaryIO, video: Path, frames: FrameRange, check_count: Callable[[int, Path], None]
) -> Iterator[DecodedFrame]:
    """Each frame once, however uneven their rate."""
    import av

    options = {"format_whitelist": _CONTAINERS}
    # Before version 19, which dropped this argument, PyAV refuses a title that is not UTF-8.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with av.open(file, "r", container_options=options, **lenient) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise EmbrError(f"{video} holds no video that can be decoded.")
            total = stream.frames or round(
                (container.duration or 0) / av.time_base * (stream.average_rate or 0)
            )
            # An estimate from the rate may be well off, so it refuses only the hopeless.
            check_count(len(frames.among(total if stream.frames else total // 2)), video)
            codec = stream.codec_context
            check_size(codec.width or 1, codec.height or 1, str(video))
            size, start, second = None, 0.0, -DEFAULT_SECONDS
            for count, frame in enumerate(_frames(container, stream, video), 1):
                check_count(len(frames.among(count)), video)
                if size is None:  # a stream may change its size on the way
                    size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                    check_size(*size, str(video))
                    start = frame.time or 0.0
                stated = round((frame.time or 0.0) - start, 6)
                is_sound = second < stated <= _MAX_SECONDS / 2
                second = stated if is_sound else round(second + DEFAULT_SECONDS, 6)
                if count in frames.among(count):
                    stated_frames = len(frames.among(total))
                    yield DecodedFrame(count, _upright(frame, size), second, stated_frames)
                if count == frames.last:
                    return
    except (av.FFmpegError, OSError) as error:
        raise EmbrError(
            f"{video} is damaged or cut short, or is not a video that EMBR reads. "
            "Copy it again from its source, or convert it to MP4."
        ) from error


def _frames(
    container: "InputContainer", stream: "av.VideoStream", video: Path
) -> Iterator["av.VideoFrame"]:
    """A file that breaks off between two frames raises nothing, but ends before it said."""
    stream.codec_context.thread_type = "SLICE"  # threads by frame would keep quiet about damage
    reached, longest = 0.0, DEFAULT_SECONDS
    for packet in container.demux():  # all streams, since the sound may outlast the pictures
        is_ours = packet.stream.index == stream.index
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            tick = float(packet.time_base or 0)
            reached = max(reached, (stamp + (packet.duration or 0)) * tick)
            longest = max(longest, (packet.duration or 0) * tick * is_ours)
        if is_ours:
            yield from stream.decode(packet)
    tick = float(stream.time_base or 0)
    stated = {
        "avi": stream.frames * tick,
        "mov": (stream.duration or 0) * tick,
        "matroska": (container.duration or 0) / 1e6,
    }.get(container.format.name.partition(",")[0], 0)
    if stated - reached > max(2 * longest, _MISSING_SHARE * stated):
        raise EmbrError(f"{video} is cut short: it ends after {reached:.1f} s of {stated:.1f} s.")


def _upright(frame: "av.VideoFrame", size: tuple[int, int]) -> Image.Image:
    """As a player shows it. A phone stores the sensor's picture, and a matrix to turn it by."""
    pixels = frame.to_ndarray(width=size[0], height=size[1], format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        (xx, xy, _), (yx, yy, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
        if abs(xy) > abs(xx):
            pixels, xx, yy = pixels.swapaxes(0, 1), yx, xy
        pixels = pixels[:: -1 if yy < 0 else 1, :: -1 if xx < 0 else 1]
    return Image.fromarray(pixels)


def _check_count(frames: int, video: Path) -> None:
    if frames > MAX_FRAMES:
        raise EmbrError(
            f"{video} is past the limit of {MAX_FRAMES:,} frames. Cut it into shorter clips."
        )
