"""The last few photos, decoded and prepared once for all threads."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from embr_engine.formats.image import load_image
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.work.task import Task

MOST_PHOTOS = 4  # the current one, its neighbours, and one whose mask is being finished
MOST_PIXELS = 60_000_000


@dataclass(eq=False)
class _Entry:
    pyramid: Pyramid | None = None
    prepared: dict[tuple[Task, Hashable], Any] = field(default_factory=dict)
    loading: threading.Lock = field(default_factory=threading.Lock)
    preparing: threading.Lock = field(default_factory=threading.Lock)


class Photos:
    def __init__(self) -> None:
        self._entries: dict[Path, _Entry] = {}  # the most recently used is last
        self._held: Path | None = None
        self._lock = threading.Lock()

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

    def prepare(self, path: Path, task: Task, model: Hashable) -> Any:
        entry = self._entry(path)
        with entry.preparing:
            if (task, model) not in entry.prepared:
                entry.prepared = {(task, model): task.prepare(self.load(path).image, model)}
            return entry.prepared[task, model]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def _entry(self, path: Path) -> _Entry:
        with self._lock:
            entry = self._entries[path] = self._entries.pop(path, _Entry())
            while len(self._entries) > (MOST_PHOTOS if self._pixels() <= MOST_PIXELS else 2):
                del self._entries[next(old for old in self._entries if old != self._held)]
            return entry

    def _pixels(self) -> int:
        pyramids = (entry.pyramid for entry in self._entries.values())
        return sum(pyramid.width * pyramid.height for pyramid in pyramids if pyramid)
