"""Reading COCO: instances, keypoints, LVIS, and a model's list of results."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from embr_engine.base.wording import first_few
from embr_engine.formats.boxes import is_rectangle, turned_corners
from embr_engine.formats.coco_writer import (
    FORMAT,
    OWN_ATTRIBUTES,
    POSE_WRITER,
    WRITER,
    as_text,
    attributes_of,
    category_skeleton,
    run_lengths,
)
from embr_engine.formats.exchange import (
    DegenerateError,
    Labelled,
    as_score,
    blaming,
    check_object_count,
    has_area,
    mask_object,
    plain_numbers,
    shape_object,
)
from embr_engine.formats.json_files import load_json
from embr_engine.formats.keypoints import imported_pose, unnamed_skeleton, with_flags
from embr_engine.formats.matching import Match, stem_of
from embr_engine.formats.provenance import Header, as_attributes, keeping
from embr_engine.formats.source import A_LIST, GLANCED, Entry, Source
from embr_engine.formats.splits import split_of_folders
from embr_engine.imaging.pixel_mask import PixelMask, parse_runs
from embr_engine.imaging.polygons import check_outline, fill_rings
from embr_engine.project.classes import LabelClass
from embr_engine.project.objects import NamedObject
from embr_engine.project.reshaping import union_of

NAME = "COCO"
SUFFIXES = (".json",)
WRITERS = {"coco": WRITER, "coco-keypoints": POSE_WRITER}

Fields = dict[str, Any]
Numbered = tuple[int, Fields]  # a record, and its place in the file's list
_KnownIds = tuple[dict[str, str], dict[str, str]]  # the keys of photos, and the names of classes
_CORNERS = TypeAdapter(list[float])


class _Image(BaseModel):
    id: int | str
    file_name: str | None = None
    coco_url: str | None = None  # all that LVIS has
    path: Any = None  # COCO Annotator's, whose file_name lacks the folders
    width: int | None = None
    height: int | None = None


class _Category(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    id: int | str
    name: str
    supercategory: str | None = None
    keypoints: list[str] | None = None
    skeleton: list[tuple[int, int]] | None = None


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[Any]  # checked one by one, so that a bad one does not stop the rest


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(BaseModel):
    category_id: int | str
    segmentation: Any = None
    bbox: list[float] | None = None
    iscrowd: bool | None = None
    keypoints: list[float] | None = None
    area: Any = None
    poly: Any = None  # in Ultralytics' results: the corners of an oriented box


@dataclass(frozen=True)
class _Context:
    """What the photos of one file share."""

    path: Path
    classes: Mapping[str, LabelClass]  # by their ids as text
    header: Header
    split: str | None
    is_results: bool
    track_zero: int  # the number that stands for the track id 0


class _Photo(NamedTuple):
    key: str
    image: Numbered
    annotations: list[Numbered]
    context: _Context


def recognise(source: Source) -> Source | None:
    def is_own(keys: frozenset[str]) -> bool:
        if A_LIST in keys:
            return {"image_id", "category_id"} <= keys
        lists = keys & {"annotations", "categories", "images"}
        if GLANCED in keys:
            is_captions = "caption" in keys and "category_id" not in keys
            return bool(lists) and "imagePath" not in keys and not is_captions
        # Captions have no categories, and Label Studio puts only those beside YOLO's labels.
        return {"annotations", "categories"} <= lists

    return source.with_json(is_own)


def read(source: Source) -> list[Entry]:
    photos: list[_Photo] = []
    known_ids = cache(partial(_known_ids, source, photos))
    # Results go last, as the other files may tell what their ids mean.
    for path in sorted(source.files, key=lambda path: A_LIST in source.json_keys(path)):
        with source.report.attempt(), blaming(path):
            photos += _read_file(source, path, known_ids)
    return [partial(_read_photo, source, photo) for photo in _of_one_split(source, photos)]


def _of_one_split(source: Source, photos: list[_Photo]) -> list[_Photo]:
    """Where two splits give one photo different labels, one of them means another photo."""
    claims = defaultdict(list)
    for photo in photos:
        if photo.context.split:
            claims[photo.key].append(photo)

    def is_meant(photo: _Photo) -> bool:
        split, path = photo.context.split, source.photos.folder / photo.key
        rivals = [other for other in claims[photo.key] if other.context.split != split]
        if not (split and rivals) or split == split_of_folders(path.parts[-3:-1]):
            return True
        if all(boxes(other) == boxes(photo) for other in rivals):
            return True
        source.report.problems.append(
            f"{photo.context.path}: {photo.key} was skipped, as {rivals[0].context.path.name} has "
            "other labels for a photo of that name. Import one file at a time."
        )
        return False

    def boxes(photo: _Photo) -> list[Any]:
        return [raw.get("bbox") for _, raw in photo.annotations]

    return list(filter(is_meant, photos))


def _read_file(source: Source, path: Path, known_ids: Callable[[], _KnownIds]) -> list[_Photo]:
    if (keys := source.json_keys(path)) == {A_LIST}:
        raise ValueError("its list holds no results")
    is_results = {A_LIST, "image_id"} <= keys
    raw = load_json(path, () if is_results else _File.model_fields, _compact)
    annotations: Any = raw.get("annotations") if isinstance(raw, dict) else raw
    if isinstance(annotations, list) and not all(isinstance(each, dict) for each in annotations):
        raise ValueError("each annotation should be a JSON object")
    if is_results:
        raw = _around_results(annotations, *known_ids())
    content = _File.model_validate(raw)
    by_image = defaultdict(list)
    for numbered in enumerate(annotations):
        by_image[as_text(numbered[1].get("image_id"))].append(numbered)
    image_ids = {as_text(image.id) for image in content.images}
    categories = {as_text(category.id) for category in content.categories}
    if len(image_ids) < len(content.images) or len(categories) < len(content.categories):
        raise ValueError("two images or two categories have the same id")
    if orphans := sorted(by_image.keys() - image_ids):
        source.report.problems.append(
            f"{path} has annotations for image ids that it does not list: {first_few(orphans)}."
        )
    context = _context(source, path, raw, content, is_results)
    names = [_photo_name(source, image) for image in content.images]
    places = [path.parent / name.replace("\\", "/") for name in names]
    photos = [
        _Photo(key, image, by_image[as_text(content.images[image[0]].id)], context)
        for key, image in source.pair(path, names, list(enumerate(raw["images"])), places)
    ]
    note = "Entries for a photo that is listed again, whose objects take the last entry's id"
    source.report.notes[note] += len(photos) - len({photo.key for photo in photos})
    return photos


def _photo_name(source: Source, image: _Image) -> str:
    """Early LVIS files name a photo as an older COCO did, and rightly only in its address."""
    if isinstance(image.path, str) and source.photos.find(image.file_name or "").doubt:
        return image.path if source.photos.find(image.path).key else image.file_name or ""
    if image.file_name and not (image.coco_url and source.photos.find(image.file_name) == Match()):
        return image.file_name
    return image.coco_url or str(image.id)


def _context(source: Source, path: Path, raw: Fields, content: _File, is_results: bool) -> _Context:
    annotations, categories = raw["annotations"], {each.id: each for each in content.categories}
    fields = {
        number: {
            "coco_id": _whole(number),
            "supercategory": category.supercategory or "",
            "skeleton": category_skeleton(dict(category)),
        }
        for number, category in categories.items()
    }
    classes = source.declare_numbered(
        FORMAT,
        {number: category.name for number, category in categories.items()},
        fields.__getitem__,
        # Roboflow lists a parent of all classes, which may be named like one of them.
        {number for number, each in categories.items() if each.supercategory != "none"},
    )
    limbs = sum(len(each.skeleton or ()) for each in content.categories if each.keypoints)
    limbs -= sum(len(entry.skeleton.limbs) for entry in classes.values() if entry.skeleton)
    source.report.notes["Limbs that are not drawn, as they end at no joint"] += limbs
    poses = sum(bool(each.get("keypoints")) for each in annotations)
    has_skeletons = any(category.keypoints for category in content.categories)
    record = {
        "fields": {name: raw[name] for name in raw if name not in ("images", "annotations")},
        "has_poses": bool(poses) if annotations else has_skeletons,
        "has_others": poses < len(annotations) or not annotations,
        "is_results": is_results,
        "last_id": max((_whole(each.get("id")) or 0 for each in annotations), default=0),
    }
    return _Context(
        path,
        {as_text(number): entry for number, entry in classes.items()},
        Header.of(FORMAT, record, classes.values()),
        None if is_results else source.split_of(path, by_name=True),
        is_results,
        max((_track_id(each) or 0 for each in annotations), default=0) + 1,
    )


def _known_ids(source: Source, earlier: list[_Photo]) -> _KnownIds:
    """From other files and earlier imports, or else by the numbers in the photos' names."""
    by_name = defaultdict(list)
    for key in source.photos.keys:
        if number := re.search(r"(\d{1,18})$", stem_of(key)):
            by_name[str(int(number[1]))].append(key)
    keys = {number: found[0] for number, found in by_name.items() if len(found) == 1}
    known = list(source.classes)
    if store := source.store:
        known += store.classes().classes
        imported = ((store.summary(key).coco_id, key) for key in sorted(source.photos.keys))
        keys |= {str(number): key for number, key in imported if number is not None}
    keys |= {as_text(photo.image[1]["id"]): photo.key for photo in earlier}
    return keys, {as_text(entry.coco_id): entry.name for entry in reversed(known)}


