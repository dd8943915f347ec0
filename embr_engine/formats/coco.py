"""COCO instances and keypoints. Masks are written as run lengths, so nothing is lost."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from embr_engine.base.files import naming_failures, open_atomically
from embr_engine.base.version import VERSION
from embr_engine.base.wording import first_few
from embr_engine.formats.exchange import (
    Instance,
    Labelled,
    Report,
    blaming,
    check_object_count,
    read_json,
)
from embr_engine.formats.keypoints import (
    imported_pose,
    named_skeleton,
    numbered_limbs,
    unnamed_skeleton,
)
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.pixel_mask import PixelMask, compress_runs, parse_runs
from embr_engine.imaging.polygons import box_around, fill_rings
from embr_engine.imaging.skeleton import Skeleton
from embr_engine.project.classes import ClassList, LabelClass, palette_colour
from embr_engine.project.document import Document
from embr_engine.project.objects import PoseObject

NAME = "COCO"
FILE, POSE_FILE = "instances.json", "keypoints.json"


class _Image(BaseModel):
    id: int | str
    file_name: str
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
    annotations: list[Any]  # checked photo by photo, so that a bad one does not stop the rest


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


def read(source: Source) -> list[Entry]:
    entries = []
    for path in source.files:
        with source.report.attempt(), blaming(path):
            entries += _read_file(source, path)
    return entries


def _read_file(source: Source, path: Path) -> list[Entry]:
    content = _File.model_validate(read_json(path, _File.model_fields, _compact))
    classes = {_as_text(category.id): _class(category) for category in content.categories}
    by_image = defaultdict(list)
    for annotation in content.annotations:
        if not isinstance(annotation, dict):
            raise ValueError("each annotation should be a JSON object")
        by_image[_as_text(annotation.get("image_id"))].append(annotation)
    image_ids = {_as_text(image.id) for image in content.images}
    if len(image_ids) < len(content.images) or len(classes) < len(content.categories):
        raise ValueError("two images or two categories have the same id")
    if orphans := sorted(by_image.keys() - image_ids):
        source.report.problems.append(
            f"{path} has annotations for image ids that it does not list: {first_few(orphans)}."
        )
    merged = len(classes) - len({entry.name for entry in classes.values()})
    source.report.notes["Categories merged with another of the same name"] += merged
    source.classes += classes.values()
    paired = source.pair(path, [image.file_name for image in content.images], content.images)
    return [
        partial(_read_photo, source, path, key, image, by_image[_as_text(image.id)], classes)
        for key, image in paired
    ]


def _class(category: _Category) -> LabelClass:
    joints, limbs = category.keypoints, category.skeleton or []
    return LabelClass(
        name=category.name,
        colour=palette_colour(0),
        coco_id=_whole(category.id),
        supercategory=category.supercategory or "",
        skeleton=named_skeleton(joints, limbs) if joints else None,
    )


def _compact(record: dict[str, Any]) -> dict[str, Any]:
    """Polygons become arrays as they are parsed: lists of floats take four times the memory."""
    if isinstance(record.get("segmentation"), list):
        with suppress(ValueError, TypeError, OverflowError):  # reported when its photo is read
            record["segmentation"] = [np.array(ring, float) for ring in record["segmentation"]]
    return record


def _as_text(identifier: object) -> str:
    """Some tools write an id as 7 in one list, and as "7" or 7.0 in another."""
    is_whole = isinstance(identifier, float) and identifier.is_integer()
    return f"{identifier:.0f}" if is_whole else str(identifier)


def _whole(identifier: int | str) -> int | None:
    return identifier if isinstance(identifier, int) and abs(identifier) < 2**63 else None


def _read_photo(
    source: Source,
    path: Path,
    key: str,
    image: _Image,
    annotations: list[dict[str, Any]],
    classes: dict[str, LabelClass],
) -> Labelled:
    with blaming(path):
        shape = source.shape_of(key, (image.height, image.width))
        check_object_count(len(annotations))
    instances, poses, notes = [], [], source.report.notes
    for raw in annotations:
        with blaming(f"{path}, annotation {raw.get('id')} of {key}"):
            annotation = _Annotation.model_validate(raw)
            if (entry := classes.get(_as_text(annotation.category_id))) is None:
                raise ValueError(f"the category {annotation.category_id} is not listed")
            if annotation.keypoints:
                poses.append(_pose(annotation, entry.name, entry.skeleton, shape))
                notes["Poses whose joints have no names in the file"] += entry.skeleton is None
                notes["Scores left out"] += "score" in raw
            else:
                instances.append(_instance(annotation, entry.name, shape))
    return Labelled(key, shape, instances, _whole(image.id), poses)


def _pose(
    annotation: _Annotation, label: str, skeleton: Skeleton | None, shape: tuple[int, int]
) -> PoseObject:
    numbers = np.array(annotation.keypoints)
    skeleton = skeleton or unnamed_skeleton(max(len(numbers) // 3, 1))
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
    area = annotation.area
    extras = {
        "crowd": bool(annotation.iscrowd),
        "outline": _mask(annotation.segmentation, shape) if annotation.segmentation else None,
        "area": float(area) if isinstance(area, int | float) and 0 <= area < np.inf else None,
    }
    return imported_pose(label, skeleton, numbers.reshape(-1, 3), box).model_copy(update=extras)


def _instance(annotation: _Annotation, label: str, shape: tuple[int, int]) -> Instance:
    crowd = bool(annotation.iscrowd)
    if annotation.segmentation:
        return Instance(label, _mask(annotation.segmentation, shape), crowd)
    if annotation.bbox is None or len(annotation.bbox) != 4:
        raise ValueError("it has neither a segmentation nor a bbox of x, y, width and height")
    return Instance(
        label, None, crowd, box_around(np.reshape(annotation.bbox, (2, 2)).cumsum(0), shape)
    )


def _mask(segmentation: Any, shape: tuple[int, int]) -> PixelMask:
    if isinstance(segmentation, dict):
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
    if not any(ring.ndim for ring in segmentation):  # one polygon, without the list around it
        segmentation = [np.array(segmentation)]
    if any(ring.size % 2 for ring in segmentation):
        raise ValueError("a polygon has an odd number of coordinates")
    return fill_rings([ring.reshape(-1, 2) for ring in segmentation], shape)


def _open_writer(target: Target) -> AbstractContextManager[Callable[[Labelled], None]]:
    return _open_file(target, FILE, {name: {} for name in target.classes.names}, _annotations)


def _run_lengths(mask: PixelMask, shape: tuple[int, int]) -> dict[str, Any]:
    return {"size": shape, "counts": compress_runs(mask.to_runs(shape), shape)}


def _annotations(photo: Labelled) -> Iterator[tuple[str, dict[str, Any]]]:
    for item in photo.instances:
        fields: dict[str, Any] = {"iscrowd": int(item.crowd)}
        if item.mask is None and item.box:
            left, top, right, bottom = item.box
            width, height = right - left, bottom - top
            fields |= {"area": width * height, "bbox": [left, top, width, height]}
            fields["segmentation"] = []
        else:
            mask = item.mask or PixelMask()
            fields |= {"area": mask.area, "bbox": [mask.left, mask.top, mask.width, mask.height]}
            fields["segmentation"] = _run_lengths(mask, photo.shape)
        if item.score is not None:
            fields["score"] = item.score
        yield item.label, fields


def _open_pose_writer(
    target: Target, name: str = POSE_FILE
) -> AbstractContextManager[Callable[[Labelled], None]]:
    categories = {
        label: {"keypoints": skeleton.joints, "skeleton": numbered_limbs(skeleton)}
        for label, skeleton in target.skeletons.items()
    }
    return _open_file(target, name, categories, partial(_pose_annotations, target))


def save_poses(path: Path, photo: Path, document: Document, classes: ClassList) -> None:
    """One photo's poses, as a file of their own."""
    poses = [item for item in document.poses if item.labelled or item.start]
    skeletons: dict[str, Skeleton] = {}
    for item in poses:
        skeletons[item.label] = skeletons.get(item.label, item.skeleton).merged(item.skeleton)
    ids, classes = {photo.name: document.coco_id}, classes.with_names(skeletons)
    target = Target(path.parent, photo.parent, {}, ids, classes, Report("Exported"), skeletons)
    with _open_pose_writer(target, path.name) as write:
        write(Labelled(photo.name, document.shape, [], poses=poses))


