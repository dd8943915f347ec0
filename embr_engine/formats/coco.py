"""COCO instances. Masks are written as run lengths, so nothing is lost."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from embr_engine.files import naming_failures, open_atomically
from embr_engine.formats.exchange import (
    Instance,
    Labelled,
    blaming,
    check_object_count,
    first_few,
    read_json,
)
from embr_engine.formats.polygons import box_around, fill_rings
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target
from embr_engine.project.classes import LabelClass, palette_colour
from embr_engine.project.pixel_mask import PixelMask
from embr_engine.project.run_lengths import compress_runs, parse_runs
from embr_engine.version import VERSION

NAME = "COCO"
FILE = "instances.json"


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
    keypoints: Any = None


def read(source: Source) -> list[Entry]:
    entries = []
    for path in source.files:
        with source.report.attempt(), blaming(path):
            entries += _read_file(source, path)
    return entries


def _read_file(source: Source, path: Path) -> list[Entry]:
    content = _File.model_validate(read_json(path, _File.model_fields, _compact))
    names = {_as_text(category.id): category.name for category in content.categories}
    by_image = defaultdict(list)
    for annotation in content.annotations:
        if not isinstance(annotation, dict):
            raise ValueError("each annotation should be a JSON object")
        by_image[_as_text(annotation.get("image_id"))].append(annotation)
    image_ids = {_as_text(image.id) for image in content.images}
    if len(image_ids) < len(content.images) or len(names) < len(content.categories):
        raise ValueError("two images or two categories have the same id")
    if orphans := sorted(by_image.keys() - image_ids):
        source.report.problems.append(
            f"{path} has annotations for image ids that it does not list: {first_few(orphans)}."
        )
    merged = len(names) - len(set(names.values()))
    source.report.notes["Categories merged with another of the same name"] += merged
    source.classes += [
        LabelClass(
            name=category.name,
            colour=palette_colour(0),
            coco_id=_whole(category.id),
            supercategory=category.supercategory or "",
        )
        for category in content.categories
    ]
    paired = source.pair(path, [image.file_name for image in content.images], content.images)
    return [
        partial(_read_photo, source, path, key, image, by_image[_as_text(image.id)], names)
        for key, image in paired
    ]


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
    names: dict[str, str],
) -> Labelled:
    with blaming(path):
        shape = source.shape_of(key, (image.height, image.width))
        check_object_count(len(annotations))
    instances = []
    for raw in annotations:
        with blaming(f"{path}, annotation {raw.get('id')} of {key}"):
            annotation = _Annotation.model_validate(raw)
            instances.append(_instance(annotation, names, shape))
        source.report.notes["Objects whose keypoints were left out"] += bool(annotation.keypoints)
    return Labelled(key, shape, instances, _whole(image.id))


def _instance(annotation: _Annotation, names: dict[str, str], shape: tuple[int, int]) -> Instance:
    label, crowd = names.get(_as_text(annotation.category_id)), bool(annotation.iscrowd)
    if label is None:
        raise ValueError(f"the category {annotation.category_id} is not listed")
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


def planned_files(target: Target) -> list[str]:
    return [FILE]


@contextmanager
def open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    """Annotations go to the file as they come, so memory does not grow with them."""
    classes = target.classes.classes
    category_ids = dict(
        zip(target.classes.names, _distinct(c.coco_id for c in classes), strict=True)
    )
    image_ids = dict(zip(target.coco_ids, _distinct(target.coco_ids.values()), strict=True))
    images, annotation_ids = [], count(1)

    def write(photo: Labelled) -> None:
        (height, width), image_id = photo.shape, image_ids[photo.key]
        images.append({"id": image_id, "file_name": photo.key, "width": width, "height": height})
        for item in photo.instances:
            mask, number = item.mask or PixelMask(), next(annotation_ids)
            counts = compress_runs(mask.to_runs(photo.shape), photo.shape)
            annotation = {
                "id": number,
                "image_id": image_id,
                "category_id": category_ids[item.label],
                "iscrowd": int(item.crowd),
                "area": mask.area,
                "bbox": [mask.left, mask.top, mask.width, mask.height],
                "segmentation": {"size": photo.shape, "counts": counts},
            }
            file.write(f"{',' if number > 1 else ''}\n{json.dumps(annotation)}".encode())

    path = target.prepare(FILE)
    with naming_failures("write", path), open_atomically(path) as file:
        file.write(b'{"annotations": [')
        yield write
        rest = {
            "images": images,
            "categories": [
                {"id": category_ids[c.name], "name": c.name, "supercategory": c.supercategory}
                for c in classes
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