def _around_results(results: list[Fields], keys: dict[str, str], names: dict[str, str]) -> Fields:
    """With the lists that results lack."""
    images, categories = {}, {}
    for each in results:
        image, category = each.get("image_id"), each.get("category_id")
        name = each.get("file_name") or keys.get(as_text(image), as_text(image))
        images[as_text(image)] = {"id": image, "file_name": name}
        name = names.get(as_text(category)) or each.get("category_name")
        categories[as_text(category)] = {
            "id": category,
            "name": name or f"class {as_text(category)}",
        }
    in_order = sorted(categories, key=lambda number: number.zfill(20))
    return {
        "images": list(images.values()),
        "categories": [categories[number] for number in in_order],
        "annotations": results,
    }


def _compact(record: Fields) -> Fields:
    """Polygons become arrays as they are parsed: lists of floats take four times the memory."""
    if "category_id" in record and isinstance(record.get("segmentation"), list):
        with suppress(ValueError, TypeError, OverflowError):  # reported when its photo is read
            record["segmentation"] = [np.array(ring, float) for ring in record["segmentation"]]
    return record


def _whole(identifier: object) -> int | None:
    return identifier if type(identifier) is int and abs(identifier) < 2**63 else None


def _track_id(raw: Fields) -> int | None:
    number = _whole(raw.get("track_id", attributes_of(raw).get("track_id")))
    return None if number is None or number < 0 else number


