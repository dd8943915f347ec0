"""Between mask tracks and the masks or boxes that stand for them in their frames' documents."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from embr_engine.base.errors import EmbrError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, ShapeObject
from embr_engine.project.shapes import AREA_FORMS, is_plain_box, shape_mask
from embr_engine.tracking.mask_frame import MaskPlacing
from embr_engine.tracking.mask_track import MaskTrack, TrackedObject, filled_box, placings_on
from embr_engine.tracking.members import members_of, with_new_member, without_member

Trackable = MaskObject | ShapeObject


def tracked_object(document: Document, number: int) -> Trackable | None:
    """Of several, as an import may bring, the one that ``members_of`` names."""
    items = (item for item in document.objects if isinstance(item, Trackable))
    return next((item for item in items if item.track == number), None)


def can_be_tracked(item: object) -> bool:
    if isinstance(item, ShapeObject):
        return item.form in AREA_FORMS
    return isinstance(item, MaskObject) and item.mask is not None and not item.mask.is_empty


def follows_track(item: Trackable, document: Document) -> bool:
    """Whether the tracker may change it. Editing, choosing or accepting makes it a keyframe."""
    if item.track is None or item.source != "model" or document.status == "accepted":
        return False
    if isinstance(item, ShapeObject):
        return item.state == "picked"
    return item.state == "picked" and not item.marks and item.box is None


def keyframe_of(item: Trackable, document: Document, is_box: bool) -> PixelMask:
    try:
        mask = item.mask if isinstance(item, MaskObject) else shape_mask(item, document.shape)
    except ValueError as error:
        raise EmbrError(f"Object {item.id} cannot be tracked: {error}.") from error
    return filled_box(mask or PixelMask()) if is_box else mask or PixelMask()


def begin_track(
    document: Document, object_id: int, number: int, name: str
) -> tuple[Document, MaskTrack]:
    """A box is followed as a box, and anything else as a mask. ``name`` is the frame's."""
    item = document.find(object_id)
    if not (isinstance(item, Trackable) and can_be_tracked(item)):
        raise EmbrError("Only a mask, a box or a polygon can be followed. Label the object first.")
    is_box = is_plain_box(item)
    track = MaskTrack(TrackedObject(label=item.label, colour=item.colour, is_box=is_box))
    track.set_keyframe(name, keyframe_of(item, document, is_box))
    return document.with_object(_pinned(item.model_copy(update={"track": number}))), track


def note_document(
    track: MaskTrack, number: int, name: str, document: Document, names: Sequence[str], lags: bool
) -> bool:
    """Take in what a person has done to a frame. Returns whether to solve and follow again.

    Unless the document ``lags`` behind the track, an object that it lacks was deleted.
    """
    item, placing = tracked_object(document, number), track.placings.get(name)
    if item is None:
        is_meant = placing and (not placing.mask.is_empty or document.status == "accepted")
        was_drawn = not track.keyframes.get(name, PixelMask()).is_empty  # so no lag explains it
        return (was_drawn or bool(is_meant and not lags)) and track.set_keyframe(name, PixelMask())
    # The documents know best, since a class may have been renamed in them.
    track.subject = track.subject.model_copy(update={"label": item.label, "colour": item.colour})
    if item.state == "pending":
        return False
    if follows_track(item, document):
        return track.release(name, names)
    return track.set_keyframe(name, keyframe_of(item, document, track.subject.is_box))


def with_tracks(document: Document, name: str, tracks: Mapping[int, MaskTrack]) -> Document:
    """The very same document, if it is as the solved tracks would have it."""
    joined = {}  # a person's objects that their tracks have yet to hear of
    for number, item in members_of(document).items():
        is_unheard = number in tracks and name not in tracks[number].keyframes
        if is_unheard and isinstance(item, Trackable) and not follows_track(item, document):
            with suppress(EmbrError):  # a shape without pixels takes none
                joined[number] = keyframe_of(item, document, is_box=False)
    for number, placing in placings_on(name, tracks, joined).items():
        document = _with_placing(document, number, tracks[number].subject, placing)
    return document


def without_mask_track(document: Document, number: int) -> Document:
    if (item := tracked_object(document, number)) is None:
        return document
    return without_member(document, item, not follows_track(item, document))


def _with_placing(
    document: Document, number: int, subject: TrackedObject, placing: MaskPlacing
) -> Document:
    item = tracked_object(document, number)
    if placing.is_keyframe or (item and not follows_track(item, document)):
        return document
    if (mask := placing.mask).is_empty:
        return without_mask_track(document, number)
    if not mask.fits(document.shape):  # the frame was replaced by a smaller one
        return document
    kind: type[Trackable] = ShapeObject if subject.is_box else MaskObject
    fields: dict[str, Any] = {"risk": placing.risk, "cues": "deep"}
    if subject.is_box:
        corners = (mask.left, mask.top), (mask.left + mask.width, mask.top + mask.height)
        fields |= {"form": "box", "parts": (corners,)}
    else:
        fields |= {"start": mask, "mask": mask, "cards": placing.cards, "state": "picked"}
    if isinstance(item, kind):
        placed = item.model_copy(update=fields)
        return document if placed == item else document.with_object(placed)
    fields |= {"label": subject.label, "colour": subject.colour, "track": number, "source": "model"}
    added = kind(id=item.id if item else document.next_id(), **fields)
    return with_new_member(document, added)


def _pinned(item: Trackable) -> Trackable:
    if item.source != "model" or item.state == "pending":
        return item
    return item.model_copy(update={"state": "fixed"})
