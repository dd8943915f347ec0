"""Decoding a video: from start to end, or any one frame by an index of its packets.

PyAV is imported only here, and late.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.imaging.image_file import check_size

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

DEFAULT_SECONDS = 1 / 25  # between frames, where nothing says
MAX_INDEXED_FRAMES = 500_000
MAX_KEPT_BYTES = 200_000_000  # of decoded frames, so that going backwards need not seek for each
MAX_CURSORS = 3  # the frame on show, the tracker's, and one that looks ahead

# Only containers that hold their own frames. A playlist could name other files, or addresses.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,gif"
_MISSING_SHARE = 0.02  # of its stated length, that a sound file may lack
_PROBED_FRAMES = 12
_FRAMES_A_SEEK = 6  # decoding this many costs about as much as opening the file again

Size = tuple[int, int]


class PacketIndex(NamedTuple):
    stamps: list[int]  # each frame's presentation time, in ticks
    keyframes: list[int]  # likewise, of those at which decoding can begin
    tick: float  # in seconds
    size: Size  # upright


@contextmanager
def opened_video(video: Path) -> Iterator[tuple["InputContainer", "av.VideoStream"]]:
    """Any failure of decoding in the block becomes an error that names the file."""
    import av

    check_file(video)
    with naming_failures("read", video):
        file = video.open("rb")
    options = {"format_whitelist": _CONTAINERS}
    # Before version 19, which dropped this argument, PyAV refuses a title that is not UTF-8.
    lenient = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        with file, av.open(file, "r", container_options=options, **lenient) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or (codec := stream.codec_context) is None:
                raise EmbrError(f"{video} holds no video that can be decoded.")
            check_size(codec.width or 1, codec.height or 1, str(video))
            codec.thread_type = "SLICE"  # threads by frame would keep quiet about damage
            yield container, stream
    except (av.FFmpegError, OSError) as error:
        raise _damage(video) from error


def check_file(video: Path) -> None:
    with naming_failures("read", video):
        if video.stat() and not video.is_file():
            raise EmbrError(f"{video} is not an ordinary file.")


def stated_count(container: "InputContainer", stream: "av.VideoStream") -> int:
    """Of its frames, or an estimate from their rate; 0 if the file does not say."""
    return stream.frames or round((container.duration or 0) / 1e6 * (stream.average_rate or 0))


def packets_of(
    container: "InputContainer", stream: "av.VideoStream", video: Path
) -> Iterator["av.Packet"]:
    """A file that breaks off between two frames raises nothing, but ends before it said."""
    reached, longest = 0.0, DEFAULT_SECONDS
    for packet in container.demux():  # all streams, since the sound may outlast the pictures
        is_ours = packet.stream.index == stream.index
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            tick = float(packet.time_base or 0)
            reached = max(reached, (stamp + (packet.duration or 0)) * tick)
            longest = max(longest, (packet.duration or 0) * tick * is_ours)
        if is_ours:
            yield _stamped(packet, stream)
    tick = float(stream.time_base or 0)
    stated = {
        "avi": stream.frames * tick,
        "mov": (stream.duration or 0) * tick,
        "matroska": (container.duration or 0) / 1e6,
    }.get(container.format.name.partition(",")[0], 0)
    if stated - reached > max(2 * longest, _MISSING_SHARE * stated):
        raise EmbrError(f"{video} is cut short: it ends after {reached:.1f} s of {stated:.1f} s.")


def stored_size(frame: "av.VideoFrame", stream: "av.VideoStream", video: Path) -> Size:
    """In square pixels, before it is turned upright."""
    size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
    check_size(*size, str(video))
    return size


def upright(frame: "av.VideoFrame", size: Size) -> np.ndarray:
    """As a player shows it. A phone stores the sensor's picture, and a matrix to turn it by."""
    from av.video.reformatter import VideoReformatter

    # A frame's own reformatter would stay with it, and is not for two threads at once.
    pixels = VideoReformatter().reformat(frame, *size, format="rgb24").to_ndarray()
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        (xx, xy, _), (yx, yy, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
        if abs(xy) > abs(xx):
            pixels, xx, yy = pixels.swapaxes(0, 1), yx, xy
        pixels = pixels[:: -1 if yy < 0 else 1, :: -1 if xx < 0 else 1]
    return pixels.copy()


def index_packets(video: Path, progress: Callable[[int, int], None]) -> PacketIndex | None:
    """Decodes only the first few frames. None if the packets' times do not tell the frames."""
    stamps: list[int] = []
    keyframes: list[int] = []
    with opened_video(video) as (container, stream):
        total, tick = stated_count(container, stream), float(stream.time_base or 0)
        _check_count(total if stream.frames else total // 2, video)
        for packet in packets_of(container, stream, video):
            if not packet.size:
                continue
            if packet.is_corrupt:
                raise _damage(video)
            if packet.pts is None:
                return None
            if packet.is_keyframe:
                keyframes.append(packet.pts)
            if keyframes and packet.pts >= keyframes[0] and not packet.is_discard:
                stamps.append(packet.pts)
                _check_count(len(stamps), video)
                progress(len(stamps), total and max(total, len(stamps)))
    stamps.sort()
    if not (stamps and tick and _rise(stamps) and _rise(keyframes)):
        return None
    with opened_video(video) as (container, stream):
        decoded = (
            frame
            for packet in container.demux(stream)
            for frame in stream.decode(_stamped(packet, stream))
        )
        if (first := next(decoded, None)) is None:
            return None
        height, width, _ = upright(first, stored_size(first, stream, video)).shape
        found = [first.pts, *(frame.pts for frame in islice(decoded, _PROBED_FRAMES - 1))]
    is_exact = found == stamps[:_PROBED_FRAMES]
    return PacketIndex(stamps, keyframes, tick, (width, height)) if is_exact else None


class _Cursor(NamedTuple):
    """A decoder that has just given the frame of this time."""

    stamp: int
    frames: Generator["av.VideoFrame", None, None]


class FrameReader:
    """Gives any frame, to any thread. Reading on from an earlier one costs no seek."""

    def __init__(self, video: Path, index: PacketIndex, wanted: Container[int]) -> None:
        """Frames that it passes are kept for a while if their numbers are ``wanted``."""
        self._video, self._index, self._wanted = video, index, wanted
        self._lock = threading.Lock()
        self._cursors: list[_Cursor] = []
        self._kept: dict[int, av.VideoFrame] = {}  # by their times, the last used last
        self._size: Size | None = None

    def read(self, number: int) -> np.ndarray:
        """H×W×3 uint8. The first frame is number 1."""
        import av

        stamp = self._index.stamps[number - 1]
        with self._lock:
            frame = self._kept.get(stamp)
        try:
            frame = frame or self._decode(stamp)
            if frame is not None:
                self._keep(stamp, frame)
                assert self._size is not None
                return upright(frame, self._size)
        except (av.FFmpegError, _Undecodable):
            pass
        raise EmbrError(
            f"Frame {number:,} of {self._video} is damaged. Copy the video again from its source."
        )

    def _decode(self, stamp: int) -> "av.VideoFrame | None":
        keyframes = self._index.keyframes
        at = bisect_right(keyframes, stamp) - 1
        before = max(bisect_left(self._index.stamps, stamp) - _FRAMES_A_SEEK, 0)
        earliest = min(keyframes[at], self._index.stamps[before])
        with self._lock:
            near = [each for each in self._cursors if earliest <= each.stamp < stamp]
            if cursor := max(near, key=lambda each: each.stamp, default=None):
                self._cursors.remove(cursor)
        if cursor:
            return self._advance(cursor.frames, stamp)
        # Some containers seek only roughly, and may land too late.
        for start in (*keyframes[max(at - 2, 1) : at + 1][::-1], None):
            with suppress(_Overshot):
                return self._advance(self._frames_from(start, stamp), stamp)
        return None

    def _advance(
        self, frames: Generator["av.VideoFrame", None, None], stamp: int
    ) -> "av.VideoFrame | None":
        for frame in frames:
            if frame.pts is None or frame.pts > stamp:
                break
            if frame.pts == stamp:
                with self._lock:
                    cursors = [*self._cursors, _Cursor(stamp, frames)]
                    spare, self._cursors = cursors[:-MAX_CURSORS], cursors[-MAX_CURSORS:]
                for each in spare:
                    each.frames.close()
                return frame
            if bisect_left(self._index.stamps, frame.pts) + 1 in self._wanted:
                self._keep(frame.pts, frame)
        frames.close()
        return None

    def _frames_from(self, start: int | None, by: int) -> Generator["av.VideoFrame", None, None]:
        """From the first keyframe after a seek, which must be no later than ``by``."""
        import av

        with opened_video(self._video) as (container, stream):
            if start is not None:
                try:
                    container.seek(start, stream=stream)
                except av.FFmpegError as error:
                    raise _Overshot from error
            entry = None
            for packet in container.demux(stream):
                stamp = _stamped(packet, stream).pts
                if entry is None and packet.is_keyframe:
                    entry = stamp
                if entry is not None and entry > by:
                    break
                # Frames that show before the keyframe may need the pictures before that.
                if entry is not None and (stamp is None or stamp >= entry):
                    try:
                        frames = stream.decode(packet)
                    except av.FFmpegError as error:
                        raise _Undecodable from error
                    for frame in frames:
                        self._size = self._size or self._unturned(frame)
                        yield frame
            if entry is None or entry > by:
                raise _Overshot

    def _unturned(self, frame: "av.VideoFrame") -> Size:
        """The first frame's size counts, since a stream may change its size on the way."""
        return self._index.size[::-1] if round(frame.rotation / 90) % 2 else self._index.size

    def _keep(self, stamp: int, frame: "av.VideoFrame") -> None:
        room = max(MAX_KEPT_BYTES // sum(plane.buffer_size for plane in frame.planes), 1)
        with self._lock:
            self._kept.pop(stamp, None)
            self._kept[stamp] = frame
            while len(self._kept) > room:
                del self._kept[next(iter(self._kept))]


class _Overshot(Exception):
    pass


class _Undecodable(Exception):
    pass


def _stamped(packet: "av.Packet", stream: "av.VideoStream") -> "av.Packet":
    """AVI stores only the order of decoding, which without B-frames is that of showing too."""
    if packet.pts is None and packet.dts is not None and not stream.codec_context.has_b_frames:
        packet.pts = packet.dts
    return packet


def _rise(stamps: Sequence[int]) -> bool:
    return all(one < other for one, other in pairwise(stamps))


def _check_count(frames: int, video: Path) -> None:
    if frames > MAX_INDEXED_FRAMES:
        raise EmbrError(
            f"{video} is past the limit of {MAX_INDEXED_FRAMES:,} frames. "
            "Cut it into shorter clips."
        )


def _damage(video: Path) -> EmbrError:
    return EmbrError(
        f"{video} is damaged or cut short, or is not a video that EMBR reads. "
        "Copy it again from its source, or convert it to MP4."
    )