def _read_photo(source: Source, photo: _Photo) -> Labelled:
    context, (place, raw) = photo.context, photo.image
    with blaming(context.path):
        image = _Image.model_validate(raw)
        shape = source.shape_of(photo.key, (image.height, image.width))
        check_object_count(len(photo.annotations))
    objects = source.objects(
        photo.annotations,
        lambda numbered: _object(source, context, *numbered, shape),
        lambda pair: f"{context.path}, annotation {pair[1].get('id', pair[0] + 1)} of {photo.key}",
    )
    return Labelled(
        photo.key,
        shape,
        objects,
        _whole(image.id),
        split=context.split,
        attributes=as_attributes(raw.get("attributes")),
        imported={} if context.is_results else keeping(FORMAT, {"place": place, "fields": raw}),
        header=context.header,
    )


def _object(
    source: Source, context: _Context, place: int, raw: Fields, shape: tuple[int, int]
) -> NamedObject:
    annotation, record = _Annotation.model_validate(raw), dict(raw)
    if (entry := context.classes.get(as_text(annotation.category_id))) is None:
        raise ValueError(f"the category {annotation.category_id} is not listed")
    attributes, track = as_attributes(raw.get("attributes")), _track_id(raw)
    fields = {
        "crowd": bool(annotation.iscrowd),
        "score": as_score(raw.get("score")),
        "track": context.track_zero if track == 0 else track,
        "attributes": {name: attributes[name] for name in attributes if name not in OWN_ATTRIBUTES},
    }
    region = _region(annotation.segmentation, shape)
    if _rotation(raw) % 90 and _is_upright_box(region):
        region = []  # it repeats the bbox, and is not turned yet
    if isinstance(raw.get("segmentation"), list) and isinstance(region, list):
        record["segmentation"] = [plain_numbers(ring.ravel()) for ring in _rings(region)]
    item: NamedObject
    if annotation.keypoints:
        item = _pose(annotation, entry, region, shape, context.is_results, fields)
        source.report.notes["Poses whose joints have no names in the file"] += not entry.skeleton
    else:
        item = _mask_or_shape(annotation, entry.name, region, _rotation(raw), shape, fields)
        if _rings(region) or (
            isinstance(region, PixelMask) and run_lengths(region, shape) == raw["segmentation"]
        ):
            record["segmentation"] = True  # the object itself has it
    imported = keeping(FORMAT, {"place": place, "fields": record})
    return item.model_copy(update={"imported": imported})


Region = PixelMask | list[np.ndarray]


def _rings(region: Region) -> list[np.ndarray]:
    return [] if isinstance(region, PixelMask) else region


