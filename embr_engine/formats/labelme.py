"""labelme's JSON, one file a photo. Objects are written as its mask shapes, so nothing is lost."""

import base64
import io
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, ConfigDict, Field

from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.formats.exchange import Instance, Labelled, blaming, check_object_count, read_json
from embr_engine.formats.matching import Match
from embr_engine.formats.source import Entry, Source
from embr_engine.formats.target import Target, Writer
from embr_engine.imaging.image_file import open_image
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.imaging.polygons import check_outline
from embr_engine.project.classes import read_class_names

NAME = "labelme"

_VERSION = "5.7.0"  # a labelme that has mask shapes
_CROWD_FLAG = "iscrowd"
_LINE_WIDTH, _POINT_RADIUS = 10, 5  # as labelme turns them into pixels
_MIN_POINTS = {
    **{"polygon": 3, "oriented_rectangle": 4, "rectangle": 2, "circle": 2, "mask": 2},
    **{"line": 2, "linestrip": 1, "point": 1, "points": 1},
}


class _Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_min_length=0)  # as in Record
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    description: str | None = None
    mask: str | None = None


class _File(BaseModel):
    shapes: list[_Shape]
    image_path: str | None = Field(default=None, alias="imagePath")
    image_data: str | None = Field(default=None, alias="imageData")
    height: int | None = Field(default=None, alias="imageHeight")
    width: int | None = Field(default=None, alias="imageWidth")


def read(source: Source) -> list[Entry]:
    if (labels := source.root / "labels.txt").is_file():
        with source.report.attempt():
            source.declare(read_class_names(labels), labels)
    namesakes = source.photos.find_all([source.name_of(path) for path in source.files])
    return [
        partial(_read_file, source, *pair) for pair in zip(source.files, namesakes, strict=True)
    ]


def _read_file(source: Source, path: Path, namesake: Match) -> Labelled:
    with blaming(path):
        content = _File.model_validate(read_json(path, ["shapes"]))
        check_object_count(len(content.shapes))
        match = _find_photo(source, path, content, namesake)
        if content.image_data:
            key = _embedded_photo(source, path, base64.b64decode(content.image_data), match.key)
            shape = source.shape_of(key)
        elif match.key:
            key, shape = match.key, source.shape_of(match.key, (content.height, content.width))
        else:
            raise ValueError(
                match.doubt or f"its photo {content.image_path} is not in {source.photos.folder}"
            )
    groups: dict[object, list[_Shape]] = {}
    for number, part in enumerate(content.shapes):
        group = number if part.group_id is None else (part.label, part.group_id)
        groups.setdefault(group, []).append(part)
        has_flags = any(on for flag, on in (part.flags or {}).items() if flag != _CROWD_FLAG)
        source.report.notes["Shapes whose flags or description were left out"] += bool(
            has_flags or part.description
        )
    return Labelled(key, shape, [_instance(path, parts, shape) for parts in groups.values()])


def _find_photo(source: Source, path: Path, content: _File, namesake: Match) -> Match:
    written = (content.image_path or "").replace("\\", "/")
    if key := source.photos.at(path.parent / written):
        return Match(key)
    if namesake.is_outranked:
        return namesake
    matches = (
        source.photos.find(os.path.normpath(path.parent.relative_to(source.root) / written)),
        namesake,
        source.photos.find(written.rpartition("/")[2]),
    )
    return max(matches, key=lambda match: (bool(match.key), bool(match.doubt)))


def _embedded_photo(source: Source, path: Path, data: bytes, key: str | None) -> str:
    """The photo inside the file is what labelme shows, so it is unpacked if the folder lacks it."""
    with open_image(data, f"The photo embedded in {path}") as image:
        if key and source.shape_of(key) == image.size[::-1]:
            return key
        image.decode()
    suffix = ".jpg" if data.startswith(b"\xff\xd8") else ".png"
    for number in count(1):
        photo = source.photos.folder / f"{path.stem}{f'-{number}' if number > 1 else ''}{suffix}"
        with naming_failures("write", photo):
            if not os.path.lexists(photo):
                write_atomically(photo, data)
                source.report.notes["Embedded photos unpacked into the folder"] += 1
            if photo.is_file() and photo.stat().st_size == len(data) and photo.read_bytes() == data:
                break
    return photo.name


