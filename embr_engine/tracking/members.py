"""A track's objects in their frames' documents, whether masks, boxes or poses."""

from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject


def members_of(document: Document) -> dict[int, NamedObject]:
    """Each track's object."""
    named = (item for item in reversed(document.objects) if isinstance(item, NamedObject))
    return {item.track: item for item in named if item.track}


def with_new_member(document: Document, item: NamedObject) -> Document:
    """It has yet to be reviewed. What was accepted beside it stays as it is."""
    status = "flagged" if document.status == "flagged" else "draft"
    return document.with_object(item).model_copy(update={"status": status})


def without_member(document: Document, item: NamedObject, is_worked_on: bool) -> Document:
    """What a person has worked on stays, as an object of no track."""
    if is_worked_on:
        return document.with_object(item.model_copy(update={"track": None}))
    document = document.without_object(item.id)
    is_blank = document.status == "draft" and not document.objects
    return document.model_copy(update={"status": "new"}) if is_blank else document