def _pose_annotations(target: Target, photo: Labelled) -> Iterator[tuple[str, dict[str, Any]]]:
    for item in photo.poses:
        rows = item.keypoints(target.skeletons[item.label])
        left, top, right, bottom = item.extent(photo.shape)
        width, height = right - left, bottom - top
        area = item.outline.area if item.outline else round(width * height, 2)
        fields: dict[str, Any] = {
            "iscrowd": int(item.crowd),
            "area": area if item.area is None else item.area,
            "bbox": [round(value, 6) for value in (left, top, width, height)],
            "num_keypoints": int((rows[:, 2] > 0).sum()),
            "keypoints": [int(n) if n.is_integer() else n for n in rows.ravel().tolist()],
        }
        if item.outline:
            fields["segmentation"] = _run_lengths(item.outline, photo.shape)
        if (score := photo.pose_scores.get(item.id)) is not None:
            fields["score"] = score
        yield item.label, fields


@contextmanager
def _open_file(
    target: Target,
    name: str,
    categories: Mapping[str, Mapping[str, Any]],
    annotate: Callable[[Labelled], Iterable[tuple[str, dict[str, Any]]]],
) -> Iterator[Callable[[Labelled], None]]:
    """Annotations go to the file as they come, so memory does not grow with them.

    ``categories`` has the further fields of each class to list. ``annotate`` gives each object's
    class and further fields.
    """
    classes = target.classes.classes
    category_ids = dict(
        zip(target.classes.names, _distinct(c.coco_id for c in classes), strict=True)
    )
    image_ids = dict(zip(target.coco_ids, _distinct(target.coco_ids.values()), strict=True))
    images, annotation_ids = [], count(1)

    def write(photo: Labelled) -> None:
        (height, width), image_id = photo.shape, image_ids[photo.key]
        images.append({"id": image_id, "file_name": photo.key, "width": width, "height": height})
        for label, fields in annotate(photo):
            number = next(annotation_ids)
            annotation = {"id": number, "image_id": image_id, "category_id": category_ids[label]}
            annotation |= fields
            file.write(f"{',' if number > 1 else ''}\n{json.dumps(annotation)}".encode())

    path = target.prepare(name)
    with naming_failures("write", path), open_atomically(path) as file:
        file.write(b'{"annotations": [')
        yield write
        rest = {
            "images": images,
            "categories": [
                {"id": category_ids[c.name], "name": c.name, "supercategory": c.supercategory}
                | dict(categories[c.name])
                for c in classes
                if c.name in categories
            ],
            "info": {"description": f"Exported by EMBR {VERSION}"},
            "licenses": [],
        }
        # Escaped to ASCII, because pycocotools reads in the system's encoding.
        file.write(f"\n],\n{json.dumps(rest).removeprefix('{')}\n".encode())


def _distinct(wanted: Iterable[int | None]) -> list[int]:
    """Each keeps the id that it wants if that is free, or else gets one above all of them."""
    wanted = list(wanted)
    fresh = count(max((number or 0 for number in wanted), default=0) + 1)
    given: dict[int, None] = {}
    for number in wanted:
        given[next(fresh) if number is None or number in given else number] = None
    return list(given)


WRITER = Writer(NAME, lambda target: [FILE], _open_writer)
POSE_WRITER = Writer("COCO keypoints", lambda target: [POSE_FILE], _open_pose_writer)
