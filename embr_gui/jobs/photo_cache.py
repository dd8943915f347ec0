"""The last few photos, decoded, prepared and encoded once for all threads."""

import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from embr_engine.decision.problem import Problem
from embr_engine.imaging.image import load_image
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.jobs.requests import Scope, Source, Subject, Task

MOST_PHOTOS = 4  # the current one, its neighbours, and one whose mask is being finished
MOST_PIXELS = 60_000_000
MOST_ENCODINGS = 12  # of one photo: each person has their own
MOST_ZOOMS = 4
MOST_UNZOOMED = 64


@dataclass(eq=False)
class _Entry:
    pyramid: Pyramid | None = None
    prepared: dict[tuple[Task, Hashable], Any] = field(default_factory=dict)
    encoded: dict[Scope, Any] = field(default_factory=dict)
    loading: threading.Lock = field(default_factory=threading.Lock)
    preparing: threading.Lock = field(default_factory=threading.Lock)


class Photos:
    """Only the GUI thread keeps encodings and zooms, so no subject deepens behind its back."""

    def __init__(self) -> None:
        self._entries: dict[Path, _Entry] = {}  # the most recently used is last
        self._held: Path | None = None
        self._lock = threading.Lock()
        self._zooms: list[tuple[Subject, Problem]] = []
        self._unzoomed: deque[Subject] = deque(maxlen=MOST_UNZOOMED)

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

    def has(self, path: Path) -> bool:
        return path == self._held or path in self._entries

    def encode(self, scope: Scope) -> Any:
        """Slow, and keeps nothing."""
        classic = partial(self.prepare, scope.path, scope.task, scope.model)  # type: ignore[arg-type]
        image = self.load(scope.path).image
        return scope.task.encode(Source(image, scope.model, scope.cues, scope.focus, classic))

    def encoded(self, scope: Scope) -> Any | None:
        entry = self._entries.get(scope.path)
        return entry and entry.encoded.get(scope)

    def keep_encoded(self, scope: Scope, pyramid: Pyramid, encoded: Any) -> None:
        """Unless the photo has been let go since it was read as ``pyramid``."""
        if (entry := self._entries.get(scope.path)) and entry.pyramid is pyramid:
            kin = [
                (other, value)
                for other, value in entry.encoded.items()
                if replace(other, focus=scope.focus) == scope
            ]
            entry.encoded = dict([*kin, (scope, encoded)][-MOST_ENCODINGS:])

    def drop_encoded(self, scope: Scope) -> None:
        if entry := self._entries.get(scope.path):
            entry.encoded.pop(scope, None)

    def zoomed(self, subject: Subject) -> Problem | None:
        return next((problem for other, problem in self._zooms if other == subject), None)

    def needs_no_zoom(self, subject: Subject) -> bool:
        return subject in self._unzoomed

    def keep_zoom(self, subject: Subject, problem: Problem | None) -> None:
        if problem is None:
            self._unzoomed.append(subject)
        else:
            self._zooms = [*self._zooms, (subject, problem)][-MOST_ZOOMS:]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
        self._zooms = []
        self._unzoomed.clear()

    def _entry(self, path: Path) -> _Entry:
        with self._lock:
            entry = self._entries[path] = self._entries.pop(path, _Entry())
            while len(self._entries) > (MOST_PHOTOS if self._pixels() <= MOST_PIXELS else 2):
                del self._entries[next(old for old in self._entries if old != self._held)]
            return entry

    def _pixels(self) -> int:
        pyramids = (entry.pyramid for entry in self._entries.values())
        return sum(pyramid.width * pyramid.height for pyramid in pyramids if pyramid)
