"""An open track: its candidates, the user's keyframes, and which documents lag behind its poses."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.video import DEFAULT_SECONDS, frame_times
from embr_engine.project.document import Document
from embr_engine.project.store import Store
from embr_engine.tracking.documents import (
    Keyframe,
    Placing,
    is_keyframe,
    keyframe_of,
    tracked_pose,
    with_placing,
    with_tracked,
    without_track,
)
from embr_engine.tracking.track import Track
from embr_engine.tracking.track_file import Person, load_track, track_path


def directory_of(key: str) -> str:
    """Empty, or ending in a slash."""
    return key[: key.rfind("/") + 1]


class FrameSequence:
    def __init__(self, store: Store, keys: Iterable[str], directory: str) -> None:
        self.store, self.directory = store, directory
        self.names = [key[len(directory) :] for key in keys if directory_of(key) == directory]
        self.places = {name: place for place, name in enumerate(self.names)}
        times = frame_times(store.folder / directory)
        self.is_video = times.keys() >= self.places.keys()
        self.seconds = [
            times[name] if self.is_video else place * DEFAULT_SECONDS
            for name, place in self.places.items()
        ]

    def key(self, name: str) -> str:
        return self.directory + name

    def path(self, name: str) -> Path:
        return self.store.photo_path(self.key(name))

    def name_at(self, path: Path) -> str | None:
        return path.name if path.name in self.places and path == self.path(path.name) else None


Mark = Literal["corrected", "accepted", "absent"]


class TrackState:
    """Frames are known by their files' names. Once loaded, it belongs to the GUI thread."""

    def __init__(self, sequence: FrameSequence, number: int, person: Person, track: Track) -> None:
        self.sequence, self.number, self.person, self.track = sequence, number, person, track
        self.path = track_path(sequence.store, sequence.directory, number)
        self.keyframes: dict[str, Keyframe] = {}
        self.marks: dict[str, Mark] = {}  # a frame without one follows the track
        self.placings: dict[str, Placing] = {}
        self.stale: set[str] = set()  # their documents are yet to be written
        self.fresh: set[str] = set()  # these are to get a pose; elsewhere, a deleted one stays so
        self.is_saved = True  # its own file
        self.is_removed = False

    @classmethod
    def load(cls, sequence: FrameSequence, number: int, checkpoint: Callable[[], None]) -> Self:
        """A crash may have left some documents behind, and those are stale."""
        track, person = load_track(track_path(sequence.store, sequence.directory, number))
        state = cls(sequence, number, person, track)
        state.marks = dict.fromkeys(track.names, "absent")
        for name, document in state._documents(checkpoint):
            state.note(name, document)
        state.solve()
        state.stale = {
            name
            for name, document in state._documents(checkpoint)
            if state.updated(name, document) is not document
        }
        return state

    def note(self, name: str, document: Document) -> bool:
        """Take in what the user has done to a frame. Returns whether to solve again."""
        item, before = tracked_pose(document, self.number), self.keyframes.get(name)
        if item and item.state == "pending":
            return False
        self.marks.pop(name, None)
        if item is None or not is_keyframe(item):
            if item is None and name not in self.fresh:
                self.marks[name] = "absent"
            return self.keyframes.pop(name, None) is not None
        self.marks[name] = "accepted" if document.status == "accepted" else "corrected"
        keyframe = self.keyframes[name] = keyframe_of(item)
        return not (before and _stand_alike(before, keyframe))

    def solve(self) -> None:
        """Left and right are as on the last corrected frame, so a swap holds from there on."""
        track, earlier, self.placings = self.track, self.placings, {}
        if not track or self.is_removed:
            return
        corrected = enumerate(map(self.keyframes.get, track.names))
        solution = track.solve(self.person.smoothness, {at: m.pose for at, m in corrected if m})
        from_behind, poses = self.person.from_behind, solution.poses.round(1)
        columns = track.names, poses, solution.risks.tolist(), track.frames, solution.present
        for name, pose, risk, frame, is_present in zip(*columns, strict=True):
            if keyframe := self.keyframes.get(name):
                from_behind = keyframe.from_behind
            placing = self.placings[name] = Placing(
                pose, from_behind, risk, frame, bool(is_present)
            )
            old = earlier.get(name)
            if old and is_present and not old.is_present:
                self.fresh.add(name)
            is_same = old and (old.risk, old.is_present) == (risk, is_present)
            if not (old and is_same and _stand_alike(old, placing)):
                self.stale.add(name)
        self.stale &= self.sequence.places.keys()

    def shows_person(self, name: str) -> bool:
        return name in self.placings and self.placings[name].is_present

    def updated(self, name: str, document: Document) -> Document:
        """The very same document, if it is as the track would have it."""
        if self.is_removed:
            return without_track(document, self.number)
        if (placing := self.placings.get(name)) is None:
            return document
        if name in self.fresh:
            document = with_tracked(document, self.number, self.person, placing)
        return with_placing(document, self.number, placing)

    def _documents(self, checkpoint: Callable[[], None]) -> Iterator[tuple[str, Document]]:
        for name in self.sequence.names:
            checkpoint()
            with suppress(EmbrError):  # it is reported when that frame is shown
                yield name, self.sequence.store.open(self.sequence.key(name)).document


def _stand_alike(one: Keyframe | Placing, other: Keyframe | Placing) -> bool:
    return one.from_behind == other.from_behind and one.pose.tobytes() == other.pose.tobytes()
