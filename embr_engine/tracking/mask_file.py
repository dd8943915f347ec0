"""``track-N.masks``: a mask track as JSON, so that it can be solved and followed on another day.

The masks are in the frames' documents too. All else that is here can be followed again.
"""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote_to_bytes

from embr_engine.base.files import naming_failures, read_bounded, save_file
from embr_engine.base.record import Record, parse_stored
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.tracking.mask_frame import MaskCandidates
from embr_engine.tracking.mask_track import MaskTrack, OpenEnd, TrackedObject

SUFFIX = ".masks"
_MAX_MEGABYTES = 1000


class _Stored(Record):
    """Frames' names are percent-encoded, since a file's name need not be Unicode."""

    version: Literal[1] = 1
    subject: TrackedObject
    keyframes: dict[str, PixelMask]
    frames: dict[str, MaskCandidates]
    open_ends: tuple[tuple[str, bool], ...]


def save_mask_track(path: Path, track: MaskTrack) -> None:
    stored = _Stored(
        subject=track.subject,
        keyframes={_encoded(name): mask for name, mask in track.keyframes.items()},
        frames={_encoded(name): frame for name, frame in track.frames.items()},
        open_ends=tuple((_encoded(name), backwards) for name, backwards in sorted(track.open_ends)),
    )
    save_file(path, stored.model_dump_json().encode())


def load_mask_track(path: Path) -> MaskTrack:
    """It has yet to be solved."""
    with naming_failures("read", path):
        stored = parse_stored(_Stored, read_bounded(path, _MAX_MEGABYTES), path)
    return MaskTrack(
        stored.subject,
        {_decoded(name): mask for name, mask in stored.keyframes.items()},
        {_decoded(name): frame for name, frame in stored.frames.items()},
        {OpenEnd(_decoded(name), backwards) for name, backwards in stored.open_ends},
    )


def _encoded(name: str) -> str:
    return quote(os.fsencode(name))


def _decoded(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name))
