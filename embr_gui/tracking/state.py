"""What an open track of any kind is to the timeline, the writer and the commands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import ClassVar, Literal

from PySide6.QtGui import QPainter

from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.tracking.mask_track import TrackedObject
from embr_engine.tracking.track_file import Person, track_path
from embr_gui.canvas.view import View
from embr_gui.tracking.lane import Cell, Lane
from embr_gui.tracking.sequence import FrameSequence

Mark = Literal["corrected", "accepted", "absent"]


class OpenTrack(ABC):
    """Once loaded, it belongs to the GUI thread."""

    kind: ClassVar[str]  # of the mode that shows it
    suffix: ClassVar[str]

    def __init__(self, sequence: FrameSequence, number: int) -> None:
        self.sequence, self.number = sequence, number
        self.path = self.path_of(sequence, number)
        self.lane = Lane(len(sequence.names))
        self.marks: dict[str, Mark] = {}  # a frame without one follows the track
        self.is_saved = True  # its own file
        self.replaces_damaged_file = False

    @classmethod
    def path_of(cls, sequence: FrameSequence, number: int) -> Path:
        return track_path(sequence.store, sequence.directory, number).with_suffix(cls.suffix)

    @property
    def title(self) -> str:
        return f"{self.subject.label} {self.number}"

    @property
    @abstractmethod
    def subject(self) -> TrackedObject | Person: ...

    @property
    @abstractmethod
    def is_unfinished(self) -> bool:
        """Whether it has been followed, and not yet as far as it can go."""

    @abstractmethod
    def set_smoothness(self, smoothness: float) -> None: ...

    @abstractmethod
    def note(self, name: str, document: Document, lags: bool) -> bool:
        """Take in what a person has done to a frame. Returns whether to solve again.

        Unless the document ``lags`` behind the track, an object that it lacks was deleted.
        """

    @abstractmethod
    def has(self, name: str, item: NamedObject | None, document: Document) -> bool:
        """Whether that is its object on this frame, in the same place, and still a keyframe if it
        was one."""

    def review(self, name: str, document: Document) -> bool:
        """``note``, for a document whose object it ``has``."""
        return self.note(name, document, lags=False)

    @abstractmethod
    def solve(self, changed: Collection[str] | None = None) -> list[str]:
        """After a change on these frames, or anywhere. Returns those whose documents lag now."""

    @abstractmethod
    def draw(self, painter: QPainter, view: View, name: str, opacity: float) -> None:
        """On a frame that only passes by."""

    @abstractmethod
    def saving(self) -> Callable[[], None] | None:
        """What writes its file as it is now, on any thread."""

    @abstractmethod
    def _standing(self, name: str) -> tuple[bool, float] | None:
        """Whether the solved track has the object on that frame, and its risk."""

    def _show(self, names: Iterable[str]) -> None:
        places = self.sequence.places
        for name in names:
            if name in places:
                self.lane.put(places[name], *self._cell(name))

    def _cell(self, name: str) -> tuple[Cell, float]:
        if mark := self.marks.get(name):
            return {"corrected": Cell.CORRECTED, "accepted": Cell.ACCEPTED}.get(
                mark, Cell.REMOVED
            ), 0
        if (standing := self._standing(name)) is None:
            return Cell.UNKNOWN, 0
        return Cell.TRACKED if standing[0] else Cell.ABSENT, standing[1]
