"""An open track of masks or boxes."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from math import log

from PySide6.QtGui import QPainter

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, NamedObject, ShapeObject
from embr_engine.project.shapes import is_plain_box
from embr_engine.tracking.chain import ABSENT
from embr_engine.tracking.mask_documents import (
    Trackable,
    can_be_tracked,
    follows_track,
    keyframe_of,
    note_document,
    tracked_object,
)
from embr_engine.tracking.mask_file import SUFFIX, save_mask_track
from embr_engine.tracking.mask_frame import SURE, Candidate, MaskCandidates, MaskPlacing
from embr_engine.tracking.mask_track import MaskTrack, OpenEnd, TrackedObject, filled_box
from embr_gui.canvas.view import View
from embr_gui.modes.masks.figures import Figure
from embr_gui.tracking.sequence import FrameSequence
from embr_gui.tracking.state import OpenTrack

MARGIN = 16  # frames on either side of a change, beyond which the path seldom differs
SAME_OBJECT = 0.5  # IoU


class MaskState(OpenTrack):
    kind, suffix = "mask", SUFFIX

    def __init__(self, sequence: FrameSequence, number: int, track: MaskTrack) -> None:
        super().__init__(sequence, number)
        self.track = track
        self.held = set(track.open_ends)  # these wait until the user asks to go on
        self.is_corrected = False  # since following last started
        self.covered: set[str] = set()  # where other tracks have taken all its pixels
        self.outlined: set[str] = set()  # where its object is no plain box
        self._forgotten: dict[str, MaskCandidates] = {}  # until they are followed anew
        self._accepted_gaps: set[str] = set()  # keyframes only for as long as they are accepted

    @property
    def subject(self) -> TrackedObject:
        return self.track.subject

    @property
    def is_unfinished(self) -> bool:
        return bool(self.track.open_ends or (self.track.frames and self.lane.loose_ends))

    @property
    def due(self) -> set[OpenEnd]:
        return {end for end in self.track.open_ends - self.held if end.name in self.sequence.places}

    def go_on(self) -> None:
        """Into all frames that it has not been followed through."""
        names = self.sequence.names
        self.track.open_ends |= {OpenEnd(names[at], back) for at, back in self.lane.loose_ends}
        self.held = set()

    def start_again(self, name: str) -> None:
        """Forget what was found on the later frames, and follow on from here and each keyframe."""
        track, later = self.track, self.sequence.names[self.sequence.places[name] + 1 :]
        self._forgotten |= {each: track.frames.pop(each) for each in later if each in track.frames}
        track.open_ends = {end for end in track.open_ends if end.name not in set(later)}
        starts = [name, *(other for other in later if other in track.keyframes)]
        ends = {OpenEnd(start, False) for start in starts}
        track.open_ends |= ends
        self.held -= ends

    def recall_forgotten(self) -> bool:
        """The frames that following anew has not reached still have their objects. Returns
        whether there are any."""
        forgotten, self._forgotten, frames = self._forgotten, {}, self.track.frames
        far = {"distance": len(self.sequence.names)}  # so that going on replaces them
        unreached = forgotten.keys() - frames.keys()
        frames |= {name: forgotten[name].model_copy(update=far) for name in unreached}
        return bool(unreached)

    def set_smoothness(self, smoothness: float) -> None:
        self.track.subject = self.subject.model_copy(update={"smoothness": smoothness})

    def note(self, name: str, document: Document, lags: bool) -> bool:
        track, own_ends, is_news = self.track, {OpenEnd(name, False), OpenEnd(name, True)}, False
        before, lags = set(track.open_ends), lags or name in self.covered
        if has_lapsed := name in self._accepted_gaps and document.status != "accepted":
            del track.keyframes[name]
        self._note_form(name, tracked_object(document, self.number))
        with suppress(EmbrError):  # a shape without pixels says nothing of the object
            is_news = note_document(track, self.number, name, document, self.sequence.names, lags)
        if not (track.frames or before):  # its objects were imported, and nobody asked for more
            track.open_ends.clear()
        with suppress(EmbrError):
            self._keep_released(name, document)
        if is_news and (track.open_ends != before or own_ends <= before):
            self.held -= own_ends
            self.is_corrected = True
        self.mark(name, document)
        return is_news or has_lapsed

    def _note_form(self, name: str, item: Trackable | None) -> None:
        """Until it is first followed, it is a track of boxes only while all its objects are."""
        self.outlined.discard(name)
        self.outlined.update([name] if item and not is_plain_box(item) else ())
        is_unfollowed = not (self.track.frames or self.track.open_ends)
        if is_unfollowed and self.subject.is_box == bool(self.outlined) and not self.path.exists():
            self.track.subject = self.subject.model_copy(update={"is_box": not self.outlined})

    def _keep_released(self, name: str, document: Document) -> None:
        """Where the track began it has no candidates, so the object stays until it is followed."""
        track, item = self.track, tracked_object(document, self.number)
        is_bare = name in track.placings and name not in track.frames
        if item and is_bare and follows_track(item, document):
            shown = keyframe_of(item, document, isinstance(item, ShapeObject))
            track.frames[name] = from_cards(item, shown, len(self.sequence.names))

    def has(self, name: str, item: NamedObject | None, document: Document) -> bool:
        placing = None if name in self.covered else self.track.placings.get(name)
        if item is None or placing is None or placing.mask.is_empty:
            return item is None and (placing is None or placing.mask.is_empty)
        if not (isinstance(item, Trackable) and can_be_tracked(item)):
            return False
        with suppress(EmbrError):
            mask = keyframe_of(item, document, self.subject.is_box)
            if placing.is_keyframe:
                return mask == placing.mask and not follows_track(item, document)
            if self.subject.is_box:
                return mask.window == placing.mask.window
            return mask == placing.mask or mask.shared_area(placing.mask) == mask.area
        return False

    def review(self, name: str, document: Document) -> bool:
        """Pixels that other objects took are no correction."""
        ends = set(self.track.open_ends), set(self.held)
        is_news = super().review(name, document)
        (self.track.open_ends, self.held), self.is_corrected = ends, False
        return is_news

    def set_written(self, name: str, is_there: bool) -> None:
        """Whether the frame's document has the object, now that it is up to date."""
        placing = self.track.placings.get(name)
        is_covered = bool(
            placing and not (is_there or placing.is_keyframe or placing.mask.is_empty)
        )
        if is_covered != (name in self.covered):
            self.covered ^= {name}
            self._show([name])

    def mark(self, name: str, document: Document | None) -> None:
        is_accepted = document and document.status == "accepted"
        self._accepted_gaps.discard(name)
        if (mask := self.track.keyframes.get(name)) is None:
            self.marks.pop(name, None)
        elif mask.is_empty:
            self.marks[name] = "absent"
            if is_accepted and (frame := self.track.frames.get(name)) and frame.pick == ABSENT:
                self._accepted_gaps.add(name)
        else:
            self.marks[name] = "accepted" if is_accepted else "corrected"
        self._show([name])

    def solve(self, changed: Collection[str] | None = None) -> list[str]:
        names, places, placings = self.sequence.names, self.sequence.places, self.track.placings
        if changed is None:
            span, solved = names, self._solved(names)
        else:
            own = [places[name] for name in changed]
            span, solved = self._solved_around(min(own), max(own) + 1)
        moved = [name for name in span if solved.get(name) is not placings.get(name)]
        for name in moved:
            if name in solved:
                placings[name] = solved[name]
            else:
                del placings[name]
        self._show(moved)
        return moved

    def with_twin_joined(self, name: str, document: Document) -> Document:
        """An object of no track that stands where this one has arrived is this one."""
        placing = self.track.placings.get(name)
        if not placing or placing.mask.is_empty or tracked_object(document, self.number):
            return document
        is_box = self.subject.is_box
        mask = filled_box(placing.mask) if is_box else placing.mask
        regions: list[Trackable] = [*document.masks, *document.shapes]
        for item in regions:
            if item.track is None and item.label == self.subject.label and can_be_tracked(item):
                with suppress(EmbrError):
                    if keyframe_of(item, document, is_box).iou(mask) > SAME_OBJECT:
                        return document.with_object(item.model_copy(update={"track": self.number}))
        return document

    def draw(self, painter: QPainter, view: View, name: str, opacity: float) -> None:
        placing, subject = self.track.placings.get(name), self.subject
        if placing and not (mask := placing.mask).is_empty and name not in self.covered:
            looks = {"id": 1, "label": subject.label, "colour": subject.colour}
            corners = (mask.left, mask.top), (mask.left + mask.width, mask.top + mask.height)
            item = (
                ShapeObject(form="box", parts=(corners,), **looks)  # type: ignore[arg-type]
                if subject.is_box
                else MaskObject(**looks).model_copy(update={"mask": mask})  # type: ignore[arg-type]
            )
            Figure(item).draw(painter, view, opacity, False)

    def saving(self) -> Callable[[], None] | None:
        if not (self.track.frames or self.track.open_ends):
            return None
        track = self.track.copy()
        for name in self._accepted_gaps & track.frames.keys():
            del track.keyframes[name]
        return partial(save_mask_track, self.path, track)

    def likeliest(self, name: str) -> PixelMask | None:
        """What it would be, on a frame where the path has no object."""
        placing = self.track.placings.get(name)
        if placing and placing.mask.is_empty and placing.frame.candidates:
            return placing.frame.mask(0)
        return None

    def _standing(self, name: str) -> tuple[bool, float] | None:
        if (placing := self.track.placings.get(name)) and name in self.covered:
            return False, 0
        return (not placing.mask.is_empty, placing.risk) if placing else None

    def _solved(self, names: list[str]) -> dict[str, MaskPlacing]:
        placings = self.track.placings
        solved, self.track.placings = self.track.solve(names), placings
        return solved

    def _solved_around(self, start: int, end: int) -> tuple[list[str], dict[str, MaskPlacing]]:
        """Only so far out that the path has met the old one again, so that length costs nothing."""
        names, placings, margin = self.sequence.names, self.track.placings, MARGIN

        def between(first: int, last: int) -> list[str]:
            return names[max(first, 0) : max(last, 0)]

        while True:
            solved = self._solved(between(start - margin, end + margin))
            near, far = margin // 2, margin * 3 // 4  # the outermost frames lack their neighbours
            seams = between(start - far, start - near) + between(end + near, end + far)
            if all(solved.get(name) is placings.get(name) for name in seams):
                return between(start - near, end + near), solved
            margin *= 4


def from_cards(item: Trackable, shown: PixelMask, distance: int) -> MaskCandidates:
    """The object as it stands stays the pick."""
    cards = [card for card in getattr(item, "cards", ()) if len(card.masks) == 1]
    there = sum(card.chance for card in cards)
    if not (cards and there and cards[0].masks == (shown,)):
        candidate = Candidate(mask=shown, chance=1, risk=item.risk or 0)
        return MaskCandidates(candidates=(candidate,), presence=SURE, distance=distance)
    absent = sum(card.chance for card in getattr(item, "cards", ()) if not card.masks)
    candidates = tuple(
        Candidate(
            mask=card.masks[0], chance=card.chance / there, risk=max(card.risk, cards[0].risk)
        )
        for card in cards
    )
    presence = min(max(log(there / absent), 1), SURE) if absent else SURE
    return MaskCandidates(candidates=candidates, presence=presence, distance=distance)
