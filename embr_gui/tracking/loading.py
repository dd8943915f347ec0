"""Opening a sequence's tracks. The documents know best, and the files only add the candidates.

So one way serves after a kill, an import, and a split, join or swap or its undoing: each object
gets the candidates that it came from, in whichever track's file they are, or else its own cards.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import BODY, Skeleton
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, PoseObject, ShapeObject
from embr_engine.project.shapes import is_plain_box
from embr_engine.tasks.poses.task import is_from_behind
from embr_engine.tasks.task import Model
from embr_engine.tracking import documents as poses
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.mask_documents import (
    Trackable,
    follows_track,
    keyframe_of,
    tracked_object,
)
from embr_engine.tracking.mask_file import load_mask_track
from embr_engine.tracking.mask_frame import MaskCandidates, minus
from embr_engine.tracking.mask_track import MaskTrack, OpenEnd, TrackedObject
from embr_engine.tracking.members import members_of
from embr_engine.tracking.track import Track, spliced
from embr_engine.tracking.track_file import Person, load_track, stored_tracks
from embr_gui.modes.poses.placing import solved_skeleton
from embr_gui.tracking.mask_state import MaskState, from_cards
from embr_gui.tracking.pose_state import PoseState
from embr_gui.tracking.sequence import FrameSequence
from embr_gui.tracking.state import OpenTrack
from embr_gui.tracking.track_set import TrackSet

Frame = TypeVar("Frame")
Stored = TypeVar("Stored")


def stored_numbers(sequence: FrameSequence, kind: type[OpenTrack]) -> list[int]:
    with suppress(OSError):
        return stored_tracks(sequence.store, sequence.directory, kind.suffix)
    return []


def reload_tracks(tracks: TrackSet, model: Model, checkpoint: Callable[[], None]) -> TrackSet:
    """The very same tracks, unless objects have come, gone or moved in the documents."""
    sequence, blank = tracks.sequence, Document(width=1, height=1)
    files = sequence.file_states(checkpoint)
    changed = [name for name, state in files.items() if state != tracks.files[name]]
    documents = dict.fromkeys(changed, blank) | sequence.documents(changed, checkpoint)
    if not tracks.take_reviews(documents, checkpoint):
        return load_tracks(sequence, model, checkpoint)
    tracks.files = files
    return tracks


def load_tracks(sequence: FrameSequence, model: Model, checkpoint: Callable[[], None]) -> TrackSet:
    """A track without an object on any frame is left out."""
    tracks = TrackSet(sequence)
    tracks.files = sequence.file_states(checkpoint)
    documents = sequence.documents(sequence.names, checkpoint)
    members: dict[int, dict[str, NamedObject]] = defaultdict(dict)
    for name, document in documents.items():
        for number, item in members_of(document).items():
            members[number][name] = item
    damaged = set[int]()

    def read(kind: type[OpenTrack], load: Callable[..., Stored]) -> dict[int, Stored]:
        found = {}
        for number in stored_numbers(sequence, kind):
            checkpoint()
            tracks.last_number = max(tracks.last_number, number)
            try:
                found[number] = load(kind.path_of(sequence, number))
            except EmbrError as error:
                damaged.add(number)
                tracks.problems += [str(error)] * (number in members)
        return found

    masks = _MaskLoader(tracks, documents, read(MaskState, load_mask_track))
    people = _PoseLoader(tracks, documents, read(PoseState, load_track), model)
    for number, items in sorted(members.items()):
        checkpoint()
        if isinstance(next(iter(items.values())), PoseObject):
            figures = {n: pose for n in items if (pose := poses.tracked_pose(documents[n], number))}
            track: OpenTrack = people.load(number, figures)
        else:
            regions = {n: own for n in items if (own := tracked_object(documents[n], number))}
            track = masks.load(number, regions)
        track.replaces_damaged_file = number in damaged
        tracks.add(track)
    return tracks


@dataclass
class _Pool(Generic[Frame]):
    """The stored candidates of all tracks of a kind."""

    frames: Mapping[int, Mapping[str, Frame]]  # by track, and by name
    is_empty: Callable[[Frame], bool]

    def sources(
        self,
        names: list[str],
        number: int,
        present: Mapping[str, object],
        fits: Mapping[str, Callable[[Frame], bool]],
    ) -> dict[str, int]:
        """Whose candidates a track takes on each frame. ``fits`` knows those of a tracked object,
        which has no source if none will do. The other frames go with their neighbours."""
        found: dict[str, int] = {}
        last = number
        for name, fit in fits.items():
            for other in (number, last, *self.frames):
                if (frame := self.frames.get(other, {}).get(name)) is not None and fit(frame):
                    found[name] = last = other
                    break
        last = base = number if number in self.frames else next(iter(found.values()), number)
        for name in names:
            if name in fits:
                last = found.get(name, last)
                continue
            near, own = (self.frames.get(other, {}).get(name) for other in (last, base))
            if near is not None and (own is None or name in present or self.is_empty(near)):
                found[name] = last
            elif own is not None:
                found[name] = base
        return found


class _MaskLoader:
    def __init__(
        self, tracks: TrackSet, documents: dict[str, Document], stored: dict[int, MaskTrack]
    ) -> None:
        self._tracks, self._documents, self._stored = tracks, documents, stored
        self._sequence = tracks.sequence
        frames = {number: track.frames for number, track in stored.items()}
        self._pool = _Pool(frames, lambda frame: frame.pick != 0)

    def load(self, number: int, items: dict[str, Trackable]) -> MaskState:
        own, first = self._stored.get(number), next(iter(items.values()))
        outlined = {name for name, item in items.items() if not is_plain_box(item)}
        fresh = TrackedObject(label="", colour=first.colour, is_box=not outlined)
        subject = own.subject if own else fresh
        track = MaskTrack(subject.model_copy(update={"label": first.label, "colour": first.colour}))
        shown = self._take_objects(track, own, items)
        self._take_candidates(track, number, items, shown)
        state = MaskState(self._sequence, number, track)
        self._take_gaps(state, own, items)
        state.held, state.outlined = set(track.open_ends), outlined
        state.is_saved = bool(
            own and (own.frames, own.keyframes) == (track.frames, track.keyframes)
        )
        for name in track.keyframes:
            state.mark(name, self._documents.get(name))
        self._tracks.make_stale(
            name
            for name, mask in shown.items()
            if not _is_shown_as(track.placings[name].mask, mask, items[name])
        )
        return state

    def _take_objects(
        self, track: MaskTrack, own: MaskTrack | None, items: dict[str, Trackable]
    ) -> dict[str, PixelMask]:
        """A person's become keyframes. Returns the masks of the others."""
        shown = {}
        for name, item in items.items():
            document = self._documents[name]
            with suppress(EmbrError):
                if item.state == "pending":
                    if own and name in own.keyframes:
                        track.keyframes[name] = own.keyframes[name]
                elif follows_track(item, document):
                    shown[name] = keyframe_of(item, document, isinstance(item, ShapeObject))
                else:
                    track.keyframes[name] = keyframe_of(item, document, track.subject.is_box)
        return shown

    def _take_candidates(
        self,
        track: MaskTrack,
        number: int,
        items: dict[str, Trackable],
        shown: dict[str, PixelMask],
    ) -> None:
        names, places = self._sequence.names, self._sequence.places
        fits = {name: partial(_has_mask, mask, items[name]) for name, mask in shown.items()}
        for name, other in self._pool.sources(names, number, items, fits).items():
            track.frames[name] = self._stored[other].frames[name]
        drawn = sorted(places[name] for name in track.keyframes) or [-len(names)]
        for name in shown.keys() - track.frames.keys():
            at = bisect_left(drawn, places[name])
            distance = min(abs(place - places[name]) for place in drawn[max(at - 1, 0) : at + 1])
            track.frames[name] = from_cards(items[name], shown[name], distance)
        for name, mask in track.keyframes.items():  # a kill may have come before it flowed
            frame = track.frames.get(name)
            is_known = any(each.keyframes.get(name) == mask for each in self._stored.values())
            if frame and not (is_known or _has_mask(mask, items[name], frame)):
                track.open_ends |= {OpenEnd(name, False), OpenEnd(name, True)}

    def _take_gaps(
        self, state: MaskState, own: MaskTrack | None, items: dict[str, Trackable]
    ) -> None:
        """A file is written after its documents, so an object that only it has was deleted."""
        track, documents = state.track, self._documents
        said = {name for name, mask in own.keyframes.items() if mask.is_empty} if own else set()
        said = (said & self._sequence.places.keys()) - items.keys()
        track.keyframes |= dict.fromkeys(said, PixelMask())
        state.solve()
        gone = {
            name
            for name, placing in track.placings.items()
            if name not in items and name not in said
            if not placing.mask.is_empty
            or (name in documents and documents[name].status == "accepted")
        }
        covered = {name for name in gone if self._is_covered(track.placings[name].mask, name, own)}
        gone -= (covered := set() if track.subject.is_box else covered)
        track.keyframes |= dict.fromkeys(gone, PixelMask())
        if gone:
            state.solve()
        for name in covered:
            state.set_written(name, is_there=False)
        ends = own.open_ends if own else ()
        track.open_ends |= {e for e in ends if e.name in track.placings and e.name not in gone}

    def _is_covered(self, mask: PixelMask, name: str, own: MaskTrack | None) -> bool:
        """By other tracks' objects. One of the very same pixels is this one under another number,
        unless both tracks have found it."""
        document, rest = self._documents.get(name, Document(width=1, height=1)), mask
        for number, item in members_of(document).items():
            theirs = self._stored.get(number)
            is_box = theirs.subject.is_box if theirs else is_plain_box(item)
            if isinstance(item, Trackable) and not is_box:
                with suppress(EmbrError):
                    other = keyframe_of(item, document, is_box)
                    if other == mask and not all(_has_found(t, name, mask) for t in (own, theirs)):
                        return False
                    rest = minus(rest, other)
        return rest.is_empty and not mask.is_empty


