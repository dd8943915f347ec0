"""Bringing a document of any earlier version up to the newest.

Version 2 added scenes and deep cues, and version 3 entropy, accuracy, tracks and corrections: the
fields' defaults cover both. Version 4 added the photo's stamp, and each object's source.
"""

from typing import Any

FORMAT_VERSION = 4


def migrated(fields: Any) -> Any:
    """What is malformed passes through unchanged, for validation to name the fault."""
    if not isinstance(fields, dict) or fields.get("version") not in range(1, FORMAT_VERSION):
        return fields
    objects = fields.get("objects", [])
    if isinstance(objects, list):
        objects = [
            {"source": _source(item), **item} if isinstance(item, dict) else item
            for item in objects
        ]
    return fields | {"version": FORMAT_VERSION, "objects": objects}


def _source(item: dict[str, Any]) -> str:
    """Before version 4, only pre-labelling and tracking stored answers that nobody had seen."""
    kind, state = item.get("kind"), item.get("state", "pending")
    is_bare_box = kind == "mask" and item.get("box") and not item.get("marks")
    if item.get("start") or (is_bare_box and state == "pending"):
        return "import"
    is_edited = state == "fixed" or any(map(item.get, ("pinned", "removed", "pins")))
    return "model" if (kind == "scene" or item.get("track")) and not is_edited else "person"
