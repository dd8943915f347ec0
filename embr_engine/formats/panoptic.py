"""COCO's panoptic format: a JSON file lists each photo's segments, and a PNG holds their ids."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.formats import label_maps
from embr_engine.formats.exchange import (
    DegenerateError,
    Labelled,
    as_score,
    blaming,
    mask_object,
)
from embr_engine.formats.json_files import read_json
from embr_engine.formats.label_maps import MAX_COLOUR, Style, distinct_ids
from embr_engine.formats.provenance import (
    Header,
    as_attributes,
    edits,
    keeping,
    kept,
    name_in,
    number_in,
)
from embr_engine.formats.source import GLANCED, Entry, Source
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.classes import LabelClass
from embr_engine.project.objects import NamedObject

NAME, FORMAT = "COCO panoptic", "coco-panoptic"
SUFFIXES = (".json",)
_STEM = "panoptic"
_GLANCE_BYTES = 2**17
_ID_STEP = 0x3779B1  # spreads new ids over the colours, so that the PNG can be looked at


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    id: int
    name: str
    supercategory: str | None = None


class _Annotation(BaseModel):
    image_id: int | str
    file_name: str
    segments_info: list[Any]


class _File(BaseModel):
    images: list[_Image] = []
    annotations: list[_Annotation]
    categories: list[_Category] = []


class _Segment(BaseModel):
    id: int
    category_id: int
    iscrowd: bool = False


def recognise(source: Source) -> Source | None:
    files = source.ending(".json")
    own = [p for p in files if {"annotations", "segments_info"} & source.json_keys(p)]
    own = list(filter(_has_segments, own))
    # A damaged file shows by its folder of maps, which would else be read as colours of classes.
    own += (p for p in files if not source.json_keys(p) - {GLANCED} and p.with_suffix("").is_dir())
    # COCO's own folder also has instance files, which say more.
    if not own or any(path.name.startswith("instances") for path in set(files) - set(own)):
        return None
    source.report.notes["Files of another format left out"] += len(files) - len(own)
    return replace(source, files=own)


def _has_segments(path: Path) -> bool:
    """Photos and classes may fill both ends of a file, so places between are looked at too."""
    with suppress(OSError), path.open("rb") as file:
        size = path.stat().st_size
        for start in range(0, size, max(size // 16, _GLANCE_BYTES // 2)):
            file.seek(start)
            if b'"segments_info"' in file.read(_GLANCE_BYTES).replace(b"\0", b""):
                return True
    return False


def read(source: Source) -> list[Entry]:
    entries: list[Entry] = []
    for path in source.files:
        with source.report.attempt(), blaming(path):
            entries += _read_file(source, path)
    return entries


def _read_file(source: Source, path: Path) -> list[Entry]:
    content = read_json(path, ["annotations"])
    file = _File.model_validate(content)
    categories = {category.id: category for category in file.categories}
    classes = source.declare_numbered(
        FORMAT,
        {number: category.name for number, category in categories.items()},
        lambda n: {"coco_id": n, "supercategory": categories[n].supercategory or ""},
    )
    header = Header.of(FORMAT, content | {"images": [], "annotations": []}, classes.values())
    images = {i.id: raw for i, raw in zip(file.images, content.get("images", ()), strict=True)}
    records = [
        {"image": images.get(annotation.image_id), "annotation": raw}
        for annotation, raw in zip(file.annotations, content["annotations"], strict=True)
    ]
    names = [
        record["image"]["file_name"] if record["image"] else annotation.file_name[:-4]
        for record, annotation in zip(records, file.annotations, strict=True)
    ]
    paired = source.pair(path, names, records)
    with naming_failures("read", path.parent):
        find = partial(_map_path, path, [each for each in path.parent.iterdir() if each.is_dir()])
    return [partial(_read_photo, source, path, find, classes, header, *pair) for pair in paired]


def _map_path(path: Path, others: list[Path], name: str) -> Path:
    """In the folder that is named like the file, or else in one of the ``others`` beside it."""
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", "..")]

    def folders() -> Iterator[Path]:
        yield from (path.with_suffix(""), path.with_suffix("") / path.stem, path.parent)
        yield path.parent.with_name(path.stem) if path.parent.name else path.parent
        beside = [each for each in others if each.joinpath(*parts).is_file()]
        named = [each for each in beside if _STEM in each.name.casefold()] or beside
        yield from named if len(named) == 1 else ()

    with suppress(OSError, ValueError):
        for folder in folders():
            if folder.joinpath(*parts).is_file():
                return folder.joinpath(*parts)
    raise EmbrError(
        f"{path}: the map {name[:200]} was not found. Put it in {path.with_suffix('')}."
    )


def _read_photo(
    source: Source,
    path: Path,
    find_map: Callable[[str], Path],
    classes: dict[int, LabelClass],
    header: Header,
    key: str,
    record: Mapping[str, Any],
) -> Labelled:
    annotation = record["annotation"]
    map_path = find_map(annotation["file_name"])
    with blaming(map_path):
        image = _Image.model_validate(record["image"] or {"id": "", "file_name": ""})
        shape = source.shape_of(key, (image.height, image.width))
        values, style = label_maps.read_map(map_path, shape)
        listed = {each.get("id") for each in annotation["segments_info"] if _has_id(each)}
        if style.kind != "colour" and style.is_8_bit and not listed & {*np.unique(values).tolist()}:
            shown = style.colours[values] if style.kind == "indexed" else np.dstack([values] * 3)
            values = label_maps.packed(shown)
        segments = label_maps.pieces(values)

    def read_segment(raw: Any) -> NamedObject:
        segment = _Segment.model_validate(raw)
        if segment.id not in segments:
            raise DegenerateError(f"no pixel of {map_path.name} has the id {segment.id}")
        if (number := segment.category_id) not in classes:
            classes.update(source.declare_numbered(FORMAT, {number: f"class {number}"}))
        return mask_object(
            classes[number].name,
            segments.pop(segment.id),
            segment.iscrowd,
            score=as_score(raw.get("score")),
            attributes=as_attributes(raw.get("attributes")),
            imported=keeping(FORMAT, raw),
        )

    objects = source.objects(
        annotation["segments_info"], read_segment, lambda _: f"{path}, a segment of {key}"
    )
    if segments and not objects:
        raise EmbrError(f"{map_path} has none of the ids that {path} lists for it.")
    source.report.notes["Ids in a map that its list lacks, which became void"] += len(segments)
    fields = keeping(FORMAT, {**record, "annotation": annotation | {"segments_info": []}})
    coco_id = image.id if isinstance(image.id, int) else None
    split = source.split_of(path, by_name=True)
    return Labelled(key, shape, objects, coco_id, split=split, imported=fields, header=header)


def _has_id(segment: object) -> bool:
    return isinstance(segment, dict) and isinstance(segment.get("id"), int)


def _categories(target: Target) -> dict[str, dict[str, Any]]:
    """By the class's name."""
    before = {
        (int(category["id"]), category["name"]): category
        for header, _ in target.headers
        for category in header.record.get("categories", ())
    }
    entries = target.classes.numbered
    wanted = [e.coco_id if (n := number_in(e, FORMAT)) is None else n for e in entries]
    categories, names = {}, set(target.classes.names)
    for entry, number in zip(entries, distinct_ids(wanted), strict=True):
        colour = list(bytes.fromhex(entry.colour[1:]))
        new = {"supercategory": entry.supercategory, "isthing": 1, "color": colour}
        old = before.get((number_in(entry, FORMAT), (kept(entry, FORMAT) or {}).get("name")), new)
        if entry.name in names:
            categories[entry.name] = old | {"id": number, "name": name_in(entry, FORMAT)}
    return categories


