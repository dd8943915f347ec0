"""Writing labelme's JSON. A mask becomes a mask shape, and what came from labelme goes back."""

import base64
import io
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from embr_engine.formats.boxes import direction_of
from embr_engine.formats.exchange import Labelled
from embr_engine.formats.labelme_pixels import FORMAT
from embr_engine.formats.provenance import as_attributes, edits, kept
from embr_engine.formats.target import POSES, SHAPES, Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.skeleton import plain_name
from embr_engine.project.objects import (
    Attributes,
    MaskObject,
    NamedObject,
    PoseObject,
    ShapeObject,
)
from embr_engine.project.shapes import shape_rings

CROWD_FLAG = "iscrowd"
# What each shape type is. Of those that are alike, the first is the one that is written.
FORMS = {
    **{"polygon": "polygon", "quadrilateral": "polygon", "rectangle": "box"},
    **{"oriented_rectangle": "oriented_box", "rotation": "oriented_box"},
    **{"linestrip": "polyline", "line": "polyline", "point": "point", "points": "point"},
    **{"circle": "circle", "mask": "mask"},
}
_KINDS = {form: kind for kind, form in reversed(FORMS.items())}
_POINT_COUNTS = {"line": 2, "quadrilateral": 4}
_VERSION = "5.7.0"  # a labelme that has mask shapes

Fields = dict[str, Any]
Placed = tuple[float, Fields]  # a shape, and its place in the file that it came from


def kind_of(shape: Fields) -> str:
    return str(shape.get("shape_type") or "polygon").strip().lower()


def is_hidden(point: Fields) -> bool:
    """X-AnyLabeling marks a hidden joint as difficult."""
    attributes = attributes_in(point)
    return any(attributes.get(name) for name in ("difficult", "occluded", "hidden"))


def attributes_in(fields: Fields) -> Attributes:
    """Of a shape or a file: its flags and description, and X-AnyLabeling's attributes."""
    found = as_attributes(fields.get("flags")) | as_attributes(fields.get("attributes"))
    found |= as_attributes({n: fields[n] for n in ("description", "difficult") if fields.get(n)})
    return {name: value for name, value in found.items() if name != CROWD_FLAG}


def _holder(fields: Fields, name: str) -> Fields:
    if not isinstance(fields.get(name), dict):
        fields[name] = {}
    return fields[name]


def _update_attributes(fields: Fields, attributes: Attributes) -> None:
    """Each stays where it was. Of new ones, labelme shows flags and a description."""
    old = attributes_in(fields)
    for name in {**old, **attributes}:
        if name in old and name in attributes and old[name] == attributes[name]:
            continue
        value, was_nested = attributes.get(name), name in as_attributes(fields.get("attributes"))
        for holder in ("flags", "attributes"):
            if isinstance(fields.get(holder), dict) and name not in attributes:
                fields[holder].pop(name, None)
        if name == "description" and isinstance(value, str | None):
            fields[name] = value or ""
        elif name == "difficult" and name in fields:
            fields[name] = bool(value)
        elif name in attributes:
            is_flag = isinstance(value, bool) and not was_nested
            _holder(fields, "flags" if is_flag else "attributes")[name] = value


def _blank(label: str, kind: str) -> Fields:
    fields: Fields = {"label": label, "points": [], "group_id": None, "description": ""}
    return fields | {"shape_type": kind, "flags": {}, "mask": None}


def _shapes(item: NamedObject, photo: Labelled) -> list[Placed]:
    """Its shapes as they came, with what was edited since."""
    record, edited = kept(item, FORMAT) or {"parts": [], "joints": []}, edits(item, FORMAT)
    parts, joints = record["parts"], record["joints"]
    if isinstance(item, PoseObject):
        parts = _pose_parts(item, parts, photo, edited)
        joints = _joints(item, joints) if "geometry" in edited else joints
    elif "geometry" in edited:
        parts = _redrawn(item, parts or [(math.inf, _blank(item.label, "polygon"))])
    for _, fields in parts:
        if "label" in edited:
            fields["label"] = item.label
        if "crowd" in edited and (item.crowd or CROWD_FLAG in _holder(fields, "flags")):
            _holder(fields, "flags")[CROWD_FLAG] = item.crowd
    for _, fields in parts[:1]:
        if edited & {"attributes", "geometry"}:
            _update_attributes(fields, item.attributes)
        for name, aspect in (("score", "score"), ("track_id", "track")):
            value = getattr(item, aspect)
            if aspect in edited and (value is not None or name in fields):
                fields[name] = value
    return [*parts, *joints]


def _redrawn(item: NamedObject, parts: list[Placed]) -> list[Placed]:
    if not isinstance(item, ShapeObject):
        mask = (isinstance(item, MaskObject) and item.mask) or PixelMask()
        return [(parts[0][0], parts[0][1] | _mask_fields(mask))]
    rings = [[list(point) for point in part] for part in item.parts]
    spare = [part for part in parts if _ring(part[1]) not in rings or item.form != "polygon"]
    redrawn = []
    for ring in rings:
        same = (part for part in parts if item.form == "polygon" and _ring(part[1]) == ring)
        if (part := next(same, None)) is None:
            place, fields = spare.pop(0) if spare else (math.inf, parts[0][1])
            part = place, _with_points(json.loads(json.dumps(fields)), item, ring)
        redrawn.append(part)
    return redrawn


def _ring(fields: Fields) -> list[list[float]] | None:
    """As a part of a polygon."""
    if FORMS[kind_of(fields)] == "box":
        (left, top), (right, bottom) = np.min(fields["points"], 0), np.max(fields["points"], 0)
        return [[left, top], [right, top], [right, bottom], [left, bottom]]
    return fields["points"] if FORMS[kind_of(fields)] in ("polygon", "oriented_box") else None


