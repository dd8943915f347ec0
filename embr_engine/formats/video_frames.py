"""Finding the frames of a video that an annotation file names.

The name is only looked up in the folder of photos, so it cannot lead outside or to an address.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.base.wording import first_few
from embr_engine.formats.source import Source
from embr_engine.formats.target import folded
from embr_engine.imaging.clips import clip_in, frame_at
from embr_engine.imaging.video import (
    FRAMES_SUFFIX,
    VIDEO_SUFFIXES,
    frame_name,
    frame_times,
    frames_folder,
    open_video,
)
from embr_engine.project.scan import find_files, natural_order

_EXTRACTED = re.compile(r"img(\d{1,9})(?:\.\w+)?")  # as DeepLabCut names a frame, from 0


def last_part(path: str) -> str:
    """Of a path that was written on any system."""
    return re.split(r"[/\\]", path)[-1]


def video_stem(name: str) -> str:
    """``clip`` for ``clip.mp4`` and for its folder of frames."""
    path = Path(name.removesuffix(FRAMES_SUFFIX) or name)
    is_clip = name.endswith(FRAMES_SUFFIX) or path.suffix.lower() in VIDEO_SUFFIXES
    return path.stem if is_clip else name


def extracted_number(name: str) -> int | None:
    return int(match[1]) if (match := _EXTRACTED.fullmatch(name)) else None


def extracted_stem(number: int) -> str:
    return f"img{number:05}"


def frame_number(photo: Path) -> int | None:
    """From 0, if it is a frame of a video or a stack."""
    return frame.place if (frame := frame_at(photo)) else None


class VideoFrames:
    def __init__(self, source: Source) -> None:
        self._source, self._root = source, source.photos.folder

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        """The names of the photos, by what their keys start with."""
        folders = defaultdict(list)
        for key in sorted(self._source.photos.keys, key=natural_order):
            folders[key[: key.rfind("/") + 1]].append(key.rpartition("/")[2])
        return folders

    @cached_property
    def _videos(self) -> list[str]:
        return find_files(self._root, lambda name: name.lower().endswith(VIDEO_SUFFIXES))

    def if_opened(self, video: str) -> Mapping[int, str]:
        """As ``of``, for a video whose frames are among the photos. Otherwise there are none."""
        found = self._named(video, list(filter(self._is_clip, self._folders)))
        return self._numbered(found[0], 0) if len(found) == 1 else {}

    def of(self, video: str, count: int, is_alone: bool) -> Mapping[int, str]:
        """The key of each frame, from 0, of a video that has ``count`` as far as is known.

        A video in the folder is opened. Failing that, a folder of photos may stand for it: one of
        its name or, if the file ``is_alone`` in naming it, the only one.
        """
        clips = list(filter(self._is_clip, self._folders))
        unopened = [f"{key}{FRAMES_SUFFIX}/" for key in self._videos]
        found = self._named(video, list(dict.fromkeys([*clips, *unopened])))
        found = found or self._named(video, list(self._folders))
        if not found and is_alone and len(self._folders) == 1 and not clips:
            found = [start for start, names in self._folders.items() if len(names) == count]
        if len(found) > 1:
            raise EmbrError(
                f"The video {video:.200} could be any of {first_few(found, 4)} in {self._root}. "
                "Import into the folder of the right one."
            )
        if found and found[0] not in self._folders and self._source.store:
            path = self._root / found[0].removesuffix(f"{FRAMES_SUFFIX}/")
            open_video(path, frames_folder(path, path.parent))
            self._source.report.notes[f"Videos opened as a folder NAME{FRAMES_SUFFIX}"] += 1
        if not (frames := self._numbered(found[0], count) if found else {}):
            raise EmbrError(
                f"Neither the video {video:.200} nor a folder of all its frames is in "
                f"{self._root}. Put the video there, under that name."
            )
        return frames

    def _is_clip(self, start: str) -> bool:
        return (self._root / start).name.endswith(FRAMES_SUFFIX)

    def _named(self, video: str, starts: list[str]) -> list[str]:
        """Those whose paths end most like the video's, whatever their suffix."""
        *above, name = re.split(r"[/\\]", folded(video))

        def likeness(start: str) -> tuple[int, bool]:
            *own_above, own = folded((self._root / start).as_posix()).split("/")
            if video_stem(own) != video_stem(name) and own != name.rpartition(".")[0]:
                return 0, False
            pairs = zip(reversed(above), reversed(own_above), strict=False)
            shared = [*(one == other for one, other in pairs), False].index(False)
            return 1 + shared, own.removesuffix(FRAMES_SUFFIX) == name

        best = max(map(likeness, starts), default=(0, False))
        return [start for start in starts if best[0] and likeness(start) == best]

    def _numbered(self, start: str, count: int) -> dict[int, str]:
        folder, names = self._root / start, self._folders.get(start, [])
        if times := frame_times(folder):  # also of frames that are not listed
            return {n: start + frame_name(n + 1) for n in map(_from_zero, times) if n >= 0}
        if clip := clip_in(folder):
            return {n: start + name for n, name in enumerate(clip.names())}
        if len(names) == count:
            return {n: start + name for n, name in enumerate(names)}
        return {n: start + name for name in names if (n := extracted_number(name)) is not None}


def _from_zero(frame: str) -> int:
    return int(match[0]) - 1 if (match := re.search(r"\d{1,9}", frame)) else -1
