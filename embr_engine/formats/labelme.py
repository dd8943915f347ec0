"""Reading labelme's JSON, one file a photo, and that of AnyLabeling and X-AnyLabeling."""

import base64
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import read_bounded
from embr_engine.formats.exchange import (
    DegenerateError,
    Labelled,
    as_score,
    blaming,
    check_object_count,
    mask_object,
    shape_object,
    sound_parts,
)
from embr_engine.formats.json_files import MAX_JSON_MEGABYTES, read_json
from embr_engine.formats.keypoints import imported_pose
from embr_engine.formats.labelme_pixels import FORMAT, Figure, draw_figures
from embr_engine.formats.labelme_writer import (
    CROWD_FLAG,
    FORMS,
    WRITER,
    attributes_in,
    is_hidden,
    kind_of,
)
from embr_engine.formats.matching import Match
from embr_engine.formats.provenance import Header, keeping
from embr_engine.formats.source import Entry, Source, file_named
from embr_engine.imaging.image_file import open_image
from embr_engine.imaging.skeleton import BODY, COCO_SKELETON, MAX_JOINTS, Skeleton, plain_name
from embr_engine.project.classes import (
    DEFAULT_CLASS,
    PERSON_CLASS,
    LabelClass,
    palette_colour,
    read_class_names,
)
from embr_engine.project.objects import NamedObject, ShapeForm, ShapeObject
from embr_engine.project.shapes import shape_rings

NAME = "labelme"
SUFFIXES = (".json",)
WRITERS = {"labelme": WRITER}

_AREAS = ("box", "oriented_box", "polygon", "circle", "mask")
_HUMAN_JOINTS = {plain_name(joint) for joint in (*BODY.joints, *COCO_SKELETON.joints)}

Fields = dict[str, Any]


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_min_length=0)  # as in Record
    label: str
    points: list[tuple[float, float]]
    mask: str | None = None


class _File(BaseModel):
    shapes: list[Fields]  # checked one by one, so that a bad one does not stop the rest
    image_path: str | None = Field(default=None, alias="imagePath")
    image_data: str | None = Field(default=None, alias="imageData")
    height: int | None = Field(default=None, alias="imageHeight")
    width: int | None = Field(default=None, alias="imageWidth")


class _Part(NamedTuple):
    place: int  # in the file's list
    fields: Fields

    @property
    def label(self) -> str:
        return str(self.fields.get("label"))

    @property
    def form(self) -> str | None:
        return FORMS.get(kind_of(self.fields))


class _Group(NamedTuple):
    """The shapes of one object."""

    parts: list[_Part]
    joints: list[_Part]

    @property
    def label(self) -> str:
        if self.parts:
            return self.parts[0].label
        is_human = any(plain_name(joint.label) in _HUMAN_JOINTS for joint in self.joints)
        return PERSON_CLASS if is_human else DEFAULT_CLASS


def recognise(source: Source) -> Source | None:
    return source.with_json(lambda keys: keys & {"shapes", "imagePath"})


def read(source: Source) -> list[Entry]:
    if labels := file_named([source.root], ["labels.txt"]):
        with source.report.attempt():
            source.declare(read_class_names(labels), labels)
    skeletons = _skeletons(source)
    source.classes += (
        LabelClass(name=name, colour=palette_colour(0), skeleton=skeleton)
        for name, skeleton in skeletons.items()
    )
    header = Header.of(FORMAT, None, source.classes) if source.classes else None
    namesakes = source.photos.find_all([source.name_of(path) for path in source.files])
    return [
        partial(_read_file, source, path, namesake, skeletons, header)
        for path, namesake in zip(source.files, namesakes, strict=True)
    ]


def _skeletons(source: Source) -> dict[str, Skeleton]:
    """All the joints of each class: a file names only those that its photo shows."""
    joints: dict[str, dict[str, str]] = defaultdict(dict)
    for path in source.files:
        with suppress(EmbrError, OSError, ValueError):  # reported when its turn comes
            if b'"point"' not in read_bounded(path, MAX_JSON_MEGABYTES).replace(b"\0", b""):
                continue
            for group in _groups(_File.model_validate(read_json(path, ["shapes"])).shapes):
                for joint in group.joints:
                    joints[group.label].setdefault(plain_name(joint.label), joint.label)
    skeletons = {}
    for label, names in joints.items():
        with suppress(ValueError):
            LabelClass(name=label, colour=palette_colour(0))
            skeletons[label] = Skeleton(joints=tuple(names.values()))
    return skeletons


