"""Taking one change out of a stored file that may have been edited since."""

from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from embr_engine.base.record import parse_stored
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, NamedObject, SceneObject, StoredSegment
from embr_engine.project.review import accept
from embr_engine.project.store import is_class_list, serialised

Value = TypeVar("Value", bound=BaseModel)


def reverted(
    key: str, before: bytes | None, after: bytes | None, now: bytes | None, path: Path
) -> bytes | None:
    """``now``, without the change from ``before`` to ``after``. What was edited since stays."""
    if now in (before, after):
        return before
    if now is None:
        return None
    if is_class_list(key):
        lists = [
            parse_stored(ClassList, data, path) if data else ClassList()
            for data in (before, after, now)
        ]
        return serialised(_reverted_classes(*lists), path)
    present = parse_stored(Document, now, path)
    blank = Document(width=present.width, height=present.height, photo=present.photo)
    old, new = (parse_stored(Document, data, path) if data else blank for data in (before, after))
    if new.shape != present.shape or not _is_same_photo(new, present):
        return now  # the name has passed to another photo
    return serialised(_reverted_document(old, new, present), path)


def _is_same_photo(first: Document, second: Document) -> bool:
    if not (first.photo and second.photo) or first.photo.sha256 == second.photo.sha256:
        return True
    return first.photo.looks_like(second.photo)


def _reverted_fields(before: Value, after: Value, now: Value, *left_alone: str) -> Value:
    fields = {
        name: value
        for name, value in before
        if name not in left_alone and value != getattr(after, name) == getattr(now, name)
    }
    return now.model_copy(update=fields) if fields else now


def _reverted_document(before: Document, after: Document, now: Document) -> Document:
    old, new = ({item.id: item for item in each.objects} for each in (before, after))
    objects = []
    for item in now.objects:
        was, became = old.get(item.id), new.get(item.id)
        if item == became:
            objects += [was] if was else []
        elif isinstance(was, SceneObject) and isinstance(item, SceneObject):
            scene = became if isinstance(became, SceneObject) else was
            objects.append(_reverted_scene(was, scene, item))
        elif was and became and was.kind == became.kind == item.kind:
            # An object's answer and its hints belong together, so only its class and track go back.
            is_named_since = item.label != became.label
            named = {name: getattr(was, name) for name in ("label", "colour")}
            item = item if is_named_since else item.model_copy(update=named)
            objects.append(_reverted_track(was, became, item))
        else:
            objects.append(item)
    deleted = {item.id: (at, item) for at, item in enumerate(before.objects) if item.id not in new}
    # Each gets its own id back, by which earlier changes know it. A later object gives that up.
    free_ids = count(max(before.next_id(), now.next_id()))
    objects = [
        item.model_copy(update={"id": next(free_ids)}) if item.id in deleted else item
        for item in objects
        if item.id not in deleted or item != old[item.id]
    ]
    for place, item in deleted.values():
        objects.insert(place, item)
    tracks = {item.id: _track_of(item) for item in now.objects}
    back = {item.id for item in objects if item.id in tracks and _track_of(item) != tracks[item.id]}
    objects = _one_in_each_track(objects, back | deleted.keys())
    # Whoever has edited the objects since has had the last word on the status.
    kept = ("status", "by_sample") if now.objects != after.objects else ()
    document = _reverted_fields(before, after, now, "objects", "photo", *kept)
    if tuple(objects) == document.objects:
        return document
    changed = document.model_copy(update={"objects": tuple(objects)})
    changed = accept(changed) if changed.status == "accepted" else changed
    return changed.model_copy(update={"by_sample": document.by_sample})


def _one_in_each_track(objects: list[AnyObject], back: set[int]) -> list[AnyObject]:
    """A track that gets its object back may have gained another since.

    A person's work stays in the track, or else the object that is back. The other goes if it is
    only the tracker's, and otherwise stays as an object of no track.
    """
    named = [item for item in objects if isinstance(item, NamedObject) and item.track]
    rivals = {item.track: item for item in named if item.id in back}
    changes: dict[int, AnyObject | None] = {}
    for item in named:
        if item.id not in back and (rival := rivals.get(item.track)):
            spare = rival if _is_trackers(rival) and not _is_trackers(item) else item
            changes[spare.id] = (
                None if _is_trackers(spare) else spare.model_copy(update={"track": None})
            )
    return [kept for item in objects if (kept := changes.get(item.id, item))]


def _is_trackers(item: NamedObject) -> bool:
    return item.source == "model" and item.state == "picked"


def _track_of(item: AnyObject) -> int | None:
    return getattr(item, "track", None)


def _reverted_track(before: AnyObject, after: AnyObject, now: AnyObject) -> AnyObject:
    was, became, track = map(_track_of, (before, after, now))
    return now.model_copy(update={"track": was}) if was != became == track else now


def _reverted_scene(before: SceneObject, after: SceneObject, now: SceneObject) -> SceneObject:
    """A segment is known by its pixels."""

    def segments(role: str) -> tuple[StoredSegment, ...]:
        old, new, present = (getattr(scene, role) for scene in (before, after, now))
        earlier = {segment.mask: segment for segment in old}
        kept = [earlier.get(each.mask, each) if each in new else each for each in present]
        known = {segment.mask for segment in (*new, *present)}
        return (*(segment for segment in old if segment.mask not in known), *kept)

    return now.model_copy(update={role: segments(role) for role in ("pinned", "removed", "pasted")})


def _reverted_classes(before: ClassList, after: ClassList, now: ClassList) -> ClassList:
    """A class is known by its number, since its name may be what changed."""
    old, new, names = before.numbered, after.numbered, set(now.names)
    classes, added = before, []
    for place, entry in enumerate(now.numbered):
        if entry.name not in names:
            continue
        if place < min(len(old), len(new)) and new[place].name in after.names:
            classes = classes.changed(
                old[place].name, **dict(_reverted_fields(old[place], new[place], entry))
            )
        elif not after.find(entry.name):
            added.append(entry)
    for entry in added:
        if not classes.find(entry.name):
            classes = classes.with_names([entry.name]).changed(entry.name, **dict(entry))
    return classes
