"""All tracks of one sequence, and which documents lag behind them."""

from collections.abc import Callable, Collection, Iterable, Mapping

from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.project.photo_stamp import FileState
from embr_engine.tracking.mask_documents import Trackable, with_tracks
from embr_engine.tracking.mask_track import MaskTrack
from embr_engine.tracking.members import members_of
from embr_gui.tracking.mask_state import MaskState
from embr_gui.tracking.pose_state import PoseState
from embr_gui.tracking.sequence import FrameSequence
from embr_gui.tracking.state import OpenTrack

Changes = Mapping[OpenTrack, Collection[str] | None]  # on these frames, or anywhere


class TrackSet:
    def __init__(self, sequence: FrameSequence) -> None:
        self.sequence = sequence
        self.tracks: dict[int, OpenTrack] = {}
        self.last_number = 0  # also of the files of tracks that have no object left
        self.files: dict[str, FileState | None] = {}  # the documents, when they were last read
        self.problems: list[str] = []
        self.stale: dict[str, None] = {}  # in the order in which to write them
        self.unwritten: set[str] = set()  # stale too, but writing them failed
        self._noted: tuple[str, str, dict[int, NamedObject]] = "", "", {}

    @property
    def masks(self) -> list[MaskState]:
        return [track for track in self.tracks.values() if isinstance(track, MaskState)]

    @property
    def poses(self) -> list[PoseState]:
        return [track for track in self.tracks.values() if isinstance(track, PoseState)]

    @property
    def is_written(self) -> bool:
        return not self.stale and all(track.is_saved for track in self.tracks.values())

    def add(self, track: OpenTrack) -> None:
        self.tracks[track.number] = track
        self.last_number, self._noted = max(self.last_number, track.number), ("", "", {})

    def take_reviews(
        self, documents: Mapping[str, Document], checkpoint: Callable[[], None]
    ) -> bool:
        """Take in documents in which no object has come, gone or moved, as after accepting or
        renaming. Returns False, and changes nothing, if any has."""
        for name, document in documents.items():
            checkpoint()
            members = members_of(document)
            if not members.keys() <= self.tracks.keys() or not all(
                track.has(name, members.get(number), document)
                for number, track in self.tracks.items()
            ):
                return False
        for track in self.tracks.values():
            checkpoint()
            if changed := [name for name, each in documents.items() if track.review(name, each)]:
                self.solve({track: changed})
                track.is_saved = False
        self._noted, self.problems = ("", "", {}), []
        return True

    def lags(self, name: str) -> bool:
        return name in self.stale or name in self.unwritten

    def solve(self, changes: Changes) -> None:
        for track, changed in changes.items():
            self.make_stale(track.solve(changed))

    def make_stale(self, names: Iterable[str]) -> None:
        self.stale.update((name, None) for name in names if name in self.sequence.places)

    def touched(self, name: str, document: Document) -> list[OpenTrack]:
        """Those whose objects differ from when this was last asked. Most edits touch none."""
        members, (last, status, earlier) = members_of(document), self._noted
        self._noted = name, document.status, members
        if (name, document.status) != (last, status):
            return list(self.tracks.values())
        return [each for n, each in self.tracks.items() if members.get(n) is not earlier.get(n)]

    def note(self, name: str, document: Document, tracks: Iterable[OpenTrack]) -> list[OpenTrack]:
        """Take in what a person has done to a frame. Returns the tracks that it has changed."""
        changed = [track for track in tracks if track.note(name, document, self.lags(name))]
        self.solve(dict.fromkeys(changed, (name,)))
        for track in changed:
            track.is_saved = False
        return changed

    def updated(self, name: str, document: Document) -> Document:
        """The very same document, if it is as the tracks would have it."""
        for pose in self.poses:
            document = pose.updated(name, document)
        for mask in self.masks if self.lags(name) else ():
            document = mask.with_twin_joined(name, document)
        return with_tracks(document, name, self._mask_tracks())

    def mark_written(self, name: str, document: Document) -> None:
        tracked = {item.track for item in document.objects if isinstance(item, Trackable)}
        for mask in self.masks:
            mask.set_written(name, mask.number in tracked)
        self.stale.pop(name, None)
        self.unwritten.discard(name)
        for pose in self.poses:
            if name in pose.placings:
                pose.fresh.discard(name)

    def _mask_tracks(self) -> dict[int, MaskTrack]:
        return {state.number: state.track for state in self.masks}