def _read_file(
    source: Source,
    path: Path,
    namesake: Match,
    skeletons: Mapping[str, Skeleton],
    header: Header | None,
) -> Labelled:
    attachment = None
    with blaming(path):
        raw = read_json(path, ["shapes"])
        content = _File.model_validate(raw)
        check_object_count(len(content.shapes))
        match = _find_photo(source, path, content, namesake)
        if content.image_data:
            key = _embedded_photo(source, path, base64.b64decode(content.image_data), match.key)
            shape, attachment = source.shape_of(key), Header.of(FORMAT, content.image_data)
            raw["imageData"] = None
        elif match.key:
            key, shape = match.key, source.shape_of(match.key, (content.height, content.width))
        else:
            raise ValueError(
                match.doubt or f"its photo {content.image_path} is not in {source.photos.folder}"
            )
    objects = source.objects(
        _groups(content.shapes),
        lambda group: _object(source, path, group, skeletons, shape),
        lambda group: f"{path}, shape {(group.parts or group.joints)[0].place + 1} ({group.label})",
    )
    raw["shapes"] = [part for part in map(_Part._make, enumerate(content.shapes)) if not part.form]
    for _, fields in raw["shapes"]:
        note = f"Shapes of the type {kind_of(fields)!a:.40}, which only an export as labelme shows"
        source.report.notes[note] += 1
    return Labelled(
        key,
        shape,
        objects,
        split=source.split_of(path),
        attributes=attributes_in(raw),
        imported=keeping(FORMAT, raw),
        header=header,
        attachment=attachment,
    )


def _find_photo(source: Source, path: Path, content: _File, namesake: Match) -> Match:
    written = (content.image_path or "").replace("\\", "/")
    if key := source.photos.at(os.path.join(path.parent, written)):  # noqa: PTH118 (quicker)
        return Match(key)
    if namesake.is_outranked:
        return namesake
    matches = (
        source.photos.find(os.path.normpath(path.parent.relative_to(source.root) / written)),
        namesake,
        source.photos.find(written.rpartition("/")[2], source.hint(path.parent)),
    )
    best = max(matches, key=lambda match: (bool(match.key), bool(match.doubt)))
    return source.checked(best, path.parent / written if written else None)


def _embedded_photo(source: Source, path: Path, data: bytes, key: str | None) -> str:
    """The photo inside the file is what labelme shows, so it is unpacked if the folder lacks it."""
    with open_image(data, f"The photo embedded in {path}") as image:
        if key and source.shape_of(key) == image.size[::-1]:
            return key
        image.decode()
    return source.unpack(path.stem, ".jpg" if data.startswith(b"\xff\xd8") else ".png", data)


def _groups(shapes: list[Fields]) -> list[_Group]:
    """Areas of one label and ``group_id`` are one object, and its named points make it a pose."""
    by_id: dict[object, list[_Part]] = defaultdict(list)
    for part in map(_Part._make, enumerate(shapes)):
        if part.form:
            group_id = part.fields.get("group_id")
            by_id[part.place if group_id is None else str(group_id)].append(part)
    groups = [group for parts in by_id.values() for group in _objects_among(parts)]
    return sorted(groups, key=lambda group: min(part.place for part in group.parts + group.joints))


def _objects_among(parts: list[_Part]) -> Iterator[_Group]:
    areas = defaultdict(list)
    for part in parts:
        if part.form in _AREAS:
            areas[part.label].append(part)
    joints = [part for part in parts if kind_of(part.fields) == "point" and part.label not in areas]
    names = {plain_name(joint.label) for joint in joints}
    is_pose = len(areas) <= 1 and 2 - len(areas) <= len(joints) == len(names) <= MAX_JOINTS
    if is_pose:
        yield _Group(next(iter(areas.values()), []), joints)
    else:
        yield from (_Group(area, []) for area in areas.values())
    taken = {joint.place for joint in joints if is_pose}
    for part in parts:
        points = part.fields.get("points")
        if part.form == "point" and isinstance(points, list) and len(points) > 1:
            if part.place not in taken:
                each = (_Part(part.place, part.fields | {"points": [point]}) for point in points)
                yield from (_Group([point], []) for point in each)
        elif part.form not in _AREAS and part.place not in taken:
            yield _Group([part], [])


