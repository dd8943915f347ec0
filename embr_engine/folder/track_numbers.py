"""The numbers that imported tracks get among a directory's own."""

from collections.abc import Container, Iterable
from contextlib import suppress

from embr_engine.base.errors import EmbrError
from embr_engine.base.record import parse_stored
from embr_engine.formats.animals import renumbered
from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject, PoseObject
from embr_engine.project.store import Store

_Track = tuple[int, bool]  # its number, and whether it is of poses


class TrackNumbers:
    """A track keeps its number, unless it could not be followed as one with the track that has it:
    one is of poses and the other not, or each has an object on the same frame."""

    def __init__(self, store: Store, keys: Iterable[str]) -> None:
        self._own: set[_Track] = set()
        self._given: dict[_Track, int] = {}
        self._new: set[int] = set()
        for key in keys:
            with suppress(EmbrError):  # it is reported if the import comes to it
                path, data = store.read(key)
                objects = parse_stored(Document, data, path).objects if data else ()
                self._own.update(filter(None, map(_track_of, objects)))

    def numbered(self, item: NamedObject, taken: Container[int]) -> NamedObject:
        """``taken`` are the tracks that have another object on its frame."""
        if (track := _track_of(item)) is None:
            return item
        number, is_pose = track
        is_foreign = (number, not is_pose) in self._own and track not in self._own
        if track not in self._given and not (is_foreign or number in self._new):
            self._given[track] = number
        if track not in self._given or self._given[track] in taken:
            self._given[track] = 1 + max(0, *(own for own, _ in self._own), *self._given.values())
            self._new.add(self._given[track])
        return item if self._given[track] == item.track else renumbered(item, self._given[track])


def _track_of(item: object) -> _Track | None:
    if isinstance(item, NamedObject) and item.track:
        return item.track, isinstance(item, PoseObject)
    return None
