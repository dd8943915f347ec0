"""A folder's objects one by one, for a person to accept, reject or rename many at once."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

from embr_engine.project.document import Document
from embr_engine.project.objects import NamedObject
from embr_engine.project.review import kept

_WHAT_IS_SEEN = "kind", "label", "mask", "parts", "points"
UNRATED = 2.0  # sorts after every risk

ObjectChange = Callable[[NamedObject], NamedObject | None]  # None deletes it


class ListedObject(NamedTuple):
    """Small, since a folder has tens of thousands. They sort with the riskiest first."""

    safety: float  # 1 − the risk
    key: str
    id: int
    label: str
    is_reviewed: bool
    stamp: int  # of what a person sees of it: an id alone may have passed to another object

    @property
    def risk(self) -> float | None:
        return None if self.safety == UNRATED else 1 - self.safety

    @property
    def identity(self) -> tuple[str, int, int]:
        return self.key, self.id, self.stamp


def stamp_of(item: NamedObject) -> int:
    """It holds only within this process."""
    return hash(tuple(item.__dict__.get(name) for name in _WHAT_IS_SEEN))


def listed_objects(key: str, document: Document) -> list[ListedObject]:
    """A scene's segments are left out, and so is an object that still waits for its answer."""
    unreviewed = {item.id for item in document.unreviewed}
    return [
        ListedObject(
            UNRATED if item.risk is None else 1 - item.risk,
            key,
            item.id,
            item.label,
            item.id not in unreviewed,
            stamp_of(item),
        )
        for item in document.objects
        if isinstance(item, NamedObject) and item.state != "pending"
    ]


def by_photo(objects: Iterable[ListedObject]) -> dict[str, dict[int, int]]:
    """Each one's stamp, by its photo and id."""
    stamps: dict[str, dict[int, int]] = {}
    for each in objects:
        stamps.setdefault(each.key, {})[each.id] = each.stamp
    return stamps


def with_changed(document: Document, stamps: dict[int, int], change: ObjectChange) -> Document:
    """An object that is no longer as it was listed stays. An accepted photo becomes a draft."""
    changed = (
        change(item)
        if isinstance(item, NamedObject) and stamps.get(item.id) == stamp_of(item)
        else item
        for item in document.objects
    )
    objects = tuple(item for item in changed if item is not None)
    if objects == document.objects:
        return document
    status = "flagged" if document.status == "flagged" else "draft"
    return document.model_copy(update={"objects": objects, "status": status})


def accepted(item: NamedObject) -> NamedObject:
    """Its photo is not accepted with it, since crops cannot show what is missing."""
    if item.state != "picked":
        return item
    return cast(NamedObject, kept(item)).model_copy(update={"state": "fixed"})


def rejected(item: NamedObject) -> None:
    return None


def renamed(label: str, colour: str, item: NamedObject) -> NamedObject:
    """Whoever names an object has seen it, so it is accepted too."""
    if item.label == label:
        return accepted(item)
    return accepted(item).model_copy(update={"label": label, "colour": colour, "source": "person"})