def _object(
    source: Source,
    path: Path,
    group: _Group,
    skeletons: Mapping[str, Skeleton],
    shape: tuple[int, int],
) -> NamedObject:
    parts, figures = _sound_figures(source, path, group.parts, shape, not group.joints)
    joints, points = _sound_figures(source, path, group.joints, shape, not parts)
    first = parts[0].fields if parts else {}
    flags = (part.fields.get("flags") for part in parts)
    track = first.get("track_id")
    fields: Fields = {
        "crowd": any(isinstance(each, dict) and each.get(CROWD_FLAG) for each in flags),
        "score": as_score(first.get("score")),
        "track": track if type(track) is int and track > 0 else None,
        "attributes": attributes_in(first),
        "imported": keeping(FORMAT, {"parts": parts, "joints": joints}),
    }
    forms = {form for form, _, _ in figures}
    if joints:
        skeleton = skeletons.get(group.label) or Skeleton(joints=tuple(j.label for j in joints))
        rows = np.zeros((len(skeleton.joints), 3))
        places = skeleton.places_of(joint.label for joint in joints)
        for place, joint, (_, (point, *_), _) in zip(places, joints, points, strict=True):
            rows[place] = *point, 1 if is_hidden(joint.fields) else 2
        box = None
        if figures:
            corners = np.concatenate([_extent(figure) for figure in figures])
            box = (*corners.min(axis=0), *corners.max(axis=0))
        outline = draw_figures(figures, shape) if forms - {"box"} else None
        return imported_pose(group.label, skeleton, rows, box, outline=outline, **fields)
    if forms & {"circle", "mask"}:
        return mask_object(group.label, draw_figures(figures, shape), **fields)
    shapes = [_as_shape(group.label, figure, shape, **fields) for figure in figures]
    if len(shapes) == 1:
        return shapes[0]
    rings = [shape_rings(each)[0] for each in shapes]
    return shape_object(group.label, "polygon", rings, shape, **fields)


def _extent(figure: Figure) -> np.ndarray:
    form, points, _ = figure
    if form != "circle":
        return np.array(points)
    radius = math.dist(points[0], points[1])
    return np.add(points[0], [(-radius, -radius), (radius, radius)])


def _sound_figures(
    source: Source, path: Path, parts: list[_Part], shape: tuple[int, int], needs_one: bool
) -> tuple[list[_Part], list[Figure]]:
    """A degenerate part of a group costs only itself."""
    sound, figures, faults = [], [], []
    for part in parts:
        try:
            figures.append(_figure(part, path, shape))
            sound.append(part)
        except DegenerateError as error:
            faults.append((part, error))
    if faults and needs_one and not sound:
        raise faults[0][1]
    for part, fault in faults:
        source.leave_out(f"{path}, shape {part.place + 1} ({part.label}): {fault}.")
    return sound, figures


def _figure(part: _Part, path: Path, shape: tuple[int, int]) -> Figure:
    content, form = _Shape.model_validate(part.fields), part.form or ""
    points = content.points
    if form == "mask":
        if len(points) < 2 or not content.mask:
            raise DegenerateError(f"the mask has no {'corners' if content.mask else 'pixels'}")
        with open_image(base64.b64decode(content.mask), f"A mask shape in {path}") as image:
            return form, points, np.atleast_3d(image.decode()[0])[..., 0] > 0
    if form == "circle":
        if len(set(points[:2])) < 2:
            raise DegenerateError("the circle has no radius")
        return form, points, None
    if form == "oriented_box" and len(points) != 4:
        form = "polygon"
    figure = form, points[:1] if form == "point" else points, None
    sound_parts(cast(ShapeForm, form), [figure[1]], shape)  # raises if it is degenerate
    return figure


def _as_shape(label: str, figure: Figure, shape: tuple[int, int], **fields: Any) -> ShapeObject:
    return shape_object(label, cast(ShapeForm, figure[0]), [figure[1]], shape, **fields)
