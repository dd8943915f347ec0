"""ISAT's JSON, a file of polygons for each photo. Those of one class and group are one object.

A polygon of the class ``__background__`` cuts a hole into those on lower layers.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from operator import itemgetter
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml
from pydantic import BaseModel, FiniteFloat

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_text
from embr_engine.formats.exchange import (
    Labelled,
    Report,
    blaming,
    check_object_count,
    mask_object,
    pixels_of,
    shape_object,
)
from embr_engine.formats.json_files import read_json
from embr_engine.formats.provenance import (
    Header,
    as_attributes,
    edits,
    keeping,
    kept,
    name_in,
    number_in,
)
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import AREAS, Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import ring_area, simplified_polygons
from embr_engine.project.objects import NamedObject, ShapeObject
from embr_engine.project.shapes import shape_mask, shape_rings

NAME, FORMAT = "ISAT", "isat"
SUFFIXES = (".json",)
_SETTINGS, _ERASER = "isat.yaml", "__background__"

Placed = tuple[int, dict[str, Any]]  # a polygon's place in its file, and its fields


class _Info(BaseModel):
    name: str = ""
    width: int | None = None
    height: int | None = None


class _File(BaseModel):
    info: _Info
    objects: list[Any]


class _Polygon(BaseModel):
    category: str
    segmentation: list[tuple[FiniteFloat, FiniteFloat]]
    layer: FiniteFloat | None = None
    iscrowd: bool = False


class _Label(BaseModel, coerce_numbers_to_str=True):
    name: str
    color: str | None = None


class _Settings(BaseModel):
    label: list[_Label] = []


def recognise(source: Source) -> Source | None:
    return source.with_json(lambda keys: {"info", "objects"} <= keys and "annotations" not in keys)


def read(source: Source) -> list[Entry]:
    text, labels = None, {}
    if path := source.file_nearby([_SETTINGS]):
        with source.report.attempt(), blaming(path):
            _, found = _parse_settings(content := read_text(path, max_megabytes=2))
            labels = {n: each for n, each in enumerate(found) if each.name != _ERASER}
            text = content
    classes = source.declare_numbered(
        FORMAT, {n: each.name for n, each in labels.items()}, lambda n: _colour_of(labels[n])
    )
    header = Header.of(FORMAT, text, classes.values())
    paired = source.pair(source.root, [_name_of(source, p) for p in source.files], source.files)
    return [partial(_read_photo, source, key, path, header) for key, path in paired]


def _parse_settings(text: str) -> tuple[dict[str, Any], list[_Label]]:
    try:
        content = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError("its YAML is damaged") from error
    return content, _Settings.model_validate(content).label


def _colour_of(label: _Label) -> dict[str, str]:
    match = re.fullmatch("#[0-9a-fA-F]{6}", label.color or "")
    return {"colour": match[0]} if match else {}


def _name_of(source: Source, path: Path) -> str:
    if not source.photos.find(name := source.name_of(path)).key:
        with suppress(EmbrError, ValueError):
            stated = _File.model_validate(read_json(path, ())).info.name
            return stated if source.photos.find(stated).key else name
    return name


def _read_photo(source: Source, key: str, path: Path, header: Header) -> Labelled:
    content = read_json(path, ["objects"])
    with blaming(path):
        file = _File.model_validate(content)
        check_object_count(len(file.objects))
        shape = source.shape_of(key, (file.info.height, file.info.width))
    places = {}

    def read_polygon(placed: Placed) -> NamedObject:
        polygon = _Polygon.model_validate(placed[1])
        fields = {"crowd": polygon.iscrowd}
        part = shape_object(polygon.category, "polygon", [polygon.segmentation], shape, **fields)
        places[id(part)] = placed, polygon.layer or 0
        return part

    parts: list[Any] = source.objects(
        enumerate(file.objects), read_polygon, lambda placed: f"{path}, object {placed[0] + 1}"
    )
    groups, erasers = defaultdict(list), []
    for part in sorted(parts, key=lambda part: places[id(part)][1]):
        (place, raw), layer = places[id(part)]
        if part.label == _ERASER:
            erasers.append(((place, raw), layer, shape_mask(part, shape)))
        else:
            group = str(raw.get("group") or 0)  # 0 is no group
            groups[part.label, place if group == "0" else group].append((part, (place, raw), layer))
    cuts = [(layer, mask) for _, layer, mask in erasers]
    objects = [_joined(members, cuts, shape) for members in groups.values()]
    record = {"file": content | {"objects": []}, "erasers": [placed for placed, *_ in erasers]}
    return Labelled(
        key,
        shape,
        objects,
        split=source.split_of(path),
        attributes=_note_of(content["info"]),
        imported=keeping(FORMAT, record),
        header=header,
    )


def _note_of(fields: dict[str, Any]) -> Any:
    return as_attributes({"note": fields["note"]} if fields.get("note") else {})


def _joined(
    members: Sequence[tuple[ShapeObject, Placed, float]],
    cuts: Sequence[tuple[float, PixelMask]],
    shape: tuple[int, int],
) -> NamedObject:
    """A polygon of several parts, or a mask if a hole is cut into it."""
    first, raws = members[0][0], [placed for _, placed, _ in members]
    fields = {"attributes": _note_of(raws[0][1]), "imported": keeping(FORMAT, raws)}
    parts = tuple(part.parts[0] for part, *_ in members)
    whole = first.model_copy(update={"parts": parts, **fields})
    if not cuts or not any(map(shape_mask(whole, shape).shared_area, (mask for _, mask in cuts))):
        return whole
    pixels = np.zeros(shape, bool)
    layers = [(layer, shape_mask(part, shape), True) for part, _, layer in members]
    for _, mask, is_inside in sorted(
        [*layers, *((*cut, False) for cut in cuts)], key=itemgetter(0)
    ):
        pixels[mask.window][mask.crop()] = is_inside
    if (mask := PixelMask.from_array(pixels)) == shape_mask(whole, shape):
        return whole
    return mask_object(first.label, mask, first.crowd, **fields)


def _polygons(
    item: NamedObject, photo: Labelled, new_fields: Callable[[], dict[str, Any]], report: Report
) -> list[Placed]:
    """``new_fields`` gives a group and a layer that no other polygon has."""
    changed, old = edits(item, FORMAT), kept(item, FORMAT) or []
    polygons = old
    if "geometry" in changed:
        if isinstance(item, ShapeObject):
            rings = shape_rings(item)
            report.notes["Boxes written as polygons"] += item.form != "polygon"
        else:
            rings, iou = simplified_polygons(pixels_of(item, photo.shape))
            report.measure(iou, item.label, photo.key)
        new = new_fields()
        blank = {"category": item.label, **new, "iscrowd": item.crowd, "note": ""}
        last = old[-1] if old else (2**31, blank)
        polygons = [(p, dict(raw)) for p, raw in (old + [last] * len(rings))[: len(rings)]]
        for (_, raw), ring in zip(polygons, rings, strict=True):
            if raw.get("segmentation") != ring.tolist():
                box = [*ring.min(axis=0).tolist(), *ring.max(axis=0).tolist()]
                raw |= {"segmentation": ring.tolist(), "area": abs(ring_area(ring)), "bbox": box}
            if len(rings) > 1 and str(raw.get("group") or 0) == "0":
                raw["group"] = new["group"]
            if not isinstance(item, ShapeObject) and (kept(photo, FORMAT) or {}).get("erasers"):
                raw["layer"] = new["layer"]  # its holes are in its outline now
    for _, raw in polygons:
        raw |= {"category": item.label} if "label" in changed else {}
        raw |= {"iscrowd": item.crowd} if "crowd" in changed else {}
        raw |= {"note": str(item.attributes.get("note", ""))} if "attributes" in changed else {}
    report.notes["Objects that lost attributes other than a note"] += bool(
        {*item.attributes} - {"note"}
    )
    return polygons


def _highest(raws: Sequence[Placed], name: str) -> int:
    values = [0.0]
    for _, raw in raws:
        with suppress(TypeError, ValueError):
            values.append(min(2.0**53, float(raw.get(name, 0))))
    return int(max(values))


def _write_photo(target: Target, photo: Labelled) -> None:
    record, notes = kept(photo, FORMAT) or {}, target.report.notes
    polygons = record.get("erasers", [])
    old = [*polygons, *(placed for item in photo.objects for placed in kept(item, FORMAT) or ())]
    groups, layers = (count(_highest(old, name) + 1) for name in ("group", "layer"))

    def new_fields() -> dict[str, Any]:
        return {"group": next(groups), "layer": float(next(layers))}

    for item in photo.objects:
        polygons += _polygons(item, photo, new_fields, target.report)
        notes[f"Objects of the class {_ERASER}, which ISAT takes for holes"] += (
            item.label == _ERASER
        )
    key, (height, width) = PurePosixPath(photo.key), photo.shape
    info = {"description": NAME, "folder": (target.folder / key).parent.as_posix(), "name": ""}
    info_size = {"width": width, "height": height, "depth": 3, "note": ""}
    content = record.get("file", {"info": info | info_size})
    content["info"]["name"] = key.name
    if photo.attributes.get("note") != _note_of(content["info"]).get("note"):
        content["info"]["note"] = str(photo.attributes.get("note", ""))
    notes["Photos that lost attributes other than a note"] += bool({*photo.attributes} - {"note"})
    content["objects"] = [raw for _, raw in sorted(polygons, key=lambda placed: placed[0])]
    target.write_text(f"{target.stems[photo.key]}.json", json.dumps(content, indent=4))


def _settings_text(target: Target) -> str:
    text = next((header.record for header, _ in target.headers if header.record), "")
    content, labels = _parse_settings(text)
    entries = [entry for entry in target.classes.classes if entry.name != _ERASER]
    entries.sort(key=lambda entry: np.inf if (n := number_in(entry, FORMAT)) is None else n)
    names = [name_in(entry, FORMAT) for entry in entries]
    if text and sorted(names) == sorted(each.name for each in labels if each.name != _ERASER):
        return text
    colours = {number: each.color for number, each in enumerate(labels)}
    listed = [
        {"color": colours.get(number_in(entry, FORMAT)) or entry.colour, "name": name}
        for entry, name in zip(entries, names, strict=True)
    ]
    content["label"] = [{"color": "#000000", "name": _ERASER}, *listed]
    return yaml.safe_dump(content, allow_unicode=True)


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    target.write_text(_SETTINGS, _settings_text(target))
    yield partial(_write_photo, target)


WRITERS = {
    "isat": Writer(
        NAME,
        lambda target: [_SETTINGS, *(f"{stem}.json" for stem in target.stems.values())],
        _open_writer,
        summary="a JSON file of polygons for each photo",
        format=FORMAT,
        holds=AREAS,
        keeps=frozenset({"crowd", "attributes", "photo attributes"}),
    )
}
