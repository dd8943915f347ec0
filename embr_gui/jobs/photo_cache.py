"""The last few photos, decoded, prepared and encoded once for all threads."""

import ctypes
import platform
import threading
from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from embr_engine.decision.problem import Problem
from embr_engine.imaging.image import load_image
from embr_engine.tasks.task import Model
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.requests import EncodingKey, ProblemKey

MAX_PHOTOS = 4  # the current one, its neighbours, and one whose mask is being finished
MAX_PIXELS = 60_000_000
MAX_ENCODINGS = 12  # of one photo: each person has their own
MAX_ZOOMS = 4
MAX_UNZOOMED = 64


def trim_heap() -> None:
    """glibc gives each thread a heap of its own, and keeps it as large as it ever was."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@dataclass(eq=False)
class _Entry:
    pyramid: Pyramid | None = None
    prepared: dict[Model, Any] = field(default_factory=dict)
    encoded: dict[EncodingKey, Any] = field(default_factory=dict)
    loading: threading.Lock = field(default_factory=threading.Lock)
    preparing: threading.Lock = field(default_factory=threading.Lock)


class PhotoCache:
    """Only the GUI thread keeps encodings and zooms, so no problem key changes unnoticed."""

    def __init__(self) -> None:
        self._entries: dict[Path, _Entry] = {}  # the most recently used is last
        self._held: Path | None = None
        self._lock = threading.Lock()
        self._zooms: list[tuple[ProblemKey, Problem]] = []
        self._unzoomed: deque[ProblemKey] = deque(maxlen=MAX_UNZOOMED)

    def hold(self, path: Path) -> Pyramid | None:
        """Keep this photo until another is held, and return it if it is loaded already."""
        self._held = path
        return self._entry(path).pyramid

    def load(self, path: Path) -> Pyramid:
        entry = self._entry(path)
        with entry.loading:
            if entry.pyramid is None:
                entry.pyramid = Pyramid(load_image(path))
            return entry.pyramid

    def prepare(self, path: Path, model: Model) -> Any:
        """For the model's stand-in."""
        entry, model = self._entry(path), model.stand_in
        with entry.preparing:
            if model not in entry.prepared:
                entry.prepared = {model: model.task.prepare(self.load(path).image, model)}
            return entry.prepared[model]

    def has(self, path: Path) -> bool:
        return path == self._held or path in self._entries

    def encode(self, encoding_key: EncodingKey) -> Any:
        """Slow, and keeps nothing."""
        path, model = encoding_key.path, encoding_key.model
        prepared = partial(self.prepare, path, model)
        return model.task.encode(self.load(path).image, model, encoding_key.focus, prepared)

    def encoded(self, encoding_key: EncodingKey) -> Any | None:
        entry = self._entries.get(encoding_key.path)
        return entry and entry.encoded.get(encoding_key)

    def keep_encoded(self, encoding_key: EncodingKey, pyramid: Pyramid, encoded: Any) -> None:
        """Unless the photo has been evicted since it was read as ``pyramid``."""
        if (entry := self._entries.get(encoding_key.path)) and entry.pyramid is pyramid:
            alike = [
                (other, value)
                for other, value in entry.encoded.items()
                if replace(other, focus=encoding_key.focus) == encoding_key
            ]
            entry.encoded = dict([*alike, (encoding_key, encoded)][-MAX_ENCODINGS:])

    def drop_encoded(self, encoding_key: EncodingKey) -> None:
        if entry := self._entries.get(encoding_key.path):
            entry.encoded.pop(encoding_key, None)

    def zoomed(self, problem_key: ProblemKey) -> Problem | None:
        return next((problem for other, problem in self._zooms if other == problem_key), None)

    def needs_no_zoom(self, problem_key: ProblemKey) -> bool:
        return problem_key in self._unzoomed

    def keep_zoom(self, problem_key: ProblemKey, problem: Problem | None) -> None:
        if problem is None:
            self._unzoomed.append(problem_key)
        else:
            self._zooms = [*self._zooms, (problem_key, problem)][-MAX_ZOOMS:]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
        self._zooms = []
        self._unzoomed.clear()

    def _entry(self, path: Path) -> _Entry:
        with self._lock:
            entry = self._entries[path] = self._entries.pop(path, _Entry())
            while len(self._entries) > (MAX_PHOTOS if self._pixels() <= MAX_PIXELS else 2):
                del self._entries[next(old for old in self._entries if old != self._held)]
            return entry

    def _pixels(self) -> int:
        pyramids = (entry.pyramid for entry in self._entries.values())
        return sum(pyramid.width * pyramid.height for pyramid in pyramids if pyramid)
