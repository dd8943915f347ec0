"""Writing COCO. A mask becomes run lengths, and what came from COCO goes back as it came."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.version import VERSION
from embr_engine.formats.boxes import box_of, direction_of
from embr_engine.formats.exchange import Labelled, Report, blaming, plain_numbers
from embr_engine.formats.keypoints import moved_joints, named_skeleton, numbered_limbs, with_flags
from embr_engine.formats.provenance import (
    Header,
    as_attributes,
    edits,
    kept,
    name_in,
    number_in,
    same_class,
)
from embr_engine.formats.target import AREAS, POSES, SPLIT_LOST, Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask, compress_runs
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import ClassList
from embr_engine.project.document import Document
from embr_engine.project.objects import (
    Attributes,
    Box,
    MaskObject,
    NamedObject,
    PoseObject,
    ShapeObject,
)
from embr_engine.project.shapes import shape_mask

FORMAT = "coco"
FILE, POSE_FILE = "instances.json", "keypoints.json"
OWN_ATTRIBUTES = ("rotation", "track_id")  # CVAT's, which an object holds in its own fields
_RESULTS_FILES = {FILE: "results.json", POSE_FILE: "keypoint-results.json"}
_IDS = ("id", "image_id", "category_id")

Fields = dict[str, Any]


def as_text(identifier: object) -> str:
    """Some tools write an id as 7 in one list, and as "7" or 7.0 in another."""
    is_whole = isinstance(identifier, float) and identifier.is_integer()
    return f"{identifier:.0f}" if is_whole else str(identifier)


def category_skeleton(category: Mapping[str, Any]) -> Skeleton | None:
    if not (joints := category.get("keypoints")):
        return None
    limbs = [(int(start), int(end)) for start, end in category.get("skeleton") or ()]
    return named_skeleton(list(map(str, joints)), limbs)


def run_lengths(mask: PixelMask, shape: tuple[int, int]) -> Fields:
    return {"size": list(shape), "counts": compress_runs(mask.to_runs(shape), shape)}


def save_poses(
    path: Path,
    photos: Sequence[Labelled],
    classes: ClassList,
    skeletons: dict[str, Skeleton],
    description: str = "",
) -> None:
    """A keypoints file of its own. ``skeletons`` has all the joints of each class to list."""
    classes = classes.with_names(skeletons)
    target = Target(path.parent, path.parent, {}, classes, Report("Exported"), skeletons)
    with _open_writer(target, path.name, description) as write:
        for photo in photos:
            write(photo)


def save_photo_poses(path: Path, photo: Path, document: Document, classes: ClassList) -> None:
    poses = [item for item in document.poses if item.labelled or item.start]
    skeletons: dict[str, Skeleton] = {}
    for item in poses:
        skeletons[item.label] = skeletons.get(item.label, item.skeleton).merged(item.skeleton)
    save_poses(
        path, [Labelled(photo.name, document.shape, poses, document.coco_id)], classes, skeletons
    )


def _annotation(item: NamedObject, fields: Fields, photo: Labelled, target: Target) -> Fields:
    """The fields that it came with, and what was edited since."""
    edited = edits(item, FORMAT)
    if "crowd" in edited:
        fields["iscrowd"] = int(item.crowd)
    if isinstance(item, PoseObject):
        skeleton = target.skeletons[item.label]
        _update_pose(fields, item, skeleton, photo.shape, "geometry" in edited)
    elif "geometry" in edited or _gains_polygon(item, fields):
        _update_geometry(fields, item, photo.shape, "geometry" in edited)
    elif fields.get("segmentation") is True:
        fields["segmentation"] = _segmentation(item, photo.shape)
    if "attributes" in edited:
        _update_attributes(fields, item.attributes, OWN_ATTRIBUTES)
    if "score" in edited:
        _put(fields, "score", item.score)
    if "track" in edited:
        nested = attributes_of(fields)
        _put(nested if "track_id" in nested else fields, "track_id", item.track)
    return fields


def attributes_of(fields: Fields) -> Fields:
    return fields["attributes"] if isinstance(fields.get("attributes"), dict) else {}


def _put(fields: Fields, name: str, value: object) -> None:
    if value is None:
        fields.pop(name, None)
    else:
        fields[name] = value


def _update_attributes(fields: Fields, attributes: Attributes, own: Sequence[str] = ()) -> None:
    old = attributes_of(fields)
    editable = as_attributes(old).keys() - own
    new = {name: old[name] for name in old if name in attributes or name not in editable}
    if attributes or old:
        fields["attributes"] = new | attributes


def _gains_polygon(item: NamedObject, fields: Fields) -> bool:
    is_turned = isinstance(item, ShapeObject) and item.form == "oriented_box"
    return is_turned and fields.get("segmentation") is not True


def _segmentation(item: NamedObject, shape: tuple[int, int]) -> Any:
    if isinstance(item, ShapeObject):
        return [] if item.form == "box" else [plain_numbers(np.ravel(part)) for part in item.parts]
    return run_lengths((isinstance(item, MaskObject) and item.mask) or PixelMask(), shape)


def _bbox(box: Box) -> list[float]:
    left, top, right, bottom = box
    return plain_numbers(np.round((left, top, right - left, bottom - top), 6))


def _area(item: NamedObject, shape: tuple[int, int]) -> float:
    if isinstance(item, MaskObject):
        return item.mask.area if item.mask else 0
    if isinstance(item, ShapeObject) and item.form != "box":
        return shape_mask(item, shape).area
    *_, width, height = _bbox(box_of(item))
    return plain_numbers(round(width * height, 4))


def _update_geometry(
    fields: Fields, item: NamedObject, shape: tuple[int, int], is_edited: bool
) -> None:
    old, new = fields.get("segmentation"), _segmentation(item, shape)
    if isinstance(old, dict) and isinstance(old["counts"], list) and isinstance(item, MaskObject):
        new["counts"] = (item.mask or PixelMask()).to_runs(shape).tolist()  # as crowds have them
    if new or not fields.keys() >= {"bbox", "category_id"} or old:
        fields["segmentation"] = new
    fields["bbox"] = _bbox(box_of(item))
    if is_edited:
        fields["area"] = _area(item, shape)
        if "rbox" in fields and "poly" in fields:  # Ultralytics' forms of what it was before
            del fields["rbox"], fields["poly"]
        degrees = 0.0
        if isinstance(item, ShapeObject) and item.form == "oriented_box":
            degrees = round(math.degrees(direction_of(item)), 4)
        for holder in (fields, attributes_of(fields)):
            if "rotation" in holder:
                holder["rotation"] = degrees


def _update_pose(
    fields: Fields, item: PoseObject, skeleton: Skeleton, shape: tuple[int, int], is_edited: bool
) -> None:
    has_same_joints = skeleton.joints == item.skeleton.joints
    if has_same_joints and not is_edited:
        return
    rows, old = item.keypoints(skeleton), fields.get("keypoints") or ()
    triples = plain_numbers(rows)
    if has_same_joints and len(old) == rows.size:
        before = with_flags(np.reshape(np.array(old, float), (-1, 3)), "id" not in fields)
        for joint in np.flatnonzero(~moved_joints(before, rows)):
            triples[joint] = old[3 * joint : 3 * joint + 3]
    if "num_keypoints" in fields or not old:
        fields["num_keypoints"] = int((rows[:, 2] > 0).sum())
    fields["keypoints"] = [number for triple in triples for number in triple]
    if not is_edited:
        return
    fields["bbox"] = bbox = _bbox(item.extent(shape))
    if item.outline and not fields.get("segmentation"):
        fields["segmentation"] = run_lengths(item.outline, shape)
    # An area is that of the mask, where there is one, and moving a joint leaves the mask alone.
    if item.area is not None and (item.outline or item.extent(shape) == item.box):
        fields.setdefault("area", item.area)
    else:
        fields["area"] = item.outline.area if item.outline else round(bbox[2] * bbox[3], 2)


def _completed(
    fields: Fields, item: NamedObject, shape: tuple[int, int], is_result: bool
) -> Fields:
    """What readers of a COCO file count on, and a list of results may lack."""
    more: Fields = {}
    if not fields.get("bbox") or (is_result and "area" not in fields):
        is_pose = isinstance(item, PoseObject)
        bbox = _bbox(item.extent(shape) if isinstance(item, PoseObject) else box_of(item))
        more = {"bbox": fields.get("bbox") or bbox}
        if "area" not in fields:
            more["area"] = round(bbox[2] * bbox[3], 2) if is_pose else _area(item, shape)
    if is_result and "iscrowd" not in fields:
        more["iscrowd"] = 0
    return more


class _Spooled(NamedTuple):
    """An annotation whose text waits in a temporary file, until all ids are known."""

    place: float  # in the file that it came from
    key: str
    label: str
    ids: tuple[Any, Any, Any]  # its own, its image's and its category's, as they came
    offset: int
    more: str  # fields that only a whole COCO file needs


@dataclass(frozen=True)
class _Image:
    place: float
    fields: Fields


def _is_of_kind(of_poses: bool, header: Header) -> bool:
    return header.format == FORMAT and header.record["has_poses" if of_poses else "has_others"]


def _own_headers(target: Target, keys: Iterable[str] | None = None) -> list[tuple[Header, Fields]]:
    """Of these photos. A file of the other kind gives only its licences and such, if need be."""
    wanted = set(keys or target.stems)
    headers = [header for header, own in target.headers if not wanted.isdisjoint(own)]
    own = [(h, h.record) for h in headers if _is_of_kind(bool(target.skeletons), h)]
    others = [(Header(format=FORMAT), h.record) for h in headers if not h.record["is_results"]]
    return sorted(own or others, key=lambda pair: pair[1]["is_results"])


def _split_files(target: Target, name: str) -> dict[str, str]:
    splits = sorted({split for split in target.splits.values() if split.isalnum()})
    return {split: f"{Path(name).stem}_{split}.json" for split in splits if len(splits) > 1}


def _planned_files(name: str, target: Target) -> list[str]:
    has_results = any(record["is_results"] for _, record in _own_headers(target))
    return [name, *_split_files(target, name).values(), *[_RESULTS_FILES[name]] * has_results]


@contextmanager
def _open_writer(
    target: Target, name: str, description: str = ""
) -> Iterator[Callable[[Labelled], None]]:
    images: dict[str, _Image] = {}
    annotations: list[_Spooled] = []

    def write(photo: Labelled) -> None:
        spooled = []
        for item in photo.objects:
            with blaming(f"{photo.key}, {item.label}"):
                record = kept(item, FORMAT) or {}
                fields = _annotation(item, record.get("fields", {}), photo, target)
                more = _completed(fields, item, photo.shape, "id" not in fields)
            if "bbox" in fields and "bbox" in more:  # no field may be written twice
                fields["bbox"] = more.pop("bbox")
            ids = tuple(fields.pop(field, None) for field in _IDS)
            place, text = record.get("place", math.inf), json.dumps(more) if more else ""
            spooled.append(_Spooled(place, photo.key, item.label, ids, spool.tell(), text))
            with naming_failures("write", path):
                spool.write(f"{json.dumps(fields)}\n".encode())
            if isinstance(item, ShapeObject) and item.form == "oriented_box":
                target.report.notes["Oriented boxes written as polygons"] += 1
        images[photo.key] = _image(photo, spooled[0].ids[1] if spooled else None)
        annotations.extend(spooled)

    path = target.prepare(name)
    with naming_failures("write", path), tempfile.TemporaryFile(dir=path.parent) as spool:
        yield write
        annotations.sort(key=lambda each: each.place)
        save = partial(_save, target, spool, annotations, description)
        target.report.notes.update(save(name, images))
        if not _split_files(target, name):
            target.report.notes[SPLIT_LOST] += sum(key in target.splits for key in images)
        for split, split_name in _split_files(target, name).items():
            save(
                split_name, {key: images[key] for key in images if target.splits.get(key) == split}
            )
        if name in _RESULTS_FILES and _RESULTS_FILES[name] in _planned_files(name, target):
            save(_RESULTS_FILES[name], images, as_results=True)


def _image(photo: Labelled, id_in_results: object) -> _Image:
    record = kept(photo, FORMAT) or {}
    number = id_in_results if isinstance(id_in_results, str) else photo.coco_id
    (height, width), fields = photo.shape, record.get("fields") or {"id": number}
    fields["file_name"] = photo.key
    fields["width"], fields["height"] = fields.get("width") or width, fields.get("height") or height
    if as_attributes(fields.get("attributes")) != photo.attributes:
        _update_attributes(fields, photo.attributes)
    return _Image(record.get("place", math.inf), fields)


def _save(
    target: Target,
    spool: IO[bytes],
    annotations: list[_Spooled],
    description: str,
    name: str,
    images: Mapping[str, _Image],
    as_results: bool = False,
) -> Counter[str]:
    """One file of these photos. Returns what had to change in it."""
    notes: Counter[str] = Counter()
    annotations = [each for each in annotations if each.key in images]
    headers = _own_headers(target, images)
    if as_results and not all(record["is_results"] for _, record in headers):
        annotations = [each for each in annotations if each.ids[0] is None]  # not the truth
    categories = _categories(target, headers, {each.label for each in annotations}, notes)
    keys = sorted(images, key=lambda key: images[key].place)
    wanted = [images[key].fields["id"] for key in keys]
    image_ids = dict(zip(keys, _distinct(wanted, "Photos", notes), strict=True))
    last_id = max((record["last_id"] for _, record in headers), default=0)
    numbers = _distinct([each.ids[0] for each in annotations], "Annotations", notes, last_id)

    path = target.prepare(name)
    with naming_failures("write", path), open_atomically(path) as file:
        file.write(b"[" if as_results else b'{"annotations": [')
        for place, (each, number) in enumerate(zip(annotations, numbers, strict=True)):
            ids = (number, image_ids[each.key], categories[each.label]["id"])
            fields = {
                field: old if as_text(old) == as_text(new) else new
                for field, old, new in zip(_IDS, each.ids, ids, strict=True)
            }
            if as_results and each.ids[0] is None:
                del fields["id"]
            spool.seek(each.offset)
            text, more = spool.readline().decode().rstrip(), "" if as_results else each.more
            joined = ", ".join(filter(None, (json.dumps(fields)[1:-1], text[1:-1], more[1:-1])))
            file.write(f"{',' if place else ''}\n{{{joined}}}".encode())
        rest = _file_fields(headers, description, notes) | {
            "images": [images[key].fields | {"id": image_ids[key]} for key in keys],
            "categories": list(categories.values()),
        }
        # Escaped to ASCII, because pycocotools reads in the system's encoding.
        file.write(b"\n]\n" if as_results else f"\n],\n{json.dumps(rest)[1:]}\n".encode())
    return notes


def _file_fields(
    headers: list[tuple[Header, Fields]], description: str, notes: Counter[str]
) -> Fields:
    imported = [record["fields"] for _, record in headers if not record["is_results"]]
    if not imported:
        return {
            "info": {"description": description or f"Exported by EMBR {VERSION}"},
            "licenses": [],
        }
    fields = dict(imported[0])
    for other in imported[1:]:
        for name in other.keys() - {"categories"}:
            ours, theirs = fields.setdefault(name, other[name]), other[name]
            if name == "licenses" and isinstance(ours, list) and isinstance(theirs, list):
                fields[name] = ours + [each for each in theirs if each not in ours]
            elif ours != theirs:
                notes[f"Imported files whose {name!r} gave way to the first file's"] += 1
    return fields


def _categories(
    target: Target, headers: list[tuple[Header, Fields]], used: set[str], notes: Counter[str]
) -> dict[str, Fields]:
    """By class: those of the imported files as they came, then the others."""
    classes = target.classes.classes
    by_origin = {entry.name: entry for entry in classes}
    by_origin |= {same_class(entry, FORMAT): entry for entry in classes if FORMAT in entry.imported}
    categories: dict[str, Fields] = {}
    for header, record in headers:
        for declared, fields in zip(header.classes, record["fields"]["categories"], strict=False):
            if entry := by_origin.get(declared.name):
                renamed = {} if entry.name == declared.name else {"name": entry.name}
                categories.setdefault(entry.name, fields | renamed)
    is_imported = bool(categories)
    # Deleted and unlisted classes take part, so that their ids go to no other.
    others = [entry for entry in target.classes.numbered if entry.name not in categories]
    wanted = [fields["id"] for fields in categories.values()]
    wanted += (e.coco_id if (n := number_in(e, FORMAT)) is None else n for e in others)
    names = [*categories, *(entry.name for entry in others)]
    ids = dict(zip(names, _distinct(wanted, "Categories", Counter()), strict=True))
    listed = set(target.skeletons or target.classes.names)
    for entry in others:
        is_elsewhere = is_imported and FORMAT in entry.imported
        if entry.name in used or (entry.name in listed and not is_elsewhere):
            name = name_in(entry, FORMAT)
            categories[entry.name] = {"name": name, "supercategory": entry.supercategory}
    for name, number in zip(names, wanted, strict=True):
        if fields := categories.get(name):
            notes[_RENUMBERED.format("Categories")] += number not in (None, ids[name])
            categories[name] = fields = {"id": ids[name], **fields} | {"id": ids[name]}
            if (skeleton := target.skeletons.get(name)) and skeleton != category_skeleton(fields):
                fields |= {"keypoints": skeleton.joints, "skeleton": numbered_limbs(skeleton)}
    return categories


_RENUMBERED = "{} given a new id, as another has theirs"


def _distinct(wanted: list[Any], what: str, notes: Counter[str], last: int = 0) -> list[Any]:
    """Each keeps the id that it wants if that is free, or else gets one above all of them."""
    texts = [as_text(number) for number in wanted if number is not None]
    whole = (int(text) for text in texts if text.isdecimal() and len(text) < 20)
    fresh, given = count(max(last, max(whole, default=0)) + 1), {}
    for number in wanted:
        if number is None or as_text(number) in given:
            notes[_RENUMBERED.format(what)] += number is not None
            number = next(fresh)
        given[as_text(number)] = number
    return list(given.values())


def _writer(name: str, file: str, summary: str, holds: frozenset[str]) -> Writer:
    return Writer(
        name,
        partial(_planned_files, file),
        partial(_open_writer, name=file),
        summary,
        FORMAT,
        holds,
        keeps=frozenset(
            {"crowd", "score", "track", "attributes", "photo attributes", "split", "empty"}
        ),
        is_one_file=True,
        is_own_file=partial(_is_of_kind, holds == POSES),
    )


WRITER = _writer("COCO", FILE, "one JSON file, with exact masks, polygons and boxes", AREAS)
POSE_WRITER = _writer("COCO keypoints", POSE_FILE, "one JSON file, with every joint", POSES)