def _instance(path: Path, parts: list[_Shape], shape: tuple[int, int]) -> Instance:
    sheet = Image.new("1", shape[::-1])
    for part in parts:
        with blaming(f"{path}, a shape of {part.label}"):
            _draw(ImageDraw.Draw(sheet), part, shape, path)
    box = sheet.getbbox()
    mask = PixelMask.from_array(np.asarray(sheet.crop(box)) > 0, *box[:2]) if box else PixelMask()
    crowd = any((part.flags or {}).get(_CROWD_FLAG) for part in parts)
    return Instance(parts[0].label, mask, crowd)


def _draw(pen: ImageDraw.ImageDraw, part: _Shape, shape: tuple[int, int], path: Path) -> None:
    kind, points = (part.shape_type or "polygon").strip().lower(), part.points
    if kind not in _MIN_POINTS:
        raise ValueError(f"the shape type {kind!r} is unknown")
    if len(points) < _MIN_POINTS[kind]:
        raise ValueError(f"a {kind} needs {_MIN_POINTS[kind]} points, not {len(points)}")
    check_outline(np.array(points), shape)
    (left, top), (right, bottom) = np.min(points, axis=0), np.max(points, axis=0)
    if kind == "mask":
        with open_image(base64.b64decode(part.mask or ""), f"A mask shape in {path}") as image:
            samples = np.atleast_3d(image.decode()[0])[..., 0]
        pen.bitmap((int(left), int(top)), Image.fromarray(samples > 0), fill=1)
    elif kind == "rectangle":
        pen.rectangle((left, top, right, bottom), fill=1, outline=1)
    elif kind == "circle":
        _draw_disc(pen, *points[0], math.dist(points[0], points[1]))
    elif kind in ("point", "points"):
        for x, y in points:
            _draw_disc(pen, x, y, _POINT_RADIUS)
    elif kind in ("line", "linestrip"):
        pen.line(points, fill=1, width=_LINE_WIDTH)
    else:
        pen.polygon(points, fill=1, outline=1)


def _draw_disc(pen: ImageDraw.ImageDraw, x: float, y: float, radius: float) -> None:
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=1, outline=1)


def _planned_files(target: Target) -> list[str]:
    return [f"{stem}.json" for stem in target.stems.values()]


@contextmanager
def _open_writer(target: Target) -> Iterator[Callable[[Labelled], None]]:
    def write(photo: Labelled) -> None:
        name, image = f"{target.stems[photo.key]}.json", target.folder / photo.key
        # Windows has no relative path from one drive to another.
        same_drive = image.drive == target.out.drive
        image_path = (
            Path(os.path.relpath(image, (target.out / name).parent)) if same_drive else image
        )
        content: dict[str, Any] = {
            "version": _VERSION,
            "flags": {},
            "shapes": [_shape(item) for item in photo.instances],
            "imagePath": image_path.as_posix(),
            "imageData": None,
            "imageHeight": photo.shape[0],
            "imageWidth": photo.shape[1],
        }
        target.write_text(name, json.dumps(content, indent=2))

    yield write


def _shape(item: Instance) -> dict[str, Any]:
    """Both corners are pixels of the object."""
    encoded = None
    if mask := item.mask:
        png = io.BytesIO()
        Image.fromarray(mask.crop().astype(np.uint8)).save(png, "PNG")
        encoded = base64.b64encode(png.getvalue()).decode()
        left, top = mask.left, mask.top
        right, bottom = left + mask.width, top + mask.height
    else:
        assert item.box is not None
        left, top, right, bottom = item.box
    return {
        "label": item.label,
        "points": [[left, top], [right - 1, bottom - 1]],
        "group_id": None,
        "description": "",
        "shape_type": "mask" if mask else "rectangle",
        "flags": {_CROWD_FLAG: True} if item.crowd else {},
        "mask": encoded,
    }


WRITER = Writer(NAME, _planned_files, _open_writer)
