"""The masks that ``embr track`` has found so far, from which a killed run goes on.

The journal has a line for each frame. The checkpoint has the follower's memory, and says how much
of the journal goes with it. Whatever does not fit is only followed again.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from embr_engine.base.cache import Arrays, cache_key
from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.npz import unpack_arrays
from embr_engine.base.version import VERSION
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import MaskCandidates

JOURNAL_NAME, CHECKPOINT_NAME = ".embr-track", ".embr-track.npz"
FOLLOWING_VERSION = 2  # goes up with any change to the candidates, or to how they are kept


class FoundFrame(BaseModel):
    name: str = ""
    stem: str = ""
    second: float | None = None
    shape: tuple[int, int] = 0, 0
    objects: dict[int, MaskCandidates] = {}
    failure: str | None = None


class TrackJournal:
    def __init__(self, out: Path, *inputs: object) -> None:
        """``inputs`` are all that the candidates depend on."""
        self._path, self._checkpoint = out / JOURNAL_NAME, out / CHECKPOINT_NAME
        self._recipe = cache_key(VERSION, FOLLOWING_VERSION, *inputs)
        self.count = self._size = self._checksum = 0
        self.is_complete = False

    def resume(self) -> Arrays | None:
        """The follower's arrays, if there is a run to go on with."""
        arrays = None
        with suppress(OSError, ValueError, LookupError):
            arrays = self._read_checkpoint()
        with naming_failures("write", self._path), self._path.open("ab") as file:
            file.truncate(self._size)
        return arrays

    def add(self, frame: FoundFrame, follower: Arrays) -> None:
        line = json.dumps(frame.model_dump()).encode() + b"\n"  # a name need not be Unicode
        with naming_failures("write", self._path), self._path.open("ab") as file:
            file.write(line)
        self.count, self._size = self.count + 1, self._size + len(line)
        self._checksum = zlib.crc32(line, self._checksum)
        self._save(follower)

    def complete(self) -> None:
        """The journal stays, so that another smoothness needs no network."""
        self.is_complete = True
        self._save({})

    def __iter__(self) -> Iterator[FoundFrame]:
        with naming_failures("read", self._path), self._path.open("rb") as file:
            yield from (FoundFrame.model_validate(json.loads(line)) for line in file)

    def _save(self, follower: Arrays) -> None:
        state = np.array([self.count, self._checksum, self.is_complete], np.int64)
        with naming_failures("write", self._checkpoint), open_atomically(self._checkpoint) as file:
            np.savez(file, recipe=self._recipe, state=state, **follower)  # type: ignore[arg-type]

    def _read_checkpoint(self) -> Arrays | None:
        with self._checkpoint.open("rb") as file:
            arrays = unpack_arrays(file, self._checkpoint.stat().st_size / 1e6)
        count, expected, is_complete = arrays.pop("state").tolist()
        size = checksum = 0
        with self._path.open("rb") as file:
            for line in islice(file, count):
                size, checksum = size + len(line), zlib.crc32(line, checksum)
        if (arrays.pop("recipe").item(), checksum) != (self._recipe, expected):
            return None
        self.count, self._size, self._checksum = count, size, checksum
        self.is_complete = bool(is_complete)
        return arrays


class JournalledFollower:
    """Steps as its follower does, but first gives again what an earlier run found."""

    def __init__(self, follower: MaskFollower, journal: TrackJournal) -> None:
        memory = journal.resume()
        self._follower, self._journal = follower.restored(memory) if memory else follower, journal
        self._earlier = islice(journal, journal.count)

    def step(self, image: np.ndarray, backwards: bool) -> tuple[dict[int, MaskCandidates], Self]:
        if (frame := next(self._earlier, None)) is not None:
            return frame.objects, self
        objects, self._follower = self._follower.step(image, backwards)
        self._journal.add(FoundFrame(objects=objects), self._follower.to_arrays())
        return objects, self