def _with_points(fields: Fields, item: ShapeObject, points: list[list[float]]) -> Fields:
    kind = kind_of(fields)
    if FORMS[kind] != item.form or _POINT_COUNTS.get(kind, len(points)) != len(points):
        fields["shape_type"] = _KINDS[item.form]
    elif item.form == "box" and len(fields["points"]) == 4:  # as X-AnyLabeling has it
        points = shape_rings(item)[0].tolist()
    if fields.get("shape_type") == "rotation":
        fields["direction"] = direction_of(item)
    if fields.get("mask"):
        fields["mask"] = None
    return fields | {"points": points}


def _mask_fields(mask: PixelMask) -> Fields:
    """Both corners are pixels of the object."""
    png = io.BytesIO()
    Image.fromarray(mask.crop().astype(np.uint8)).save(png, "PNG")
    corners = [[mask.left, mask.top], [mask.left + mask.width - 1, mask.top + mask.height - 1]]
    return {
        "points": corners,
        "shape_type": "mask",
        "mask": base64.b64encode(png.getvalue()).decode(),
    }


def _pose_parts(
    item: PoseObject, parts: list[Placed], photo: Labelled, edited: set[str]
) -> list[Placed]:
    """Its rectangle follows its joints. Without one, its class would have no place."""
    left, top, right, bottom = item.extent(photo.shape)
    if not parts and edited - {"geometry"}:
        return [
            (math.inf, _blank(item.label, "rectangle") | {"points": [[left, top], [right, bottom]]})
        ]
    if "geometry" in edited and len(parts) == 1 and kind_of(fields := parts[0][1]) == "rectangle":
        ring = [[left, top], [right, top], [right, bottom], [left, bottom]]
        if ring != _ring(fields):
            fields["points"] = ring if len(fields["points"]) == 4 else ring[::2]
    return parts


def _joints(item: PoseObject, joints: list[Placed]) -> list[Placed]:
    old = {plain_name(str(fields["label"])): (place, fields) for place, fields in joints}
    visibility, shapes = dict(zip(item.skeleton.joints, item.visibility, strict=True)), []
    for name, point in item.labelled.items():
        place, fields = old.get(plain_name(name)) or (math.inf, _blank(name, "point"))
        fields["points"] = [list(point)]
        if (hidden := visibility[name] == "hidden") != is_hidden(fields):
            attributes = attributes_in(fields)
            marks = [
                n for n in ("difficult", "occluded", "hidden") if n in attributes or n in fields
            ]
            _update_attributes(fields, attributes | dict.fromkeys(marks or ["occluded"], hidden))
        shapes.append((place, fields))
    return shapes


def _all_shapes(photo: Labelled, unknown: list[Placed]) -> list[Fields]:
    objects = [_shapes(item, photo) for item in photo.objects]
    _keep_groups_apart(photo, objects)
    placed = [shape for shapes in objects for shape in shapes] + unknown
    firsts = [
        first for shapes in objects if shapes and (first := min(p for p, _ in shapes)) < math.inf
    ]
    if firsts == sorted(firsts):  # or else the objects were put in another order
        placed.sort(key=lambda pair: pair[0])
    shapes: list[Fields] = []
    last = None
    for place, fields in placed:
        # One shape of several points became an object for each.
        if kind_of(fields) == "points" and last == (place, fields | {"points": None}):
            shapes[-1]["points"] += fields["points"]
        else:
            shapes.append(fields)
        last = place, fields | {"points": None}
    return shapes


def _keep_groups_apart(photo: Labelled, objects: list[list[Placed]]) -> None:
    """The shapes of one object need one ``group_id``, which no other area of its class has."""
    ids = [
        next((f["group_id"] for _, f in shapes if f.get("group_id") is not None), None)
        for shapes in objects
    ]
    fresh = count(max((number for number in ids if isinstance(number, int)), default=0) + 1)
    taken = set()
    for item, shapes, group_id in zip(photo.objects, objects, ids, strict=True):
        if isinstance(item, ShapeObject) and item.form in ("point", "polyline"):
            continue
        group = str(shapes[0][1]["label"]) if shapes else "", str(group_id)
        if (group_id is None and len(shapes) > 1) or (group_id is not None and group in taken):
            group_id = next(fresh)
        taken.add(group)
        for _, fields in shapes:
            if str(fields.get("group_id")) != str(group_id):
                fields["group_id"] = group_id


def _planned_files(target: Target) -> list[str]:
    return [f"{stem}.json" for stem in target.stems.values()]


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    def write(photo: Labelled) -> None:
        name, image = f"{target.stems[photo.key]}.json", target.folder / photo.key
        # Windows has no relative path from one drive to another.
        same_drive = image.drive == target.out.drive
        path = Path(os.path.relpath(image, (target.out / name).parent)) if same_drive else image
        content = kept(photo, FORMAT) or {"version": _VERSION, "flags": {}, "shapes": []}
        content |= {
            "shapes": _all_shapes(photo, content["shapes"]),
            "imagePath": path.as_posix(),
            "imageData": photo.attachment.record if photo.attachment else None,
        }
        if FORMAT not in photo.imported:
            content["imageHeight"], content["imageWidth"] = photo.shape
        _update_attributes(content, photo.attributes)
        target.write_text(name, json.dumps(content, indent=2))

    yield write


WRITER = Writer(
    "labelme",
    _planned_files,
    _open_writer,
    "a JSON file for each photo, with exact masks and all shapes",
    FORMAT,
    SHAPES,
    gives_back=POSES,
    keeps=frozenset({"crowd", "score", "track", "attributes", "photo attributes", "void"}),
)
