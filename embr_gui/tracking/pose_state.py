"""An open track of poses."""

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtGui import QPainter

from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject, PoseObject
from embr_engine.tasks.poses.task import box_within
from embr_engine.tracking.documents import (
    Keyframe,
    Placing,
    is_keyframe,
    keyframe_of,
    tracked_pose,
    with_placing,
    with_tracked,
)
from embr_engine.tracking.track import Track
from embr_engine.tracking.track_file import Person, save_track
from embr_gui.canvas.view import View
from embr_gui.modes.poses.figures import draw_figure
from embr_gui.tracking.lane import Cell
from embr_gui.tracking.sequence import FrameSequence
from embr_gui.tracking.state import OpenTrack


class PoseState(OpenTrack):
    kind, suffix = "pose", ".npz"

    def __init__(self, sequence: FrameSequence, number: int, person: Person, track: Track) -> None:
        super().__init__(sequence, number)
        self.person, self.track = person, track
        self.placings: dict[str, Placing] = {}
        self.fresh: set[str] = set()  # these are to get a pose; elsewhere, a deleted one stays so
        self.seeks_candidates = False  # which only reading the track again can bring
        self._given: dict[str, PoseObject] = {}  # the keyframes
        self._arranged: dict[str, Keyframe] = {}  # those, with the joints of the candidates
        self._reboxed: set[tuple[str, int]] = set()

    @property
    def subject(self) -> Person:
        return self.person

    @property
    def is_unfinished(self) -> bool:
        own, names = self.track.names, self.sequence.names
        return bool(own) and (own[0], own[-1]) != (names[0], names[-1])

    def set_smoothness(self, smoothness: float) -> None:
        self.person = self.person.model_copy(update={"smoothness": smoothness})

    def keyframe(self, name: str) -> Keyframe | None:
        """None too while no frame has been searched, since the model's joints are not known."""
        if name in self._given and name not in self._arranged and self.track:
            self._arranged[name] = keyframe_of(self._given[name], self.track.frames[0].skeleton)
        return self._arranged.get(name)

    def note(self, name: str, document: Document, lags: bool = False) -> bool:
        item, before = tracked_pose(document, self.number), self.keyframe(name)
        if item:  # the documents know best, since a class may have been renamed in them
            looks = {"label": item.label, "colour": item.colour}
            self.person = self.person.model_copy(update=looks)
            if item.state == "pending":
                return False
            is_released = name in self._given and item.follows_track and item.source == "model"
            self.seeks_candidates |= is_released and name not in self.placings
        for part in (self.marks, self._given, self._arranged):
            part.pop(name, None)
        if item and is_keyframe(item):
            self.marks[name] = "accepted" if document.status == "accepted" else "corrected"
            self._given[name] = item
        elif item is None and name not in self.fresh:
            self.marks[name] = "absent"
        self._show([name])
        now = self.keyframe(name)
        return not _stand_alike(before, now) if before and now else before is not now

    def has(self, name: str, item: NamedObject | None, document: Document) -> bool:
        known = self._given.get(name) or self.person
        if isinstance(item, PoseObject) and item.skeleton != known.skeleton:
            return False  # the candidates know the joints by their old names
        if given := self._given.get(name):
            return (
                isinstance(item, PoseObject) and is_keyframe(item) and item.points == given.points
            )
        if not self.shows_person(name) or self.marks.get(name) == "absent":
            return item is None
        return isinstance(item, PoseObject) and item.points == self.placings[name].points(
            item.skeleton
        )

    def settled(self, name: str, document: Document) -> Document:
        """A new box says where the person is, so the pose then found in it is a keyframe."""
        item, placing = tracked_pose(document, self.number), self.placings.get(name)
        if item is None or placing is None:
            return document
        place, whole = (name, item.id), (0, 0, *document.shape[::-1])
        if item.state == "pending":
            if (box_within(item.box, document.shape) or whole) != (placing.frame.box or whole):
                self._reboxed.add(place)
        elif place in self._reboxed:
            self._reboxed.remove(place)
            if item.follows_track and item.box != (placing.frame.box or whole):
                return document.with_object(item.model_copy(update={"state": "fixed"}))
        return document

    def solve(self, changed: Collection[str] | None = None) -> list[str]:
        """Left and right are as on the last corrected frame, so a swap holds from there on."""
        track, earlier, self.placings, moved = self.track, self.placings, {}, []
        if not track:
            return []
        keyframes = list(map(self.keyframe, track.names))
        held = {at: keyframe.pose for at, keyframe in enumerate(keyframes) if keyframe}
        solution = track.solve(self.person.smoothness, held)
        from_behind, poses = self.person.from_behind, solution.poses.round(1)
        columns = track.names, keyframes, poses, solution.risks.tolist(), solution.present.tolist()
        for frame, name, keyframe, pose, risk, is_present in zip(
            track.frames, *columns, strict=True
        ):
            from_behind = keyframe.from_behind if keyframe else from_behind
            placing = self.placings[name] = Placing(pose, from_behind, risk, frame, is_present)
            old = earlier.get(name)
            if old and is_present and not old.is_present:
                self.fresh.add(name)
                if self.marks.get(name) == "absent":
                    del self.marks[name]
            is_same = old and (old.risk, old.is_present) == (risk, is_present)
            if not (old and is_same and _stand_alike(old, placing)):
                moved.append(name)
        self._show([*moved, *(earlier.keys() - self.placings.keys())])
        return moved

    def shows_person(self, name: str) -> bool:
        return name in self.placings and self.placings[name].is_present

    def updated(self, name: str, document: Document) -> Document:
        """The very same document, if it is as the track would have it."""
        if (placing := self.placings.get(name)) is None:
            return document
        if name in self.fresh:
            document = with_tracked(document, self.number, self.person, placing)
        return with_placing(document, self.number, placing)

    def draw(self, painter: QPainter, view: View, name: str, opacity: float) -> None:
        person = self.person
        if item := self._given.get(name):
            draw_figure(painter, view, item)
        elif self.shows_person(name) and self.marks.get(name) != "absent":
            blank = PoseObject.blank(0, person.label, person.colour, person.skeleton)
            points = self.placings[name].points(person.skeleton)
            draw_figure(painter, view, blank.model_copy(update={"points": points}))

    def saving(self) -> Callable[[], None] | None:
        """Only the frames that have been solved, as the others' documents are yet to be written."""
        known = [name for name in self.track.names if name in self.placings]
        if not known:
            return None
        return partial(save_track, self.path, self.track.part(known[0], known[-1]), self.person)

    def _standing(self, name: str) -> tuple[bool, float] | None:
        placing = self.placings.get(name)
        return (placing.is_present, placing.risk * placing.is_present) if placing else None

    def _cell(self, name: str) -> tuple[Cell, float]:
        if self.marks.get(name) == "absent" and not self.shows_person(name):
            return Cell.ABSENT if name in self.placings else Cell.UNKNOWN, 0
        return super()._cell(name)


def _stand_alike(one: Keyframe | Placing, other: Keyframe | Placing) -> bool:
    return one.from_behind == other.from_behind and one.pose.tobytes() == other.pose.tobytes()