def _has_found(track: MaskTrack | None, name: str, mask: PixelMask) -> bool:
    if track is None:
        return False
    candidates = track.frames.get(name, MaskCandidates()).candidates
    return track.keyframes.get(name) == mask or any(each.mask == mask for each in candidates)


def _is_shown_as(mask: PixelMask, shown: PixelMask, item: Trackable) -> bool:
    return mask.window == shown.window if isinstance(item, ShapeObject) else mask == shown


def _has_mask(shown: PixelMask, item: Trackable, frame: MaskCandidates) -> bool:
    """Other objects may have taken some of its pixels."""
    masks = [candidate.mask for candidate in frame.candidates]
    if any(_is_shown_as(mask, shown, item) for mask in masks):
        return True
    is_tracked = isinstance(item, MaskObject) and item.source == "model"
    return is_tracked and any(mask.shared_area(shown) == shown.area for mask in masks)


class _PoseLoader:
    def __init__(
        self,
        tracks: TrackSet,
        documents: dict[str, Document],
        stored: dict[int, tuple[Track, Person]],
        model: Model,
    ) -> None:
        self._tracks, self._documents, self._stored = tracks, documents, stored
        self._sequence, self._model = tracks.sequence, model
        frames = {n: dict(zip(t.names, t.frames, strict=True)) for n, (t, _) in stored.items()}
        self._pool = _Pool(frames, lambda frame: frame.presence < 0)

    def load(self, number: int, items: dict[str, PoseObject]) -> PoseState:
        first, names = next(iter(items.values())), self._sequence.names
        looks = {"label": first.label, "colour": first.colour, "skeleton": first.skeleton}
        own, person = self._stored.get(number, (None, None))
        person = person or Person(from_behind=is_from_behind(first), **looks)  # type: ignore[arg-type]
        track = self._spliced(number, items)
        state = PoseState(self._sequence, number, person, track)
        state.is_saved = bool(own and own.frames == track.frames)
        blank = Document(width=1, height=1)
        for name in {*track.names, *items}.intersection(names):
            state.note(name, self._documents.get(name, blank))
        state.person = person.model_copy(update=looks)
        state.solve()
        self._tracks.make_stale(
            name
            for name in items
            if state.updated(name, self._documents[name]) is not self._documents[name]
        )
        return state

    def _spliced(self, number: int, items: dict[str, PoseObject]) -> Track:
        """A frame without candidates is left out, or the search would go on from there, unless
        its pose is the tracker's."""
        names = self._sequence.names
        fits = {
            name: partial(_has_box, item, self._documents[name])
            for name, item in items.items()
            if item.follows_track and item.source == "model"
        }
        sources = self._pool.sources(names, number, items, fits)
        taken = defaultdict(set)
        for name, other in sources.items():
            taken[other].add(name)
        pieces = [(self._stored[other][0], own) for other, own in taken.items()]
        first, alone = next(iter(items.values())), Track()
        skeleton = pieces[0][0].skeleton if pieces else solved_skeleton(first, self._model) or BODY
        for name, item in items.items():
            if name in fits and name not in sources and item.state != "pending":
                pose = poses.keyframe_of(item, skeleton).pose.astype(np.float32)
                if not np.isnan(pose).all():
                    alone.append(name, _only(pose, item, skeleton), None)
        return spliced(names, [*pieces, (alone, set(alone.names))])


def _has_box(item: PoseObject, document: Document, frame: FrameCandidates) -> bool:
    return item.box == (frame.box or (0, 0, document.width, document.height))


def _only(pose: np.ndarray, item: PoseObject, skeleton: Skeleton) -> FrameCandidates:
    costs, risks = np.zeros(1, np.float32), np.array([item.risk or 0], np.float32)
    return FrameCandidates(pose[None], costs, risks, item.box, item.cues == "deep", 0.0, skeleton)
