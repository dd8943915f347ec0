"""What a person did in a document, as against what the solver and the tracker made of it."""

from pathlib import Path
from typing import Any

from benchmarks.soak.world import CLIP
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject, PoseObject
from embr_engine.tracking.documents import is_keyframe

_HINTS = {
    "mask": ("marks", "box", "start"),
    "pose": ("skeleton", "box", "pins", "swapped", "start"),
    "scene": ("pinned", "removed"),
    "shape": ("form", "parts"),
}
_ANSWER = {"mask": "mask", "pose": "points", "scene": "pasted", "shape": "parts"}
_PARTICULARS = ("id", "kind", "label", "colour", "hidden", "visibility", "attributes")


def hints_of(item: AnyObject) -> dict[str, Any]:
    hints = {name: getattr(item, name) for name in _HINTS[item.kind]}
    if isinstance(item, PoseObject):
        hints["pins"] = {joint: item.points[joint] for joint in item.pins}
    return hints


def answer_of(item: AnyObject) -> list[object]:
    return [getattr(item, _ANSWER[item.kind])]


def is_frame(path: Path) -> bool:
    return path.parent.name.startswith(CLIP)


def is_trackers(path: Path, item: AnyObject) -> bool:
    """On a frame, these are the tracker's to move, add or remove, until they are corrected."""
    if isinstance(item, PoseObject):
        return is_frame(path) and not is_keyframe(item)
    return is_frame(path) and item.kind != "scene" and is_guess(item)


def is_guess(item: AnyObject) -> bool:
    """A model's, which nobody has touched."""
    has_hints = any(getattr(item, name, None) for name in ("marks", "pins", "pinned", "removed"))
    return (
        (item.source == "model" or item.kind == "scene") and item.state != "fixed" and not has_hints
    )


def is_untouched(document: Document) -> bool:
    return document.status in ("new", "draft") and all(map(is_guess, document.objects))


def work_in(path: Path, document: Document) -> list[Any]:
    """The status, and then each object's hints and particulars."""
    objects = (
        hints_of(item) | {name: getattr(item, name, None) for name in _PARTICULARS}
        for item in document.objects
        if not is_trackers(path, item)
    )
    is_unjudged = is_frame(path) and document.status in ("new", "draft")
    return ["unjudged" if is_unjudged else document.status, *objects]


def is_same_work(path: Path, before: Document, after: Document) -> bool:
    """On a frame, a pose that was solved in a new box becomes a keyframe by itself.

    An accepted frame becomes a draft when the tracker adds an object, which nobody has seen.
    """
    loose = {item.id for item in before.objects if is_trackers(path, item)}
    kept = tuple(item for item in after.objects if item.id not in loose)
    has_gained = is_frame(path) and len(after.objects) > len(before.objects)
    is_reopened = has_gained and (before.status, after.status) == ("accepted", "draft")
    changes = {"objects": kept, "status": before.status if is_reopened else after.status}
    return work_in(path, before) == work_in(path, after.model_copy(update=changes))


def tell_apart(path: Path, recorded: Document, found: Document) -> str:
    mine, theirs = work_in(path, recorded), work_in(path, found)
    return (
        f"Only in the record: {[part for part in mine if part not in theirs]}\n"
        f"Only in the document: {[part for part in theirs if part not in mine]}\n"
    )