def _region(segmentation: Any, shape: tuple[int, int]) -> Region:
    """A mask, or the N×2 rings that have area."""
    if not segmentation:
        return []
    if isinstance(segmentation, list) and all(isinstance(each, dict) for each in segmentation):
        masks = [_region(each, shape) for each in segmentation]  # as ``frPyObjects`` gives them
        return union_of([mask for mask in masks if isinstance(mask, PixelMask)])
    if isinstance(segmentation, dict):
        if "counts" in segmentation and not segmentation["counts"]:
            return []
        runs = _Runs.model_validate(segmentation)
        if runs.size != shape:
            raise ValueError(
                f"its mask is {runs.size[1]}×{runs.size[0]}, but the photo is {shape[1]}×{shape[0]}"
            )
        if isinstance(runs.counts, str):
            return PixelMask.from_runs(parse_runs(runs.counts), shape)
        return PixelMask.from_runs(np.array(runs.counts, np.int64), shape)
    if not isinstance(segmentation, list) or not all(
        isinstance(ring, np.ndarray) for ring in segmentation
    ):
        raise ValueError("a segmentation should be run lengths, or lists of numbers")
    # One polygon without the list around it, as numbers or as points.
    if {ring.shape for ring in segmentation} in ({()}, {(2,)}):
        segmentation = [np.array(segmentation)]
    rings = [ring for ring in segmentation if ring.size >= 6]
    if any(ring.size % 2 for ring in rings):
        raise ValueError("a polygon has an odd number of coordinates")
    rings = [ring.reshape(-1, 2) for ring in rings]
    if rings:
        check_outline(np.concatenate(rings), shape)
    return list(filter(has_area, rings))


def _is_upright_box(region: Region) -> bool:
    rings = _rings(region)
    return len(rings) == 1 and all(len(np.unique(axis)) == 2 for axis in rings[0].T)


def _rotation(raw: Fields) -> float:
    """CVAT's: in degrees, clockwise about the centre of the bbox."""
    return (as_score(attributes_of(raw).get("rotation", raw.get("rotation"))) or 0) % 360


def _mask_or_shape(
    annotation: _Annotation,
    label: str,
    region: Region,
    rotation: float,
    shape: tuple[int, int],
    fields: Fields,
) -> NamedObject:
    if isinstance(region, PixelMask):
        return mask_object(label, region, **fields)
    if region:
        is_turned_box = rotation and len(region) == 1 and is_rectangle(region[0])
        return shape_object(
            label, "oriented_box" if is_turned_box else "polygon", region, shape, **fields
        )
    box = np.array(annotation.bbox or ())
    if not len(box) and annotation.poly:
        corners = np.array(_CORNERS.validate_python(annotation.poly))
        return shape_object(label, "oriented_box", [corners], shape, **fields)
    if not len(box) and (annotation.segmentation or annotation.bbox == []):
        raise DegenerateError("neither its polygon nor its box has any area")
    if len(box) not in (4, 5):
        raise ValueError("it has neither a segmentation nor a bbox of x, y, width and height")
    start, size = box[:2], box[2:4]
    if not np.isfinite(box).all():
        raise ValueError("a coordinate is not a number")
    if len(box) == 5:  # Detectron2's: the centre, the size, and degrees anticlockwise
        corners = turned_corners(start, size, -box[4])
    elif rotation:
        corners = turned_corners(start + size / 2, size, rotation)
    else:
        return shape_object(label, "box", [(start, start + size)], shape, **fields)
    return shape_object(label, "oriented_box", [corners], shape, **fields)


def _pose(
    annotation: _Annotation,
    entry: LabelClass,
    region: Region,
    shape: tuple[int, int],
    is_prediction: bool,
    fields: Fields,
) -> NamedObject:
    numbers = np.array(annotation.keypoints)
    skeleton = entry.skeleton or unnamed_skeleton(max(len(numbers) // 3, 1))
    if len(numbers) != 3 * len(skeleton.joints):
        raise ValueError(
            f"its keypoints are {len(numbers)} numbers, "
            f"not x, y and visibility for each of {len(skeleton.joints)} joints"
        )
    box = None
    if annotation.bbox:
        if len(annotation.bbox) != 4:
            raise ValueError("its bbox is not x, y, width and height")
        x, y, width, height = annotation.bbox
        box = (x, y, x + width, y + height) if width > 0 and height > 0 else None
    area = as_score(annotation.area)
    outline = fill_rings(region, shape) if isinstance(region, list) and region else region or None
    fields = fields | {"outline": outline, "area": area if area is None or area >= 0 else None}
    rows = with_flags(numbers.reshape(-1, 3), is_prediction)
    return imported_pose(entry.name, skeleton, rows, box, **fields)
