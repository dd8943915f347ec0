"""Splitting, joining and swapping tracks of any kind, in their frames' documents.

Each function takes documents by name, and returns those that change. No mask, box or pose moves.
"""

from collections.abc import Callable, Mapping

from embr_engine.base.errors import EmbrError
from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject, PoseObject
from embr_engine.tracking.mask_documents import Trackable, follows_track
from embr_engine.tracking.members import members_of

Documents = Mapping[str, Document]


def split_track(later: Documents, number: int, new_number: int) -> dict[str, Document]:
    """On these frames the track goes by a new number."""
    return _changed(later, lambda _, document: _moved(document, {number: {"track": new_number}}))


def swap_tracks(later: Documents, one: int, other: int) -> dict[str, Document]:
    """On these frames each of the two takes the other's number, class and colour."""
    identities = _identities(later, one, other)
    return _changed(
        later,
        lambda _, document: _moved(document, dict(zip((other, one), identities, strict=True))),
    )


def join_tracks(documents: Documents, kept: int, other: int) -> dict[str, Document]:
    """``other`` becomes ``kept``. On a frame with both, a person's work stays, or else kept's."""
    identity, _ = _identities(documents, kept, other)

    def joined(name: str, document: Document) -> Document:
        ours, theirs = map(members_of(document).get, (kept, other))
        if ours and theirs:
            spare = [item for item in (theirs, ours) if _is_trackers(item, document)]
            if not spare:
                raise EmbrError(
                    f"Tracks {kept} and {other} both have your work on {name}. "
                    "Delete one of the two there, and join them again."
                )
            document = document.without_object(spare[0].id)
        return _moved(document, {other: identity})

    return _changed(documents, joined)


def _is_trackers(item: NamedObject, document: Document) -> bool:
    if isinstance(item, PoseObject):
        return item.follows_track
    return isinstance(item, Trackable) and follows_track(item, document)


def _identities(documents: Documents, *numbers: int) -> list[dict[str, object]]:
    members = [
        next(filter(None, (members_of(each).get(number) for each in documents.values())), None)
        for number in numbers
    ]
    if len(set(numbers)) < len(numbers):
        raise EmbrError("Choose two different tracks.")
    if len({item.kind == "pose" for item in members if item}) > 1:
        raise EmbrError("A track of poses and a track of masks cannot be mixed.")
    return [
        {"track": number} | ({"label": item.label, "colour": item.colour} if item else {})
        for number, item in zip(numbers, members, strict=True)
    ]


def _moved(document: Document, changes: Mapping[int, Mapping[str, object]]) -> Document:
    for number, item in members_of(document).items():
        if number in changes:
            document = document.with_object(item.model_copy(update=changes[number]))
    return document


def _changed(
    documents: Documents, edit: Callable[[str, Document], Document]
) -> dict[str, Document]:
    edited = {name: edit(name, document) for name, document in documents.items()}
    return {name: document for name, document in edited.items() if document is not documents[name]}