def _file_stems(target: Target) -> dict[str, str]:
    """For each photo. A split has a file and a folder of its own."""
    return {key: f"{_STEM}_{s}" if (s := target.splits.get(key)) else _STEM for key in target.stems}


def _planned_files(target: Target) -> list[str]:
    stems = _file_stems(target)
    maps = (f"{stems[key]}/{stem}.png" for key, stem in target.stems.items())
    return [*(f"{stem}.json" for stem in dict.fromkeys(stems.values())), *maps]


def _segment(item: NamedObject, left: PixelMask, was: PixelMask, category: int) -> dict[str, Any]:
    segment, changed = kept(item, FORMAT) or {}, edits(item, FORMAT)
    segment["category_id"] = category
    if "crowd" in changed:
        segment["iscrowd"] = int(item.crowd)
    if "geometry" in changed or left != was:
        segment |= {"bbox": [left.left, left.top, left.width, left.height], "area": left.area}
    for name, value in (("score", item.score), ("attributes", item.attributes or None)):
        if name in changed:
            segment.pop(name, None)
            segment |= {} if value is None else {name: value}
    return segment


def _write_map(
    target: Target, name: str, photo: Labelled, categories: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Returns its segments."""
    drawn = photo.masks()
    wanted = [int((kept(item, FORMAT) or {}).get("id", 0)) for item, _ in drawn]
    fresh = (step * _ID_STEP % MAX_COLOUR for step in range(1, MAX_COLOUR))
    ids = distinct_ids([number if 0 < number <= MAX_COLOUR else None for number in wanted], fresh)
    values = np.zeros(photo.shape, np.int32)
    label_maps.paint(values, zip(ids, (mask for _, mask in drawn), strict=True))
    label_maps.save_map(target.prepare(name), values, Style(kind="colour"))
    label_maps.measure_overlaps(target.report, photo.key, drawn, photo.shape)
    segments = []
    for number, (item, mask) in zip(ids, drawn, strict=True):
        left = PixelMask.from_array(values[mask.window] == number, mask.left, mask.top)
        if not left.is_empty:
            segment = _segment(item, left, mask, categories[item.label]["id"])
            segments.append({"id": number, **segment} | {"id": number})
    return segments


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    categories, stems = _categories(target), _file_stems(target)
    headers = {key: header for header, keys in target.headers for key in keys}
    files: dict[str, dict[str, Any]] = {}
    wanted: dict[str, list[Any]] = {}

    def write(photo: Labelled) -> None:
        record, stem = kept(photo, FORMAT) or {}, stems[photo.key]
        name = f"{target.stems[photo.key]}.png"
        segments = _write_map(target, f"{stem}/{name}", photo, categories)
        if stem not in files:
            start = headers[photo.key].record if photo.key in headers else {}
            files[stem], wanted[stem] = start | {"images": [], "annotations": []}, []
        size = {"width": photo.shape[1], "height": photo.shape[0]}
        annotation = record.get("annotation", {})
        files[stem]["images"].append((record.get("image") or size) | {"file_name": photo.key})
        files[stem]["annotations"].append(
            annotation | {"file_name": name, "segments_info": segments}
        )
        wanted[stem].append(annotation.get("image_id", photo.coco_id))

    yield write
    for stem, content in files.items():
        last = max((number for number in wanted[stem] if isinstance(number, int)), default=0)
        ids = distinct_ids(wanted[stem], range(last + 1, last + 1 + len(wanted[stem])))
        for number, *pair in zip(ids, content["images"], content["annotations"], strict=True):
            pair[0]["id"] = pair[1]["image_id"] = number
        content["categories"] = list(categories.values())
        target.write_text(f"{stem}.json", json.dumps(content))


WRITERS = {
    "coco-panoptic": Writer(
        NAME,
        _planned_files,
        _open_writer,
        summary="a JSON file of segments, and a PNG of their ids for each photo",
        format=FORMAT,
        keeps=frozenset({"crowd", "score", "attributes", "split"}),
    )
}
